"""`blicket design`, and the commands that take its design.csv."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bayes
from experiments.run import main
from tests.bayes.enumeration import animals, study

QUICK = ["--n-trials", "2", "--n-queries", "2", "--studies", "100", "--participants", "4"]
LISTS = ["--examples", "dog1", "dog1|dog2", "dog1|dog1|dog1", "--queries", "dog1", "dog3", "cat1", "bus1"]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_taxonomy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    animals().to_csv("taxonomy.csv", index=False)


def design(*arguments):
    assert main(["design", *arguments, *QUICK, "--out", "out"]) == 0
    return json.loads(Path("out/summary.json").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_trials_are_chosen_from_a_taxonomy_alone():
    summary = design("--taxonomy", "taxonomy.csv", "--rivals", "max", "--people", "sigma=1")
    assert summary["answer"].startswith(f"These 2 trials are expected to give {summary['gain']:.2f} bits")
    assert "differ as stated" in summary["answer"]
    assert summary["gain"] > summary["gain_random"]
    trials, predictions = bayes.read_trials("out/design.csv", responses=False), pd.read_csv("out/predictions.csv")
    assert (len(trials), trials.n_answers) == (2, 4)
    assert not trials.to_frame().filter(regex="gain|predicted").shape[1]
    assert predictions["query"].tolist() == trials.to_frame()["query"].tolist()
    assert {"predicted: Bayes", "predicted: similarity: max"} < set(predictions)


@pytest.mark.slow
def test_a_pilot_and_its_saved_fit_give_the_same_trials_which_power_and_recover_take():
    truth = bayes.GeneralizationModel(bayes.Taxonomy.read("taxonomy.csv"), sigma=3, lapse=0.1)
    truth.simulate(study(10)).to_frame().to_csv("pilot.csv", index=False)
    truth.replace(sigma="infer", lapse="infer").fit("pilot.csv").save("pilot.nc")
    fitted = design("pilot.csv", "--taxonomy", "taxonomy.csv", "--fix", "noise=0", "guess=0.5", *LISTS)
    first = Path("out/design.csv").read_bytes()
    assert design("pilot.nc", *LISTS)["gain"] == pytest.approx(fitted["gain"])
    assert Path("out/design.csv").read_bytes() == first
    planned = ["out/design.csv", "--participants", "8", "--sets", "2", "--draws", "200", "--method", "importance"]
    assert main(["power", *planned, "--fit", "pilot.nc", "--model", "wide: sigma=200"]) == 0
    assert main(["recover", *planned, "--taxonomy", "taxonomy.csv", "--fix", "noise=0", "guess=0.5"]) == 0


@pytest.mark.slow
def test_a_similarity_rival_knows_every_number():
    assert design("--numbers", "12", "--rivals", "max", "--examples", "2|4|8", "3|4", "--queries", "3", "6", "11")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Add --taxonomy"),
        (["--taxonomy", "taxonomy.csv", "--queries", "4"], "--n-queries"),
        (["design.csv", "--taxonomy", "taxonomy.csv"], "use --candidates"),
        (["fit.nc", "design.csv"], "but not both"),
        (["fit.nc", "--rivals"], "Saved fits bring their own"),
    ],
)
def test_a_muddle_is_refused(arguments, message, capsys):
    study(1).to_csv("design.csv", index=False)
    assert main(["design", *arguments]) == 2
    assert message in capsys.readouterr().err
