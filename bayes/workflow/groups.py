"""Leaving out one group of trials at a time, such as a participant, without refits.

The draws are reweighted by Pareto-smoothed importance sampling, as for single trials (Vehtari, Gelman & Gabry 2017). A
participant's weight comes from their likelihood with their own effects or class integrated out, so they are scored as
someone new (Merkle, Furr & Rabe-Hesketh 2019).
"""

import numpy as np
import xarray as xr
from scipy import special

from bayes.core.numbering import distinct, summing
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.inference.intervals.marginal import marginal_log_likelihood, personal_terms
from bayes.inference.samplers.importance import smoothed

INTEGRATED = 800  # The draws at which people's effects are integrated out.
AT_ONCE = 10_000_000  # values over draws and trials


def loo_by(fit: Draws, hold_out: str, unit: np.ndarray) -> xr.Dataset:
    """By trial, the scores of `scoring.held_out`, with the diagnostics of `scoring.loo`.

    ``unit`` gives each trial the number of its group by ``hold_out``.
    """
    new = as_new(fit, hold_out)
    rows = fit.evenly_spaced(len(fit) if new is fit else INTEGRATED)
    logs, variance = group_log_likelihoods(fit, hold_out, unit, rows)
    efficiency = diagnostics.relative_efficiency(fit.scalars(participants=False), fit.info) * len(fit) / len(rows)
    weights, k = map(np.array, zip(*(smoothed(-own, min(efficiency, 1)) for own in logs.T), strict=True))
    joint, lengths = special.logsumexp(weights + logs.T, axis=1), np.bincount(unit)
    # Each draw takes the weight of a row that is near to it, together with that row's population and new people.
    nearest = np.arange(len(fit)) * len(rows) // len(fit)
    values = {name: x[rows[nearest]] for name, x in fit.values.items()}
    values |= {term.z: new.values[term.z] for term in personal_terms(fit.bound)}
    weights = special.log_softmax(weights[:, nearest], axis=1)
    (score, fitted), by_trial = np.full((2, len(unit)), -np.inf), fit.bound.scores_taken("trial")
    for some in np.array_split(np.arange(len(fit)), min(len(fit), 1 + len(fit) * len(unit) // AT_ONCE)):
        alone, which = fit.marginal(by_trial, {name: x[some] for name, x in values.items()})
        first, pair = distinct(unit, which)
        score = np.logaddexp(
            score, special.logsumexp(weights[:, some][unit[first]].T + alone[:, which[first]], axis=0)[pair]
        )
        fitted = np.logaddexp(fitted, special.logsumexp(alone, axis=0)[which] - np.log(len(fit)))
    columns = {"score": score, "fitted": fitted, "unit": unit, "pareto_k": k[unit]}
    columns |= {"joint": (joint / lengths)[unit], "joint_variance": (variance / lengths)[unit]}
    columns["bridge"] = ((special.logsumexp(-logs / 2, axis=0) - np.log(len(logs))) / lengths)[unit]
    columns["unreliable"] = k[unit] > diagnostics.pareto_limit(len(rows))
    return xr.Dataset({name: ("trial", x) for name, x in columns.items()})


def as_new(fit: Draws, hold_out: str) -> Draws:
    """Where participants are held out, the draws with new people's effects in place of theirs."""
    if hold_out != "participant" or not (terms := personal_terms(fit.bound)):
        return fit
    rng = np.random.default_rng(fit.info["seed"])
    return fit.replaced({term.z: rng.normal(size=fit.values[term.z].shape) for term in terms}, fit.info)


def group_log_likelihoods(
    fit: Draws, hold_out: str, unit: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(row, group), given all other responses; and the variance of each group's error of integration."""
    if hold_out == "participant":
        logs, few = marginal_log_likelihood(fit, rows), np.arange(0, len(rows), 1 + len(rows) // 8)
        return logs, (marginal_log_likelihood(fit, rows[few], seed=1) - logs[few]).mean(axis=0) ** 2 / 2
    person = fit.bound.trials.person * (fit.bound.spec.classes > 1)
    first, part = distinct(unit, person)
    logs, which = fit.conditional(summing(part) @ fit.bound.scores_taken("trial"), person[first])
    return (summing(unit[first]) @ logs[:, which].T).T, np.zeros(unit.max() + 1)
