"""`compare`, against exact leave-one-out and K-fold scores on a grid."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import bayes
from bayes.core.bound import BoundModel
from bayes.inference.fitting import sample_unattended
from bayes.inference.samplers import density
from bayes.inference.samplers.settings import Settings
from bayes.workflow import refits
from bayes.workflow.elpd import BEHIND, ElpdTest, elpd_table
from bayes.workflow.folds import assign_folds

QUICK = {"method": "importance", "chains": 1, "draws": 1500}
LAPSES = np.linspace(0.0005, 0.6, 600)


@pytest.fixture(scope="module")
def simple(model):
    return model.replace(sigma=3)


@pytest.fixture(scope="module")
def by_lapse(simple, trials):
    """(lapse, trial) log likelihoods on a grid, from the definition of a lapse."""
    belief = np.exp(simple.replace(lapse=0).log_likelihood(trials, "answer").values)
    guess = np.where(trials.to_frame().response, 0.3, 0.7)
    return np.log((1 - LAPSES[:, None]) * belief + LAPSES[:, None] * guess).reshape(len(LAPSES), -1, 6).sum(axis=2)


def exact_scores(by_lapse, fold):
    scores = np.empty(len(fold))
    for number in np.unique(fold):
        posterior = special.log_softmax(stats.beta.logpdf(LAPSES, 1, 9) + by_lapse[:, fold != number].sum(axis=1))
        scores[fold == number] = special.logsumexp(posterior[:, None] + by_lapse[:, fold == number], axis=0)
    return scores


def test_loo_equals_leaving_each_trial_out(simple, trials, by_lapse):
    fixed = simple.replace(lapse=0.5)
    table = bayes.compare({"fixed": fixed.fit(trials), "free": simple.fit(trials, **QUICK)})
    exact = exact_scores(by_lapse, np.arange(len(trials)))
    assert table.index.tolist() == ["free", "fixed"]
    assert table.verdict.tolist() == ["best score", "clearly behind"]
    assert "rmse_other_people" not in table
    assert table.elpd["free"] == pytest.approx(exact.sum(), abs=0.15)
    differences = (fixed.log_likelihood(trials).values - exact).reshape(40, 4).sum(axis=1)
    assert table.loc["fixed", ["elpd_diff", "dse"]].tolist() == pytest.approx(
        [differences.sum(), differences.std(ddof=1) * 40**0.5], rel=0.02
    )


def test_kfold_equals_refitting_and_compiles_once(simple, trials, by_lapse):
    compiled = density.potential_and_gradient._cache_size()
    table = bayes.compare({"free": simple}, trials, method="kfold", by="order", sampler=QUICK)
    assert density.potential_and_gradient._cache_size() <= compiled + 1
    fold = np.arange(1, 41).repeat(4) % 4
    assert table.elpd["free"] == pytest.approx(exact_scores(by_lapse, fold).sum(), abs=0.3)
    frame = trials.to_frame().assign(fold=fold.repeat(6))
    cell = ["order", "example_level", "query_level"]
    totals, own = (frame.groupby(keys).response for keys in (cell, [*cell, "fold"]))
    yeses, n = (totals.transform(how) - own.transform(how) for how in ("sum", "size"))
    errors = frame.assign(error=yeses / n - frame.response).groupby([*cell, "fold"]).error.mean()
    assert table.rmse_other_people["free"] == pytest.approx(np.sqrt((errors**2).mean()))


@pytest.fixture(scope="module")
def one_lapse(taxonomy):
    """A careful model's fit to 300 trials, one of which is all lapses, and a model that guesses too much."""
    frame = pd.DataFrame({"participant": np.arange(300).repeat(6), "examples": "dog1", "query": "dog1", "response": 1})
    frame.loc[:5, "response"] = 0
    careful = bayes.GeneralizationModel(taxonomy, sigma=3, lapse="infer")
    with warnings.catch_warnings(action="ignore"):  # The fits may well point out how odd these answers are.
        return {"careful": careful.fit(frame, **QUICK), "careless": careful.replace(lapse=0.9).fit(frame)}


@pytest.mark.slow
def test_a_trial_that_psis_cannot_score_is_refitted_and_the_refit_is_kept(one_lapse, tmp_path, monkeypatch):
    table = bayes.compare(one_lapse, store=tmp_path)
    assert table.loc["careful", ["n_refitted", "n_unreliable"]].tolist() == [1, 0]
    assert table.verdict["careless"] == "clearly behind"
    lapse = np.linspace(1e-6, 0.1, 20_000)
    yes, no = 6 * np.log1p(-lapse / 2), 6 * np.log(lapse / 2)

    def left_out(trial):
        return special.logsumexp(trial + special.log_softmax(stats.beta.logpdf(lapse, 1, 9) + 299 * yes + no - trial))

    assert table.elpd["careful"] == pytest.approx(left_out(no) + 299 * left_out(yes), abs=1.5)
    monkeypatch.setattr(refits, "fitted_without", None)
    with ThreadPoolExecutor(1) as pool:
        pd.testing.assert_frame_equal(bayes.compare(one_lapse, store=tmp_path, executor=pool), table)


