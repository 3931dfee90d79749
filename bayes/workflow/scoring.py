"""Out-of-sample log scores by trial: by PSIS-LOO, and on a held-out fold."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy import sparse, special

from bayes.core.bound import BoundModel
from bayes.core.numbering import summing
from bayes.core.specification import Model
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.inference.fitting import Settings
from bayes.inference.importance import smoothed
from bayes.inference.levels import Levels
from bayes.trials.trials import Trials
from bayes.workflow.folds import fitted_without

JOINT_ERROR = 0.002  # nats a trial: the Monte Carlo error of a joint score that needs no more draws
ROUNDS = 8


def loo(fit: Draws) -> xr.Dataset:
    """Each trial's leave-one-out score, its Pareto k, and its score in sample."""
    log_likelihoods, which = fit.pointwise("trial")
    efficiency, rows = diagnostics.relative_efficiency(fit.scalars(participants=True), fit.info), []
    for draws in log_likelihoods.T:
        log_weights, k = smoothed(-draws, efficiency)
        rows.append((np.logaddexp.reduce(log_weights + draws), k, np.logaddexp.reduce(draws) - np.log(len(draws))))
    columns = zip(("score", "pareto_k", "fitted"), np.array(rows)[which].T, strict=True)
    return xr.Dataset({name: ("trial", x) for name, x in columns}, attrs={"limit": diagnostics.pareto_limit(len(fit))})


def held_out(model: Model, trials: Trials, test: np.ndarray, by: Sequence[str], settings: Settings) -> xr.Dataset:
    """Fit to the trials outside ``test``, and score those inside: one by one, and each person's together.

    A person's joint score is spread evenly over their trials, as is the square of its Monte Carlo error.
    """
    fit, rng = fitted_without(BoundModel(model, trials), test, settings), np.random.default_rng([settings.seed, 2])
    by_trial = fit.bound.scores_taken("trial")[np.flatnonzero(test)]
    _, person, lengths = np.unique(trials.person[test], return_inverse=True, return_counts=True)
    taken, group = sparse.vstack([by_trial, summing(person) @ by_trial]).tocsr(), fit.bound.effects.group
    unmet = {
        term.z: np.setdiff1d(term.level[group[test]], term.level[group[~test]])
        for term in fit.bound.population.terms
        if term.level_dim
    }
    sums, squares = np.full((2, taken.shape[0]), -np.inf)
    for n_draws in len(fit) * np.arange(1, ROUNDS + 1):
        values = {name: x.copy() for name, x in fit.values.items()}
        for name, levels in unmet.items():  # No data touch these, so they can be drawn afresh from the population.
            values[name][:, levels] = rng.normal(size=values[name][:, levels].shape)
        logs, which = fit.marginal(taken, values)
        sums = np.logaddexp(sums, special.logsumexp(logs, axis=0)[which])
        squares = np.logaddexp(squares, special.logsumexp(2 * logs, axis=0)[which])
        # The variance of the log of a mean. Half of it is also how far that log falls short, on average.
        variance = (np.exp(squares - 2 * sums) - 1 / n_draws).clip(min=0)[len(person) :]
        if not any(map(len, unmet.values())) or monte_carlo_error(variance) < JOINT_ERROR * len(person):
            break
    alone, together = np.split(sums - np.log(n_draws), [len(person)])
    cells, rows = Levels(trials, by), test[trials.row_trial]
    variables = {
        "score": ("trial", alone),
        "joint": ("trial", (together / lengths)[person]),
        "joint_variance": ("trial", (variance / lengths)[person]),
        "mean": ("cell", fit.mean_p_yes(cells.mean_of(rows)).mean(axis=0)),
    }
    return xr.Dataset(variables, attrs={"problems": " ".join(fit.problems())})


def monte_carlo_error(variances: np.ndarray) -> float:
    """Of a sum of joint scores: its spread and its bias together."""
    return float(np.hypot(variances.sum() ** 0.5, variances.sum() / 2))
