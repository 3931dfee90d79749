"""Out-of-sample log scores by trial: PSIS-LOO, folds, and other people's answers."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy import special

from bayes.core.bound import BoundModel
from bayes.core.families import Points, Slider
from bayes.core.numbering import distinct
from bayes.core.specification import Model
from bayes.inference.draws import Draws
from bayes.inference.fitting import Settings
from bayes.inference.importance import smoothed
from bayes.inference.levels import Levels
from bayes.trials.trials import Trials
from bayes.workflow.folds import fitted_without


def loo(fit: Draws) -> xr.Dataset:
    """Each trial's leave-one-out score, its Pareto k, and its score in sample."""
    log_likelihoods, which = fit.log_likelihood(fit.bound.scores_taken("trial"))
    rows = []
    for draws in log_likelihoods.T:
        log_weights, k = smoothed(-draws)
        rows.append((special.logsumexp(log_weights + draws), k, special.logsumexp(draws) - np.log(len(draws))))
    columns = np.array(rows)[which].T
    return xr.Dataset({name: ("trial", x) for name, x in zip(("score", "pareto_k", "fitted"), columns, strict=True)})


def held_out(model: Model, trials: Trials, test: np.ndarray, by: Sequence[str], settings: Settings) -> xr.Dataset:
    """Fit to the trials outside ``test``, and score those inside."""
    fit = fitted_without(BoundModel(model, trials), test, settings)
    log_likelihoods, which = fit.log_likelihood(fit.bound.scores_taken("trial")[np.flatnonzero(test)])
    score = special.logsumexp(log_likelihoods, axis=0) - np.log(len(fit))
    share = fit.mean_p_yes(Levels(trials, by).mean.multiply(test[trials.row_trial]).tocsr()).mean(axis=0)
    variables = {"score": ("trial", score[which]), "share_of_mean": ("cell", share)}
    return xr.Dataset(variables, attrs={"problems": " ".join(fit.problems())})


def ceiling(bound: BoundModel, levels: Levels, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's score, and each cell's mean, when an answer is predicted by the other folds' in its cell.

    Half an answer is added to each possible response. Continuous ratings have no such score.
    """
    family, responses, counts = bound.spec.family, bound.responses, bound.trials.counts
    own = distinct(levels.cell, fold[bound.trials.row_trial])[1]

    def others(values: np.ndarray) -> np.ndarray:
        return np.bincount(levels.cell, values)[levels.cell] - np.bincount(own, values)[own]

    n = others(counts)
    mean = np.where(n > 0, others(responses) / np.maximum(n, 1), 0.5)
    if isinstance(family, Slider):
        return np.full(len(fold), np.nan), levels.mean @ (counts * mean)
    if isinstance(family, Points):
        tallies = [(responses == point / family.steps).astype(float) for point in range(family.steps + 1)]
    else:
        tallies = [counts - responses, responses]
    score = sum(tally * np.log((others(tally) + 0.5) / (n + 0.5 * len(tallies))) for tally in tallies)
    return np.bincount(bound.trials.row_trial, score), levels.mean @ (counts * mean)