@pytest.mark.slow
def test_refits_score_large_counts_that_disagree(taxonomy):
    noes, n = np.array([1200, 2080, 1600]), 16_000
    frame = pd.DataFrame({"trial": range(3), "examples": "dog1", "query": "dog1", "response": n - noes, "n_answers": n})
    models = {"m": bayes.GeneralizationModel(taxonomy, sigma=3, lapse="infer")}
    refitted = bayes.compare(models, frame, sampler=QUICK).elpd["m"]
    with pytest.warns(UserWarning, match="--folds 4 --hold-out trial"):
        psis = bayes.compare(models, frame, sampler=QUICK, refits=0).elpd["m"]
    lapse = np.linspace(0.1, 0.35, 5000)
    logs = np.outer(noes, np.log(lapse / 2)) + np.outer(n - noes, np.log1p(-lapse / 2))
    without = special.log_softmax(stats.beta.logpdf(lapse, 1, 9) + logs.sum(axis=0) - logs, axis=1)
    exact = special.logsumexp(without + logs, axis=1).sum()
    assert abs(refitted - exact) < 12 < psis - exact


def test_without_the_refit_the_method_cannot_tell(one_lapse):
    with pytest.warns(UserWarning, match=r"cannot score 1 of the trials under 'careful'.*--refits.*--folds 4\)"):
        table = bayes.compare(one_lapse, refits=0)
    assert table.loc["careless", ["verdict", "clearly_behind"]].tolist() == ["cannot tell by this method", False]


def loo_scores(score, **more):
    columns = {"score": score, "fitted": score, "unreliable": False, "refitted": False, "unit": range(len(score))}
    columns |= more
    return xr.Dataset({name: ("trial", np.broadcast_to(x, len(score))) for name, x in columns.items()})


@pytest.mark.parametrize(("in_sample", "verdict"), [(-2, "clearly behind"), (300, "cannot tell by this method")])
def test_a_model_is_behind_if_it_would_be_with_its_unreliable_trials_scored_in_sample(in_sample, verdict):
    score, first = np.full(200, -2.0), np.arange(200) == 0
    other = loo_scores(score, unreliable=first, fitted=np.where(first, in_sample, score))
    table = elpd_table({"best": loo_scores(score + 1), "other": other}, ElpdTest([np.arange(200)], 2))
    assert table.verdict["other"] == verdict


def test_refits_are_shared_by_equal_trials_and_under_a_bar_by_different_people(simple, trials):
    person, k = trials.person, np.linspace(1, 2, len(trials))
    loo = loo_scores(-k, pareto_k=k, unreliable=person < 10, kind=np.arange(len(trials)), bridge=4.0)
    pooled, varied = (BoundModel(simple.replace(effects=x), trials) for x in ({}, {"lapse": "(1 | participant)"}))
    assert refits.plan(pooled, loo, 3) == [[39], [38], [37]]
    shared = refits.plan(varied, loo, 20)
    assert sorted(trial for one in shared for trial in one) == list(range(40))
    assert all(len(one) == len(set(person[one])) <= 8 for one in shared)
    assert len(shared) <= 8
    alike = loo.assign(kind=("trial", (person >= 10).astype(int)))
    assert refits.plan(pooled, alike, 20) == [[0]]
    scores = refits.corrected(alike, [xr.Dataset({"bridge": ("trial", [-5.0])}, {"trial": [0]})])
    assert (scores.score == -9).values.tolist() == scores.refitted.values.tolist() == (person < 10).tolist()


def test_without_participants_the_verdict_says_what_it_assumes(simple, trials):
    frame = trials.to_frame().assign(trial=trials.row_trial).drop(columns="participant")
    table = bayes.compare({lapse: simple.replace(lapse=float(lapse)) for lapse in ("0.1", "0.9")}, frame)
    assert table.verdict["0.9"] == "clearly behind, if participants are alike"
    assert table.clearly_behind["0.9"]


