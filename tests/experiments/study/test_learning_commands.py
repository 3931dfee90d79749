"""The commands on a study of learning. Its answers are simulated from the Bayesian learner."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bayes
from experiments.run import main
from tests.bayes.models.learning import by_hand

DATA = ["trials.csv", "--objects", "objects.csv"]
SMALL = [*DATA, "--features", "literals", "--fix", "weight_literals=-1", "decay=0.1", "lapse=0.1", "--draws", "200"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    by_hand.cube().to_csv("objects.csv", index=False)
    space = bayes.HypothesisSpace.rules("objects.csv")
    model = bayes.LearningModel(space, prior="literals", weight_literals=-1, noise=0.3, decay=0.1, lapse=0.1)
    model.simulate(by_hand.six_types(20, 2, [1, 6])).to_frame().to_csv("trials.csv", index=False)


def summary(*arguments):
    assert main([*arguments, "--out", "out", "--traceback"]) == 0
    return json.loads(Path("out/summary.json").read_text())


def test_check_reports_the_episodes_and_an_unknown_object(capsys):
    rows = pd.read_csv("trials.csv", dtype=str)
    rows.assign(query=rows["query"].mask(rows.index == 3, "teapot")).to_csv("trials.csv", index=False)
    summary("check", *DATA)
    assert "40 episodes" in capsys.readouterr().out
    assert "teapot" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_fit_finds_the_noise_and_shows_curves_and_rules():
    found = summary("fit", *SMALL)
    assert found["parameters"]["noise"]["lower"] < 0.3 < found["parameters"]["noise"]["upper"]
    easy, hard = found["errors"]
    assert easy["model"] < hard["model"]
    assert easy["people"] < hard["people"]
    assert Path("out/learning_curves.svg").stat().st_size > 5000
    last = pd.read_csv("out/likeliest.csv").query("episode == 'type 1'").iloc[-1]
    assert bayes.load_fit("out/fit.nc").model.space.features["literals"][last["hypothesis 1"]] == 1


@pytest.mark.slow
def test_compare_holds_out_people_and_prefers_the_true_learner(capsys):
    summary("compare", *SMALL)
    table = pd.read_csv("out/comparison.csv", index_col=0)
    assert table.index.tolist() == ["Bayes", "ALCOVE"]
    assert table["joint_diff"]["ALCOVE"] < 0
    assert main(["compare", *SMALL, "--hold-out", "trial", "--out", "other"]) == 2
    assert "no fair test" in capsys.readouterr().err


@pytest.mark.slow
def test_recover_and_power_take_a_design_with_feedback():
    summary("recover", *SMALL, "--sets", "5", "--people", "alike")
    assert pd.read_csv("out/recovery.csv")["correlation"].item() > 0.8
    design = pd.read_csv("trials.csv").assign(group=lambda rows: rows["participant"].str[1:].astype(int) % 2)
    model = bayes.LearningModel(
        bayes.HypothesisSpace.rules("objects.csv"), prior=None, decay=0.1, lapse=0.1, effects={"noise": "group"}
    )
    stated = {"values": {"noise": 0.2, "noise_group": 3}, "people": "alike", "sampler": {"draws": 200}}
    table = bayes.power(model, design, effect="noise_group", participants=[20], sets=4, **stated)
    assert table["power"].item() == 1
