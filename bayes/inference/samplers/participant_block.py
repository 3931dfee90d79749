"""How NUTS samples a posterior with effects by participant: in one block of scaled coordinates, between their moves."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import Array
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.samplers.density import evaluated, roles
from bayes.inference.samplers.nuts import Plan, Target, start_near
from bayes.inference.samplers.optimization import Mode
from bayes.inference.samplers.participant_moves import Moves
from bayes.inference.samplers.reparameterization import Preconditioner, evenly

PROBED = 128  # draws at which the curvature is taken


class Block(NamedTuple):
    """The coordinates that NUTS moves, and their scales. The rest are held still meanwhile.

    With one or two effects per person, `participant_moves` moves people far more cheaply than NUTS does, so NUTS moves
    only the shared parameters.
    """

    shared: Array
    axes: Array  # (shared, shared)
    own: Array  # The coordinates of people's z, or none.
    scale: Array

    @classmethod
    def of(cls, posterior: Posterior, z: np.ndarray) -> "Block":
        """From some draws. The scales come from the curvature, since a variance would span a person's several modes."""
        is_own, z = roles(posterior.population) == "z", evenly(z, PROBED)
        gradients = np.nan_to_num(evaluated(posterior, z)[1])
        shared, own = np.flatnonzero(~is_own), np.flatnonzero(is_own & (not _few_effects(posterior.population)))
        precision = gradients[:, shared].T @ gradients[:, shared] / len(z) + 0.25 * np.eye(len(shared))
        if len(z) < 4 * len(shared) or len(own):
            curvature = np.diag(precision)
            precision = np.diag(np.clip(1 / (z[:, shared].var(axis=0) + 1e-12), curvature / 64, curvature))
        scale = np.maximum((gradients[:, own] ** 2).mean(axis=0), 1) ** -0.5
        return cls(shared, np.linalg.cholesky(np.linalg.inv(precision)), own, scale)

    def vector(self, position: Array, held: Array) -> Array:
        shared, own = jnp.split(position, [len(self.shared)])
        return jnp.asarray(held).at[self.shared].set(self.axes @ shared).at[self.own].set(self.scale * own)

    def position(self, z: Array) -> Array:
        return jnp.concatenate([jnp.linalg.solve(self.axes, z[self.shared]), z[self.own] / self.scale])

    def log_factor(self, z: Array) -> Array:
        return jnp.zeros(())


def plan(posterior: Posterior, modes: list[Mode], n_chains: int, rng: np.random.Generator) -> Plan:
    """People's effects move the modes, so the chains only start spread over them, and R-hat judges the result."""
    around = [Preconditioner.normal(mode.centre, mode.covariance) for mode in modes]
    starts = [start_near(posterior, around[chain % len(modes)], rng) for chain in range(n_chains)]
    return Plan([_target(posterior, np.array(starts))], starts)


def refit(targets: list[Target], draws: list[np.ndarray]) -> Plan:
    return Plan([_target(targets[0].posterior, np.concatenate(draws[0]))], list(draws[0][:, -1]))


def _target(posterior: Posterior, z: np.ndarray) -> Target:
    return Target(posterior, Block.of(posterior, z), Moves.of(posterior.population, z))


def _few_effects(population: Population) -> bool:
    """Whether one column groups, with at most two effects per level."""
    sites = [site for site in population.sites if site.role == "z"]
    return len({site.dims[0] for site in sites}) == 1 and sum(site.n_free // site.shape[0] for site in sites) <= 2
