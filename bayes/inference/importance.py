"""The quick method: Pareto-smoothed importance sampling from a fitted mixture of Student t distributions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from arviz_stats.base import array_stats
from scipy import special, stats

from bayes.core.arrays import Array, mix
from bayes.core.posterior import Posterior
from bayes.inference.bending import Bend
from bayes.inference.descents import Mode
from bayes.inference.frames import matched
from bayes.inference.target import batch_size, by_participant, in_batches, potentials

MAX_PARAMETERS = 20
DEGREES_OF_FREEDOM = 5
ROUNDS = 4
ADDED = 4


def smoothed(log_ratios: np.ndarray, efficiency: float = 1.0) -> tuple[np.ndarray, float]:
    """Normalised log weights, and Pareto k. Ratios without a tail to fit are left as they are."""
    ordered = np.sort(log_ratios)
    tail = ordered[-int(min(len(ordered) / 5, 3 * (len(ordered) / efficiency) ** 0.5)) - 1 :]
    if len(tail) < 7:
        return special.log_softmax(log_ratios), np.nan
    if np.ptp(tail) < 1e-9:
        return special.log_softmax(log_ratios), 0.0
    with np.errstate(all="ignore"):
        log_weights, k = array_stats.psislw(
            -log_ratios, r_eff=efficiency
        )  # It expects log likelihoods, and negates them.
    if not np.isfinite(k) or np.isnan(log_weights).any():
        return special.log_softmax(log_ratios), np.inf if np.ptp(tail) > 1 else 0.0
    return special.log_softmax(log_weights), float(k)


def check_suitable(posterior: Posterior) -> None:
    varying = by_participant(posterior.population)
    if varying.any() or posterior.population.n_classes > 1 or len(varying) > MAX_PARAMETERS:
        raise ValueError(
            f"method='importance' is for up to {MAX_PARAMETERS} parameters, none by participant or class, and this "
            f"model has {len(varying):,}. Use method='nuts'."
        )


def lowered(posterior: Posterior) -> jax.stages.Lowered:
    """The program that weighs proposals, so that another core can compile it while modes are sought."""
    return potentials.lower(posterior, np.zeros((batch_size(posterior), len(by_participant(posterior.population)))))


def sample(
    posterior: Posterior, modes: list[Mode], n_draws: int, rng: np.random.Generator, tick: Callable[[int], object]
) -> tuple[np.ndarray, dict[str, float]]:
    """Equally weighted draws of the vector, and the diagnostics and marginal likelihood."""
    z, log_ratios = _propose(posterior, _adapted(posterior, modes, rng), n_draws, rng, tick)
    log_weights, k = smoothed(log_ratios)
    weights = np.exp(log_weights)
    chosen = weights.cumsum().searchsorted((rng.random() + np.arange(n_draws)) / n_draws).clip(max=n_draws - 1)
    return z[rng.permutation(chosen)], {
        "pareto_k": k,
        "importance_ess": min(_effective(weights), _effective(np.bincount(chosen))),
        "log_marginal_likelihood": float(special.logsumexp(log_ratios) - np.log(n_draws)),
        "log_marginal_likelihood_se": float(np.sqrt(max(0, (special.softmax(log_ratios) ** 2).sum() - 1 / n_draws))),
    }


class _Part(NamedTuple):
    """A Student t distribution in bent coordinates."""

    bend: Bend
    student: Any

    @classmethod
    def of(cls, bend: Bend, centre: Any, shape: Any) -> "_Part":
        """A ridge can be too thin for SciPy, which takes it for singular, so no axis is under 10⁻⁹ of the longest."""
        lengths, axes = np.linalg.eigh(shape)
        if lengths[0] < 1e-9 * lengths[-1]:
            shape = (axes * lengths.clip(min=1e-9 * lengths[-1])) @ axes.T
        return cls(bend, stats.multivariate_t(centre, shape, DEGREES_OF_FREEDOM))

    def drawn(self, n: int, rng: np.random.Generator) -> Array:
        return self.bend.back(self.student.rvs(n, rng).reshape(n, -1))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return self.student.logpdf(self.bend.forward(z)) + np.log(self.bend.slope(z)).sum(axis=1)

    def moved(self, z: np.ndarray) -> "_Part":
        return self.of(self.bend, self.bend.forward(z), self.student.shape)

    def widened(self) -> "_Part":
        return self.of(self.bend, self.student.loc, 4 * self.student.shape)

    def refitted(self, z: np.ndarray, weights: np.ndarray) -> "_Part":
        """Moved towards the weighted draws' moments, as far as their effective number warrants."""
        if weights.sum() < 1e-6:
            return self
        u, trust = self.bend.forward(z), _effective(weights) / (_effective(weights) + 2 * z.shape[1])
        mean, covariance = np.average(u, axis=0, weights=weights), np.atleast_2d(np.cov(u.T, aweights=weights, ddof=0))
        return self.of(self.bend, mix(self.student.loc, mean, trust), mix(self.student.shape, covariance, trust))


