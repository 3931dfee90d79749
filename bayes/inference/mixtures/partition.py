"""How NUTS samples a posterior with several modes, between which chains would cross too seldom.

Every point is shared out among the modes by weights that sum to 1, which is a partition of unity (as in umbrella
sampling: Torrie & Valleau 1977). A *region* is the posterior times one mode's weight. Each region is sampled on its
own, and whatever the weights are, the regions add up to the posterior.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from bayes.core.arrays import JAX, NEVER, Array, Ops
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.mixtures.label_switching import Relabelling, likely_orders
from bayes.inference.samplers.nuts import Plan, Target, start_near
from bayes.inference.samplers.optimization import Mode
from bayes.inference.samplers.reparameterization import Preconditioner

DEGREES_OF_FREEDOM = 5
MOST_REGIONS = 10
NEIGHBOURS = 16
SHORTEST = 50  # draws per chain, from which it can be seen that chains keep apart
APART = 0.3  # of some coordinate's variance. Where more lies between the halves of the chains, they keep apart.


class Neighbours(NamedTuple):
    """The modes that share a point, along the arrays' first axis. Each has its own labels for the classes."""

    shapes: Preconditioner
    labels: Relabelling
    log_heights: Array

    def log_densities(self, z: Array, xp: Any) -> Array:
        """(..., neighbour), by Student t approximations."""
        own, shapes = self.labels.of(z, xp), self.shapes
        position = xp.einsum("rij,...rj->...ri", shapes.inverse, shapes.warp.forward(own) - shapes.centre)
        spread = xp.log1p((position**2).sum(axis=-1) / DEGREES_OF_FREEDOM)
        return self.log_heights + shapes.log_jacobian(own, xp) - (DEGREES_OF_FREEDOM + z.shape[-1]) / 2 * spread


class Region(NamedTuple):
    """One mode's part of the posterior, as coordinates for NUTS.

    With classes, every mode has a copy for each way of labelling them. The nearest copies are neighbours too, so that
    no part of the posterior counts twice.
    """

    preconditioner: Preconditioner
    log_mass: Array  # A rough value will do.
    neighbours: Neighbours | None = None  # Its own mode is the first.

    def vector(self, position: Array, held: Array) -> Array:
        return self.preconditioner.vector(position)

    def position(self, z: Array) -> Array:
        return self.preconditioner.position(z)

    def log_weight(self, z: Array, ops: Ops) -> Array:
        if self.neighbours is None:
            return ops.xp.zeros(z.shape[:-1])
        return ops.normalised(self.neighbours.log_densities(z, ops.xp))[..., 0]

    def log_factor(self, z: Array) -> Array:
        return self.log_weight(z, JAX) + self.preconditioner.log_factor(z)


def plan(posterior: Posterior, modes: list[Mode], n_chains: int, rng: np.random.Generator) -> Plan:
    shapes = [Preconditioner.around(posterior, mode, rng) for mode in modes]
    regions = shared_out(posterior.population, shapes, [mode.log_mass for mode in modes])
    starts = [start_near(posterior, shape, rng) for shape in shapes for _ in range(n_chains)]
    return Plan([Target(posterior, region) for region in regions], starts)


def refit(targets: list[Target], draws: list[np.ndarray]) -> Plan:
    """Fit each region's preconditioner to its draws. A region whose chains keep to two places becomes two regions."""
    shapes: list[Preconditioner] = []
    posterior, log_masses, starts = targets[0].posterior, [], []
    for at, (region, chains) in enumerate(zip(regions_of(targets), draws, strict=True)):
        whole, may_split = np.concatenate(chains), len(shapes) + len(targets) - at < MOST_REGIONS
        for z in _split(chains) if may_split else [whole]:
            shapes.append(region.preconditioner.fitted_to_draws(posterior, z))
            log_masses.append(float(region.log_mass) + np.log(len(z) / len(whole)))
            starts += list(z[(np.arange(1, len(chains) + 1) * len(z) - 1) // len(chains)])
    return Plan([Target(posterior, region) for region in shared_out(posterior.population, shapes, log_masses)], starts)


def regions_of(targets: list[Target]) -> list[Region]:
    return [target.coordinates for target in targets if isinstance(target.coordinates, Region)]


def shared_out(population: Population, shapes: Sequence[Preconditioner], log_masses: Sequence[float]) -> list[Region]:
    """One region per mode. Neighbours are padded with modes of no mass, so that any number of them compiles once."""
    if len(shapes) == 1:
        return [Region(shapes[0], np.array(log_masses[0]))]
    stacked, regions = jax.tree.map(lambda *arrays: np.array(arrays), *shapes), []
    heights = np.array(log_masses) + np.linalg.slogdet(stacked.inverse)[1]
    centres = np.array([shape.vector(0 * shape.centre) for shape in shapes])

    def neighbours(which: np.ndarray, orders: np.ndarray) -> Neighbours:
        return Neighbours(jax.tree.map(lambda x: x[which], stacked), Relabelling.by(population, orders), heights[which])

    for own, centre in enumerate(centres):
        orders = np.array([likely_orders(population, centre, other) for other in centres])
        near = np.array([neighbours(np.full(len(x), at), x).log_densities(centre, np) for at, x in enumerate(orders)])
        near[np.arange(len(near)), near.argmax(axis=1)] = 1e30  # Every mode's nearest copy is a neighbour.
        near[own, 0] = np.inf
        which, order = np.unravel_index(np.resize(np.argsort(-near, axis=None), NEIGHBOURS), near.shape)
        chosen = neighbours(which, orders[which, order])
        chosen.log_heights[near.size :] = NEVER
        regions.append(Region(shapes[own], np.array(log_masses[own]), chosen))
    return regions


def _split(chains: np.ndarray) -> list[np.ndarray]:
    """All the draws together, or cut in two across the direction in which the chains' halves differ most."""
    z, (n_chains, n_draws, n_coordinates) = np.concatenate(chains), chains.shape
    standard = (chains - z.mean(axis=0)) / (z.std(axis=0) + 1e-300)
    means = standard[:, n_draws % 2 :].reshape(2 * n_chains, -1, n_coordinates).mean(axis=1)
    if n_draws < SHORTEST or means.var(axis=0).max() < APART:
        return [z]
    along = np.concatenate(standard) @ np.linalg.svd(means, full_matrices=False)[2][0]
    # The cut leaves the least variance within the two sides, of which neither is under half a chain or a quarter.
    ordered, least = np.sort(along), min(n_draws // 2, len(z) // 4)
    sizes = np.arange(least, len(z) - least)
    below = along < ordered[sizes[(ordered.cumsum()[sizes - 1] ** 2 / (sizes * (len(z) - sizes))).argmax()]]
    return [z[below], z[~below]] if below.any() else [z]
