"""How the cells of a design are laid out: a panel a condition, and a slot for each example and query level."""

import itertools
import textwrap
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayes.plots.style import literal

LEVELS = ("example_level", "query_level")
MAX_BARS = 2_000


def by_condition(levels: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """Each combination of conditions, with levels that have no order of their own put in that of their means."""
    shown = levels["people" if "people" in levels else "simulated"]
    if shown.count() / shown.sizes.get("draw", 1) > MAX_BARS:
        raise ValueError("There are too many cells to draw. Add example_level and query_level columns to the trials.")
    for level, sign in (("query_level", -1), ("example_level", 1)):
        if not (levels[level].attrs.get("ordered") or levels.indexes[level].is_monotonic_increasing):
            levels = levels.sortby(sign * shown.mean([dim for dim in shown.dims if dim != level]))
    dims = [dim for dim in shown.dims if dim not in (*LEVELS, "draw")]
    for values in itertools.product(*(levels[dim].values for dim in dims)):
        condition = dict(zip(dims, values, strict=True))
        if shown.sel(condition).count():
            yield literal(", ".join(f"{dim}: {value}" for dim, value in condition.items())), levels.sel(condition)


def slots(axes: Axes, facet: xr.Dataset) -> np.ndarray:
    """Label the example levels, and return the x of each (example level, query level)."""
    n_examples, n_queries = (facet.sizes[level] for level in LEVELS)
    labels = [literal(textwrap.fill(str(label), 14)) for label in facet["example_level"].values]
    axes.set_xticks(range(n_examples), labels, fontsize=9, rotation=90 * (n_examples > 6))
    axes.set(ylim=(0, 1.02), xlabel="Examples")
    return np.arange(n_examples)[:, None] + 0.8 * ((np.arange(n_queries) + 0.5) / n_queries - 0.5)
