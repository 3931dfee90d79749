"""A shortcut, in JAX, for dense tables whose rows all share their parameters.

A component's unnormalised posterior is then weight(row, component) · f(component), and only f holds parameters. So
joint(q) is a ratio of products of f with a constant matrix. Many parameter values at once make that a matrix
product, and so do f's derivatives: the value and the gradient come from one pass over the table.

That product is not taken in logs. Wherever it comes near to underflow, the plain equations take over.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from bayes.core.arrays import JAX, Array, Theta, product
from bayes.models.generalization.fast import equations
from bayes.models.generalization.fast.equations import log_score, of_joint
from bayes.models.generalization.fast.tables import Cells, Factored
from bayes.models.generalization.generative import inside

# A function that is applied cell by cell to theta, joint(q) as (query, row), and the counts.
Then = Callable[[Theta, Array, Array], Array]


def joint(theta: Theta, cells: Cells) -> Array:
    """As `equations.joint`, by the shortcut wherever it applies."""
    if cells.factored and (own := shared({name: theta[name] for name in of_joint(theta, cells.components)})):
        return through(lambda theta, belief, counts: belief, own, cells, None).T
    return equations.joint(JAX, theta, cells)


def shared(theta: Theta) -> Theta | None:
    """The parameters, if each is the same for all rows."""
    own = {name: JAX.array(value) for name, value in theta.items()}
    return None if any(value.ndim for value in own.values()) else own


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def through(then: Then, theta: Theta, cells: Cells, counts: Array) -> Array:
    """``then(theta, joint(q), counts)``, with a derivative rule that reads the table only once."""
    return _with_derivatives(then, theta, cells, counts, [])[0]


@partial(through.defjvp, symbolic_zeros=True)
def _through_jvp(then: Then, primals: tuple[Theta, Cells, Array], tangents: tuple[Theta, ...]) -> tuple[Array, Array]:
    moved = {name: step for name, step in tangents[0].items() if not isinstance(step, SymbolicZero)}
    value, *partials = _with_derivatives(then, *primals, list(moved))
    return value, sum((by * step for by, step in zip(partials, moved.values(), strict=True)), jnp.zeros_like(value))


def _with_derivatives(then: Then, theta: Theta, cells: Cells, counts: Array, names: list[str]) -> list[Array]:
    """The result of ``then``, and its derivative by each of the named parameters."""
    assert cells.factored is not None
    table, read = cells.factored, of_joint(theta, cells.components)
    in_table = [name for name in names if name in read]

    def derivatives(function: Callable[[Theta], Array], names: list[str]) -> list[Array]:
        return [jax.jacfwd(lambda x, name=name: function({**theta, name: x}))(theta[name]) for name in names]

    def expansion(function: Callable[[Theta], Array], names: list[str]) -> list[Array]:
        return [function(theta), *derivatives(function, names)]

    def f(theta: Theta) -> Array:
        score = log_score(JAX, theta, cells.components)[0] - table.reference
        return jnp.exp(score - jax.lax.stop_gradient(score.max()))

    def finished(belief: Array, *partials: Array) -> list[Array]:
        """The result of ``then`` and its derivatives, from those of joint(q) by the chain rule."""

        def result(moved: Theta) -> Array:
            steps = (by * (moved[name] - theta[name]) for name, by in zip(in_table, partials, strict=True))
            return then(moved, sum(steps, belief), counts)

        return [then(theta, belief, counts), *derivatives(result, names)]

    sums = _summed(jnp.stack(expansion(f, in_table)), table, theta).reshape(1 + len(in_table), -1, len(cells.mass))
    safe = jax.lax.stop_gradient(sums[0, 0]).min() > jnp.finfo(sums.dtype).tiny ** 0.6
    return jax.lax.cond(
        _throughout(safe),
        lambda: finished(*_quotients(sums, theta, in_table)),
        lambda: finished(*expansion(lambda theta: equations.joint(JAX, theta, cells).T, in_table)),
    )


def _summed(fs: Array, table: Factored, theta: Theta) -> Array:
    """Multiply f and its derivatives by the table, or by the low-rank one where that holds for this sigma.

    If no table serves, the result is 0, so that the plain equations take over as they do after an underflow.
    """
    whole: Any = table.table
    if (few := table.low_rank) is None:
        return product(fs, whole)
    covered, kept = _throughout(jax.lax.stop_gradient(theta["sigma"]) >= few.least_sigma), fs[:, few.kept]
    if whole is None:
        # Without the barrier, XLA hands the product a transposed operand, which takes it five times as long.
        return product(jax.lax.optimization_barrier(kept * covered), few.table)
    return jax.lax.cond(covered, lambda: product(kept, few.table), lambda: product(fs, whole))


def _quotients(sums: Array, theta: Theta, names: list[str]) -> list[Array]:
    """joint(q) and its derivatives. JAX's own quotient rule squares the total, which would underflow."""
    totals, shares, masses = jnp.split(sums, [1, 2], axis=1)
    scale = 1 / totals[0]
    results = [inside(theta, masses[0], shares[0]) * scale]
    for at, name in enumerate(names, start=1):
        # A parameter may act on inside(q, h) itself, which is linear in the masses and the shares.
        direct = jax.jacfwd(lambda x, name=name: inside({**theta, name: x}, masses[0], shares[0]))(theta[name])
        results.append((inside(theta, masses[at], shares[at]) + direct - results[0] * totals[at]) * scale)
    return results


@jax.custom_batching.custom_vmap
def _throughout(condition: Array) -> Array:
    """Under vmap, whether the condition holds for the whole batch. A batched cond would run both branches."""
    return condition


@_throughout.def_vmap
def _throughout_batch(size: int, batched: list[bool], condition: Array) -> tuple[Array, bool]:
    return _throughout(condition.all()), False
