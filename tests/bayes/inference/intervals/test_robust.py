"""Robust intervals, against the jackknife worked out by refits, and on placebo studies."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import bayes
from bayes.core.bound import BoundModel
from bayes.inference.intervals import units
from experiments import datasets
from scripts.placebo import placebo_study
from tests.bayes.enumeration import QUICK, people_who_differ


@pytest.fixture(scope="module")
def varied(taxonomy):
    return people_who_differ(taxonomy, 1.0, seed=0, n=40)


def log_sigma(posterior):
    return np.log(posterior["sigma"])


def test_the_spread_is_the_jackknifes_and_the_median_stays(model, varied):
    fit = model.fit(varied)
    grid = {"sigma": np.geomspace(1, 9, 45), "lapse": np.linspace(0.01, 0.3, 45)}
    own = np.array([bayes.sweep(model, rows, grid).values for _, rows in varied.groupby("participant")])
    prior = stats.norm.logpdf(np.log(grid["sigma"]), np.log(12) / 2, 1.5)[:, None] + stats.beta.logpdf(
        grid["lapse"], 1, 9
    )
    without = special.softmax(prior + own.sum(axis=0) - own, axis=(1, 2)).sum(axis=2) @ np.log(grid["sigma"])
    jackknife = (39 * without.var()) ** 0.5
    assert jackknife > 1.5 * log_sigma(fit.model_posterior).std()
    assert log_sigma(fit.posterior).std() / jackknife == pytest.approx(1.05, abs=0.08)
    xr.testing.assert_allclose(fit.posterior.median(), fit.model_posterior.median(), rtol=1e-4)
    assert (fit.info["intervals"], fit.info["unit"], fit.info["n_units"], fit.problems()) == (
        "robust",
        "participant",
        40,
        [],
    )
    own = model.fit(varied, intervals="model")
    xr.testing.assert_equal(own.posterior, fit.model_posterior)
    assert "model's own" in repr(own)
    for width in (
        lambda x: np.ptp([x.predict("dog1", "dog2")[end].item() for end in ("lower", "upper")]),
        lambda x: (x.per_level().model_upper - x.per_level().model_lower).max(),
        lambda x: x.to_arviz(draws=4)["posterior"]["sigma"].std(),
    ):
        assert width(fit) > 1.5 * width(own)
    for estimate in (
        lambda x: x.predict("dog1", ["dog2", "cat1"]),
        lambda x: x.per_level()["model"],
        lambda x: x.hypotheses("dog1"),
    ):
        np.testing.assert_array_equal(estimate(fit), estimate(own))


def test_people_who_are_alike_are_hardly_widened_and_never_narrowed(model, taxonomy):
    fits = [model.fit(people_who_differ(taxonomy, 0, seed, n=40)) for seed in range(4)]
    ratios = np.array([log_sigma(fit.posterior).std() / log_sigma(fit.model_posterior).std() for fit in fits])
    assert ratios.min() > 0.99
    assert ratios.mean() < 1.25


@pytest.mark.slow
@pytest.mark.parametrize("source", ["simulated", "Lewis & Frank"])
def test_a_placebo_is_seldom_found(source, taxonomy, request):
    if source == "simulated":
        space, items, people = taxonomy, None, bayes.read_trials(people_who_differ(taxonomy, 1.5, seed=1, n=200))
    else:
        study = datasets.load("lewis-frank-2018", request.getfixturevalue("data") / "lewis-frank-2018")
        space, items, people = study.taxonomy, study.items, study.trials
    model = bayes.GeneralizationModel(
        space, items, noise=0.1 * (items is None), lapse="infer", effects={"sigma": "lot"}
    )
    rng, found = np.random.default_rng(0), []
    for seed in range(30):
        fit = model.fit(placebo_study(people, 40, False, rng), seed=seed, **QUICK)
        ends = [x["sigma_lot"].quantile([0.025, 0.975]) for x in (fit.posterior, fit.model_posterior)]
        found.append([x.prod() > 0 for x in ends])
    robust, own = np.sum(found, axis=0)
    assert robust <= 4 < 8 <= own


def test_a_parameter_against_its_bound_is_not_blown_up(model, taxonomy):
    fit = model.replace(noise="infer").fit(
        people_who_differ(taxonomy, 1.0, 0, n=40, noise=0).query("not trial.str.startswith('odd')")
    )
    assert fit.posterior["noise"].quantile(0.975) < 3 * fit.model_posterior["noise"].quantile(0.975) < 0.3


def test_without_participants_the_fit_says_so_and_offers_no_test(model, varied):
    frame = varied.assign(trial=varied.participant + varied.trial).rename(columns={"participant": "worker"})
    with pytest.warns(UserWarning, match="worker"):
        fit = model.replace(effects={"sigma": "order"}).fit(frame)
    table = fit.summary()
    assert (fit.info["unit"], table["lower"].isna().tolist()) == ("trial", [False, False, True])
    assert table["caveat"].tolist() == ["too narrow if people differ"] * 2 + ["no test without participants"]
    assert fit.by_condition()["lower"].isna().all()
    for text in (
        repr(fit),
        fit.predict("dog1", "dog2", conditions={"order": "a"}).intervals,
        fit.per_level().intervals,
    ):
        assert "do not say who answered" in text
        assert "--column 'worker=participant'" in text


def test_counts_go_by_row_and_a_few_people_by_trial(model, varied):
    counts = varied.groupby(["examples", "query"]).response.agg(response="sum", n_answers="size").reset_index()
    assert model.fit(counts).info["unit"] == "row"
    few = model.fit(varied.query("participant in ('p1', 'p2')"))
    assert (few.info["unit"], "fewer than 5 participants" in few.intervals) == ("trial", True)


def test_each_conditions_value_is_on_the_parameters_own_scale(model, varied):
    fit = model.replace(effects={"sigma": "order"}).fit(varied)
    later = fit.posterior["sigma"] * np.exp(fit.posterior["sigma_order"][..., 0])
    expected = [x.quantile([0.5, 0.025, 0.975]) for x in (fit.posterior["sigma"], later)]
    np.testing.assert_allclose(fit.by_condition().loc["sigma"].loc[["order = a", "order = b"]], expected)


@pytest.mark.parametrize(("most", "unit"), [(100_000, "row"), (10, "trial")])
def test_very_many_rows_of_counts_give_way_to_trials(taxonomy, monkeypatch, most, unit):
    monkeypatch.setattr(units, "MOST_ROWS", most)
    rows = [(trial, "dog1", query, 3, 9) for trial in range(6) for query in ("dog1", "cat2")]
    counts = pd.DataFrame(rows, columns=["trial", "examples", "query", "response", "n_answers"])
    bound = BoundModel(bayes.GeneralizationModel(taxonomy, lapse=0.1), bayes.read_trials(counts))
    assert units.independent_units(bound).name == unit
