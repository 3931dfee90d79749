import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayes
from experiments.run import main
from experiments.study.models import ladder
from tests.bayes.enumeration import animals, study

DATA = ["trials.csv", "--taxonomy", "taxonomy.csv"]
SIMPLE = [*DATA, "--fix", "noise=0", "guess=0.5", "--method", "importance", "--chains", "2"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    animals().to_csv("taxonomy.csv", index=False)
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(animals()), sigma=3, lapse=0.1)
    model.simulate(study(40)).to_frame().to_csv("trials.csv", index=False)


def summary(*arguments, out="out"):
    assert main([*arguments, "--out", out, "--traceback"]) == 0
    return json.loads(Path(out, "summary.json").read_text())


@pytest.mark.slow
def test_fit_then_predict_and_compare_without_the_files(tmp_path, capsys):
    fitted = summary("fit", *SIMPLE, "--effect", "sigma ~ order", "--prior", "lapse=Beta(2, 20)", out="a")
    assert "From 960 answers" in capsys.readouterr().out
    assert set(fitted["parameters"]["sigma"]) >= {"mean", "sd", "r_hat", "ess_bulk"}
    assert fitted["parameters"]["sigma"]["lower"] < 3 < fitted["parameters"]["sigma"]["upper"]
    summary("fit", *DATA, "--fix", "sigma=200", "noise=0", "lapse=0.5", "guess=0.5", out="b")
    for name in ("trials.csv", "taxonomy.csv"):
        (tmp_path / name).unlink()
    asked = summary("predict", "--fit", "a/fit.nc", "--examples", "dog1", "--queries", "dog2", "--condition", "order=b")
    expected = bayes.load_fit("a/fit.nc").predict("dog1", "dog2", conditions={"order": "b"})
    assert asked["queries"][0]["p_yes"] == pytest.approx(expected.item())
    assert list(summary("compare", "b/fit.nc", "a/fit.nc")["models"]) == ["a", "b"]


@pytest.mark.slow
def test_worker_processes_change_nothing():
    arguments = ["compare", *SIMPLE, "--folds", "2", "--model", "paper: sigma=200; lapse=0.1", "--model", "fitted"]
    assert summary(*arguments, "--jobs", "2")["models"] == summary(*arguments, out="serial")["models"]


@pytest.mark.slow
def test_rivals_answer_as_the_bayesian_model_does():
    arguments = ["compare", *SIMPLE, "--model", "Bayes", "--effect", "sigma ~ order", "--rivals", "max"]
    found = summary(*arguments, "--folds", "2", "--hold-out", "trial")["models"]
    assert list(found) == ["Bayes", "similarity: max"]
    rival = pd.read_csv("out/models.csv", index_col="model").loc["similarity: max"]
    assert (rival["lapse"], rival["guess"], rival["sensitivity"].endswith("by order")) == ("Beta(1, 9)", 0.5, True)


@pytest.mark.slow
def test_a_table_of_similarities_is_tried_under_both_distances_and_its_fit_predicts():
    taxonomy = bayes.Taxonomy.read(animals())
    shared = (taxonomy.membership.T @ taxonomy.membership).toarray()
    pd.DataFrame(shared, taxonomy.leaves, taxonomy.leaves).to_csv("similar.csv")
    found = summary("compare", *SIMPLE, "--model", "Bayes", "--rivals", "max", "--similarities", "similar.csv")
    assert {"similarity: max, linear", "similarity: max, log"} < set(found["models"])
    bayes.SimilarityModel(bayes.read_similarities("similar.csv"), lapse=0.5).fit("trials.csv").save("fit.nc")
    asked = summary("predict", "--fit", "fit.nc", "--examples", "dog1", "--queries", "dog1")
    assert asked["queries"][0]["p_yes"] == 0.75


def test_predict_on_the_built_in_taxonomy():
    found = summary(
        "predict", "--examples", "dalmatian", "pug", "beagle", "--queries", "collie", "tabby", "--negatives", "tabby"
    )
    assert found["concept"]["name"] == "dog"
    assert [row["p_yes"] for row in found["queries"]] == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "none.csv", "--taxonomy", "taxonomy.csv"], "no file none.csv"),
        (["fit", "trials.csv"], "Add --taxonomy"),
        (["fit", "trials.csv", "--taxonomy", "imagenet"], "trials.csv, row 2, examples: The label 'dog1' is unknown"),
        (["fit", *DATA, "--fix", "sigam=2"], "Did you mean 'sigma'"),
        (["fit", *DATA, "--fix", "sigma=big"], "Give a number"),
        (["fit", *DATA, "--fix", "sigma=2", "--infer", "sigma"], "both fixed and inferred"),
        (["fit", *DATA, "--fix", "lapse=0", "noise=0", "guess=0.5"], "impossible"),
        (["fit", *DATA, "--prior", "noise=Beta(-1, 2)"], "not a NumPyro distribution"),
        (["fit", *DATA, "--by", "ordr"], "Did you mean 'order'"),
        (["fit", *DATA, "--out", "trials.csv/x"], "is a file"),
        (["compare", *DATA, "--model", "sigma=3"], "needs a name"),
        (["compare", *DATA, "--folds", "99"], "number of participants, 40"),
        (["predict", "--fit", "trials.csv", "--examples", "a", "--queries", "b"], "not a netCDF"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(arguments, message, capsys, tmp_path):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "results").exists()


