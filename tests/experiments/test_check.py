import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from experiments.run import main
from tests.bayes.trials.study import EDGES, answers

FIXED = ["--fix", "sigma=3", "noise=0", "lapse=0.1", "guess=0.5"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("taxonomy.csv").write_text(EDGES)
    Path("data").mkdir()
    frame = answers().assign(phase="test", rt=range(24)).astype({"response": object})
    frame.loc[frame["participant"] == "s10", "response"] = 1
    frame.loc[[2, 3], "phase"], frame.loc[9, "response"] = "practice", "NA"
    for who, rows in frame.groupby("participant"):
        rows.drop(columns="participant").to_csv(f"data/{who}.csv", index=False)


def understood(*arguments):
    assert main([*arguments, "--out", "out", "--traceback"]) == 0
    return json.loads(Path("out/summary.json").read_text())["understood"]


def test_what_was_understood(capsys):
    Path("taxonomy.csv").write_text(EDGES.replace("fir,", "firs,").replace("van,", "bus,"))
    found = understood("check", "data", "--taxonomy", "taxonomy.csv", "--where", "phase == 'test'")
    assert [found[name] for name in ("n_participants", "n_trials", "n_answers")] == [3, 6, 21]
    assert [(one["what"], one["n"]) for one in found["left_out"]] == [("rows", 2), ("answers", 1)]
    assert found["one_answer"] == {"s10": "yes"}
    assert {name: (one["role"], one["type"]) for name, one in found["columns"].items()}.items() >= {
        "participant": ("who answered, from the files' names", "text"),
        "age": ("a condition", "number"),
        "order": ("a condition", "text"),
        "rt": ("varies within a trial", "number"),
    }.items()
    unmatched = pd.read_csv("out/unmatched.csv", index_col="label")
    assert unmatched["trials"].to_dict() == {"fir": 3, "van": 5}
    assert unmatched["why"]["fir"] == "Did you mean 'firs'?"
    assert "cannot be fitted until these labels match the taxonomy: 'fir', 'van'" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("command", [["fit"], ["compare", "--model", "a:", "--model", "b: sigma=1", "--folds", "2"]])
def test_a_fits_report_says_the_same_of_the_columns_that_it_uses(command):
    data = ["data/s1.csv", "data/s2.csv", "data/s1?.csv", "--taxonomy", "taxonomy.csv"]
    data += ["--where", "phase == 'test'", "--where", "rt < 1 or rt > 1"]
    checked = understood("check", *data)
    assert checked["n_answers"] == 20
    used = {name: checked["columns"][name] for name in ("participant", "trial", "examples", "query", "response")}
    assert understood(*command, *data, *FIXED) == checked | {"columns": used}
    assert "<h2>What was understood" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("examples,query,response\n1,a,a,4\n1,a,b,4\n2,a,a,4\n2,a,b,2\n3,a,a,1", ["--scale", "1", "7"], {"1": "4"}),
        ("examples,options,choice\n1,a,a|b,b\n1,b,b|a,a\n2,a,a|b,a\n2,b,b|a,a", [], {"1": "option 2"}),
        ("examples,query,response,n_answers\n1,a,a,0,3\n2,a,a,1,2\n2,a,b,1,2\n3,a,a,2,2", [], {"1": "no", "3": "yes"}),
        ("examples,query\n1,a,a\n1,a,b", [], {}),
    ],
)
def test_one_answer_in_ratings_choices_counts_and_a_design(text, flags, expected):
    Path("t.csv").write_text(f"participant,{text}")
    assert understood("check", "t.csv", *flags)["one_answer"] == expected


def test_the_pages_folder_needs_no_flag():
    shutil.copytree(Path(__file__).parents[1] / "fixtures/experiment-v1", "experiment")
    found = understood("check", "experiment/answers")
    assert [found[name] for name in ("n_participants", "n_trials", "n_answers")] == [2, 4, 80]


@pytest.mark.slow
def test_it_does_not_wait_for_jax():
    code = "import sys, experiments.run as r; r.main(); print('jax' in sys.modules)"
    command = [sys.executable, "-c", code, "check", "data", "--taxonomy", "taxonomy.csv"]
    assert subprocess.check_output(command, text=True).endswith("report.html\nFalse\n")


@pytest.mark.parametrize(
    ("responses", "flags", "kind", "problem"),
    [
        ((0.25, 0.5), "--family mean --scale 0 1", "group mean", None),
        ((0.25, 50), "--family mean --scale 0 1", "group mean", "row 3: the rating 50 is not on the scale"),
        ((3.5, 4), "--scale 1 7", "rating", "row 2: the rating 3.5 is not on the scale"),
        ((0, 1), "--family choice", "chosen or not", None),
        ((1, 1), "--family choice", "chosen or not", "this trial has 2 chosen"),
    ],
)
def test_it_holds_the_responses_to_their_family_as_a_fit_does(responses, flags, kind, problem):
    Path("t.csv").write_text("examples,query,response\noak,elm,{}\noak,van,{}\n".format(*responses))
    assert understood("check", "t.csv", *flags.split())["columns"]["response"]["type"] == kind
    said = json.loads(Path("out/summary.json").read_text())["warnings"]
    assert [problem in one for one in said] == [True] * bool(problem)
