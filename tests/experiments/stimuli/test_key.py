"""Reading the page's files. `fixtures/experiment-v1` has a key, and two simulated people's answers."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from experiments.run import main
from experiments.stimuli import read_answers
from experiments.stimuli.key import digest

STORED = Path(__file__).parents[2] / "fixtures/experiment-v1"


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()  # Keys are sought beside the working folder too, and so not among other tests' files.
    monkeypatch.chdir(tmp_path / "here")
    return shutil.copytree(STORED, tmp_path / "lab/study/experiment")


def first_file(experiment):
    return min((experiment / "answers").iterdir())


def test_version_1_of_the_key_and_the_answers_opens_whole():
    trials, labels = read_answers(STORED / "answers")
    answers = trials.to_frame()
    assert (len(trials), trials.n_answers, set(answers["participant"])) == (4, 80, {"first", "second"})
    assert labels == {photo: photo.split("/")[-2] for photo in labels}
    # These people chose the photos whose class was among the examples'.
    shown = answers["examples"].str.split("|").map(lambda photos: {labels[photo] for photo in photos})
    assert answers["response"].tolist() == [labels[q] in own for q, own in zip(answers["query"], shown, strict=True)]
    assert answers["in_concept"].tolist() == [f"{c}/" in q for c, q in answers[["concept", "query"]].to_numpy()]


def test_of_someone_who_starts_again_the_first_answers_count(experiment):
    rows = pd.read_csv(first_file(experiment), dtype=str)
    earlier = rows.head(1).assign(run="r0", started="2000-01-01T00:00:00.000Z", selected="[]", finished="0")
    earlier.to_csv(experiment / "answers/z.csv", index=False)
    with pytest.warns(UserWarning, match="'first' started more than once"):
        trials, _ = read_answers(experiment / "answers")
    own = trials.to_frame().query("participant == 'first'")
    assert len(own) == 40
    assert own[own["run"] == "r0"]["response"].tolist() == [0] * 20


def save(experiment, name, **changes):
    """Save the first person's file again with some columns changed, and return their rows."""
    rows = pd.read_csv(first_file(STORED), dtype=str).assign(**changes)
    rows.to_csv(experiment / "answers" / name, index=False)
    return rows


GOOD = "finished == 1 and checks_failed == 0"


@pytest.mark.filterwarnings("ignore:.*started more than once")
def test_someone_who_failed_a_check_and_started_again_is_left_out(experiment):
    save(experiment, "z.csv", run="r0", started="2000-01-01T00:00:00.000Z", finished="0", checks_failed="1")
    assert set(read_answers(experiment / "answers", where=GOOD)[0].table["participant"]) == {"second"}
    assert main(["check", str(experiment / "answers"), "--where", GOOD, "--out", "out"]) == 0
    assert json.loads(Path("out/summary.json").read_text())["understood"]["n_participants"] == 1


@pytest.mark.parametrize(("failed", "n_trials"), [(0, 4), (1, 2)])
def test_so_is_someone_who_failed_after_a_reload_under_jatos(experiment, failed, n_trials):
    first, second = (pd.read_csv(path) for path in sorted((experiment / "answers").iterdir()))
    results = [first[:1].assign(finished=0), first.assign(checks_failed=failed), second]
    (experiment / "jatos.txt").write_text("\n".join(rows.to_json(orient="records") for rows in results))
    assert len(read_answers(experiment / "jatos.txt", where=GOOD)[0]) == n_trials


def test_of_several_versions_of_a_run_the_first_counts(experiment):
    expected = read_answers(experiment / "answers")[0].to_frame()
    save(experiment, f"{first_file(STORED).stem}~2.csv", selected="[]")
    save(experiment, f"{first_file(STORED).stem} (1).csv")[:0].to_csv(
        experiment / "answers/answers-connection-check.csv"
    )
    pd.testing.assert_frame_equal(read_answers(experiment / "answers")[0].to_frame(), expected)


def test_a_run_that_started_first_may_have_answered_last(experiment):
    late = {"started": "2000-01-01T00:00:00.000Z", "answered": "2099-01-01T00:00:00.000Z", "consent_adult": "1"}
    save(experiment, "a.csv", run="r0", **late)
    with pytest.warns(UserWarning, match="started more than once"):
        assert "r0" not in set(read_answers(experiment / "answers")[0].table["run"])


@pytest.mark.parametrize("gap", ["NA", "null"])
def test_each_run_with_a_missing_id_is_a_participant(experiment, gap):
    for name, run in {"x.csv": "r1", "x~2.csv": "r1", "y.csv": "r2"}.items():
        save(experiment, name, participant=gap, run=run)
    with pytest.warns(UserWarning, match=f"participant is '{gap}'"):
        people = read_answers(experiment / "answers")[0].table["participant"]
    assert people.value_counts().to_dict() == {"first": 2, "second": 2, "r1": 2, "r2": 2}


def test_where_sees_the_saved_columns_and_the_keys(experiment):
    save(experiment, "z.csv", participant="third", run="r3", selected="[]")
    trials, _ = read_answers(experiment / "answers", where="selected != '[]' and rt > 0 and query_level != 'L4'")
    assert (len(trials), trials.n_answers) == (4, 48)


def test_keys_are_named_on_the_command_line(experiment):
    Path("keys.csv").write_text("examples,query,response\npug,pug,f\npug,bus,j\npug,collie,f\n")
    assert main(["check", "keys.csv", "--yes", "f", "--no", "j", "--out", "out"]) == 0
    assert "67% of the answers are yes" in Path("out/report.html").read_text(encoding="utf-8")


def test_answers_far_from_their_key_say_where_it_is(experiment, tmp_path):
    far = shutil.move(experiment / "answers", tmp_path / "answers")
    with pytest.raises(FileNotFoundError, match=r"key-x\w+\.json.*--taxonomy"):
        read_answers(far)
    assert len(read_answers(far, experiment)[0]) == 4


def test_a_changed_key_or_trial_is_refused(experiment):
    answers, key = first_file(experiment), next(experiment.glob("key-*"))
    rows = pd.read_csv(answers, dtype=str)
    rows.assign(trial=rows["trial"].to_numpy()[::-1]).to_csv(answers, index=False)
    with pytest.raises(ValueError, match=f"{answers.name}.* is no trial of {key.name}"):
        read_answers(experiment / "answers")

    later = json.loads(key.read_text()) | {"format_version": 2}
    key.write_text(json.dumps(later))
    with pytest.raises(ValueError, match="changed or damaged"):
        read_answers(answers)
    key.rename(key.with_name(f"key-{digest(later)}.json"))
    rows.assign(blicket_key=digest(later)).to_csv(answers, index=False)
    with pytest.raises(ValueError, match="later version"):
        read_answers(answers)
