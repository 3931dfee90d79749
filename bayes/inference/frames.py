"""The coordinates that NUTS runs in. Each kind turns a position, and what is held still meanwhile, into the vector."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import Array
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.modes import Mode
from bayes.inference.target import potential_and_gradient, roles

DEGREES_OF_FREEDOM = 5
PROBED = 128  # draws at which a block's curvature is taken


class Frames(NamedTuple):
    """Coordinates in which each mode is a unit sphere, and a way to weigh the modes exactly.

    NumPyro adds a fixed amount to the variances that it adapts to, and with much data that swamps the narrow
    directions, so even one mode needs them. With several, a chain is at a position in one mode's frame, and a jump
    keeps the position and changes the mode. Every point is shared out among the modes by weights that sum to 1, so
    whatever those weights are, the points that the chain visits follow the posterior.
    """

    centres: Array
    axes: Array
    inverses: Array
    log_volumes: Array
    log_masses: Array

    @classmethod
    def of(cls, modes: list[Mode]) -> "Frames":
        axes = np.linalg.cholesky([mode.covariance for mode in modes])
        volumes, masses = np.linalg.slogdet(axes)[1], np.array([mode.log_mass for mode in modes])
        return cls(np.array([mode.centre for mode in modes]), axes, np.linalg.inv(axes), volumes - volumes[0], masses)

    def vector(self, mode: Array, position: Array) -> Array:
        return self.centres[mode] + self.axes[mode] @ position

    def log_weight(self, mode: Array, z: Array) -> Array:
        """The mode's share of the point, by Student t approximations, times the volume of its frame."""
        if len(self.axes) == 1:
            return jnp.zeros(())
        distance = (jnp.einsum("mij,mj->mi", self.inverses, z - self.centres) ** 2).sum(axis=1)
        log_t = -(DEGREES_OF_FREEDOM + len(z)) / 2 * jnp.log1p(distance / DEGREES_OF_FREEDOM) - self.log_volumes
        return jax.nn.log_softmax(self.log_masses + log_t)[mode] + self.log_volumes[mode]


class Block(NamedTuple):
    """The places that NUTS moves where parameters vary by participant, and their scales. The rest are held still.

    With one or two effects a person, the jumps of `participants` move people far more cheaply than NUTS does, and it
    is left the shared parameters alone.
    """

    shared: Array
    axes: Array  # (shared, shared)
    own: Array  # The places of people's z, or none.
    scale: Array

    @classmethod
    def of(cls, posterior: Posterior, z: np.ndarray) -> "Block":
        """From some draws, (draw, place). Scales come from curvature, since a variance would span a person's modes."""
        is_own, z = roles(posterior.population) == "z", z[np.linspace(0, len(z) - 1, min(len(z), PROBED)).astype(int)]
        slopes = np.nan_to_num([np.asarray(potential_and_gradient(posterior, x)[1]) for x in z])
        shared, own = np.flatnonzero(~is_own), np.flatnonzero(is_own & (not few_effects(posterior.population)))
        precision = slopes[:, shared].T @ slopes[:, shared] / len(z) + 0.25 * np.eye(len(shared))
        if len(z) < 4 * len(shared) or len(own):
            curvature = np.diag(precision)
            precision = np.diag(np.clip(1 / (z[:, shared].var(axis=0) + 1e-12), curvature / 64, curvature))
        scale = np.maximum((slopes[:, own] ** 2).mean(axis=0), 1) ** -0.5
        return cls(shared, np.linalg.cholesky(np.linalg.inv(precision)), own, scale)

    def vector(self, held: Array, position: Array) -> Array:
        n = len(self.shared)
        return (
            jnp.asarray(held).at[self.shared].set(self.axes @ position[:n]).at[self.own].set(self.scale * position[n:])
        )

    def position(self, z: Array) -> Array:
        return jnp.concatenate([jnp.linalg.solve(self.axes, z[self.shared]), z[self.own] / self.scale])


def few_effects(population: Population) -> bool:
    """Whether one column groups, with at most two effects a level."""
    sites = [site for site in population.sites if site.role == "z"]
    return len({site.dims[0] for site in sites}) == 1 and sum(site.n_free // site.shape[0] for site in sites) <= 2
