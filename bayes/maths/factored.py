"""JAX's operations, with a shortcut for dense tables whose rows all share their parameters.

A component's unnormalised posterior is then weight(row, component) · f(component), and only f holds parameters. So
joint(q) is a ratio of products of f with a constant matrix. Many parameter values at once make that a matrix
product, and so do f's derivatives: the value and the gradient come from one pass over the table.

That product is not taken in logs. Wherever it comes near to underflow, the plain equations take over.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from bayes.fast.tables import Cells, Factored, Likelihood
from bayes.maths.arrays import Array, Ops
from bayes.maths.equations import POSTERIOR, Theta, joint, log_score, mix, scores

# What is made, cell by cell, of theta, of joint(q) as (query, row), and of the counts.
Then = Callable[[Theta, Array, Array], Array]

# By default a GPU rounds the inputs of a float32 product to ten bits.
_product = partial(jnp.matmul, precision="highest")


def log_likelihood(theta: Theta, likelihood: Likelihood) -> Array:
    """``counts · scores``. Where it can, it scores yeses and noes within the pass, and stores nothing in between."""
    tables, own = likelihood.beliefs.joint, _shared(theta, (*POSTERIOR, "lapse", "guess"))
    independent_yes_no = likelihood.value is None and likelihood.commitments is None
    joint_alone = not likelihood.beliefs.singles and all(cells.factored for cells in tables)
    if not (own and independent_yes_no and joint_alone) or likelihood.in_logs:
        return _product(likelihood.counts, scores(JAX, theta, likelihood))
    ends = np.cumsum([cells.mass.shape[0] * cells.mass.shape[1] for cells in tables])
    counts = jnp.split(likelihood.counts.reshape(2, -1), ends[:-1], axis=1)
    return sum(_one_pass(_scored, own, *table).sum() for table in zip(tables, counts, strict=True))


def _scored(theta: Theta, belief: Array, counts: Array) -> Array:
    p, (noes, yeses) = mix(belief, theta["guess"], theta["lapse"]), counts.reshape(2, *belief.shape)
    return noes * JAX.log(1 - p) + yeses * JAX.log(p)


def _joint(theta: Theta, cells: Cells) -> Array:
    if cells.factored and (own := _shared(theta, POSTERIOR)):
        return _one_pass(lambda theta, belief, counts: belief, own, cells, None).T
    return joint(JAX, theta, cells)


def _shared(theta: Theta, names: tuple[str, ...]) -> Theta | None:
    """These parameters, if each is the same for all rows."""
    own = {name: jnp.asarray(theta[name], float) for name in names if name in theta}
    return None if any(value.ndim for value in own.values()) else own


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _one_pass(then: Then, theta: Theta, cells: Cells, counts: Array) -> Array:
    return _with_slopes(then, theta, cells, counts, [])[0]


@partial(_one_pass.defjvp, symbolic_zeros=True)
def _one_pass_jvp(then: Then, primals: tuple[Theta, Cells, Array], tangents: tuple[Theta, ...]) -> tuple[Array, Array]:
    moved = {name: step for name, step in tangents[0].items() if not isinstance(step, SymbolicZero)}
    value, *slopes = _with_slopes(then, *primals, list(moved))
    return value, sum((slope * step for slope, step in zip(slopes, moved.values(), strict=True)), jnp.zeros_like(value))


def _with_slopes(then: Then, theta: Theta, cells: Cells, counts: Array, names: list[str]) -> list[Array]:
    """The result of ``then``, and its derivative by each of the named parameters."""
    assert cells.factored is not None
    table, in_table = cells.factored, [name for name in names if name in POSTERIOR]

    def expansion(function: Callable[[Theta], Array], names: list[str]) -> list[Array]:
        by_name = (jax.jacfwd(lambda x, name=name: function({**theta, name: x}))(theta[name]) for name in names)
        return [function(theta), *by_name]

    def f(theta: Theta) -> Array:
        score = log_score(JAX, theta, cells.components)[0] - table.reference
        return jnp.exp(score - jax.lax.stop_gradient(score.max()))

    def finished(belief: Array, *slopes: Array) -> list[Array]:
        """From joint(q) and its derivatives, by the chain rule."""

        def result(moved: Theta) -> Array:
            steps = (slope * (moved[name] - theta[name]) for name, slope in zip(in_table, slopes, strict=True))
            return then(moved, sum(steps, belief), counts)

        return [then(theta, belief, counts), *expansion(result, names)[1:]]

    sums = _summed(jnp.stack(expansion(f, in_table)), table, theta).reshape(1 + len(in_table), -1, len(cells.mass))
    safe = _throughout(jax.lax.stop_gradient(sums[0, 0]).min() > jnp.finfo(sums.dtype).tiny ** 0.6)
    return jax.lax.cond(
        safe,
        lambda: finished(*_quotients(sums, theta["noise"], in_table)),
        lambda: finished(*expansion(lambda theta: joint(JAX, theta, cells).T, in_table)),
    )


def _summed(fs: Array, table: Factored, theta: Theta) -> Array:
    if (few := table.skeleton) is None:
        return _product(fs, table.table)
    covered, kept = _throughout(jax.lax.stop_gradient(theta["sigma"]) >= few.least_sigma), fs[:, few.kept]
    return jax.lax.cond(covered, lambda: _product(kept, few.table), lambda: _product(fs, table.table))


def _quotients(sums: Array, noise: Array, names: list[str]) -> list[Array]:
    """joint(q) and its derivatives. JAX's own quotient rule squares the total, which would underflow."""
    totals, shares, masses = jnp.split(sums, [1, 2], axis=1)
    scale = 1 / totals[0]
    results = [mix(masses[0], shares[0], noise) * scale]
    for at, name in enumerate(names, start=1):
        direct = shares[0] - masses[0] if name == "noise" else 0  # Its part in inside(q, h).
        results.append((mix(masses[at], shares[at], noise) + direct - results[0] * totals[at]) * scale)
    return results


@jax.custom_batching.custom_vmap
def _throughout(condition: Array) -> Array:
    """Under vmap, whether the condition holds for the whole batch. A batched cond would run both branches."""
    return condition


@_throughout.def_vmap
def _throughout_batch(size: int, batched: list[bool], condition: Array) -> tuple[Array, bool]:
    return _throughout(condition.all()), False


JAX = Ops(
    jnp,
    jax.scipy.special.gammaln,
    jax.nn.sigmoid,
    jax.lax.stop_gradient,
    # XLA runs this as a matrix product, several times faster than a multiplication and a sum.
    lambda table, weights: jnp.einsum("rqc,rc->rq", table, weights, precision="highest"),
    _joint,
)
