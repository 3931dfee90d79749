"""The receiver. `fixtures/experiment-v1` has two simulated people's answers, as a released page saved them."""

import csv
import http.client
import io
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.stimuli import serve
from tests.experiments.stimuli.browsing import hosted

WHOLE, OTHERS = map(Path.read_bytes, sorted((Path(__file__).parents[2] / "fixtures/experiment-v1/answers").iterdir()))
HEADER, FIRST_ROW, _ = WHOLE.splitlines(keepends=True)
EARLY = HEADER + FIRST_ROW.replace(b'"1","0","screen 2 passed in 765 ms","1"', b'"0","0","","0"')
SAVE = "/save?file=answers-a.csv"


@pytest.fixture
def ask(tmp_path):
    """Sends one request to a server whose experiment is in `tmp_path`, and gives the status and the reply."""
    with hosted(tmp_path) as server:

        def request(path, body=None, **headers):
            connection = http.client.HTTPConnection(*server.server_address)
            connection.request("GET" if body is None else "POST", path, body, headers)
            with connection.getresponse() as response:
                reply = response.status, response.read().decode()
            connection.close()
            return reply

        yield request


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_run_that_goes_on_has_one_file_and_each_save_gets_a_receipt(ask, tmp_path):
    assert EARLY != HEADER + FIRST_ROW
    for body in (EARLY, WHOLE, EARLY, WHOLE):
        assert ask(SAVE, body) == (200, f"saved answers-a.csv {len(body)}")
    assert files(tmp_path / "answers") == {"answers-a.csv": WHOLE}


@pytest.mark.parametrize(
    "other",
    [
        OTHERS,
        OTHERS + OTHERS.partition(b"\n")[2],
        WHOLE.replace(b'"1715"', b'"17150"'),
        WHOLE.replace(b"passed in", b"failed in"),
    ],
    ids=["another person", "a longer file", "another answer", "another check"],
)
def test_a_file_is_never_replaced_by_one_that_does_not_continue_it(ask, tmp_path, caplog, other):
    assert [ask(SAVE, body)[0] for body in (WHOLE, other, other, WHOLE)] == [200] * 4
    assert files(tmp_path / "answers") == {"answers-a.csv": WHOLE, "answers-a~2.csv": other}
    assert "kept as answers-a~2.csv" in caplog.text


def test_visitors_who_post_at_once_each_keep_their_version(ask, tmp_path):
    bodies = [WHOLE.replace(b'"1715"', b'"%d"' % time) for time in range(12)]
    with ThreadPoolExecutor(12) as pool:
        assert {status for status, _ in pool.map(lambda body: ask(SAVE, body), bodies)} == {200}
    assert sorted(files(tmp_path / "answers").values()) == sorted(bodies)


@given(posts=st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 4)), min_size=1, max_size=14))
def test_no_version_is_lost_and_the_files_order_gives_the_first_answers(posts):
    """Tabs a, b and c agree on trial 0, answer the others differently, and post their first n rows in any order."""
    first, sent = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for tab, n_rows in posts:
            rows = [dict.fromkeys(serve.COLUMNS, tab * (trial > 0)) | {"trial": str(trial)} for trial in range(n_rows)]
            writer = csv.DictWriter(text := io.StringIO(), sorted(serve.COLUMNS))
            writer.writeheader()
            writer.writerows(rows)
            serve.keep(Path(folder, "answers-a.csv"), text.getvalue().encode(), rows)
            first = {row["trial"]: row for row in rows} | first
            sent.append(rows)
        in_order = sorted(Path(folder).iterdir(), key=lambda path: (len(path.name), path.name))
        stored = [list(csv.DictReader(path.read_text().splitlines())) for path in in_order]
    assert all(any(version[: len(rows)] == rows for version in stored) for rows in sent)
    assert {row["trial"]: row for version in reversed(stored) for row in version} == first


def test_a_file_that_was_edited_or_is_open_in_a_spreadsheet_is_left_alone(ask, tmp_path, monkeypatch):
    ask(SAVE, EARLY)
    (tmp_path / "answers/answers-b.csv").write_bytes(b"\xffedited")
    replace = Path.replace

    def as_on_windows(part, target):
        if target.exists():
            raise PermissionError(13, "The file is in use")
        return replace(part, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert [ask(path, WHOLE)[0] for path in (SAVE, "/save?file=answers-b.csv")] == [200] * 2
    assert files(tmp_path / "answers") == {
        "answers-a.csv": EARLY,
        "answers-a~2.csv": WHOLE,
        "answers-b.csv": b"\xffedited",
        "answers-b~2.csv": WHOLE,
    }


def test_a_folder_that_was_moved_is_made_again_and_one_that_cannot_be_written_fails_the_test_save(ask, tmp_path):
    answers = tmp_path / "answers"
    ask(SAVE, EARLY)
    answers.rename(tmp_path / "monday")
    assert [ask(SAVE, body)[0] for body in (WHOLE, HEADER)] == [200] * 2
    assert ask("/save?file=answers-connection-check.csv", HEADER)[0] == 200
    assert files(answers) == {"answers-a.csv": WHOLE}
    shutil.rmtree(answers)
    answers.touch()
    assert [ask(SAVE, body)[0] for body in (WHOLE, HEADER)] == [507] * 2


def test_what_is_no_file_of_answers_is_refused(ask, tmp_path):
    names = ("", "../answers-a.csv", "answers-a.py", "answers-a~2.csv")
    assert [ask(f"/save?file={name}", WHOLE)[0] for name in names] == [400] * 4
    broken = [
        b"",
        b"\xff",
        b"a,b\n1,2\n",
        WHOLE[:-30],
        WHOLE.replace(b'"first"', b'"=1+1"'),
        WHOLE.replace(b'"rt"', b'"run"'),
    ]
    assert [ask(SAVE, body)[0] for body in broken] == [400] * 6
    assert ask(SAVE, b"", **{"Content-Length": str(serve.MAX_BYTES + 1)})[0] == 413
    assert not (tmp_path / "answers").exists()


def test_only_the_page_and_its_photos_are_shown(ask, tmp_path):
    (tmp_path / "online/images").mkdir(parents=True)
    (tmp_path / "online/index.html").write_text("page")
    (tmp_path / "key.json").touch()
    ask(SAVE, WHOLE)
    assert ask("/") == (200, "page")
    assert {ask(path)[0] for path in ("/images/", "/../key.json", "/../answers/answers-a.csv")} == {404}
