"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao & Gabry 2024).

The proposal is a mixture of Student t distributions, fitted to the posterior by population Monte Carlo (Cappé, Douc,
Guillin, Marin & Robert 2008). It gives 6 to 7 times the effective draws per second of NumPyro's NUTS on Lewis & Frank's
study, and fitting the mixture accounts for a factor of 2 to 4 (docs/samplers.md). Where a few weights still
dominate, a further t is put at the heaviest proposal, which spares a fit at the paper's scale minutes of NUTS.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import special, stats

from bayes.core.arrays import Array, mix
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.batches import in_batches
from bayes.inference.samplers.density import by_participant, potentials
from bayes.inference.samplers.optimization import Mode, Search
from bayes.inference.samplers.reparameterization import Preconditioner, Warp

MAX_PARAMETERS = 20
DEGREES_OF_FREEDOM = 5
ROUNDS = 4
ADDED = 4  # components, where one per mode fits badly
MOST_PROPOSALS = 4  # times the draws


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


def is_suitable(population: Population) -> bool:
    varying = by_participant(population)
    return not varying.any() and population.n_classes == 1 and len(varying) <= MAX_PARAMETERS


def check_suitable(population: Population) -> None:
    if not is_suitable(population):
        raise ValueError(
            f"method='importance' is for up to {MAX_PARAMETERS} parameters, none by participant or class, and this "
            f"model has {len(by_participant(population)):,}. Use method='nuts'."
        )


def sample(
    posterior: Posterior, modes: list[Mode], n_draws: int, rng: np.random.Generator, tick: Callable[[int], object]
) -> tuple[np.ndarray, dict[str, float]]:
    """Equally weighted draws of the vector, with the diagnostics and the marginal likelihood.

    A proposal that is drawn twice stands twice in a row, so that ArviZ's ESS counts it once, as it would in a chain.
    """
    mixture, n = _adapted(posterior, modes, rng), n_draws
    z, log_posterior = _propose(posterior, mixture, n, rng, tick)
    used = mixture._replace(shares=n * mixture.shares)  # All proposals so far are weighed as draws from this.
    while True:
        log_weights, k = smoothed(log_ratios := log_posterior - used.log_density(z))
        uneven = _effective(weights := np.exp(log_weights)) <= n_draws / 2
        if not (uneven or k > 0.6) or len(z) >= MOST_PROPOSALS * n_draws:
            break
        earned = used._replace(shares=special.softmax(used.by_part(z), axis=0) @ weights + 1e-9)
        source, n = (_at_heaviest(posterior, z, log_ratios), -(-n_draws // 8)) if k > 0.6 else (earned, n_draws)
        more = _propose(posterior, source, n, rng, tick)
        z, log_posterior = np.r_[z, more[0]], np.r_[log_posterior, more[1]]
        used = _Mixture(used.parts + source.parts, np.r_[used.shares, n * source.shares])
    order = rng.permutation(len(z))
    chosen = weights[order].cumsum().searchsorted((rng.random() + np.arange(n_draws)) / n_draws).clip(max=len(z) - 1)
    return z[order[chosen]], {
        "pareto_k": k,
        "importance_ess": min(_effective(weights), _effective(np.bincount(chosen))),
        "log_marginal_likelihood": float(special.logsumexp(log_ratios) - np.log(len(z))),
        "log_marginal_likelihood_se": float(np.sqrt(max(0, (special.softmax(log_ratios) ** 2).sum() - 1 / len(z)))),
    }


class _Component(NamedTuple):
    """A Student t distribution in warped coordinates."""

    warp: Warp
    student: Any

    @classmethod
    def of(cls, warp: Warp, centre: Any, shape: Any) -> "_Component":
        """A ridge can be too thin for SciPy, which takes it for singular, so no axis is under 10⁻⁹ of the longest."""
        lengths, axes = np.linalg.eigh(shape)
        if lengths[0] < 1e-9 * lengths[-1]:
            shape = (axes * lengths.clip(min=1e-9 * lengths[-1])) @ axes.T
        return cls(warp, stats.multivariate_t(centre, shape, DEGREES_OF_FREEDOM))

    def drawn(self, n: int, rng: np.random.Generator) -> Array:
        return self.warp.back(self.student.rvs(n, rng).reshape(n, -1))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return self.student.logpdf(self.warp.forward(z)) + np.log(self.warp.derivative(z)).sum(axis=1)

    def moved(self, z: np.ndarray) -> "_Component":
        return self.of(self.warp, self.warp.forward(z), self.student.shape)

    def widened(self) -> "_Component":
        return self.of(self.warp, self.student.loc, 4 * self.student.shape)

    def refitted(self, z: np.ndarray, weights: np.ndarray) -> "_Component":
        """Moved towards the weighted draws' moments, as far as their effective number warrants."""
        if weights.sum() < 1e-6:
            return self
        u, trust = self.warp.forward(z), _effective(weights) / (_effective(weights) + 2 * z.shape[1])
        mean, covariance = np.average(u, axis=0, weights=weights), np.atleast_2d(np.cov(u.T, aweights=weights, ddof=0))
        return self.of(self.warp, mix(self.student.loc, mean, trust), mix(self.student.shape, covariance, trust))


class _Mixture(NamedTuple):
    parts: list[_Component]
    shares: np.ndarray

    def by_part(self, z: np.ndarray) -> np.ndarray:
        """(part, draw) of log share · density."""
        return np.log(self.shares)[:, None] + np.array([part.log_density(z) for part in self.parts])

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return special.logsumexp(self.by_part(z), axis=0) - np.log(self.shares.sum())


def _at_heaviest(posterior: Posterior, z: np.ndarray, log_ratios: np.ndarray) -> _Mixture:
    """The posterior's local shape at the heaviest proposal, such as at the end of a ridge (Raftery & Bao 2010)."""
    local = Search(posterior).laplace(z[log_ratios.argmax()])
    plain = Warp(0 * local.centre, 0 * local.centre, np.ones_like(local.centre))
    return _Mixture([_Component.of(plain, local.centre, local.covariance)], np.ones(1))


def _adapted(posterior: Posterior, modes: list[Mode], rng: np.random.Generator) -> _Mixture:
    """One t per mode. Where that fits badly, as with a skewed or curved posterior, more are added and fitted by EM."""
    shapes = [Preconditioner.around(posterior, mode, rng) for mode in modes]
    parts = [_Component.of(shape.warp, shape.centre, shape.axes @ shape.axes.T) for shape in shapes]
    mixture, n = _Mixture(parts, special.softmax([mode.log_mass for mode in modes])), 100 * (1 + len(modes[0].centre))
    for attempt in range(ROUNDS):
        z, log_posterior = _propose(posterior, mixture, n, rng, lambda _: None)
        weights = np.exp(smoothed(log_posterior - mixture.log_density(z))[0])
        efficiency = _effective(weights) / n
        good = efficiency > (0.6 if z.shape[1] < 7 else 0.5)  # In more dimensions, a t fits even a normal less well.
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
    """Draws, and the unnormalised log posterior at each."""
    counts = rng.multinomial(n, mixture.shares / mixture.shares.sum())
    z = np.concatenate([part.drawn(k, rng) for part, k in zip(mixture.parts, counts, strict=True) if k])
    energies = []
    for batch in in_batches(potentials, posterior, z):
        energies.append(np.nan_to_num(batch, nan=1e30, posinf=1e30))
        tick(len(batch))
    return z, -np.concatenate(energies)


def _effective(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())
