"""What a fit's report holds for a paper, and the manual's page on it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes
from experiments.study.reports import for_a_paper, report_fit, report_prediction

PAGE = "docs/reporting.md"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fit():
    example = bayes.example_fit()
    model = example.model.replace(effects={"sigma": "order"})
    return model.fit(model.simulate(example.trials, values={"sigma": 3, "lapse": 0.1, "sigma_order": -1.5}))


def test_the_report_holds_what_a_paper_needs_and_keeps_the_fitted_conditions_apart(fit, tmp_path):
    report_fit(fit).write(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert summary["bayes_factors"] == pytest.approx({"sigma_order": fit.bayes_factor("sigma_order")})
    assert "The Bayes factor for sigma_order is" in summary["answer"]
    assert set(pd.read_csv(tmp_path / "per_level.csv")["order"]) == {"early", "late"}
    contrasts = pd.read_csv(tmp_path / "contrasts.csv")
    np.testing.assert_allclose(contrasts["difference"], fit.contrast("order")["difference"], atol=5e-4)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "draws.csv", index_col=[0, 1]), fit.to_frame())
    assert pd.read_csv(tmp_path / "sensitivity.csv")["verdict"].tolist() == fit.sensitivity()["verdict"].tolist()
    assert (tmp_path / "methods.md").read_text(encoding="utf-8") == fit.methods()
    assert "We fitted the Bayesian model" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("info", [{"intervals": "model", "unit": None}, {"unit": "trial"}])
def test_no_bayes_factor_is_reported_that_cannot_allow_for_people(fit, info):
    draws = fit.draws.replaced({}, fit.info | info)
    assert for_a_paper.bayes_factors(bayes.Fit(draws, draws)).empty


@pytest.mark.parametrize(
    ("factor", "quoted", "evidence"),
    [
        (np.inf, "over 1,000", "extreme evidence for an effect"),
        (12.34, "12", "strong evidence for an effect"),
        (0.512, "0.51", "the data cannot tell"),
        (0.2, "0.2", "moderate evidence for no effect"),
    ],
)
def test_a_bayes_factor_is_quoted_with_few_digits_and_in_words(fit, monkeypatch, factor, quoted, evidence):
    monkeypatch.setattr(fit, "bayes_factor", lambda effect: factor)
    assert for_a_paper.bayes_factors(fit).loc["sigma_order", ["quote as", "evidence"]].tolist() == [quoted, evidence]


def test_a_prediction_leads_with_its_values_and_intervals(fit):
    p = fit.predict(["pug"], ["collie"], conditions={"order": "late"})
    expected = f"P(yes) is {p.item():.3g} (95% interval {p['lower'].item():.3g} to {p['upper'].item():.3g}) for collie."
    assert report_prediction(p, None, fit.model).answer == expected


def test_the_pages_examples_run_and_its_recipe_for_r_gives_the_same_numbers(run_examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = run_examples(PAGE)["fit"]
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    [recipe] = re.findall(r"```r\n(.*?)```", (Path(__file__).parents[4] / PAGE).read_text(encoding="utf-8"), re.DOTALL)
    Path("recipe.R").write_text(recipe, encoding="utf-8")
    lines = subprocess.run(["Rscript", "recipe.R"], capture_output=True, text=True, check=True).stdout.splitlines()
    expected = fit.summary()[["median", "lower", "upper"]]
    assert [line.split()[0] for line in lines[1:4]] == expected.index.tolist()
    np.testing.assert_allclose([[*map(float, line.split()[1:])] for line in lines[1:4]], expected, rtol=1e-5)
    late = fit.by_condition().loc["sigma", "order = late"]
    np.testing.assert_allclose([*map(float, lines[-1].split())], late, rtol=1e-5)
