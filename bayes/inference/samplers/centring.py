"""Coordinates in which people's effects are nearly independent of the population's parameters.

Where a person's answers say much, their non-centred z must move whenever the population's mean or sd does, and NUTS
crawls. So each person's likelihood is approximated by a normal one, which together with the population gives a normal
posterior for z. The sampler's coordinate is z standardised by that posterior. This is partial non-centring
(Papaspiliopoulos, Roberts & Sköld 2007), in the form of Kleppe (2019). It is only a change of variables, so the draws
are exact however rough the approximation is.

The effects of other groupings, such as items, are standardised in the same way, together with the shared parameters and
with the people integrated out.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import JAX, Array
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.samplers import density
from bayes.inference.samplers.people import Conditional, People
from bayes.inference.samplers.reparameterization import evenly

MOST_CROSSED = 150  # effects of other groupings. Any beyond these stay non-centred.
GRADIENTS = 500  # from which the curvatures are found, unless that leaves fewer than FEWEST draws
FEWEST, MOST = 6, 48
STEP = 1e-4


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Centring:
    """The map from the sampler's coordinates to the unconstrained vector.

    As a function of a person's effects b and the shared values x, the negative log likelihood is taken to be
    ½ bᵀ · precision · b − bᵀ · (linear − coupling · x). The shared values are the parameters and the crossed effects.
    """

    population: Population
    persons: People
    crossed: tuple[People, ...]
    shared: Array  # The coordinates of the parameters, and then of each crossed grouping's effects, level by level.
    precision: Array  # (effect, effect, person)
    coupling: Array  # (effect, person, shared)
    linear: Array  # (effect, person)
    shared_precision: Array  # As above for x, with the people integrated out.
    shared_linear: Array

    @classmethod
    def of(cls, posterior: Posterior, persons: People, z: np.ndarray) -> "Centring":
        """From the mean curvature at some draws of the vector."""
        population = posterior.population
        others = [one for one in groupings(population) if one.names[0] not in persons.names]
        crossed = others[: np.searchsorted(np.cumsum([one.own.size for one in others]), MOST_CROSSED)]
        own, parameters = np.asarray(persons.own), np.flatnonzero(~density.by_participant(population))
        shared = np.concatenate([parameters, *(one.own.T.ravel() for one in crossed)])
        z = evenly(z, int(np.clip(GRADIENTS // (1 + len(own) + len(shared)), FEWEST, MOST)))
        points, sds, scales = map(np.array, zip(*(_as_effects(population, persons, draw) for draw in z), strict=True))
        mean, scale = points.mean(axis=0), np.linalg.cholesky((scales @ scales.mT).mean(axis=0))
        by_own, by_shared = _curvatures(posterior, points, sds, own, shared)
        precision, projection = _positive(by_own[:, own].T)
        precision, coupling = precision.T, np.einsum("pij,xjp->ipx", projection, by_shared[:, own])
        # The linear terms are those that put the posteriors' means at the draws' means.
        linear = (
            (precision * mean[own]).sum(axis=1) + np.linalg.solve(scale @ scale.T, mean[own]) + coupling @ mean[shared]
        )
        from_prior = (density.roles(population) == "z") * mean / (sds**2).mean(axis=0)
        covariance = scale @ np.linalg.inv(np.eye(len(own)) + scale.T @ precision.T @ scale) @ scale.T
        through_people = np.einsum("ipx,pij,jpy->xy", coupling, covariance, coupling, optimize=True)
        marginal = _positive(by_shared[:, shared] - through_people)[0] + 0.01 * np.eye(len(shared))
        normals = precision, coupling, linear, marginal, marginal @ mean[shared] + from_prior[shared]
        return cls(population, persons, tuple(crossed), shared, *normals)

    def vector(self, standard: Array) -> tuple[Array, Array]:
        """The unconstrained vector, and the log Jacobian of this map."""
        (z, log_jacobian), own = self.with_shared(standard), self.persons.own
        people = self.conditional(z)
        return jnp.asarray(z).at[own].set(people.z(standard[own])), log_jacobian + people.log_jacobian.sum()

    def standard(self, z: Array) -> Array:
        """The inverse of `vector`."""
        standard = jnp.asarray(z).at[self.persons.own].set(self.conditional(z).u(z[self.persons.own]))
        if not self.crossed:
            return standard
        lower, centre = self._shared_conditional(z)
        return standard.at[self.shared].set(lower.T @ z[self.shared] - centre)

    def with_shared(self, standard: Array) -> tuple[Array, Array]:
        """As `vector`, with the people's coordinates left as they are."""
        if not self.crossed:
            return standard, jnp.zeros(())
        lower, centre = self._shared_conditional(standard)
        x = jax.scipy.linalg.solve_triangular(lower.T, centre + standard[self.shared])
        return jnp.asarray(standard).at[self.shared].set(x), -jnp.log(jnp.diagonal(lower)).sum()

    def conditional(self, z: Array) -> Conditional:
        """The people's normal posteriors, given the rest of the vector."""
        values = density.constrained(self.population, z)[0]
        scale = self.persons.scale(self.population, values)
        x = self._shared_scale(values) @ z[self.shared] if self.crossed else z[self.shared]
        precision = jnp.eye(len(scale))[..., None] + jnp.einsum("ia,ijp,jb->abp", scale, self.precision, scale)
        return Conditional.normal(precision, scale.T @ (self.linear - self.coupling @ x))

    def _shared_scale(self, values: dict[str, Array]) -> Array:
        """The matrix that takes the shared coordinates to the shared values."""
        blocks = [jnp.kron(jnp.eye(one.own.shape[1]), one.scale(self.population, values)) for one in self.crossed]
        return jax.scipy.linalg.block_diag(jnp.eye(len(self.shared) - sum(map(len, blocks))), *blocks)

    def _shared_conditional(self, z: Array) -> tuple[Array, Array]:
        """The Cholesky factor of the shared coordinates' precision, and their mean times its transpose."""
        scale = self._shared_scale(density.constrained(self.population, z)[0])
        is_z = np.arange(len(scale)) >= (~density.by_participant(self.population)).sum()
        lower = jnp.linalg.cholesky(np.diag(1.0 * is_z) + scale.T @ self.shared_precision @ scale)
        return lower, jax.scipy.linalg.solve_triangular(lower, scale.T @ self.shared_linear, lower=True)


