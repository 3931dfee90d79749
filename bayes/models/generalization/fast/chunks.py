"""Applying an equation to a large table some rows at a time, so that its working memory stays small."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import JAX, NUMPY, Array, Ops

WHOLE = 4_000_000  # values, up to which a table is taken at once
CHUNK = 250_000  # values


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Gathered:
    """A lazy ``table[index]``, which is only ever built one chunk at a time."""

    table: Array  # (item, component)
    index: Array  # (row, slot)

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.index.shape, self.table.shape[1]

    def __len__(self) -> int:
        return len(self.index)


def in_chunks(ops: Ops, function: Callable[..., Array], *tables: Any) -> Array:
    """Compute ``function(*tables)`` in chunks of rows. Each array's first axis runs over the rows, or has length 1."""
    leaves, structure = jax.tree.flatten(tables, is_leaf=lambda x: isinstance(x, Gathered))
    if ops not in (JAX, NUMPY):
        whole = (ops.array(x.table)[x.index] if isinstance(x, Gathered) else x for x in leaves)
        return function(*jax.tree.unflatten(structure, whole))
    n_rows = max(len(x) for x in leaves)
    size = max(math.prod(x.shape) for x in leaves)
    step = n_rows if size <= max(WHOLE, CHUNK) else max(1, n_rows * CHUNK // size)

    def taken(x: Any, start: Any) -> Array:
        if isinstance(x, Gathered):
            return ops.xp.asarray(x.table)[taken(x.index, start)]
        if step < n_rows == len(x):
            x = jax.lax.dynamic_slice_in_dim(x, start, step) if ops is JAX else x[start : start + step]
        return x.astype(float) if x.dtype == np.float32 else x

    def chunk(start: Any) -> Array:
        return function(*jax.tree.unflatten(structure, (taken(x, start) for x in leaves)))

    if step == n_rows:
        return chunk(0)
    if ops is NUMPY:
        return np.concatenate([chunk(start) for start in range(0, n_rows, step)])
    # The last chunk overlaps the one before. A gradient works each chunk out again, rather than keep them all.
    results = jax.lax.map(jax.checkpoint(chunk), np.arange(0, n_rows, step).clip(max=n_rows - step))
    return jnp.concatenate([results[:-1].reshape(-1, *results.shape[2:]), results[-1, -n_rows % step :]])


def empty(shape: tuple[int, ...], dtype: type = float) -> np.ndarray:
    """An array that JAX can use on the CPU without a copy, for which it must start at a multiple of 64 bytes."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(n_bytes + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][:n_bytes].view(dtype).reshape(shape)
