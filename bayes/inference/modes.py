"""The posterior's modes, from many starts: a start may stall on a plateau, and a mode may lie far out."""

import itertools
from collections.abc import Callable, Iterator

import jax
import numpy as np
from numpyro.distributions import biject_to
from scipy import special

from bayes.core.arrays import Array, mix
from bayes.core.classes import CLASS
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference import target
from bayes.inference.descents import MOST, ROUGH, WITHIN, Mode, Search

STARTS = 6
PATIENCE = 10  # starts a class
MOST_STARTS = 40  # a class
SCANNED = 16  # quantiles of its prior at which each parameter is tried
GLANCE = ROUGH | {"ftol": 1e-6, "maxiter": 20}
FAR = 6.0  # sds of the Laplace approximation
AXIS = 5 * np.sinh(np.linspace(-11, 11, 4401))  # unconstrained values: 0.025 apart near 0, and out to 150,000


def find_modes(posterior: Posterior, rng: np.random.Generator) -> list[Mode]:
    """The modes that matter, best first, with every participant's effects held at 0."""
    population, search = posterior.population, Search(posterior)
    if not (n_places := search.places.sum()):
        return [Mode(np.zeros(0), np.zeros((0, 0)), 0.0)]
    search.descend([np.zeros(n_places), *rng.uniform(-2.5, 2.5, (STARTS - 1, n_places))])
    search.descend(_other_valleys(population, search.whole(search.best.x), search.places, search.energy))
    if search.best.fun > 1e25:
        raise ValueError("No parameter values were found that allow these responses. Infer lapse, or widen the priors.")
    if population.n_classes == 1:
        return search.modes()
    _breed(search, rng)
    energy = np.inf
    while search.best.fun < energy - 0.5:
        energy = search.best.fun
        search.descend(_along_ridges(search, search.laplace(search.best.x)))
    return search.modes()


def _along_ridges(search: Search, mode: Mode) -> Iterator[np.ndarray]:
    """Starts, from holding each value far out and letting the others follow. A curved ridge costs little that way."""
    axes, energy = np.linalg.cholesky(mode.covariance), search.energy(mode.centre)
    for own, sign in itertools.product(axes / np.linalg.norm(axes, axis=1, keepdims=True), (FAR, -FAR)):
        end = search.lowest(mode.centre + sign * axes @ own, GLANCE, axes - np.outer(axes @ own, own))
        if end.fun < energy + FAR**2 / 4:
            yield end.x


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


def _breed(search: Search, rng: np.random.Generator) -> None:
    """Descents from changes to the best ends so far, until many in a row have found nothing new of weight."""
    population, idle = search.posterior.population, 0
    scales = np.diag(np.diag(np.linalg.inv(search.laplace(search.best.x).covariance)) ** -0.5)

    def parent(temperature: float) -> dict[str, np.ndarray]:
        energies, first = np.unique(np.round([end.fun - search.best.fun for end in search.ends]), return_index=True)
        chosen = search.ends[rng.choice(first, p=special.softmax(-energies / temperature))]
        return {name: np.array(x) for name, x in target.unpacked(population, chosen.x).items()}

    for attempt in range(MOST_STARTS * population.n_classes):
        sites = _changed(population, parent(4), parent(20), attempt % 4, rng)
        known = np.array([end.fun for end in search.ends])
        end = search.lowest(target.packed(population, sites), ROUGH, scales)
        new = end.fun < search.best.fun + WITHIN and np.abs(known - end.fun).min() > 0.15
        search.add([end])
        if (idle := 0 if new else idle + 1) == PATIENCE * population.n_classes:
            break


def _changed(
    population: Population,
    sites: dict[str, np.ndarray],
    donor: dict[str, np.ndarray],
    way: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """One class starts beside another, or is the donor's; or all draw together; or the shared values are shaken."""
    own, other = rng.choice(population.n_classes, 2, replace=False)
    shared = [site.name for site in population.sites if CLASS not in site.dims]
    if way == 3 and shared:
        return sites | {name: sites[name] + 0.7 * rng.normal(size=sites[name].shape) for name in shared}
    for site in population.sites:
        x = sites[site.name]
        if site.role == "population" and site.dims:
            if way == 0:
                x[own] = np.clip(x[other], -4, 4) + rng.normal()
            elif way == 2:
                x[:] = mix(x, x.mean(), 0.6) + 0.5 * rng.normal(size=x.shape)
            else:
                x[own] = donor[site.name][other]
        elif way == 2 and site.role != "population":
            x *= 0.3
    return sites
