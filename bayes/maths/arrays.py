"""The array operations that the equations are written against, so that one copy serves NumPy, JAX and PyTensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

Array = Any

# Stands for log 0. Being finite, it gives 0 when a count of 0 multiplies it, and never a NaN gradient.
NEVER = -1e30


@dataclass(frozen=True)
class Ops:
    """An array namespace, ``xp``, and the few functions that namespaces spell differently."""

    xp: Any
    gammaln: Callable[[Array], Array]
    sigmoid: Callable[[Array], Array]
    stop_gradient: Callable[[Array], Array]
    # Σ over component of (row, query, component) · (row, component)
    weigh: Callable[[Array, Array], Array] = lambda table, weights: (table * weights[:, None, :]).sum(axis=-1)
    # A quicker way to `bayes.maths.equations.joint`, of theta and cells.
    shortcut: Callable[[Any, Any], Array] | None = None

    def log(self, x: Array) -> Array:
        return self.xp.where(x <= 0, NEVER, self.xp.log(self.xp.where(x <= 0, 1.0, x)))

    def logsumexp(self, x: Array) -> Array:
        """Over the last axis."""
        top = self.stop_gradient(x.max(axis=-1))
        return top + self.xp.log(self.xp.exp(x - top[..., None]).sum(axis=-1))

    def log_mix(self, log_a: Array, log_b: Array, share: Array) -> Array:
        """log((1 − share) · a + share · b)."""
        first, second = log_a + self.log(1 - share), log_b + self.log(share)
        top = self.stop_gradient(self.xp.maximum(first, second))
        return top + self.xp.log(self.xp.exp(first - top) + self.xp.exp(second - top))

    def highest(self, x: Array, width: int) -> Array:
        """The maximum over a last axis of known width. PyTensor's own max gives each tie the whole gradient."""
        while width > 1:
            half = (width + 1) // 2
            left, right = x[..., :half], x[..., width - half :]
            x, width = self.xp.where(left >= right, left, right), half
        return x[..., 0]


NUMPY = Ops(np, special.gammaln, special.expit, lambda x: x, partial(np.einsum, "rqc,rc->rq"))