def test_help_loads_no_heavy_library():
    code = "import sys, experiments.run as r; r._parser(); print({'numpy', 'jax', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.slow
def test_a_reader_that_leaves_costs_no_file(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "experiments.run", "predict", "--examples", "pug", "--queries", "pug"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "results/predict/report.html").exists()


@pytest.mark.slow
def test_the_number_game_is_fitted_with_a_weight_on_rules_and_drawn():
    arguments = ["--features", "kind", "--fix", "noise=0", "--prior", "weight_kind_rule=Normal(0, 9)"]
    found = summary("fit", "--dataset", "tenenbaum-1999", *arguments, "--method", "importance")
    assert found["parameters"]["weight_kind_rule"]["lower"] > 0
    assert "say nothing about individuals" in " ".join(found["warnings"])
    assert {"number_game.svg", "weights.svg"} <= {path.name for path in Path("out").iterdir()}


@pytest.mark.slow
def test_means_along_a_line_meet_a_rival_that_goes_by_distance():
    rows = pd.DataFrame([(at, x, q) for at, x in enumerate(["4|5.5", "1", "7|7.5|9"]) for q in range(11)])
    means = {"family": "mean", "scale": (0, 1), "precision": 900, "sigma": 200}
    model = bayes.GeneralizationModel(bayes.HypothesisSpace.intervals(range(11)), lapse=0.2, weak=0.5, **means)
    model.simulate(rows.set_axis(["trial", "examples", "query"], axis=1)).to_frame().to_csv("line.csv", index=False)
    line = ["line.csv", "--intervals", "0", "10", "1", "--family", "mean", "--scale", "0", "1"]
    line += ["--fix", "noise=0", "guess=0.5", "lapse=0.2", "sigma=200", "--infer", "weak", "--method", "importance"]
    weak = summary("fit", *line)["parameters"]["weak"]
    assert weak["lower"] < 0.5 < weak["upper"]
    assert Path("out/gradients.svg").exists()
    found = summary("compare", *line, "--model", "Bayes", "--rivals", "max", "--folds", "3", "--hold-out", "examples")
    assert found["best"] == "Bayes"


def test_a_file_of_choices_needs_no_family_and_unions_of_clusters_are_hypotheses():
    Path("choices.csv").write_text("trial,examples,options,choice\n1,a,b|c,b\n2,c,a|b,a\n")
    Path("similar.csv").write_text(",a,b,c\na,1,.8,.1\nb,.8,1,.2\nc,.1,.2,1\n")
    fixed = ["--fix", "sigma=none", "noise=0", "lapse=0"]
    found = summary("fit", "choices.csv", "--clusters", "similar.csv", "--unions", "2", *fixed)
    fit = bayes.load_fit("out/fit.nc")
    assert (fit.model.family, len(fit.model.space), found["n_trials"]) == ("choice", 7, 2)


def test_the_ladder_goes_further_on_request():
    base = bayes.GeneralizationModel(bayes.Taxonomy.read(animals()), sigma="infer", lapse="infer")
    added = {name: x for name, x in ladder(base, sample=False, further=True).items() if name not in ladder(base)}
    fullest = set(ladder(base)["average: + exemplar"].spec.free)
    assert [set(x.spec.free) ^ fullest for x in added.values()] == [
        {"weak", "strength"},
        {"weight_depth"},
        {"exponent"},
    ]


@pytest.mark.slow
def test_twelve_by_twelve_conditions_are_drawn(tmp_path):
    rows = (f"{a}-{b},{a},{b},pug,{q},{(a + b) % 2}" for a in range(12) for b in range(12) for q in ("pug", "x", "y"))
    (tmp_path / "many.csv").write_text("\n".join(["participant,a,b,examples,query,response", *rows]))
    (tmp_path / "few.csv").write_text("child,parent\npug,dog\nx,dog\ndog,all\ny,all\n")
    line = ["--by", "a", "b", "--fix", "sigma=3", "noise=0", "lapse=0.1", "guess=0.5"]
    files = [str(tmp_path / "many.csv"), "--taxonomy", str(tmp_path / "few.csv"), "--out", str(tmp_path / "out")]
    assert main(["fit", *files, *line]) == 0
    assert {"per_level.svg", "predictive.svg"} < {path.name for path in (tmp_path / "out").iterdir()}
