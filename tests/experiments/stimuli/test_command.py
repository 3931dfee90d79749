"""`blicket stimuli`: its settings, and what it does when it is run again."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayes
from experiments.run import main
from experiments.stimuli.page import earlier_settings

pytestmark = pytest.mark.usefixtures("without_galleries")


def stimuli(photos, out, *flags):
    assert main(["stimuli", str(photos), "--n-trials", "1", "--out", str(out), *map(str, flags)]) == 0
    return earlier_settings(Path(out))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_answers_go_to_the_server_unless_downloading_is_asked_for_each_time(photos, tmp_path, capsys):
    assert stimuli(photos, tmp_path, "--save-to", "download")["saveTo"] == "download"
    assert "Answers are not sent to you" in capsys.readouterr().out
    assert stimuli(photos, tmp_path)["saveTo"] == "server"
    assert "A host of static files, such as GitHub Pages, cannot receive answers" in capsys.readouterr().out
    assert (tmp_path / "serve.py").is_file()


@pytest.mark.parametrize("place", ["jatos", "https://lab.example/receive?study=1&b=<2>"])
def test_a_rerun_without_the_flags_saves_as_before_and_says_what_it_dropped(photos, tmp_path, capsys, place):
    (form := tmp_path / "form.txt").write_text("Our form")
    out = tmp_path / "out"
    stimuli(photos, out, "--save-to", place, "--consent", form, "--completion-url", "https://lab.example/done")
    assert "The earlier page" not in capsys.readouterr().out
    assert stimuli(photos, out)["saveTo"] == place
    told = capsys.readouterr().out
    assert "had a consent form, and this one has none" in told
    assert "had a completion link, and this one has none" in told
    shutil.rmtree(out / "online")  # It was moved to the host.
    assert stimuli(photos, out)["saveTo"] == place
    assert stimuli(photos, out, "--save-to", "server")["saveTo"] == "server"


def test_the_settings_of_a_released_page_are_found():
    assert earlier_settings(Path(__file__).parents[2] / "fixtures/site-v1")["saveTo"] == "server"


def test_a_rerun_leaves_answers_keys_and_the_photos_that_people_may_be_looking_at(photos, tmp_path):
    stimuli(photos, tmp_path)
    shutil.copytree(Path(__file__).parents[2] / "fixtures/experiment-v1/answers", tmp_path / "answers")
    (tmp_path / "answers-downloaded-r1.csv").write_text("answers")
    (tmp_path / "online/logo.png").write_text("logo")
    lasting = ("answers", "key-", "images/", "online/images/", "online/logo")
    before = {name: content for name, content in contents(tmp_path).items() if name.as_posix().startswith(lasting)}
    stimuli(photos, tmp_path, "--seed", 1)
    assert before.items() <= contents(tmp_path).items()
    assert len(list(tmp_path.glob("key-*"))) == 2


@pytest.mark.parametrize(("source", "out"), [(".", "results/stimuli"), (".", "."), ("images", ".")])
def test_its_own_output_is_not_taken_for_photos(photos, tmp_path, monkeypatch, source, out):
    shutil.copytree(photos, tmp_path / "study" / source)
    monkeypatch.chdir(tmp_path / "study")
    stimuli(source, out)
    first = {name: Path(out, name).read_bytes() for name in ("design.csv", "taxonomy.csv", "online/index.html")}
    Path(out, "online/logo.png").write_text("logo")
    Path(out, "a-figure.svg").write_text("<svg/>")
    for again in (out, "another"):
        stimuli(source, again)
        assert {name: Path(again, name).read_bytes() for name in first} == first


def test_an_experiments_folder_is_no_folder_of_photos(photos, tmp_path, capsys):
    stimuli(photos, tmp_path / "first")
    assert main(["stimuli", str(tmp_path / "first"), "--out", str(tmp_path / "second")]) == 2
    assert "your original photos" in capsys.readouterr().err


@pytest.mark.slow
def test_it_needs_nothing_from_the_vision_extra(photos, tmp_path):
    extra = ["torch", "torchvision", "timm", "transformers", "lightning", "safetensors", "sklearn", "av"]
    program = f"import sys; sys.modules.update(dict.fromkeys({extra})); from experiments.run import main; exit(main())"
    command = [sys.executable, "-c", program, "stimuli", photos, "--n-trials", "1", "--out", tmp_path]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[3])
    assert len(list(tmp_path.glob("online/images/*.jpg"))) == 25


def test_the_users_own_files_in_the_output_folder_stay_as_they_are(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges = bayes.Taxonomy.from_folders(photos).edges()[["child", "parent"]].to_csv(sep=";", index=False)
    own = {"taxonomy.csv": edges, "wording.toml": 'next = "Weiter"'}
    for name, text in own.items():
        Path(name).write_text(text)
    flags = "--n-trials 1 --taxonomy taxonomy.csv --wording wording.toml --out ."
    assert main(["stimuli", str(photos), *flags.split()]) == 0
    assert {name: Path(name).read_text() for name in own} == own


@pytest.mark.parametrize(
    ("flag", "value", "content", "message"),
    [
        ("--consent", "form.docx", b"PK", "Save it as Markdown"),
        ("--consent", "form.txt", "é".encode("cp1252"), "Save it as UTF-8"),
        ("--consent", "gone.md", None, "no file gone.md"),
        ("--consent", "form.md", b"<INPUT type=checkbox required> I agree", "- [ ] text"),
        ("--instructions", "a.md", b" \n", "is empty"),
        ("--words", "w.txt", b"dax\nfep", "4 trials, each with its own word"),
        ("--words", "w.txt", b"dax\nDax", "more than once"),
        ("--words", "w.txt", b"dax, fep, wug, zav", "one word per line"),
        ("--wording", "w.toml", b'nxet = "Weiter"', "Did you mean 'next'"),
        ("--wording", "w.toml", b'question = "Which {wort}?"', "must have {word}"),
        ("--wording", "w.toml", b"next = Weiter", "cannot be read"),
        ("--save-to", "answers", None, "whole https:// address"),
        ("--completion-url", "C1A2B3", None, "not the code"),
        ("--per-participant", "0", None, "from 1 to"),
        ("--attention-checks", "-1", None, "from 0 to"),
    ],
)
def test_a_bad_setting_is_named_with_its_mend(photos, tmp_path, monkeypatch, capsys, flag, value, content, message):
    monkeypatch.chdir(tmp_path)
    if content:
        Path(value).write_bytes(content)
    assert main(["stimuli", str(photos), "--n-trials", "4", flag, value]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.html"))
