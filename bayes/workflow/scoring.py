"""Each trial's log score under a model that was not fitted to it: by PSIS-LOO, or on a held-out fold."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy import sparse, special

from bayes.core.bound import BoundModel
from bayes.core.numbering import summing
from bayes.core.specification import Model
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.inference.levels import Levels
from bayes.inference.samplers.importance import smoothed
from bayes.inference.samplers.settings import Settings
from bayes.trials.trials import Trials
from bayes.workflow.folds import fitted_without, groups_by, what_to_hold_out
from bayes.workflow.groups import loo_by
from bayes.workflow.parts import sampler_notes

JOINT_ERROR = 0.002  # nats per trial. A joint score with a smaller Monte Carlo error needs no more simulated people.
ROUNDS = 8  # The most new people that are simulated per posterior draw.


def loo(fit: Draws) -> xr.Dataset:
    """Leave-one-out scores by Pareto-smoothed importance sampling (Vehtari, Gelman & Gabry 2017).

    By trial, the result holds the ``score``, its ``pareto_k``, whether that is so high that the score is
    ``unreliable``, the in-sample score ``fitted``, and a ``kind`` that trials with the same likelihood share.
    ``bridge`` is log E[L^−½] for the trial's likelihood L, which `refits` needs.
    """
    log_likelihoods, which = fit.pointwise("trial")
    efficiency, rows = diagnostics.relative_efficiency(fit.scalars(participants=True), fit.info), []
    for draws in log_likelihoods.T:
        log_weights, k = smoothed(-draws, efficiency)
        rows.append((np.logaddexp.reduce(log_weights + draws), k, log_mean(draws), log_mean(-draws / 2)))
    score, k, fitted, bridge = np.array(rows)[which].T
    unreliable = k > diagnostics.pareto_limit(len(fit))
    columns = {
        "score": score,
        "pareto_k": k,
        "unreliable": unreliable,
        "fitted": fitted,
        "kind": which,
        "bridge": bridge,
        "unit": np.arange(len(which)),
    }
    return xr.Dataset({name: ("trial", x) for name, x in columns.items()})


def usual_scores(fit: Draws) -> np.ndarray:
    """Each trial's held-out score without refits. Where a model learns from earlier trials, they go together."""
    if (hold_out := what_to_hold_out([fit.bound], None, "trial")) == "trial":
        return loo(fit)["score"].to_numpy()
    return loo_by(fit, hold_out, groups_by(fit.bound.trials, hold_out))["joint"].to_numpy()


def log_mean(logs: np.ndarray) -> np.ndarray:
    """The log of the mean of exp(logs), over the first axis."""
    return np.logaddexp.reduce(logs) - np.log(len(logs))


def held_out(model: Model, trials: Trials, fold: list[int], by: Sequence[str], settings: Settings) -> xr.Dataset:
    """Fit to the trials outside ``fold``, and score those inside."""
    test = np.isin(np.arange(len(trials)), fold)
    return fold_scores(fitted_without(BoundModel(model, trials), test, settings), test, by, settings.seed)


def fold_scores(fit: Draws, test: np.ndarray, by: Sequence[str], seed: int) -> xr.Dataset:
    """Score the ``test`` trials, which the fit has not seen: one by one, and each person's together.

    A held-out person's effects are integrated out by simulating new people. A person's ``joint`` score is spread evenly
    over their trials, as is its Monte Carlo variance. ``mean`` is the predicted mean response in each cell.
    """
    trials, fold, rng = fit.bound.trials, np.flatnonzero(test), np.random.default_rng([seed, 2])
    by_trial = fit.bound.scores_taken("trial")[fold]
    _, person, lengths = np.unique(trials.person[test], return_inverse=True, return_counts=True)
    taken, group = sparse.vstack([by_trial, summing(person) @ by_trial]).tocsr(), fit.bound.effects.group
    unseen = {
        term.z: np.setdiff1d(term.level[group[test]], term.level[group[~test]])
        for term in fit.bound.population.terms
        if term.level_dim
    }
    sums, squares = np.full((2, taken.shape[0]), -np.inf)
    for n_draws in len(fit) * np.arange(1, ROUNDS + 1):
        values = {name: x.copy() for name, x in fit.values.items()}
        for name, levels in unseen.items():  # No data inform these, so they can be drawn afresh from the population.
            values[name][:, levels] = rng.normal(size=values[name][:, levels].shape)
        logs, which = fit.marginal(taken, values)
        sums = np.logaddexp(sums, special.logsumexp(logs, axis=0)[which])
        squares = np.logaddexp(squares, special.logsumexp(2 * logs, axis=0)[which])
        # The variance of the log of a mean. Half of it is also how far that log falls short, on average.
        variance = (np.exp(squares - 2 * sums) - 1 / n_draws).clip(min=0)[len(person) :]
        if not any(map(len, unseen.values())) or monte_carlo_error(variance) < JOINT_ERROR * len(person):
            break
    alone, together = np.split(sums - np.log(n_draws), [len(person)])
    cells, rows = Levels(trials, by), test[trials.row_trial]
    variables = {
        "score": ("trial", alone),
        "joint": ("trial", (together / lengths)[person]),
        "joint_variance": ("trial", (variance / lengths)[person]),
        "mean": ("cell", fit.mean_p_yes(cells.mean_of(rows)).mean(axis=0)),
    }
    return xr.Dataset(variables, {"trial": fold}, {"problems": " ".join(fit.problems())} | sampler_notes(fit.info))


def monte_carlo_error(variances: np.ndarray) -> float:
    """The root mean squared Monte Carlo error of a sum of joint scores, which counts their bias as well."""
    return float(np.hypot(variances.sum() ** 0.5, variances.sum() / 2))
