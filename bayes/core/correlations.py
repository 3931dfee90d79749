"""The correlations between a participant's effects, and their LKJ prior (Lewandowski, Kurowicka & Joe 2009).

A correlation matrix is held as its *pairs*: the entries below the diagonal, row by row. Not every set of pairs is a
possible matrix, but every set of partial correlations gives one. So the samplers move the partial correlations, and
under the LKJ prior those are independent beta variables.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints, transforms

from bayes.core.arrays import JAX, Array, Ops


def n_effects(n_pairs: int) -> int:
    return (1 + math.isqrt(1 + 8 * n_pairs)) // 2


def _below_diagonal(ops: Ops, pairs: Array, k: int) -> Array:
    basis = np.eye(k * k)[np.ravel_multi_index(np.tril_indices(k, -1), (k, k))].reshape(-1, k, k)
    return (pairs[..., None, None] * basis).sum(axis=-3)


def cholesky(ops: Ops, pairs: Array, k: int) -> Array:
    """The lower Cholesky factor of the matrix of ``k`` effects' correlations."""
    below = _below_diagonal(ops, pairs, k)
    return ops.xp.linalg.cholesky(np.eye(k) + below + ops.xp.swapaxes(below, -1, -2))


def from_partials(ops: Ops, partials: Array, k: int) -> Array:
    """The pairs, from the correlation of each effect i with each earlier effect j, given the effects before j."""
    below, (rows, columns) = _below_diagonal(ops, partials, k), np.tril_indices(k, -1)
    unexplained = (ops.xp.log1p(-(below**2))[..., None] * np.triu(np.ones((k, k)), 1)).sum(axis=-2)
    factor = (np.eye(k) + below) * ops.xp.exp(unexplained / 2)
    return (factor[..., rows, :] * factor[..., columns, :]).sum(axis=-1)


def to_partials(ops: Ops, pairs: Array) -> Array:
    """The inverse of `from_partials`."""
    k = n_effects(pairs.shape[-1])
    factor, (rows, columns) = cholesky(ops, pairs, k), np.tril_indices(k, -1)
    return factor[..., rows, columns] / (factor**2 @ np.tril(np.ones((k, k))))[..., rows, columns] ** 0.5


def constrained(ops: Ops, logits: Array) -> Array:
    """The pairs, from the partial correlations' logits on the range −1 to 1."""
    return from_partials(ops, ops.xp.tanh(logits / 2), n_effects(logits.shape[-1]))


def unconstrained(ops: Ops, pairs: Array) -> Array:
    """The inverse of `constrained`."""
    return 2 * ops.xp.arctanh(to_partials(ops, pairs))


def log_jacobian(ops: Ops, logits: Array) -> Array:
    """The log determinant of the derivative of `constrained`."""
    unexplained = np.log(4) - ops.log_add(0 * logits, logits) - ops.log_add(0 * logits, -logits)
    return (beta_shapes(n_effects(logits.shape[-1]), 1.0) * unexplained - np.log(2)).sum(axis=-1)


def beta_shapes(k: int, concentration: float) -> np.ndarray:
    """Under the LKJ prior, each partial correlation is 2 · Beta(shape, shape) − 1."""
    return concentration + (k - 2 - np.tril_indices(k, -1)[1]) / 2


class _Pairs(constraints.Constraint):
    """The pairs of a positive definite matrix."""

    event_dim = 1

    def __call__(self, pairs: Array) -> Array:
        return jnp.isfinite(cholesky(JAX, pairs, n_effects(pairs.shape[-1]))).all(axis=(-1, -2))

    def feasible_like(self, prototype: Array) -> Array:
        return jnp.zeros_like(prototype)

    def tree_flatten(self) -> Any:
        return (), ((), {})


class _FromLogits(transforms.ParameterFreeTransform):
    domain, codomain = constraints.real_vector, _Pairs()

    def __call__(self, x: Array) -> Array:
        return constrained(JAX, x)

    def _inverse(self, y: Array) -> Array:
        return unconstrained(JAX, y)

    def log_abs_det_jacobian(self, x: Array, y: Array, intermediates: Any = None) -> Array:
        return log_jacobian(JAX, x)


transforms.biject_to.register(_Pairs, lambda _: _FromLogits())


class Correlations(dist.Distribution):
    """The LKJ distribution, over the pairs. At a concentration of 1, all correlation matrices are equally likely."""

    pytree_aux_fields = ("dimension", "concentration")
    support = _FromLogits.codomain

    def __init__(self, dimension: int, concentration: float = 1.0) -> None:
        self.dimension, self.concentration = dimension, concentration
        super().__init__(event_shape=(math.comb(dimension, 2),))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        shapes = beta_shapes(self.dimension, self.concentration)
        return from_partials(
            JAX, 2 * jax.random.beta(key, shapes, shapes, self.shape(sample_shape)) - 1, self.dimension
        )

    def log_prob(self, value: Array) -> Array:
        shapes = beta_shapes(self.dimension, self.concentration)
        constant = sum(
            (1 - 2 * shape) * math.log(2) + math.lgamma(2 * shape) - 2 * math.lgamma(shape) for shape in shapes
        )
        diagonal = jnp.diagonal(cholesky(JAX, value, self.dimension), axis1=-2, axis2=-1)
        return constant + 2 * (self.concentration - 1) * jnp.log(diagonal).sum(axis=-1)
