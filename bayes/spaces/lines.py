"""The intervals of a line."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from bayes.messages import listed
from bayes.spaces.combining import check_size


def grid(values: Iterable[float]) -> np.ndarray:
    """The distinct values in order, rid of the rounding that steps such as 0.1 leave."""
    try:
        points = np.array([float(f"{float(value):.12g}") for value in values])
    except (TypeError, ValueError) as error:
        raise ValueError(f"The points of a line must be numbers ({error}). Give a grid, as in range(1, 51).") from None
    if not np.isfinite(points).all() or len(np.unique(points)) < 2:
        raise ValueError(
            f"A line needs two or more different finite numbers. Found: {listed(points.tolist()) or 'none'}."
        )
    return np.unique(points)


def check_intervals(n: int) -> None:
    check_size(f"The intervals of {n:,} points", math.comb(n + 1, 2), math.comb(n + 2, 3), "Use fewer points.")


def intervals(points: np.ndarray) -> tuple[pd.DataFrame, list[str], sparse.csr_array]:
    """The hypotheses, the leaves and their membership.

    A point stands for the line halfway to its neighbours, and a size is a length in mean steps: on an even grid, the
    number of points.
    """
    check_intervals(len(points))
    first, last = np.triu_indices(len(points))
    leaves, lengths = [f"{point:.12g}" for point in points], last - first + 1
    starts = np.r_[0, lengths.cumsum()]
    indices = np.arange(starts[-1]) - np.repeat(starts[:-1] - first, lengths)
    covered = np.r_[0, np.gradient(points).cumsum()] / np.diff(points).mean()
    sizes = covered[last + 1] - covered[first]
    nodes = pd.DataFrame(
        {"size": lengths if np.allclose(sizes, lengths, rtol=1e-6) else sizes, "kind": "interval"},
        [f"{leaves[a]} to {leaves[b]}" for a, b in zip(first, last, strict=True)],
    )
    return nodes, leaves, sparse.csr_array((np.ones(len(indices)), indices, starts))
