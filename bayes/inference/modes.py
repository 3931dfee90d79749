"""The posterior's modes, from many starts: a start may stall on a plateau, and a mode may lie far out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from numpyro.distributions import biject_to
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from bayes.core.arrays import Array
from bayes.core.classes import CLASS
from bayes.core.parameters import LOGIT
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference import labels, stretching, target

STARTS = 6
STARTS_A_CLASS = 3
SCANNED = 16  # quantiles of its prior at which each parameter is tried
WITHIN = 6.0  # nats below the best, past which a mode holds next to no mass
MOST = 6
# SciPy's own ftol is relative to the log likelihood, and so with much data stops partway along a narrow valley.
STOP = {"ftol": 1e-13, "gtol": 1e-3, "maxcor": 60}
ROUGH = STOP | {"ftol": 1e-7}  # for the many searches that classes need, of which the best are then finished
AXIS = 5 * np.sinh(np.linspace(-11, 11, 4401))  # unconstrained values: 0.025 apart near 0, and out to 150,000


@dataclass(frozen=True)
class Mode:
    """A Laplace approximation, over the places of the vector that are not by participant."""

    centre: np.ndarray
    covariance: np.ndarray
    log_mass: float


def find_modes(posterior: Posterior, rng: np.random.Generator) -> list[Mode]:
    """The modes that matter, best first, with every participant's effects held at 0."""
    population, searched = posterior.population, ~target.by_participant(posterior.population)

    def whole(point: np.ndarray) -> np.ndarray:
        z = np.zeros(len(searched))
        z[searched] = point
        return z

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = (np.asarray(part) for part in target.potential_and_gradient(posterior, whole(point)))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e300, np.zeros_like(point)
        return float(value), gradient[searched]

    def search(starts: Any, options: dict[str, float] = ROUGH if population.n_classes > 1 else STOP) -> None:
        with threadpool_limits(1, "blas"):  # On matrices this small, BLAS's threads only wait for a busy machine.
            found.extend(optimize.minimize(objective, x, jac=True, method="L-BFGS-B", options=options) for x in starts)
        found.sort(key=lambda result: result.fun)

    if not searched.any():
        return [Mode(np.zeros(0), np.zeros((0, 0)), 0.0)]
    found: list[Any] = []
    search([np.zeros(searched.sum()), *rng.uniform(-2.5, 2.5, (STARTS - 1, searched.sum()))])
    search(_other_valleys(population, whole(found[0].x), searched, lambda point: objective(point)[0]))
    if found[0].fun > 1e25:
        raise ValueError("No parameter values were found that allow these responses. Infer lapse, or widen the priors.")
    if population.n_classes > 1:
        for attempt in range(STARTS_A_CLASS * population.n_classes):
            search([_reseated(population, found[0].x, attempt % population.n_classes, rng)])
        best, found[:] = [result.x for result in found[:MOST] if result.fun < found[0].fun + 3 * WITHIN], []
        search(best, STOP)
        for result in found[1:]:
            result.x = _labelled_like(population, result.x, found[0].x)
    modes: list[Mode] = []
    for result in found:
        offsets = ((result.x - mode.centre, mode.covariance) for mode in modes)
        if result.fun > found[0].fun + 3 * WITHIN or any(d @ np.linalg.solve(c, d) < 4 for d, c in offsets):
            continue
        hessian = optimize.approx_fprime(result.x, lambda x: objective(x)[1], 1e-5).reshape(len(result.x), -1)
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        variance = 1 / np.maximum(np.abs(curvature), 0.05)
        # A search that gave up on a slope found no mode, and its curvature would mislead the samplers.
        if modes and (objective(result.x)[1] @ axes) ** 2 @ variance > 1:
            continue
        modes.append(Mode(result.x, (axes * variance) @ axes.T, np.log(variance).sum() / 2 - result.fun))
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes[:MOST] if mode.log_mass > modes[0].log_mass - WITHIN]


def stretched(posterior: Posterior, mode: Mode) -> tuple[Posterior, Mode]:
    """Both, in coordinates that suit a posterior with this one mode."""
    population = posterior.population
    chosen = np.array([site.link == LOGIT for site in population.sites for _ in range(site.n_free)])
    amount, centre, covariance = stretching.suited(mode.centre, mode.covariance, chosen)
    population = replace(population, stretch=jax.device_put(amount))
    return replace(posterior, population=population), Mode(centre, covariance, mode.log_mass)


def _other_valleys(
    population: Population, best: np.ndarray, searched: np.ndarray, energy: Callable[[np.ndarray], float]
) -> Iterator[np.ndarray]:
    """Starts, from moving one value at a time through its prior: each dip beyond a ridge, and the prior's peaks."""
    sites = target.unpacked(population, best)
    for site, log_density in zip(population.sites, _prior_profiles(population), strict=True):
        if site.role not in ("population", "contrast") or CLASS in site.dims:
            continue
        log_density = np.nan_to_num(np.asarray(log_density), nan=-1e300, posinf=-1e300, neginf=-1e300)
        mass = special.softmax(log_density + np.log(np.gradient(AXIS)))
        quantiles = AXIS[mass.cumsum().searchsorted(special.ndtr(np.linspace(-3, 3, SCANNED))).clip(max=len(AXIS) - 1)]
        peaks = AXIS[_dips(-log_density) & (mass > 1e-6)][:MOST]
        for place in np.ndindex(site.shape):
            values = np.unique(np.r_[quantiles, peaks, own := sites[site.name][place]])
            points = []
            for value in values:
                (moved := np.array(sites[site.name]))[place] = value
                points.append(target.packed(population, sites | {site.name: moved})[searched])
            starts = _dips(np.array([energy(point) for point in points])) | np.isin(values, peaks) * (len(peaks) > 1)
            yield from np.array(points)[starts & (values != own)][:MOST]


def _dips(values: np.ndarray) -> np.ndarray:
    padded = np.r_[np.inf, values, np.inf]
    return (values < padded[:-2] - 1e-9) & (values <= padded[2:]) & (values < 1e25)


@jax.jit
def _prior_profiles(population: Population) -> list[Array | None]:
    """Each site's log prior density along the axis. Of several coefficients, the first one's stands for all."""
    profiles: list[Array | None] = []
    for site in population.sites:
        prior, x = population.priors[site.name], AXIS[:, None]
        constrain = biject_to(prior.support)
        searched = site.role in ("population", "contrast")
        profiles.append(
            (prior.log_prob(constrain(x)) + constrain.log_abs_det_jacobian(x, constrain(x)))[:, 0] if searched else None
        )
    return profiles


def _reseated(population: Population, z: np.ndarray, which: int, rng: np.random.Generator) -> np.ndarray:
    """One class is started afresh beside another, which may split that one."""
    sites = {name: np.array(x) for name, x in target.unpacked(population, z).items()}
    other = (which + rng.integers(1, population.n_classes)) % population.n_classes
    for site in population.sites:
        if site.role == "population" and site.dims:
            sites[site.name][which] = np.clip(sites[site.name][other], -4, 4) + rng.normal()
    return target.packed(population, sites)


def _labelled_like(population: Population, z: np.ndarray, best: np.ndarray) -> np.ndarray:
    values = {name: np.asarray(x) for name, x in target.variables(population, np.array([best, z])).items()}
    found = labels.profiles(population, values).clip(-1e6, 1e6)
    order = labels.matched(found, found[0], np.broadcast_to(found[0].std(axis=0) + 1e-9, found[0].shape))
    return np.asarray(
        target.unconstrained(population, {k: x[1] for k, x in labels.permuted(population, values, order).items()})
    )
