"""Out-of-sample log scores by trial: PSIS-LOO, folds of participants, and other people's answers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayes.fast.layout import distinct
from bayes.inference.fit import Fit
from bayes.inference.fitting import Settings, sample
from bayes.inference.importance import smoothed
from bayes.inference.levels import Levels
from bayes.maths.families import Points, Slider
from bayes.model.binding import Binding
from bayes.model.model import GeneralizationModel
from bayes.trials.trials import Trials


def _distinct_log_likelihoods(fit: Fit, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(distinct trial, draw), and which of those each of the given trials is."""
    tally = fit._binding.tally("trial")[trials]
    tally.sort_indices()
    rows = zip(np.split(tally.indices, tally.indptr[1:-1]), np.split(tally.data, tally.indptr[1:-1]), strict=True)
    first, which = distinct(pd.factorize(np.array([a.tobytes() + b.tobytes() for a, b in rows], object))[0])
    return fit._log_likelihood(tally[first]).T, which


def loo(fit: Fit) -> xr.Dataset:
    """Each trial's leave-one-out score, its Pareto k, and its score in sample."""
    log_likelihoods, which = _distinct_log_likelihoods(fit, np.arange(len(fit.trials)))
    rows = []
    for draws in log_likelihoods:
        log_weights, k = smoothed(-draws)
        rows.append((special.logsumexp(log_weights + draws), k, special.logsumexp(draws) - np.log(len(draws))))
    columns = np.array(rows)[which].T
    return xr.Dataset({name: ("trial", x) for name, x in zip(("score", "pareto_k", "fitted"), columns, strict=True)})


def assign_folds(trials: Trials, n_folds: int) -> np.ndarray:
    """Each trial's fold: its participant's number modulo ``n_folds``.

    That is the number in the id, such as 17 in p017. Where ids have none, or the numbers would leave a fold empty,
    participants are numbered as they appear.
    """
    if "participant" not in trials.table:
        raise ValueError("K-fold holds out whole participants. Add a participant column, or use method='loo'.")
    ids = trials.table["participant"].drop_duplicates()
    if not 2 <= n_folds <= len(ids):
        raise ValueError(f"folds is {n_folds}. Give from 2 to the number of participants, {len(ids):,}.")
    matches = [re.fullmatch(r"\D*(\d+)(?:\.0)?", id_) for id_ in ids]
    folds = [int(match[1]) % n_folds for match in matches if match]
    if len(folds) < len(ids) or len(set(folds)) < n_folds:
        folds = [(position + 1) % n_folds for position in range(len(ids))]
    return np.array(folds)[trials._person]


def held_out(
    model: GeneralizationModel, trials: Trials, test: np.ndarray, by: Sequence[str], settings: Settings
) -> xr.Dataset:
    """Fit to the trials outside ``test``, and score those inside.

    The test trials keep their place in the tables and are counted zero times. So all folds share one compilation, and
    a held-out participant's effects, which no data then touch, are drawn from the population.
    """
    binding = Binding(model, trials)
    counts = binding.tally("trial").T @ (~test).astype(float)
    fit = sample(binding, replace(binding.problem, likelihood=replace(binding.likelihood, counts=counts)), settings)
    log_likelihoods, which = _distinct_log_likelihoods(fit, np.flatnonzero(test))
    score = special.logsumexp(log_likelihoods, axis=1) - np.log(log_likelihoods.shape[1])
    share = fit._mean_p_yes(Levels(trials, by).mean.multiply(test[trials._trial]).tocsr()).mean(axis=0)
    variables = {"score": ("trial", score[which]), "share_of_mean": ("cell", share)}
    return xr.Dataset(variables, attrs={"problems": " ".join(fit.problems())})


def ceiling(binding: Binding, levels: Levels, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's score, and each cell's mean, when an answer is predicted by the other folds' in its cell.

    Half an answer is added to each possible response. Continuous ratings have no such score.
    """
    family, responses, counts = binding.model._family, binding.responses, binding.trials._counts
    own = distinct(levels.cell, fold[binding.design.trial])[1]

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
    return np.bincount(binding.design.trial, score), levels.mean @ (counts * mean)
