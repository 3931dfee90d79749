"""Arranging requests, each a context and a query, in the rows of a rectangular table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes.core.numbering import distinct, members, rounded_up
from bayes.models.generalization.fast.tables import Cells


def squeezed(array: np.ndarray) -> np.ndarray:
    """The array with length 1 along every axis where it is constant."""
    for axis in range(array.ndim):
        if (array == (first := array.take([0], axis))).all():
            array = first
    return array


class Grid(NamedTuple):
    """A table's layout. A row's ``kind`` numbers its context, and an ``entry`` numbers a query's masses."""

    kind: np.ndarray  # (row,)
    group: np.ndarray  # (row,)
    entry: np.ndarray  # (row, query)
    cell: np.ndarray  # each request's position in the grid, counted down its columns


def grid(kind: np.ndarray, group: np.ndarray, entry: np.ndarray) -> Grid:
    """Arrange the distinct requests in rows of one kind and one group, at the width that costs least.

    A kind with more queries than that width takes several rows.
    """
    first, request = distinct(kind, group, entry)
    start, unit = distinct(kind[first], group[first])
    lengths = np.bincount(unit)
    # A row's posterior costs about as much as four queries.
    width = min(np.unique(lengths), key=lambda width: (-(-lengths // width)).sum() * (width + 4))
    n_rows = -(-lengths // width)
    row, query = np.divmod(width * (n_rows.cumsum() - n_rows)[unit] + np.arange(len(first)) - start[unit], width)
    leader = np.repeat(first[start], n_rows)
    if 16 < len(leader) <= 256:  # Spare rows let similar studies, such as resampled ones, share compiled code.
        leader = np.resize(leader, rounded_up(len(leader)))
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


def in_blocks(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Arrange rows in equal blocks of one group each, padded with repeats.

    Returns the rows' numbers as (block, slot), and each row's position in that array once it is flattened.
    """
    lengths = np.bincount(group)
    if not group.any():
        return np.resize(np.arange(len(group)), (1, rounded_up(len(group)))), np.arange(len(group))
    # A block's logarithms cost about as much as six rows.
    widths = np.outer(2 ** np.arange(8), [1, 3]).ravel()
    width = min(widths, key=lambda width: (-(-lengths // width)).sum() * (width + 6))
    n_blocks, order = -(-lengths // width), np.argsort(group, kind="stable")
    position = np.empty_like(group)
    position[order] = (
        np.arange(len(group)) + (width * (n_blocks.cumsum() - n_blocks) - lengths.cumsum() + lengths)[group[order]]
    )
    laid = np.zeros((rounded_up(int(n_blocks.sum())) if n_blocks.sum() > 8 else n_blocks.sum(), width), int)
    laid.ravel()[position] = np.arange(len(group))
    laid[:] = laid[:, :1]
    laid.ravel()[position] = np.arange(len(group))
    return laid, position
