"""Refits for the trials that PSIS-LOO cannot score (Vehtari, Gelman & Gabry 2017, as in brms's ``reloo``).

A high Pareto k means that the posterior without a trial is too unlike the posterior with it for reweighting to work.
Such a trial is scored by a new fit that leaves it out.

Its score is the log of its likelihood L, averaged over the new posterior. That plain average comes out too low for a
very influential trial, since few draws fall where L is large. The geometric bridge of Meng & Wong (1996) estimates the
same number from both fits, so that each has to reach only halfway to the other:

    log E_without[L] = log E_without[L^½] − log E_with[L^−½]
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from bayes.core.bound import BoundModel
from bayes.core.numbering import distinct
from bayes.core.priors import UnsavedPrior
from bayes.core.specification import Model
from bayes.inference.samplers.settings import Settings
from bayes.inference.simulation.heterogeneity import models_people
from bayes.trials.trials import Trials
from bayes.workflow.folds import fitted_without, groups_by
from bayes.workflow.groups import as_new, group_log_likelihoods
from bayes.workflow.scoring import fold_scores, log_mean

MOST_LEFT_OUT = 0.05  # The largest share of the trials that one refit leaves out, as in 20-fold cross-validation.


def plan(bound: BoundModel, loo: xr.Dataset, most: int) -> list[list[int]]:
    """The trials that each of at most ``most`` refits leaves out, the worst first. ``loo`` is from `scoring.loo`.

    Trials that the model cannot tell apart have one score, so only the first of them is refitted. A refit leaves out
    one trial, except under a term such as (1 | participant). There a trial is influential because it moves its own
    person's effects, so trials of different people hardly bear on one another, and they share a refit.
    """
    if not _can_refit(bound):
        return []
    trials, kinds = bound.trials, np.unique(loo["kind"], return_index=True)[1]
    shared = "participant" in trials.table and any(term.level_dim for term in bound.population.terms)
    room = max(1, int(MOST_LEFT_OUT * len(trials))) if shared else 1
    unreliable = kinds[loo["unreliable"].to_numpy()[kinds]]
    refits: list[list[int]] = [[] for _ in range(min(most, len(unreliable)))]
    for trial in unreliable[np.argsort(-loo["pareto_k"].to_numpy()[unreliable], kind="stable")].tolist():
        for left_out in refits:
            if len(left_out) < room and trials.person[trial] not in trials.person[left_out]:
                left_out.append(trial)
                break
    return [left_out for left_out in refits if left_out]


def refit(model: Model, trials: Trials, left_out: list[int], settings: Settings) -> xr.Dataset:
    """Fit without some trials, and give log E_without[L^½] for each of them."""
    fit = fitted_without(BoundModel(model, trials), np.isin(np.arange(len(trials)), left_out), settings)
    log_likelihoods, kind = fit.pointwise("trial")
    bridge = log_mean(log_likelihoods[:, kind[left_out]] / 2)
    return xr.Dataset({"bridge": ("trial", bridge)}, {"trial": left_out}, {"problems": " ".join(fit.problems())})


def corrected(loo: xr.Dataset, refits: Sequence[xr.Dataset]) -> xr.Dataset:
    """``loo`` with the refits' scores in place of PSIS's, and with those trials marked as ``refitted``."""
    kind, score = loo["kind"].to_numpy(), loo["score"].to_numpy()
    by_kind = np.full(kind.max() + 1, np.nan)
    for one in refits:
        by_kind[kind[one["trial"].to_numpy()]] = one["bridge"].to_numpy()
    refitted = ~np.isnan(by_kind[kind])
    return loo.assign(
        score=("trial", np.where(refitted, by_kind[kind] - loo["bridge"].to_numpy(), score)),
        refitted=("trial", refitted),
        unreliable=("trial", loo["unreliable"].to_numpy() & ~refitted),
    )


def plan_groups(bound: BoundModel, loo: xr.Dataset, most: int) -> list[list[int]]:
    """As `plan`, for the result of `groups.loo_by`.

    A refit leaves out one group. Where people differ by a bar or by class, a refit is slow, and a few people share one.
    They do not in a study of learning. There each person's hundreds of trials move the fit so far that to leave out
    several odd people at once would cost each of them tens of nats.
    """
    unit, k = loo["unit"].to_numpy(), loo["pareto_k"].where(loo["unreliable"]).to_numpy()
    worst = pd.Series(k).groupby(unit).first().dropna().sort_values(ascending=False, kind="stable").index
    may_share = models_people(bound) and not bound.spec.learner.sequential
    shared = may_share and len(distinct(unit, bound.trials.person)[0]) == unit.max() + 1
    room = max(1, int(MOST_LEFT_OUT * (unit.max() + 1))) if shared else 1
    firsts = range(0, len(worst), room)[: most * _can_refit(bound)]
    return [np.flatnonzero(np.isin(unit, worst[first : first + room])).tolist() for first in firsts]


def refit_group(model: Model, trials: Trials, left_out: list[int], hold_out: str, settings: Settings) -> xr.Dataset:
    """Fit without some groups, and score them. One group alone gets a ``bridge``, unless it has effects of its own."""
    test, unit = np.isin(np.arange(len(trials)), left_out), groups_by(trials, hold_out)
    fit = fitted_without(BoundModel(model, trials), test, settings)
    scores = fold_scores(fit, test, (), settings.seed)
    if np.ptp(unit[test]) or as_new(fit, hold_out) is not fit:
        return scores
    logs = group_log_likelihoods(fit, hold_out, unit, np.arange(len(fit)))[0][:, unit[left_out[0]]]
    return scores.assign(bridge=log_mean(logs / 2) / len(left_out))


def corrected_groups(loo: xr.Dataset, refits: Sequence[xr.Dataset]) -> xr.Dataset:
    """As `corrected`, with the results of `refit_group`."""
    loo = loo.copy(deep=True).assign(refitted=xr.zeros_like(loo["unreliable"]))
    for one in refits:
        own, found = one["trial"].to_numpy(), {name: one[name] for name in ("score", "joint", "joint_variance")}
        if "bridge" in one:
            found |= {"joint": one["bridge"] - loo["bridge"][own], "joint_variance": 0 * one["joint"]}
        for name, x in {"refitted": True, "unreliable": False, **found}.items():
            loo[name].values[own] = x
    return loo


def _can_refit(bound: BoundModel) -> bool:
    """A stored fit without its prior cannot be sampled again."""
    return not any(isinstance(prior, UnsavedPrior) for prior in bound.population.priors.values())
