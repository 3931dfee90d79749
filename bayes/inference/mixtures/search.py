"""The search for modes in a model with classes, whose posterior has many that random starts miss.

It is an iterated local search (Lourenço, Martin & Stützle 2003): the best optima so far are perturbed and optimized
again, until that stops finding anything new. It is needed for a right answer. With five classes on Lewis & Frank's
study, the best mode without the restarts is 32 nats lower, and only the search along ridges finds a second mode that
holds about 30% of the mass (docs/samplers.md).
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy import special

from bayes.core.arrays import mix
from bayes.core.classes import CLASS
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.mixtures.label_switching import Relabelling, likely_orders
from bayes.inference.samplers import density
from bayes.inference.samplers.modes import explore
from bayes.inference.samplers.optimization import PRECISE, WITHIN, Mode, Search

PATIENCE = 10  # restarts per class that find nothing new, after which the search ends
MOST_RESTARTS = 40  # per class
ROUGH = PRECISE | {"ftol": 1e-7, "maxcor": 20}  # For the many restarts, of which only the best are finished.
BRIEF = ROUGH | {"ftol": 1e-6, "maxiter": 20}
FAR = 6.0  # sds of the Laplace approximation

Sites = dict[str, np.ndarray]


class ClassSearch(Search):
    options, considered = ROUGH, 2 * WITHIN

    def is_in(self, mode: Mode, point: np.ndarray) -> bool:
        """However its classes are labelled. These posteriors have many shallow dips, so the radius is wide."""
        population = self.posterior.population
        return mode.distance(Relabelling.by(population, likely_orders(population, point, mode.centre)).of(point)) < 5


def find_class_modes(posterior: Posterior, rng: np.random.Generator) -> list[Mode]:
    """The modes that matter, best first."""
    search, energy = ClassSearch(posterior), np.inf
    explore(search, rng)
    _restart_from_the_best(search, rng)
    while search.best.energy < energy - 0.5:
        energy = search.best.energy
        search.optimize(_along_ridges(search, search.laplace(search.best.point)))
    return search.modes()


def _restart_from_the_best(search: Search, rng: np.random.Generator) -> None:
    """Perturb the best optima so far and optimize again, until many restarts in a row find nothing new."""
    population, idle = search.posterior.population, 0
    scales = np.diag(np.diag(np.linalg.inv(search.laplace(search.best.point).covariance)) ** -0.5)

    def chosen(temperature: float) -> Sites:
        """One of the distinct optima, and the likelier the better it is."""
        gaps, first = np.unique(np.round([one.energy - search.best.energy for one in search.optima]), return_index=True)
        point = search.optima[rng.choice(first, p=special.softmax(-gaps / temperature))].point
        return {name: np.array(x) for name, x in density.unpacked(population, point).items()}

    for attempt in range(MOST_RESTARTS * population.n_classes):
        sites = _perturbed(population, chosen(4), chosen(20), attempt % 4, rng)
        known = np.array([one.energy for one in search.optima])
        found = search.optimum(density.packed(population, sites), ROUGH, scales)
        new = found.energy < search.best.energy + WITHIN and np.abs(known - found.energy).min() > 0.15
        search.add(found)
        if (idle := 0 if new else idle + 1) == PATIENCE * population.n_classes:
            break


def _perturbed(population: Population, sites: Sites, other_optimum: Sites, way: int, rng: np.random.Generator) -> Sites:
    """Change an optimum in one of four ways.

    0 moves one class next to another. 1 copies a class from the other optimum. 2 draws all classes towards their mean.
    3 adds noise to the values that the classes share, and is like 1 where they share none.
    """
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
                x[own] = other_optimum[site.name][other]
        elif way == 2 and site.role != "population":
            x *= 0.3
    return sites


def _along_ridges(search: Search, mode: Mode) -> Iterator[np.ndarray]:
    """Hold each coordinate far out and let the others follow, to find modes at the ends of curved ridges."""
    axes, energy = np.linalg.cholesky(mode.covariance), search.energy(mode.centre)
    for own, sign in itertools.product(axes / np.linalg.norm(axes, axis=1, keepdims=True), (FAR, -FAR)):
        found = search.optimum(mode.centre + sign * axes @ own, BRIEF, axes - np.outer(axes @ own, own))
        if found.energy < energy + FAR**2 / 4:
            yield found.point
