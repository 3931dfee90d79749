"""Finding the posterior's modes from many starts, since one start may stall on a plateau or miss a mode far away.

A sampler that starts at one mode seldom finds another, and no diagnostic then shows what it missed.
"""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
from numpyro.distributions import Distribution, biject_to
from scipy import special

from bayes.core.arrays import Array
from bayes.core.classes import CLASS
from bayes.core.posterior import Posterior
from bayes.core.priors import Priors
from bayes.inference.samplers import density
from bayes.inference.samplers.optimization import MOST_MODES, Mode, Search

STARTS = 6
SCANNED = 16  # quantiles of its prior at which each parameter is tried
AXIS = 5 * np.sinh(np.linspace(-11, 11, 4401))  # Unconstrained values: 0.025 apart near 0, and out to 150,000.


def find_modes(posterior: Posterior, rng: np.random.Generator) -> list[Mode]:
    """The modes that matter, best first, with every participant's effects held at 0."""
    search = Search(posterior)
    if not search.searched.any():
        return [Mode(np.zeros(0), np.zeros((0, 0)), 0.0)]
    explore(search, rng)
    return search.modes()


def explore(search: Search, rng: np.random.Generator) -> None:
    """Optimize from random starts, and then from every other valley that lies along one parameter."""
    n_coordinates = search.searched.sum()
    search.optimize([np.zeros(n_coordinates), *rng.uniform(-2.5, 2.5, (STARTS - 1, n_coordinates))])
    search.optimize(_other_valleys(search))
    if search.best.energy > 1e25:
        raise ValueError("No parameter values were found that allow these responses. Infer lapse, or widen the priors.")


def _other_valleys(search: Search) -> Iterator[np.ndarray]:
    """Move one value at a time through its prior, and yield each dip in the energy and each peak of the prior."""
    population = search.posterior.population
    sites = density.unpacked(population, search.whole(search.best.point))
    scanned = [site for site in population.sites if site.role in ("population", "contrast") and CLASS not in site.dims]
    profiles = _prior_profiles(Priors({site.name: population.priors[site.name] for site in scanned}))
    for site in scanned:
        log_density = np.nan_to_num(np.asarray(profiles[site.name]), nan=-1e300, posinf=-1e300, neginf=-1e300)
        mass = special.softmax(log_density + np.log(np.gradient(AXIS)))
        quantiles = AXIS[mass.cumsum().searchsorted(special.ndtr(np.linspace(-3, 3, SCANNED))).clip(max=len(AXIS) - 1)]
        peaks = AXIS[_dips(-log_density) & (mass > 1e-6)][:MOST_MODES]
        for index in np.ndindex(site.shape):
            values = np.unique(np.r_[quantiles, peaks, own := sites[site.name][index]])
            points = []
            for value in values:
                (moved := np.array(sites[site.name]))[index] = value
                points.append(density.packed(population, sites | {site.name: moved})[search.searched])
            energies = np.array([search.energy(point) for point in points])
            starts = _dips(energies) | np.isin(values, peaks) * (len(peaks) > 1)
            yield from np.array(points)[starts & (values != own)][:MOST_MODES]


def _dips(values: np.ndarray) -> np.ndarray:
    """Which values are local minima."""
    padded = np.r_[np.inf, values, np.inf]
    return (values < padded[:-2] - 1e-9) & (values <= padded[2:]) & (values < 1e25)


@partial(jax.jit, static_argnums=0)
def _prior_profiles(priors: Priors) -> dict[str, Array]:
    """Each log prior density along the unconstrained axis. Of several coefficients, the first stands for all."""

    def profile(prior: Distribution, x: np.ndarray) -> Array:
        constrain = biject_to(prior.support)
        return (prior.log_prob(constrain(x)) + constrain.log_abs_det_jacobian(x, constrain(x)))[:, 0]

    return {name: profile(prior, AXIS[:, None]) for name, prior in priors.items()}
