import json
from pathlib import Path

import pandas as pd
import pytest

import bayes
from experiments.run import main
from tests.bayes.enumeration import animals, study

MODEL = ["--taxonomy", "taxonomy.csv", "--fix", "noise=0", "guess=0.5", "--effect", "sigma ~ order"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    animals().to_csv("taxonomy.csv", index=False)
    study(1)[["trial", "examples", "query"]].to_csv("design.csv", index=False)


def summary(*arguments):
    assert main(["power", *arguments, "--participants", "40", "--sets", "2", "--out", "out", "--traceback"]) == 0
    return json.loads(Path("out/summary.json").read_text())


@pytest.mark.slow
def test_the_truth_is_stated_or_a_pilot_or_its_saved_fit():
    stated = ["--value", "sigma=3", "lapse=0.1", "sigma_order=-2", "--between", "order=late,early"]
    found = summary("design.csv", *MODEL, *stated)
    assert found["answer"].startswith("The chance of finding sigma_order[early] is 100% with 40 participants")
    assert "best case" in found["answer"]
    assert pd.read_csv("out/studies.csv")["truth"].tolist() == [-2, -2]

    model = bayes.GeneralizationModel(
        bayes.Taxonomy.read(animals()), sigma="infer", lapse="infer", effects={"sigma": "order"}
    )
    model.simulate(study(40), values={"sigma": 3, "lapse": 0.1, "sigma_order": -2}).to_frame().to_csv("pilot.csv")
    model.fit("pilot.csv").save("fit.nc")
    summary("pilot.csv", "--design", "design.csv", *MODEL)
    fitted = pd.read_csv("out/studies.csv")
    assert "2 groups" in summary("design.csv", "--fit", "fit.nc")["design"]
    pd.testing.assert_frame_equal(pd.read_csv("out/studies.csv"), fitted)
    picked = summary("--fit", "fit.nc", "--rivals", "max")
    assert picked["answer"].startswith("The chance of picking 'true model' over 'similarity: max' is 100%")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["design.csv", *MODEL], "--between order=a,b"),
        (["design.csv", *MODEL, "--between", "order=a,b"], "--value"),
        (["design.csv", *MODEL, "--value", "sigma=big"], "Give a number"),
        (["--fit", "fit.nc", *MODEL], "use --analysis"),
        (["fit.nc"], "goes after --fit"),
    ],
)
def test_what_is_missing_is_named_by_its_flag(arguments, message, capsys):
    assert main(["power", *arguments]) == 2
    assert message in capsys.readouterr().err
