"""The quick method: Pareto-smoothed importance sampling from a fitted mixture of Student t distributions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy import special, stats

from bayes.inference.modes import Mode
from bayes.inference.target import by_participant, in_batches, potentials
from bayes.model.generative import Problem

MAX_PARAMETERS = 20
DEGREES_OF_FREEDOM = 4
ROUNDS = 4


def smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Normalised log weights, and Pareto k. Ratios without a tail to fit are left as they are."""
    ordered = np.sort(log_ratios)
    tail = ordered[-int(min(len(ordered) / 5, 3 * len(ordered) ** 0.5)) - 1 :]
    if len(tail) < 7:
        return special.log_softmax(log_ratios), np.nan
    if np.ptp(tail) < 1e-9:
        return special.log_softmax(log_ratios), 0.0
    with np.errstate(all="ignore"):
        log_weights, k = array_stats.psislw(-log_ratios)  # It expects log likelihoods, and negates them.
    if not np.isfinite(k) or np.isnan(log_weights).any():
        return special.log_softmax(log_ratios), np.inf if np.ptp(tail) > 1 else 0.0
    return special.log_softmax(log_weights), float(k)


def check_suitable(problem: Problem) -> None:
    varying = by_participant(problem)
    if varying.any() or len(varying) > MAX_PARAMETERS:
        raise ValueError(
            f"method='importance' is for up to {MAX_PARAMETERS} parameters, none by participant, and this model has "
            f"{len(varying):,}. Use method='nuts'."
        )


def sample(
    problem: Problem, modes: list[Mode], n_draws: int, rng: np.random.Generator, tick: Callable[[int], object]
) -> tuple[np.ndarray, dict[str, float]]:
    """Equally weighted draws of the vector, and the diagnostics and marginal likelihood."""
    shares = special.softmax([mode.log_mass for mode in modes])
    parts = [stats.multivariate_t(mode.centre, mode.covariance, DEGREES_OF_FREEDOM) for mode in modes]
    for _ in range(ROUNDS):
        z, log_ratios, owner = _propose(problem, parts, shares, 100 * (1 + len(modes[0].centre)), rng, lambda _: None)
        weights = np.exp(smoothed(log_ratios)[0])
        parts = [_refitted(part, z, weights * owned) for part, owned in zip(parts, owner, strict=True)]
        shares = 0.9 * owner @ weights + 0.1 / len(parts)
        if _effective(weights) > 0.5 * len(z):
            break
    z, log_ratios, _ = _propose(problem, parts, shares, n_draws, rng, tick)
    log_weights, k = smoothed(log_ratios)
    weights = np.exp(log_weights)
    chosen = weights.cumsum().searchsorted((rng.random() + np.arange(n_draws)) / n_draws).clip(max=n_draws - 1)
    return z[rng.permutation(chosen)], {
        "pareto_k": k,
        "importance_ess": min(_effective(weights), _effective(np.bincount(chosen))),
        "log_marginal_likelihood": float(special.logsumexp(log_ratios) - np.log(n_draws)),
        "log_marginal_likelihood_se": float(np.sqrt(max(0, (special.softmax(log_ratios) ** 2).sum() - 1 / n_draws))),
    }


def _propose(
    problem: Problem,
    parts: list[Any],
    shares: np.ndarray,
    n: int,
    rng: np.random.Generator,
    tick: Callable[[int], object],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draws, their log importance ratios, and (part, draw) of how far each part accounts for each draw."""
    counts = rng.multinomial(n, shares / shares.sum())
    z = np.concatenate([part.rvs(k, rng).reshape(k, -1) for part, k in zip(parts, counts, strict=True) if k])
    by_part = np.log(shares / shares.sum())[:, None] + np.array([part.logpdf(z) for part in parts])
    energies = []
    for batch in in_batches(potentials, problem, z):
        energies.append(np.nan_to_num(batch, nan=1e30, posinf=1e30))
        tick(len(batch))
    return z, -np.concatenate(energies) - special.logsumexp(by_part, axis=0), special.softmax(by_part, axis=0)


def _refitted(part: Any, z: np.ndarray, weights: np.ndarray) -> Any:
    """The part moved towards the weighted draws' moments, as far as their effective number warrants."""
    if weights.sum() < 1e-6:
        return part
    trust = _effective(weights) / (_effective(weights) + 2 * z.shape[1])
    mean = np.average(z, axis=0, weights=weights)
    covariance = np.atleast_2d(np.cov(z.T, aweights=weights, ddof=0))
    centre, shape = part.loc + trust * (mean - part.loc), part.shape + trust * (covariance - part.shape)
    return stats.multivariate_t(centre, shape, DEGREES_OF_FREEDOM)


def _effective(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())
