"""Numbering distinct rows, and padding sets of unequal sizes into rectangular arrays."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayes.limits import check_memory

if TYPE_CHECKING:
    from bayes.core.arrays import Array


def distinct(*columns: "Array") -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows in sorted order. Returns each one's first position, and each row's number."""
    first = number = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        _, first, number = np.unique(number * len(values) + codes, return_index=True, return_inverse=True)
    return first, number


def members(number: np.ndarray) -> list[np.ndarray]:
    """The positions that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(number, kind="stable"), np.bincount(number).cumsum()[:-1])


def ragged(number: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The result of `members` as a padded (number, slot) array, and a mask of the slots that are not padding."""
    sums = Sums.of(summing(number))
    return np.asarray(sums.position), np.asarray(sums.weight) > 0


def stacked(arrays: Sequence[np.ndarray], fill: float | None = None, multiple: int = 1) -> np.ndarray:
    """Stack arrays of unequal shapes, padded with ``fill`` or else with each one's first value."""
    shape = np.max([array.shape for array in arrays], axis=0)
    shape[-1] = -(-shape[-1] // multiple) * multiple
    out = np.empty((len(arrays), *shape), dtype=arrays[0].dtype)
    for row, array in zip(out, arrays, strict=True):
        row[...] = array.flat[0] if fill is None else fill
        row[tuple(map(slice, array.shape))] = array
    return out


def rounded_up(n: int) -> int:
    """The next of 8, 12, 16, 24, 32, ..., so that data sets of about one size share a shape and compile once.

    Above 256 the padding would cost more than it saves, so it is kept to an eighth or less.
    """
    if n > 256:
        return -(-n // (step := 1 << (n.bit_length() - 4))) * step
    power = max(8, 1 << (n - 1).bit_length())
    return 3 * power // 4 if 8 < n <= 3 * power // 4 else power


def summing(number: np.ndarray, n: int | None = None) -> sparse.csr_array:
    """The matrix that sums rows with the same number, of which there are ``n``."""
    rows = np.arange(len(number))
    return sparse.csr_array((np.ones(len(number)), (number, rows)), shape=(n or number.max() + 1, len(number)))


def distinct_rows(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """As `distinct`, for the rows of a sparse matrix, in the order in which they appear."""
    matrix.sum_duplicates()
    ends = matrix.indptr.tolist()
    keys = [matrix.indices[a:b].tobytes() + matrix.data[a:b].tobytes() for a, b in itertools.pairwise(ends)]
    return distinct(pd.factorize(np.array(keys, object))[0])


class Sums(NamedTuple):
    """A sparse matrix as padded (row, slot) arrays, which NumPy, JAX and PyTensor can all multiply by a vector."""

    position: "Array | None"  # Each slot's column, or None where `weight` is the dense matrix.
    weight: "Array"

    @classmethod
    def of(cls, matrix: sparse.csr_array, multiple: int = 1, dense: bool = False) -> "Sums":
        """Pad the rows to a common width, which is a multiple of ``multiple``.

        Padding repeats a row's first entry with a weight of 0, so it changes neither a sum nor a maximum. With
        ``dense``, a matrix that is not very sparse is kept dense, since a product is far quicker than a lookup.
        """
        lengths = np.diff(matrix.indptr)
        width = -(-max(1, lengths.max()) // multiple) * multiple
        if dense and matrix.shape[1] <= 30 * width:
            return cls(None, matrix.toarray())
        check_memory(2 * len(lengths) * width, "The model's tables", "Fit fewer trials at once.")
        filled = np.arange(width) < lengths[:, None]
        at = matrix.indptr[:-1, None] + np.arange(width) * filled
        return cls(np.r_[matrix.indices, 0][at], np.r_[matrix.data, 0.0][at] * filled)

    def over(self, vector: "Array") -> "Array":
        """Multiply the matrix by the vector's last axis."""
        if self.position is None:
            return vector @ self.weight.T
        return (vector[..., self.position] * self.weight).sum(axis=-1)
