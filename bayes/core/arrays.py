"""The array operations that the equations are written against, so that one copy serves NumPy, JAX and PyTensor."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

# PyTensor's tensors pass for these too: they have the same operators, and PyMC is optional.
Array: TypeAlias = np.ndarray | jax.Array
# The parameters by name. Each is a scalar, or has one value for each group of trials.
Theta: TypeAlias = Mapping[str, Array]

# This stands for log 0. It is finite, so that a count of 0 times it is 0 and no gradient becomes NaN.
NEVER = -1e30
ALL = slice(None)  # Every row, for `at`.
KEPT = "kept"  # The `checkpoint_name` of a value within a scan's step that a gradient keeps, and does not redo.

# From values that all steps share, a state and one row of each input, to the next state and one row of the result.
Step: TypeAlias = Callable[..., tuple[list[Array], Array]]


def _loop(step: Step, shared: Theta, state: list[Array], inputs: Sequence[Array]) -> Array:
    results = []
    for rows in zip(*inputs, strict=True):
        state, result = step(shared, state, *rows)
        results.append(result)
    return np.stack(results)


def _scan(step: Step, shared: Theta, state: list[Array], inputs: Sequence[Array]) -> Array:
    """A gradient works each step out again, which is several times quicker than storing all that it made.

    The condition always holds. It keeps XLA from fusing the taking of a row into the step's arithmetic, which is then
    not vectorized and takes up to three times as long.
    """
    policy = jax.checkpoint_policies.save_only_these_names(KEPT)
    once = jax.checkpoint(partial(step, shared), prevent_cse=False, policy=policy)
    shapes = jax.eval_shape(once, state := [jnp.asarray(x, float) for x in state], *(x[0] for x in inputs))

    def unfused(state: list[Array], rows: Sequence[Array]) -> tuple[list[Array], Array]:
        return jax.lax.cond(rows[0] >= 0, once, lambda *_: jax.tree.map(jnp.zeros_like, shapes), state, *rows[1:])

    return jax.lax.scan(unfused, state, (jnp.arange(len(inputs[0])), *inputs))[1]


@dataclass(frozen=True)
class Ops:
    """An array namespace, ``xp``, and the few functions that namespaces spell differently."""

    xp: Any
    array: Callable[[Any], Any]
    gammaln: Callable[[Array], Array]
    sigmoid: Callable[[Array], Array]
    log_ndtr: Callable[[Array], Array]
    stop_gradient: Callable[[Array], Array]
    # The weighted sum of a table along one of its last two axes: a matrix-vector product for each leading index.
    weigh: Callable[..., Array] = lambda table, weights, axis=-1: (
        table * (weights[..., None, :] if axis == -1 else weights[..., None])
    ).sum(axis=axis)
    # Run a step along the first axis of the inputs, and stack its results. In PyTensor, a step must get whatever
    # depends on the parameters through its arguments.
    scan: Callable[[Step, Theta, list[Array], Sequence[Array]], Array] = _loop

    def matmul(self, left: Array, right: Array) -> Array:
        return product(left, right) if self.xp is jnp else self.xp.dot(left, right)

    def log(self, x: Array) -> Array:
        return self.xp.where(x <= 0, NEVER, self.xp.log(self.xp.where(x <= 0, 1.0, x)))

    def logsumexp(self, x: Array, axis: int = -1) -> Array:
        top = self.stop_gradient(x.max(axis=axis))
        return top + self.xp.log(self.xp.exp(x - self.xp.expand_dims(top, axis)).sum(axis=axis))

    def undefined(self, log_total: Array) -> Array:
        """NaN where a total probability is 0, and otherwise 0. Adding it marks a result as undefined."""
        return self.xp.where(log_total < NEVER / 2, np.nan, 0.0)

    def normalised(self, x: Array) -> Array:
        """Normalise log weights along the last axis. The result is NaN where every weight is 0."""
        total = self.logsumexp(x)
        return x - (total + self.undefined(total))[..., None]

    def log_mix(self, log_a: Array, log_b: Array, share: Array) -> Array:
        """log((1 − share) · a + share · b)."""
        return self.log_add(log_a + self.log(1 - share), log_b + self.log(share))

    def log_add(self, first: Array, second: Array) -> Array:
        top = self.stop_gradient(self.xp.maximum(first, second))
        return top + self.xp.log(self.xp.exp(first - top) + self.xp.exp(second - top))

    def highest(self, x: Array, width: int) -> Array:
        """The maximum over a last axis of known width. PyTensor's own max gives each tie the whole gradient."""
        while width > 1:
            half = (width + 1) // 2
            left, right = x[..., :half], x[..., width - half :]
            x, width = self.xp.where(left >= right, left, right), half
        return x[..., 0]


def _weigh(table: Array, weights: Array, axis: int = -1) -> Array:
    """`Ops.weigh` as a matrix product, which is several times faster than a multiplication and a sum.

    The weights go on the left, so that under vmap the table's other axis stays last, where XLA's product is quickest.
    """
    rows = range(last := weights.ndim - 1)
    return jax.lax.dot_general(weights, table, (([last], [table.ndim + axis]), (rows, rows)), precision="highest")


NUMPY = Ops(
    np,
    np.asarray,
    special.gammaln,
    special.expit,
    special.log_ndtr,
    lambda x: x,
    lambda table, weights, axis=-1: np.einsum("...qc,...c->...q", table.swapaxes(axis, -1), weights),
)
JAX = Ops(
    jnp,
    partial(jnp.asarray, dtype=float),
    jax.scipy.special.gammaln,
    jax.nn.sigmoid,
    jax.scipy.special.log_ndtr,
    jax.lax.stop_gradient,
    _weigh,
    _scan,
)

# By default a GPU rounds the inputs of a float32 product to ten bits.
product = partial(jnp.matmul, precision="highest")


def mix(a: Array, b: Array | float, share: Array | float) -> Array:
    return (1 - share) * a + share * b


def at(theta: Theta, group: Array | slice, trailing: int = 0) -> Theta:
    """Take the parameters of each row's group, and add ``trailing`` axes of length 1. Scalars stay as they are."""
    index = (slice(None), *[None] * trailing)
    return {name: value[group][index] if getattr(value, "ndim", 0) else value for name, value in theta.items()}


def parameters_of(equation: Callable[[Theta], Any], names: Iterable[str]) -> list[str]:
    """Which of the named parameters an equation reads. It is traced, so no list of them can fall out of date."""
    names = list(names)
    traced = jax.make_jaxpr(lambda *values: equation(dict(zip(names, values, strict=True))))(*np.ones(len(names))).jaxpr
    read = {id(variable) for step in traced.eqns for variable in step.invars}
    return [name for name, variable in zip(names, traced.invars, strict=True) if id(variable) in read]


def double_precision() -> Any:
    """A context in which JAX uses 64 bits. It holds for this thread alone, and leaves the global setting as it is."""
    return jax.enable_x64(True)
