"""The belief in an object, where the hypotheses are all the sets of a few objects.

A set is one subset of the first half of the objects and one of the second half, and its likelihood is the product of
the halves'. So a sum over all sets is uᵀ P v, with the prior as the table P. With eight objects that takes 8
exponentials in place of 256.
"""

import operator
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from bayes.core.arrays import JAX, KEPT, Array, Ops, product

FEWEST, MOST = 4, 12  # objects


def is_complete(mass: np.ndarray) -> bool:
    n = mass.shape[1]
    return FEWEST <= n <= MOST and np.array_equal(mass, _subsets(n))


def prior_tables(ops: Ops, log_prior: Array, n_items: int) -> dict[str, Array]:
    """P up to a constant, in which no entry is 0, and Pᵀ. A product that transposes as it goes is ten times slower."""
    table = ops.xp.exp(ops.xp.maximum(log_prior - log_prior.max(), -300)).reshape((2 ** (n_items // 2), -1))
    return {"table": table, "transposed": table.T}


def log_odds(ops: Ops, n: int, tables: Mapping[str, Array], evidence: Array, asked: Array) -> Array:
    """For each lane, the log odds that the object is in the concept. ``evidence`` and ``asked`` are (n, lane)."""
    own = (asked * evidence).sum(axis=0)
    if ops is JAX:
        return own + _log_ratio(n, tables["table"], tables["transposed"], evidence, asked)
    with_it, without = _sums(ops, n, tables["table"], evidence, asked)
    return own + ops.xp.log(with_it / without)


def _subsets(n: int) -> np.ndarray:
    """(subset, object), in binary order."""
    return (np.arange(2**n)[:, None] >> np.arange(n)[::-1]) % 2.0


def _factors(ops: Ops, n: int, evidence: Array, asked: Array, lacked: Any, held: Any) -> tuple[Array, Array]:
    """Each object's factor in the sets that lack it, and in those that hold it. That of the one asked about is given.

    Evidence of 700 / n nats is as good as certainty, and keeps the product of the factors within a double's range.
    """
    xp = ops.xp
    return xp.where(asked, lacked, 1.0), xp.where(asked, held, xp.exp(xp.minimum(evidence, 700 / n)))


def _products(ops: Ops, factors: tuple[Array, Array], first: int, last: int) -> Array:
    """(subset, lane): the product of the factors for each subset of the objects from ``first`` up to ``last``."""
    holds, (lacked, held) = _subsets(last - first).T[..., None] > 0, factors
    return reduce(operator.mul, (ops.xp.where(holds[k - first], held[k], lacked[k]) for k in range(first, last)))


def _sums(ops: Ops, n: int, table: Array, evidence: Array, asked: Array) -> list[Array]:
    """The posterior mass of the sets with the object and of those without it, leaving out its own evidence."""
    sums = []
    for held in (1.0, 0.0):
        factors = _factors(ops, n, evidence, asked, 1 - held, held)
        partial_sums = ops.matmul(table, _products(ops, factors, n // 2, n))
        rows = [partial_sums[at] for at in range(2 ** (n // 2))]
        for k in range(n // 2):  # Horner's rule, which sums out one object at a time.
            rows = [a * factors[0][k] + b * factors[1][k] for a, b in zip(rows, rows[len(rows) // 2 :], strict=False)]
        sums.append(rows[0])
    return sums


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _log_ratio(n: int, table: Array, transposed: Array, evidence: Array, asked: Array) -> Array:
    with_it, without = _sums(JAX, n, table, evidence, asked)
    return jnp.log(with_it / without)


@_log_ratio.defjvp
def _log_ratio_derivative(n: int, point: tuple[Array, ...], change: tuple[Array, ...]) -> tuple[Array, Array]:
    """d log(a / b) = da / a − db / b is the change in a single sum, in which the object's factors are 1 / a and −1 / b.

    That takes about half the time of automatic differentiation.
    """
    table, transposed, evidence, asked = point
    with_it, without = (checkpoint_name(x, KEPT) for x in _sums(JAX, n, table, evidence, asked))
    factors = _factors(JAX, n, evidence, asked, -1 / without, 1 / with_it)
    u, v = _products(JAX, factors, 0, n // 2), _products(JAX, factors, n // 2, n)
    first, second = (_subsets(size).T for size in (n // 2, n - n // 2))
    slopes = jnp.concatenate([product(first, u * product(table, v)), product(second, v * product(transposed, u))])
    total = (jnp.where(asked, 0, slopes) * change[2]).sum(axis=0) + (u * product(change[0], v)).sum(axis=0)
    return jnp.log(with_it / without), total
