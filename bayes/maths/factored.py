"""JAX's operations, with a shortcut for dense tables whose rows all share their parameters.

A component's unnormalised posterior is then weight(row, component) · f(component), and only f holds parameters. So
joint(q) is a ratio of products of f with constant matrices. Many parameter values at once make that a matrix
product, and so do f's derivatives: the value and the gradient come from one pass over the table.

That product is not taken in logs. Wherever it comes near to underflow, the plain equations take over.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from bayes.fast.tables import Cells
from bayes.maths.arrays import Array, Ops
from bayes.maths.equations import POSTERIOR, Theta, log_score, mix

Plain = Callable[[Theta, Cells], Array]

# By default a GPU rounds the inputs of a float32 product to ten bits.
_product = partial(jnp.matmul, precision="highest")


def _shortcut(plain: Plain, theta: Theta, cells: Cells) -> Array:
    theta = {name: jnp.asarray(theta[name], float) for name in POSTERIOR if name in theta}
    if cells.factored is None or any(value.ndim for value in theta.values()):
        return plain(theta, cells)
    return _joint(plain, theta, cells)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _joint(plain: Plain, theta: Theta, cells: Cells) -> Array:
    return _with_derivatives(plain, theta, cells, ())[0]


@partial(_joint.defjvp, symbolic_zeros=True)
def _joint_jvp(plain: Plain, primals: tuple[Theta, Cells], tangents: tuple[Theta, Cells]) -> tuple[Array, Array]:
    moved = {name: step for name, step in tangents[0].items() if not isinstance(step, SymbolicZero)}
    value, *derivatives = _with_derivatives(plain, *primals, tuple(moved))
    steps = (derivative * step for derivative, step in zip(derivatives, moved.values(), strict=True))
    return value, sum(steps, jnp.zeros_like(value))


def _with_derivatives(plain: Plain, theta: Theta, cells: Cells, names: tuple[str, ...]) -> list[Array]:
    """joint(q), (row, query), and then its derivative by each of the named parameters."""
    assert cells.factored is not None
    table, share = cells.factored, cells.components.share[0]

    def expansion(function: Callable[[Theta], Array]) -> list[Array]:
        value, linear = jax.linearize(lambda moved: function({**theta, **moved}), {name: theta[name] for name in names})
        return [value, *(linear({other: jnp.asarray(other == name, float) for other in names}) for name in names)]

    def f(theta: Theta) -> Array:
        score = log_score(JAX, theta, cells.components)[0] - table.reference
        return jnp.exp(score - jax.lax.stop_gradient(score.max()))

    fs = jnp.stack(expansion(f))
    totals, shares = jnp.split(_product(jnp.concatenate([fs, fs * share]), table.weight), 2)

    def by_products() -> list[Array]:
        scale = 1 / totals[0, :, None]
        masses = _product(fs, table.mass).reshape(len(fs), *cells.mass.shape[:2])
        mass, by_chance = masses[0] * scale, shares[0, :, None] * scale
        results = [mix(mass, by_chance, theta["noise"])]
        for at, name in enumerate(names, start=1):
            # The quotient rule, and for noise its direct part in inside(q, h).
            change = (mix(masses[at], shares[at, :, None], theta["noise"]) - results[0] * totals[at, :, None]) * scale
            results.append(change + (by_chance - mass) if name == "noise" else change)
        return results

    safe = _throughout(jax.lax.stop_gradient(totals[0]).min() > jnp.finfo(totals.dtype).tiny ** 0.6)
    return jax.lax.cond(safe, by_products, lambda: expansion(lambda theta: plain(theta, cells)))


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
    _shortcut,
)