def groupings(population: Population) -> list[People]:
    """The groupings that follow a bar, from the fewest effects to the most."""
    terms = [term for term in population.terms if term.level_dim]
    names = {term.level_dim: [x.name for x in terms if x.level_dim == term.level_dim] for term in terms}
    return sorted((People.of(population, x) for x in names.values()), key=lambda one: one.own.size)


@jax.jit
def _as_effects(population: Population, persons: People, z: Array) -> tuple[Array, Array, Array]:
    """The vector with effects in place of their z and with no correlations, each effect's sd, and a person's scale."""
    values, sites = density.constrained(population, z)[0], density.unpacked(population, z)
    effects, varying = population.varying_effects(JAX, values), [term for term in population.terms if term.level_dim]
    point = density.packed(population, sites | {term.z: effects[term.name] for term in varying}, jnp)
    sds = density.packed(population, sites | {term.z: values[term.sd] + 0 * sites[term.z] for term in varying}, jnp)
    role = density.roles(population)
    return point * (role != "cor"), jnp.where(role == "z", sds, 1), persons.scale(population, values)


def _curvatures(
    posterior: Posterior, points: np.ndarray, sds: np.ndarray, own: np.ndarray, shared: np.ndarray
) -> list[np.ndarray]:
    """The mean derivatives of the energy's gradient, by people's effects and by the shared values.

    The energy leaves out the effects' own normal prior. People are independent given the shared values, so one step
    moves an effect of everybody.
    """
    steps, is_z = np.zeros((1 + len(own) + len(shared), points.shape[1])), density.roles(posterior.population) == "z"
    for step, coordinates in zip(steps[1:], [*own, *shared], strict=True):
        step[coordinates] = STEP
    gradients = np.zeros_like(steps)
    for point, sd in zip(points, sds, strict=True):
        found = (-density.evaluated(posterior, z := (point + steps) / sd)[1] - is_z * z) / sd
        gradients += found / len(points) if np.isfinite(found).all() else 0
    return np.split((gradients[1:] - gradients[0]) / STEP, [len(own)])


def _positive(matrices: np.ndarray) -> list[np.ndarray]:
    """The nearest symmetric matrices without a negative eigenvalue, and the projections on the axes that are kept."""
    values, axes = np.linalg.eigh((matrices + matrices.mT) / 2)
    return [(axes * x[..., None, :]) @ axes.mT for x in (values.clip(min=0), values > 0)]
