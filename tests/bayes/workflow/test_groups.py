"""Leaving out a participant, or any other group of trials, without refits."""

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import bayes
from bayes.core.bound import BoundModel
from bayes.workflow.refits import plan_groups
from tests.bayes.enumeration import people_who_differ, study

pytestmark = pytest.mark.slow
SIGMAS = np.linspace(-6, 8, 281)  # logs


def by_trial(model, frame):
    """(log sigma, trial), from the plain likelihood."""
    trials = bayes.read_trials(frame)
    return np.array([model.replace(sigma=np.exp(x), effects={}).log_likelihood(trials).values for x in SIGMAS]), trials


def test_people_who_differ_are_scored_as_exact_integration_scores_new_ones(taxonomy):
    frame = people_who_differ(taxonomy, sd=1.0, seed=0, n=16)
    model = bayes.GeneralizationModel(taxonomy, noise=0.1, lapse=0.1, guess=0.3, effects={"sigma": "(1 | participant)"})
    table = bayes.compare({"m": model}, frame, hold_out="participant", refits=0)
    logs, trials = by_trial(model, frame)
    by_person = np.array([logs[:, trials.person == p].sum(axis=1) for p in range(16)])
    mean, sd = (x.ravel()[:, None] for x in np.meshgrid(np.linspace(-1, 4, 61), np.linspace(0.1, 3.5, 52)))
    own = special.softmax(stats.norm.logpdf(SIGMAS, mean, sd), axis=1)  # (population, log sigma)
    prior = model.spec.free["sigma"]
    log_prior = (stats.norm.logpdf(mean, prior.loc, prior.scale) + stats.halfnorm.logpdf(sd))[:, 0]
    marginal = np.log(own @ np.exp(by_person.T))
    without = special.softmax(log_prior[:, None] + marginal.sum(axis=1, keepdims=True) - marginal, axis=0)
    joint = np.log((without * np.exp(marginal)).sum(axis=0)).sum()
    alone = np.log((without[:, trials.person] * (own @ np.exp(logs))).sum(axis=0)).sum()
    assert table.per_trial_joint["m"] * len(trials) == pytest.approx(joint, abs=0.6)
    assert table.elpd["m"] == pytest.approx(alone, abs=1.5)
    assert (table.attrs["hold_out"], table.n_unreliable["m"]) == ("participant", 0)


@pytest.mark.parametrize("hold_out", ["participant", "example_level"])
def test_only_a_group_that_psis_cannot_score_is_refitted(taxonomy, hold_out):
    model = bayes.GeneralizationModel(taxonomy, sigma="infer", noise=0.1, lapse=0.1)
    design = study(10).assign(
        n_answers=lambda rows: np.where((rows.participant == "p1") & (rows.trial == "one"), 400, 1)
    )
    odd = model.replace(sigma=9).simulate(design).to_frame()
    frame = odd.where(odd.n_answers > 1, model.replace(sigma=1).simulate(design).to_frame())
    table = bayes.compare({"m": model}, frame, hold_out=hold_out)
    logs, trials = by_trial(model, frame)
    prior = stats.norm.logpdf(SIGMAS, model.spec.free["sigma"].loc, model.spec.free["sigma"].scale)
    groups = [(trials.table[hold_out] == level).to_numpy() for level in trials.table[hold_out].unique()]
    scores = [
        special.logsumexp(prior + logs.sum(axis=1)) - special.logsumexp(prior + logs[:, ~x].sum(axis=1)) for x in groups
    ]
    assert 1 <= table.n_refitted["m"] < len(groups)
    assert table.per_trial_joint["m"] * len(trials) == pytest.approx(sum(scores), rel=0.05)
    with pytest.warns(UserWarning, match="cannot score . of the (participants|groups by example_level)"):
        bayes.compare({"m": model}, frame, hold_out=hold_out, refits=0)


def test_sequences_are_held_out_whole(model, trials, monkeypatch):
    monkeypatch.setattr(type(model.spec.learner), "sequential", True)
    assert bayes.compare({"m": model}, trials).attrs["hold_out"] == "participant"
    with pytest.raises(ValueError, match="no fair test"):
        bayes.compare({"m": model}, trials, hold_out="trial")


def people_by_refit(model, trials):
    """Whom each refit leaves out, where PSIS cannot score the people 7, 2 and 30, the worst first."""
    k = np.select([trials.person == 7, trials.person == 2, trials.person == 30], [3.0, 2.0, 1.0], 0.1)
    loo = xr.Dataset({"unit": ("trial", trials.person), "pareto_k": ("trial", k), "unreliable": ("trial", k > 0.7)})
    return [set(trials.person[left_out]) for left_out in plan_groups(BoundModel(model, trials), loo, 20)]


def test_people_who_differ_share_their_refits(model):
    trials = model.replace(sigma=3, lapse=0.1).simulate(study(40))
    for effects, expected in (({}, [{7}, {2}, {30}]), ({"lapse": "(1 | participant)"}, [{7, 2}, {30}])):
        assert people_by_refit(model.replace(effects=effects), trials) == expected


def test_people_who_learn_from_feedback_get_a_refit_each():
    fit = bayes.example_fit("learning")
    model = fit.model.replace(effects={"lapse": "(1 | participant)"})
    assert people_by_refit(model, fit.simulate(participants=40)) == [{7}, {2}, {30}]