class _Mixture(NamedTuple):
    parts: list[_Part]
    shares: np.ndarray

    def by_part(self, z: np.ndarray) -> np.ndarray:
        """(part, draw) of log share · density."""
        return np.log(self.shares)[:, None] + np.array([part.log_density(z) for part in self.parts])


def _adapted(posterior: Posterior, modes: list[Mode], rng: np.random.Generator) -> _Mixture:
    """One t a mode. Where that fits badly, as it does a skewed or curved posterior, more are added and fitted by EM."""
    frames = [matched(posterior, mode, rng) for mode in modes]
    parts = [_Part.of(frame.bend, frame.centre, frame.axes @ frame.axes.T) for frame in frames]
    mixture, n = _Mixture(parts, special.softmax([mode.log_mass for mode in modes])), 100 * (1 + len(modes[0].centre))
    for attempt in range(ROUNDS):
        z, log_ratios = _propose(posterior, mixture, n, rng, lambda _: None)
        weights = np.exp(smoothed(log_ratios)[0])
        efficiency = _effective(weights) / n
        good = efficiency > 0.6
        if attempt and efficiency > 0.3:
            # Once the bulk is covered, a power leans the fit to where the weights are high, such as a ridge's ends.
            weights = weights**1.5 / (weights**1.5).sum()
        if attempt == 0 and not good:
            added = [parts[0].moved(at) for at in rng.choice(z, ADDED, p=weights)]
            mixture, n = _Mixture(parts + added, np.r_[mixture.shares, np.full(ADDED, 1 / ADDED)] / 2), 3 * n
        for _ in range(4):
            owned = weights * special.softmax(mixture.by_part(z), axis=0)
            refitted = [part.refitted(z, own) for part, own in zip(mixture.parts, owned, strict=True)]
            mixture = _Mixture(refitted, 0.9 * owned.sum(axis=1) + 0.1 / len(owned))
        if good:
            break
    # A wide copy of each part bounds the weights in tails that the adaptation never saw.
    wide = [part.widened() for part in mixture.parts]
    return _Mixture(mixture.parts + wide, np.r_[0.85 * mixture.shares, 0.15 * mixture.shares])


def _propose(
    posterior: Posterior, mixture: _Mixture, n: int, rng: np.random.Generator, tick: Callable[[int], object]
) -> tuple[np.ndarray, np.ndarray]:
    """Draws, and their log importance ratios."""
    counts = rng.multinomial(n, mixture.shares / mixture.shares.sum())
    z = np.concatenate([part.drawn(k, rng) for part, k in zip(mixture.parts, counts, strict=True) if k])
    energies = []
    for batch in in_batches(potentials, posterior, z):
        energies.append(np.nan_to_num(batch, nan=1e30, posinf=1e30))
        tick(len(batch))
    return z, -np.concatenate(energies) - special.logsumexp(mixture.by_part(z), axis=0)


def _effective(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())
