"""Numbering distinct things, and laying ragged ones out in rectangles."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayes.fast.tables import Cells


def distinct(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows in sorted order. Returns each one's first position, and each row's number."""
    first = number = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        _, first, number = np.unique(number * len(values) + codes, return_index=True, return_inverse=True)
    return first, number


def members(number: np.ndarray) -> list[np.ndarray]:
    """The positions that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(number, kind="stable"), np.bincount(number).cumsum()[:-1])


def stacked(arrays: Sequence[np.ndarray], fill: float | None = None, multiple: int = 1) -> np.ndarray:
    """Stack arrays of unequal shapes, padded with ``fill`` or else with each one's first value."""
    shape = np.max([array.shape for array in arrays], axis=0)
    shape[-1] = -(-shape[-1] // multiple) * multiple
    out = np.empty((len(arrays), *shape), dtype=arrays[0].dtype)
    for row, array in zip(out, arrays, strict=True):
        row[...] = array.flat[0] if fill is None else fill
        row[tuple(map(slice, array.shape))] = array
    return out


def squeezed(array: np.ndarray) -> np.ndarray:
    """The array with length 1 along every axis where it is constant."""
    for axis in range(array.ndim):
        if (array == (first := array.take([0], axis))).all():
            array = first
    return array


def rounded_up(n: int) -> int:
    """The next of 8, 12, 16, 24, 32, ..., so that data sets of about one size share a shape and compile once."""
    power = max(8, 1 << (n - 1).bit_length())
    return 3 * power // 4 if 8 < n <= 3 * power // 4 else power


class Grid(NamedTuple):
    kind: np.ndarray  # (row,)
    group: np.ndarray  # (row,)
    entry: np.ndarray  # (row, query)
    cell: np.ndarray  # each request's place in the grid, counted down its columns


def grid(kind: np.ndarray, group: np.ndarray, entry: np.ndarray) -> Grid:
    """Lay out the distinct requests in rows that share a kind and a group. A long run takes several rows."""
    first, request = distinct(kind, group, entry)
    start, unit = distinct(kind[first], group[first])
    lengths = np.bincount(unit)
    # A row's posterior costs about as much as four queries.
    width = min(np.unique(lengths), key=lambda width: (-(-lengths // width)).sum() * (width + 4))
    n_rows = -(-lengths // width)
    row, query = np.divmod(width * (n_rows.cumsum() - n_rows)[unit] + np.arange(len(first)) - start[unit], width)
    leader = np.repeat(first[start], n_rows)
    entries = np.repeat(entry[leader, None], width, axis=1)
    entries[row, query] = entry[first]
    return Grid(kind[leader], group[leader], entries, (query * len(leader) + row)[request])


def in_buckets(
    table: Callable[[Grid], Cells], bucket: np.ndarray, kind: np.ndarray, group: np.ndarray, entry: np.ndarray
) -> tuple[tuple[Cells, ...], np.ndarray]:
    """One table for each bucket of requests, and each request's cell, counted through the tables."""
    tables, cell, start = [], np.empty_like(kind), 0
    for requests in members(distinct(bucket)[1]):
        laid = grid(kind[requests], group[requests], entry[requests])
        tables.append(table(laid))
        cell[requests] = start + laid.cell
        start += laid.entry.size
    return tuple(tables), cell