@pytest.mark.parametrize("n_models", [2, 5])
@pytest.mark.parametrize("n_people", [8, 60])
def test_equal_models_seldom_have_a_winner(n_models, n_people):
    rng, test = np.random.default_rng(0), ElpdTest([np.arange(n_people).repeat(15)], n_models)
    claims = 0
    for _ in range(1000):
        scores = rng.normal(size=(n_models, n_people)).repeat(15, axis=1)
        *others, best = scores[np.argsort(scores.sum(axis=1))]
        claims += all(test.verdict(score, best) == BEHIND for score in others)
    assert claims < 65


@pytest.mark.parametrize("progress", [True, False])
def test_the_samplers_settings_turn_the_bar_off(progress, simple, trials, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    bayes.compare({"free": simple}, trials, sampler=QUICK | {"progress": progress})
    assert bool(capsys.readouterr().err) == progress


@pytest.mark.slow
def test_loo_survives_a_saturated_prediction(taxonomy):
    frame = pd.DataFrame({"trial": range(30), "examples": "dog1", "query": ["dog1", "dog2", "dog2"] * 10})
    fit = bayes.GeneralizationModel(taxonomy, sigma="infer").fit(frame.assign(response=[1, 1, 0] * 10), **QUICK)
    assert np.ptp(fit.log_likelihood()[..., 0].values) < 1e-12
    assert bayes.compare({"a": fit}).elpd["a"] == pytest.approx(20 * np.log(0.5), abs=1.5)


def test_folds_go_by_the_number_in_the_id():
    def folds(ids):
        frame = pd.DataFrame({"participant": ids, "examples": "a", "query": "a", "response": 1})
        return assign_folds(bayes.read_trials(frame), 2).tolist()

    assert folds(["p010", "p004", "p007"]) == [0, 0, 1]
    assert folds(["ann", "bo", "cy"]) == folds(["2", "4", "6"]) == [1, 0, 1]


def test_fits_to_other_trials_are_refused(simple, trials):
    fixed = simple.replace(lapse=0.1)
    with pytest.raises(ValueError, match="'b' was fitted to other trials"):
        bayes.compare({"a": fixed.fit(trials), "b": fixed.fit(fixed.simulate(trials, seed=9))})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_arviz_scores_compares_and_plots_a_fit(simple, trials, fit):
    fits = {"both": fit, "lapse": simple.replace(sigma=9).fit(trials)}
    ours, exported = bayes.compare(fits), {name: one.to_arviz(draws=200) for name, one in fits.items()}
    theirs = az.compare(exported, round_to="none") if az.__version__ >= "1" else az.compare(exported)
    np.testing.assert_allclose(theirs.filter(regex="^elpd(_loo)?$").iloc[:, 0].astype(float), ours.elpd, rtol=1e-3)
    yeses = trials.to_frame().response.to_numpy().reshape(-1, 6).sum(axis=1)
    assert exported["both"]["observed_data"]["response"].values.tolist() == yeses.tolist()
    assert exported["both"]["posterior_predictive"]["response"].mean() == pytest.approx(yeses.mean(), abs=0.1)
    assert (az.plot_ppc_dist if az.__version__ >= "1" else az.plot_ppc)(exported["both"]) is not None
    plt.close("all")
    assert fit.to_arviz("answer", draws=4)["posterior_predictive"]["response"].shape == (4, 1, 960)


def test_any_column_can_be_held_out(simple, trials, by_lapse):
    table = bayes.compare({"free": simple}, trials, method="kfold", hold_out="examples", sampler=QUICK)
    exact = exact_scores(by_lapse, np.tile(np.arange(4), 40))
    assert table.elpd["free"] == pytest.approx(exact.sum(), abs=0.5)
    assert "rmse_other_people" not in table  # The other folds hold the same people.
    by_examples = exact.reshape(40, 4).sum(axis=0)
    assert table.se["free"] == pytest.approx(by_examples.std(ddof=1) * 2, rel=0.03)
    for column, message in (("query", "varies within a trial"), ("order", "groups by order, 2"), ("ordr", "'order'")):
        with pytest.raises(ValueError, match=message):
            bayes.compare({"free": simple}, trials, method="kfold", hold_out=column)


@pytest.mark.slow
def test_a_refit_that_fails_a_check_is_run_again_unless_its_length_was_chosen(simple, trials, monkeypatch):
    monkeypatch.setattr("bayes.inference.diagnostics.pareto_limit", lambda n: -99)
    bound = BoundModel(simple, trials)
    again, chosen = (
        sample_unattended(bound, bound.posterior, Settings(method="importance", draws=n)) for n in (1000, 999)
    )
    assert (again.info["method"], again.problems()) == ("nuts", [])
    assert "cannot be trusted" in chosen.problems()[0]
