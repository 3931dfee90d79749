"""Scores that do not flatter, and fits that do not fail in silence."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate, special, stats

import bayes
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.families import EDGE, Slider
from bayes.inference import diagnostics
from bayes.workflow.standings import Standings
from experiments.study.reports import report_comparison
from tests.bayes.enumeration import study

QUICK = {"method": "importance", "chains": 1, "draws": 1500}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(Pareto k|effective draws)")
def test_junk_effects_do_not_lower_the_held_out_rmse(taxonomy):
    truth = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.3)
    design = study(96).query("trial == 'one' and query == 'dog2'").assign(junk=np.arange(96) // 8)
    trials = truth.simulate(design.loc[design.index.repeat(2)])
    junk = truth.replace(sigma=3, lapse=0.9, effects={"guess": "C(junk)"})
    table = bayes.compare({"true": truth, "junk": junk}, trials, method="kfold", by="junk", sampler=QUICK)
    frame = trials.to_frame()
    own = frame.groupby([frame.participant.str[1:].astype(int) % 4, "junk"]).response.mean()
    assert table.rmse["true"] == pytest.approx(np.sqrt(((truth.predict("dog1", "dog2").item() - own) ** 2).mean()))
    assert table.rmse["junk"] > table.rmse["true"]


@pytest.mark.parametrize("decision", ["average", "sample"])
def test_the_true_model_does_not_beat_the_ceiling_and_nears_it_with_many_people(taxonomy, decision):
    truth = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.1, decision=decision)
    for n, within in ((20, 1.0), (600, 0.06)):
        row = bayes.compare({"true": truth}, truth.simulate(study(n))).loc["true"]
        assert 0 < row.ceiling - row.per_trial < within


def test_the_ceiling_by_hand(taxonomy):
    answers = [(1, 1)] * 10 + [(1, 0)] * 6 + [(0, 1)] * 4
    frame = pd.DataFrame(
        {"trial": np.arange(20).repeat(2), "examples": "dog1", "query": "dog2", "response": np.ravel(answers)}
    )
    table = bayes.compare({"any": bayes.GeneralizationModel(taxonomy, lapse=0.1)}, frame)
    scores = np.log([0.5] * 10 + [0.25] * 10)  # One yes of two, in either order.
    assert table.loc["any", ["ceiling", "ceiling_se"]].tolist() == pytest.approx([scores.mean(), stats.sem(scores)])


@pytest.mark.parametrize("n_models", [2, 5])
@pytest.mark.parametrize("n_people", [8, 60])
def test_equal_models_seldom_have_a_winner(n_models, n_people):
    rng, standings = np.random.default_rng(0), Standings([np.arange(n_people).repeat(15)], n_models)
    claims = 0
    for _ in range(1000):
        scores = rng.normal(size=(n_models, n_people)).repeat(15, axis=1)
        *others, best = scores[np.argsort(scores.sum(axis=1))]
        claims += all(standings.clearly_behind(score, best) for score in others)
    assert claims < 65


def test_a_steady_but_small_lead_is_not_called_clear(taxonomy):
    frame = pd.DataFrame({"participant": range(200), "examples": "dog1", "query": "dog1", "response": 1})
    for lapse, winner in ((0.13, None), (0.2, "a")):
        models = {name: bayes.GeneralizationModel(taxonomy, lapse=x) for name, x in (("a", 0.1), ("b", lapse))}
        report = report_comparison(bayes.compare(models, frame), None, models)
        assert (report.summary["winner"], "clearly ahead" in report.answer) == (winner, bool(winner))


def test_the_limits_are_arvizs():
    assert [diagnostics.pareto_limit(n) for n in (100, 1000, 10_000)] == pytest.approx([0.5, 2 / 3, 0.7])
    table = pd.DataFrame({"r_hat": 1.0, "ess_bulk": 900, "ess_tail": 90}, ["sigma"])
    assert "down to 90" in diagnostics.problems(table, xr.Dataset(), {"draws": 1000, "chains": 4})[0]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_a_far_second_mode_gets_its_weight(taxonomy, method):
    peaks = dist.MixtureSameFamily(
        dist.Categorical(np.array([0.5, 0.5])), dist.LogNormal(np.array([1.2, 8.0]), np.array([0.1, 0.3]))
    )
    model = bayes.GeneralizationModel(taxonomy, sigma=peaks, lapse=0.2)
    frame = pd.DataFrame({"examples": "dog1", "query": "dog2", "response": [5], "n_answers": 10})
    grid = np.geomspace(1, 30_000, 800)
    weights = special.softmax(
        bayes.sweep(model, frame, {"sigma": grid}).values + np.asarray(peaks.log_prob(grid)) + np.log(grid)
    )
    assert 0.2 < weights[grid > 100].sum() < 0.8
    found = model.fit(frame, method=method).posterior.sigma
    assert (found > 100).mean() == pytest.approx(weights[grid > 100].sum(), abs=0.03)


def people_who_differ(taxonomy, sd, seed, n=30):
    rng, design = np.random.default_rng(seed), study(n)
    design = pd.concat([design.assign(trial=design.trial + str(again)) for again in range(3)])
    model = bayes.GeneralizationModel(
        taxonomy, sigma=3, noise=0.1, lapse=0.1, guess=0.3, effects={"sigma": "offset(own)"}
    )
    design["own"] = design.participant.map(dict(zip(design.participant.unique(), sd * rng.normal(size=n), strict=True)))
    bound = BoundModel(model, design, responses=False)
    return design.assign(response=bound.simulate(bound.population.theta(NUMPY, {}), rng))


def test_a_pooled_fit_says_when_people_differ(taxonomy, model):
    for seed in range(3):
        assert model.fit(people_who_differ(taxonomy, 1e-9, seed), **QUICK).problems() == []
        with pytest.warns(UserWarning, match=r"People differ.*sigma ~ \(1 \| participant\)"):
            model.fit(people_who_differ(taxonomy, 1, seed), **QUICK)


@pytest.mark.slow
def test_the_joint_score_integrates_a_new_person_out_once(taxonomy):
    frame = people_who_differ(taxonomy, 1, 0, n=6)
    fixed = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.1, guess=0.3)
    model = fixed.replace(
        effects={"sigma": "(1 | participant)"}, effect_priors={"sigma_participant_sd": dist.LogNormal(0, 1e-3)}
    )
    row = bayes.compare({"m": model}, frame, method="kfold", folds=2).loc["m"]
    z, weights = np.polynomial.hermite_e.hermegauss(60)
    logs = xr.concat([fixed.replace(sigma=3 * np.exp(x)).log_likelihood(frame) for x in z], "z")
    for name, values in (("per_trial", logs), ("per_trial_joint", logs.groupby("participant").sum())):
        expected = special.logsumexp(values.transpose("z", ...), 0, weights[:, None] / weights.sum()).sum() / 72
        assert row[name] == pytest.approx(expected, abs=max(4 * row.joint_mcse, 0.004))
    assert 0 < row.joint_mcse < 0.002


@pytest.mark.filterwarnings("ignore:.*(Pareto k|effective draws)")
@pytest.mark.parametrize(("answer", "word"), [(0, "no"), (1, "yes")])
def test_one_answer_throughout_is_pointed_out(model, answer, word):
    with pytest.warns(UserWarning, match=f"Every answer is {word}"):
        model.fit(study(40).assign(response=answer), **QUICK)


def test_a_mean_outside_its_interval_gives_way_to_the_median(taxonomy):
    model = bayes.GeneralizationModel(taxonomy, sigma=dist.LogNormal(0, 7), lapse=0.1)
    frame = pd.DataFrame({"examples": "dog1", "query": "dog1", "response": [1, 0]})
    with pytest.warns(UserWarning, match="mean of 'sigma' lies outside.*median"):
        row = model.fit(frame, method="importance").summary().loc["sigma"]
    assert row.lower < row["median"] < row.upper < row["mean"]


def test_a_sliders_draws_next_to_an_end_are_scored_by_their_mass():
    slider, theta, p = Slider(0, 1), {"precision": np.array(5.0), "ends": np.array(0.2)}, 0.01

    def chance(value):
        return np.exp(slider.log_prob(NUMPY, theta, np.log(p), np.log1p(-p), np.array(value)))

    drawn = slider.draw(np.random.default_rng(0), theta, np.full(20_000, p), None)
    assert chance(EDGE) == pytest.approx(0.8 * stats.beta.cdf(EDGE, 5 * p, 5 * (1 - p)), rel=1e-6)
    assert chance(EDGE) == pytest.approx((drawn == EDGE).mean(), abs=0.01)
    between = integrate.quad(lambda x: chance(np.exp(x)) * np.exp(x), np.log(1.002 * EDGE), -1e-8)[0]
    assert chance(0.0) + chance(1.0) + chance(EDGE) + between == pytest.approx(1, abs=1e-4)
