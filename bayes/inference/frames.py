"""The coordinates that NUTS runs in. Each kind turns a position, and what is held still meanwhile, into the vector."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import Array, mix
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.modes import Mode
from bayes.inference.target import potential_and_gradient, roles

DEGREES_OF_FREEDOM = 5
PROBED = 128  # draws at which a block's curvature is taken


class Frames(NamedTuple):
    """Coordinates in which each mode is a unit sphere, and a way to share every point out among the modes.

    They take the place of a mass matrix: they start from the Laplace approximation, and are refitted to the draws of
    all chains at once. A point's weights sum to 1, so whatever those are, the modes' parts add up to the posterior.
    """

    centres: Array
    axes: Array
    inverses: Array
    log_heights: Array

    @classmethod
    def of(cls, modes: list[Mode]) -> "Frames":
        axes = np.linalg.cholesky([mode.covariance for mode in modes])
        heights = np.array([mode.log_mass for mode in modes]) - np.linalg.slogdet(axes)[1]
        return cls(np.array([mode.centre for mode in modes]), axes, np.linalg.inv(axes), heights)

    def fitted_to(self, mode: int, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A mode's centre and axes, moved towards those of some draws as far as their number warrants."""
        (n, d), axes = z.shape, np.asarray(self.axes[mode])
        if n < 2:
            return np.asarray(self.centres[mode]), axes
        x = (z - self.centres[mode]) @ self.inverses[mode].T
        mean = x.mean(axis=0)
        sd = np.sqrt(mix(np.ones(d), x.var(axis=0), n / (n + 8)))
        standard = (x - mean) / sd
        correlation = np.where(np.eye(d), 1, standard.T @ standard / (n + 8 + 6 * d))
        return self.centres[mode] + axes @ mean, axes @ (sd[:, None] * np.linalg.cholesky(correlation))

    def refitted(self, draws: list[np.ndarray]) -> "Frames":
        """To each mode's draws, (..., place)."""
        found = [self.fitted_to(mode, z.reshape(-1, z.shape[-1])) for mode, z in enumerate(draws)]
        centres, axes = map(np.array, zip(*found, strict=True))
        heights = self.log_heights + np.linalg.slogdet(self.axes)[1] - np.linalg.slogdet(axes)[1]
        return Frames(centres, axes, np.linalg.inv(axes), heights)

    def vector(self, mode: Array, position: Array) -> Array:
        return self.centres[mode] + self.axes[mode] @ position

    def position(self, mode: Array, z: Array) -> Array:
        return self.inverses[mode] @ (z - self.centres[mode])

    def log_weights(self, z: Array) -> Array:
        """Each mode's share of the point, by Student t approximations."""
        distance = (jnp.einsum("mij,mj->mi", self.inverses, z - self.centres) ** 2).sum(axis=1)
        log_t = -(DEGREES_OF_FREEDOM + len(z)) / 2 * jnp.log1p(distance / DEGREES_OF_FREEDOM)
        return jax.nn.log_softmax(self.log_heights + log_t)

    def log_weight(self, mode: Array, z: Array) -> Array:
        return self.log_weights(z)[mode] if len(self.axes) > 1 else jnp.zeros(())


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
