"""Running a compiled function over many draws, in batches that fit in memory."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import Array, double_precision

LARGE = 10_000_000  # values
MOST_THREADS = 8


def on_device(tree: Any) -> Any:
    """Put a pytree's arrays on the device, in JAX's current precision. Large ones keep theirs, to avoid a copy."""

    def placed(x: Any) -> jax.Array:
        if isinstance(x, jax.Array) and x.dtype.itemsize == 8 and not x.weak_type:
            return x
        return jax.device_put(
            x if np.size(x) > LARGE else np.asarray(x, int if jnp.result_type(x).kind in "iu" else float)
        )

    return jax.tree.map(placed, tree)


def table_size(tables: Any) -> int:
    """The number of values in all of a tree's arrays."""
    return sum(np.size(leaf) for leaf in jax.tree.leaves(tables))


def in_batches(function: Callable[[Any, Any], Array], tables: Any, draws: Any) -> Iterator[np.ndarray]:
    """``function(tables, batch)`` over the leading axis of ``draws``. The batches share one shape, to compile once."""
    n_draws, n_values = len(jax.tree.leaves(draws)[0]), table_size(tables)
    size = min(n_draws, int(np.clip(4_000_000 // n_values, 6 if n_values > 200_000_000 else 16, 256)))
    with double_precision():
        tables = on_device(tables)

    def batch(start: int) -> np.ndarray:
        rows = np.arange(start, start + size).clip(max=n_draws - 1)
        with double_precision():
            return np.asarray(function(tables, jax.tree.map(lambda x: x[rows], draws)))[: n_draws - start]

    yield batch(0)
    # XLA spreads only large operations over the cores, so with small tables each core takes a batch.
    n_threads = 1 if n_values > LARGE else min(MOST_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(n_threads) as pool:
        for first in range(size, n_draws, size * n_threads):
            yield from pool.map(batch, range(first, n_draws, size)[:n_threads])
