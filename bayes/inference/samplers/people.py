"""The people whose effects vary: where their z stand in the vector, their likelihoods, and points to integrate over.

Arrays run over the people along their last axis, and over a person's effects along the one before.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from bayes.core.arrays import JAX, NEVER, Array
from bayes.core.effects.design import Term
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.samplers import density

CHUNK = 16  # points at a time, so that any number of them compiles once


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class People:
    """The levels of one grouping, in the order of its first term. They are the participants, as a rule."""

    own: Array  # (effect, person): the coordinates of their z
    names: tuple[str, ...] = field(metadata={"static": True})  # Of their terms.

    @classmethod
    def of(cls, population: Population, names: Sequence[str]) -> "People":
        places = density.unpacked(population, np.arange(len(density.roles(population))))
        terms = [term for term in population.terms if term.name in names]
        rows = np.unique(terms[0].level, return_index=True)[1]
        own = np.hstack([places[term.z][np.asarray(term.level)[rows]].reshape(len(rows), -1) for term in terms])
        return cls(own.T, tuple(names))

    def terms(self, population: Population) -> list[Term]:
        return [term for term in population.terms if term.name in self.names]

    def scale(self, population: Population, values: Mapping[str, Array]) -> Array:
        """The lower triangular matrix that takes a person's z to their effects."""
        terms = self.terms(population)
        unit = np.split(np.eye(len(self.own)), np.cumsum([term.columns.shape[1] for term in terms])[:-1], axis=1)
        z = {term.z: x if term.contrast_dims else x[:, 0] for term, x in zip(terms, unit, strict=True)}
        effects = population.varying_effects(JAX, {**values, **z})
        return jnp.column_stack([effects[term.name] for term in terms]).T

    def log_likelihood(self, posterior: Posterior, values: Mapping[str, Array], z: Array) -> Array:
        """Of each person's responses, given their z and the other sites' values."""
        population, likelihood, terms = posterior.population, posterior.likelihood, self.terms(posterior.population)
        sites = density.unpacked(population, jnp.zeros(len(density.roles(population))).at[self.own].set(z))
        scores = likelihood.scores(JAX, population.theta(JAX, {**values, **{term.z: sites[term.z] for term in terms}}))
        return jax.ops.segment_sum(likelihood.counts * scores, terms[0].level[likelihood.group], z.shape[1])

    def log_likelihoods(self, posterior: Posterior, vector: Array, points: Array) -> np.ndarray:
        """(point, person), with these points as their z, and with the rest as in the unconstrained vector."""
        chunks = np.resize(points, (-(-len(points) // CHUNK), CHUNK, *points.shape[1:]))
        found = [_log_likelihoods(self, posterior, vector, chunk) for chunk in chunks]
        return np.nan_to_num(np.concatenate(found)[: len(points)], nan=NEVER)


@jax.jit
def _log_likelihoods(persons: People, posterior: Posterior, vector: Array, points: Array) -> Array:
    values = density.constrained(posterior.population, vector)[0]
    return jax.lax.map(lambda z: persons.log_likelihood(posterior, values, z), points)


class Conditional(NamedTuple):
    """For each person, a triangular change from some coordinates u to their z = root · (centre + u)."""

    root: Array
    inverse: Array
    centre: Array

    @classmethod
    def normal(cls, precision: Array, linear: Array) -> "Conditional":
        """The one in which u is standard normal, if the log density of z is linear · z − ½ zᵀ · precision · z.

        Gaussian elimination on all people at once is far quicker than a library's call for each.
        """
        k = len(precision)
        rest, rows = jnp.concatenate([precision, jnp.eye(k)[..., None] + 0 * precision, linear[:, None]], axis=1), []
        for at in range(k):
            rows.append(rest[at] / jnp.sqrt(rest[at, at]))
            rest = rest - rows[-1][:k, None] * rows[-1]
        solved = jnp.stack(rows)
        return cls(solved[:, k:-1].swapaxes(0, 1), solved[:, :k], solved[:, -1])

    def z(self, u: Array) -> Array:
        return sum(self.root[:, at] * (self.centre[at] + u[..., at, None, :]) for at in range(len(self.root)))  # type: ignore[return-value]

    def u(self, z: Array) -> Array:
        return (self.inverse * z[..., None, :, :]).sum(axis=-2) - self.centre

    @property
    def log_jacobian(self) -> Array:
        return jnp.log(jnp.diagonal(self.root)).sum(axis=-1)

    def log_prior(self, u: Array) -> Array:
        """The log density of u under the population, but for the constant of a standard normal distribution."""
        z = self.z(u)
        return self.log_jacobian - sum(z[..., at, :] ** 2 for at in range(len(self.root))) / 2


def lattice(
    mean: np.ndarray, covariance: np.ndarray, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """``n`` points for each person to integrate over, and log weights that hold a standard normal's constant.

    They are an even lattice (Sloan & Joe 1994), shifted at random for each person and spread by the logistic
    distribution. Its long tails make the integrand vanish at the lattice's edges, as such a rule needs. The
    ``covariance`` is one matrix, or has the people along its first axis.
    """
    k, root = len(mean), 0.7 * np.linalg.cholesky(covariance + 1e-6 * np.eye(len(mean)))
    even = (np.outer(np.arange(n), np.r_[1 / n, 2 ** (np.arange(1, k) / k)])[..., None] + rng.random(mean.shape)) % 1
    log_density = np.log(even * (1 - even)).sum(axis=1) - np.linalg.slogdet(root)[1]
    return mean + (root @ special.logit(even).T).T, -log_density - np.log(n) - k / 2 * np.log(2 * np.pi)
