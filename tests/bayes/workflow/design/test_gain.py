"""The expected information gain, against plain enumeration of every study that could come about."""

import itertools

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats

import bayes
from bayes.workflow.design import informative_trials

pytestmark = pytest.mark.slow

TRIALS = pd.DataFrame(
    {
        "trial": [1, 1, 2, 2],
        "examples": ["dog1", "dog1", "dog1|dog2", "dog1|dog2"],
        "query": ["dog2", "dog3", "dog3", "cat1"],
    }
)


def mutual_information(p):
    """In bits, from P(outcome | truth) as (truth, outcome), where the truths are equally likely."""
    assert np.allclose(p.sum(axis=1), 1)
    return (special.entr(p.mean(axis=0)).sum() - special.entr(p).sum(axis=1).mean()) / np.log(2)


def every_study(p_yes, participants):
    """P(outcome) of every table of counts of yeses, for independent answers with these chances."""
    counts = np.array(list(itertools.product(range(participants + 1), repeat=len(p_yes))))
    return stats.binom.pmf(counts, participants, p_yes).prod(axis=1)


def p_yes(model, trials):
    return np.concatenate([model.predict(shown.split("|"), own["query"]) for shown, own in trials.groupby("examples")])


def assert_gain(table, exact, slack=0.002):
    last = table.iloc[-1]
    assert 0.05 < exact < 0.95 * table.attrs["most"]
    assert abs(last["gain"] - exact) < 3 * last["gain_se"] + slack < 0.05


@pytest.mark.parametrize("participants", [1, 3])
def test_the_gain_between_fixed_models_and_the_best_trial(taxonomy, participants):
    models = {
        "Bayes": bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1),
        "nearest": bayes.SimilarityModel(taxonomy, sensitivity=0.3, lapse=0.1),
    }

    def exact(trials):
        return mutual_information(np.array([every_study(p_yes(x, trials), participants) for x in models.values()]))

    table = informative_trials(models, 2, candidates=TRIALS, participants=participants, studies=2000)
    assert_gain(table, exact(TRIALS))
    assert_gain(table[table["trial"] == 1], max(exact(own) for _, own in TRIALS.groupby("trial")))


def slope(rows):
    steps = rows["query"].astype(float).to_numpy()
    return lambda rate: jnp.exp(-rate * steps)


RATES = (np.arange(400) + 0.5) / 200  # The midpoints of Uniform(0, 2).
LINE = pd.DataFrame({"examples": "0", "query": ["1", "3"]})


def by_rate(rates, participants):
    return np.array([every_study(np.exp(-rate * np.array([1, 3])), participants) for rate in rates])


def test_the_gain_about_a_parameter():
    model = bayes.CustomModel(slope, rate=dist.Uniform(0, 2))
    table = informative_trials(model, 1, candidates=LINE, participants=4, studies=2000)
    assert table.attrs["about"] == "the model's parameters"
    assert_gain(table, mutual_information(by_rate(RATES, 4)), slack=0.01)


def test_a_rivals_parameters_are_averaged_over_once_for_the_whole_study():
    models = {"free": bayes.CustomModel(slope, rate=dist.Uniform(0, 2)), "fixed": bayes.CustomModel(slope, rate=0.3)}
    table = informative_trials(models, 1, candidates=LINE, participants=4, studies=2000)
    assert_gain(table, mutual_information(np.array([by_rate(RATES, 4).mean(axis=0), by_rate([0.3], 4)[0]])))


def test_where_people_differ_the_gain_is_a_close_lower_bound():
    models = {
        name: bayes.CustomModel(slope, rate=dist.LogNormal(np.log(rate), 1e-4))
        for name, rate in [("a", 0.3), ("b", 0.9)]
    }
    spread = np.exp(stats.norm.ppf((np.arange(400) + 0.5) / 400))
    one_person = [by_rate(rate * spread, 1).mean(axis=0) for rate in (0.3, 0.9)]
    exact = mutual_information(np.array([np.einsum("i,j,k->ijk", p, p, p).ravel() for p in one_person]))
    table = informative_trials(models, 1, candidates=LINE, participants=3, people={"rate": 1.0}, studies=2000)
    alike = mutual_information(by_rate([0.3, 0.9], 3))
    assert exact - 0.03 < table["gain"].iloc[-1] < exact + 3 * table["gain_se"].iloc[-1] < alike - 0.05


@pytest.mark.parametrize(
    ("one", "other", "answers"),
    [
        ({}, {"decision": "sample"}, list(itertools.product([0, 1], repeat=3))),
        ({"family": "choice"}, {"family": "choice", "sigma": 0.5}, np.eye(3, dtype=int).tolist()),
        (
            {"family": "rating", "scale": (1, 3), "precision": 20},
            {"family": "rating", "scale": (1, 3), "precision": 0.3},
            list(itertools.product([1, 2, 3], repeat=3)),
        ),
    ],
)
def test_the_gain_from_whole_trials_choices_and_ratings(taxonomy, one, other, answers):
    base = bayes.GeneralizationModel(taxonomy, sigma=30, lapse=0.05)
    models = {"one": base.replace(**one), "other": base.replace(**other)}
    trial = pd.DataFrame({"examples": "dog1", "query": ["dog1", "dog2", "dog3"]})
    every = pd.concat([trial.assign(trial=at, response=x) for at, x in enumerate(answers)], ignore_index=True)
    p = np.exp([model.log_likelihood(every) for model in models.values()])
    exact = mutual_information(np.einsum("mi,mj->mij", p, p).reshape(2, -1))
    assert_gain(informative_trials(models, 1, candidates=trial, participants=2, studies=2000), exact)


def test_the_gain_from_a_continuous_response():
    settings = {"family": "mean", "scale": (0, 1), "precision": 400}
    models = {name: bayes.CustomModel(slope, rate=-np.log(p), **settings) for name, p in [("a", 0.45), ("b", 0.55)]}
    grid = np.linspace(0, 1, 2001)
    exact = mutual_information(stats.norm.pdf(grid, [[0.45], [0.55]], 0.05) / 2000)
    table = informative_trials(models, 1, candidates=LINE[:1], studies=2000)
    # The responses are represented by 64 simulated ones, which adds an error of its own.
    assert table["gain"].iloc[-1] == pytest.approx(exact, abs=0.1)
    assert table.attrs["participants"] == 1
