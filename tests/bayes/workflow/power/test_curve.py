"""Power, against a formula and against fitting and comparing the same studies by hand."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats

import bayes
from bayes.workflow.power import curve
from bayes.workflow.power.criteria import FindEffect
from bayes.workflow.power.truth import Scenario
from tests.bayes.enumeration import people_who_differ, study

ONE_PERSON = study(1)[["trial", "examples", "query"]]
ORDER = {"order": ["a", "b"]}
STATED = {"sigma": 3, "lapse": 0.1, "sigma_order": 1.5}


@pytest.fixture(scope="module")
def varied(model):
    return model.replace(effects={"sigma": "order"})


@pytest.fixture(scope="module")
def pilot(varied, taxonomy):
    return varied.fit(people_who_differ(taxonomy, 1.0, seed=0, n=40))


@pytest.fixture
def simulated(monkeypatch):
    """The studies that are simulated, after the one that checks the design."""
    studies, simulate = [], Scenario.study
    monkeypatch.setattr(Scenario, "study", lambda *given: (studies.append(simulate(*given)), studies[-1])[1])
    return studies


@pytest.mark.slow
def test_a_custom_model_of_two_rates_has_the_power_of_a_t_test_on_peoples_means():
    calls = []

    def constant(rows):
        calls.append(len(rows))
        return lambda rate: rate + np.zeros(len(rows))

    model = bayes.CustomModel(constant, rate=dist.Beta(1, 1), lapse=0, effects={"rate": "order"})
    design = pd.DataFrame({"trial": range(10), "examples": "a", "query": "b"})
    values = {"rate": 0.4, "rate_order": 0.8}
    table = bayes.power(model, design, values=values, people={"rate": 1}, between=ORDER, participants=40, sets=40)

    p = special.expit(special.logit(0.4) + np.array([[0], [0.8]]) + stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000)))
    error = np.sqrt((p.var(axis=1) + (p * (1 - p)).mean(axis=1) / 10).sum() / 20)
    expected = stats.nct.sf(stats.t.ppf(0.975, 38), 38, np.diff(p.mean(axis=1)).item() / error)
    assert table.loc[40, "power"] == pytest.approx(expected, abs=0.16)  # People who were alike would give 0.97.
    assert table.studies["estimate"].mean() == pytest.approx(np.diff(special.logit(p.mean(axis=1))).item(), abs=0.12)
    assert "as stated (standard deviations on the link scale: rate 1)" in repr(table)
    assert len(calls) < 10  # Each call would compile the model again.


@pytest.mark.slow
def test_a_study_is_analysed_as_a_fit_would_analyse_it(varied, simulated):
    table = bayes.power(varied, ONE_PERSON, values=STATED, between=ORDER, participants=40, sets=2)
    by_hand = pd.DataFrame([varied.fit(one).summary().loc["sigma_order[b]"] for one in simulated[1:]])
    np.testing.assert_allclose(
        table.studies[["estimate", "lower", "upper"]], by_hand[["median", "lower", "upper"]], atol=0.2
    )
    assert table.studies["truth"].tolist() == [1.5, 1.5]
    assert "best case" in table.attrs["people"]
    (axes,) = bayes.plots.power(table).axes
    assert [40, table.loc[40, "power"]] in np.concatenate([line.get_xydata() for line in axes.lines]).tolist()


@pytest.mark.slow
def test_models_are_picked_as_compare_picks_them(fit, taxonomy, simulated):
    models = {"nearest": bayes.SimilarityModel(taxonomy, sensitivity="infer", lapse="infer"), "Bayes": fit.model}
    table = bayes.power(fit, ONE_PERSON, analysis=models, participants=[5, 40], sets=2)
    by_hand = pd.concat([bayes.compare(models, one) for one in simulated[1:]])
    assert table.studies["verdict"].tolist() == by_hand["verdict"].tolist()
    np.testing.assert_allclose(table.studies["elpd_diff"], by_hand["elpd_diff"], atol=0.5)
    assert table.loc[40, ["power", "best_score", "wrong_model"]].tolist() == [1, 1, 0]
    assert table.loc[5, "power"] < 1
    assert table.attrs["answer"].startswith("The chance of picking 'Bayes' over 'nearest'")


@pytest.mark.slow
def test_a_pilots_people_differ_under_a_stated_effect_and_under_none(pilot):
    def run(**how):
        return bayes.power(pilot, participants=40, **how)

    observed, alike = (run(values={"sigma_order": 0}, sets=10, people=x) for x in ("observed", "alike"))
    widths = [(table.studies["upper"] - table.studies["lower"]).median() for table in (observed, alike)]
    assert widths[0] == pytest.approx(np.ptp(pilot.summary().loc["sigma_order[b]", ["lower", "upper"]]), rel=0.2)
    assert widths[0] > 1.4 * widths[1]
    assert "false findings" in observed.attrs["answer"]
    assert observed["wrong_sign"].isna().all()
    with pytest.warns(UserWarning, match="The pilot does not itself find sigma_order"):
        truth = run(sets=1).studies["truth"].item()
    assert truth == pytest.approx(pilot.summary().loc["sigma_order[b]", "median"])
    drawn = run(sets=3, assurance=True).studies["truth"]
    assert np.isin(drawn, pilot.posterior["sigma_order"].round(10)).all()
    assert drawn.nunique() == 3


@pytest.mark.slow
def test_the_truth_is_given_in_the_coding_of_the_analysis(pilot, fit, varied):
    design = study(2).assign(order=lambda rows: pd.Categorical(rows.order, ["b", "a"], ordered=True))
    row = bayes.power(pilot, design, values={"sigma_order": 2}, participants=40, sets=1).studies.iloc[0]
    assert (row["effect"], row["truth"], row["upper"] < 0) == ("sigma_order[a]", -2, True)
    row = bayes.power(fit, analysis=varied, values={"sigma_order": -2}, participants=40, sets=1).studies.iloc[0]
    assert (row["effect"], row["truth"], row["upper"] < 0) == ("sigma_order[b]", -2, True)


def test_several_contrasts_share_the_error_rate_and_a_wrong_sign_is_reported():
    criterion = FindEffect("x", ("x[b]", "x[c]"))
    rows = pd.DataFrame(
        [(1, -1, 1), (1, -1, 1), (2, 1, 2), (2, -1, 1), (3, -1, 1), (3, -2, -1)], columns=["study", "lower", "upper"]
    ).assign(participants=10, truth=1.0, estimate=lambda rows: (rows.lower + rows.upper) / 2)
    assert criterion.prob == 0.975
    assert criterion.outcomes(rows).astype(int).to_numpy().tolist() == [[0, 0], [1, 0], [1, 1]]


@pytest.mark.slow
def test_a_run_resumes_and_grows_from_its_parts_and_workers_change_nothing(varied, tmp_path, monkeypatch, simulated):
    class Pickling(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            return super().submit(function, *pickle.loads(pickle.dumps(arguments)))

    def run(values=STATED, sets=4, **how):
        simulated.clear()
        return bayes.power(varied, ONE_PERSON, values=values, between=ORDER, participants=40, sets=sets, **how)

    monkeypatch.setattr(curve, "PER_PART", 2)
    serial = run()
    run(sets=2, store=tmp_path)
    with Pickling(2) as pool:
        pd.testing.assert_frame_equal(run(store=tmp_path, executor=pool).studies, serial.studies)
    assert len(simulated) == 1 + 2
    for change in ({"values": STATED | {"sigma": 4}}, {"people": {"sigma": 1}}, {"seed": 1}):
        run(sets=2, store=tmp_path, **change)
        assert len(simulated) == 1 + 2


def test_a_request_that_makes_no_sense_is_refused_before_any_study(fit, model, varied):
    rivals = {"a": model.replace(guess=0.5), "b": model.replace(guess=0.6)}
    for truth, arguments, message in [
        (fit, {}, "no effect to find"),
        (fit, {"analysis": varied, "effect": "sigma_ordr"}, "Did you mean 'sigma_order'"),
        (fit, {"analysis": varied.replace(effects={"sigma": "order", "lapse": "order"})}, "Name one with effect="),
        (fit, {"analysis": rivals}, "Name it with winner="),
        (fit, {"analysis": rivals, "effect": "sigma_order"}, "but not both"),
        (fit, {"analysis": {"a": varied}}, "two or more by name"),
        (fit, {"analysis": varied, "participants": [20, 2.5]}, "whole number"),
        (fit, {"analysis": varied, "values": {"sigma": 0}}, "lie above 0"),
        (rivals, {}, "Give a fit or a model"),
        (varied, {}, "Give a design"),
        (varied, {"design": study(2)}, "needs a value for 'sigma'"),
        (varied, {"design": study(2), "assurance": True}, "Give a fit"),
    ]:
        with pytest.raises(ValueError, match=message):
            bayes.power(truth, **arguments)
