"""How the cells of a design are laid out: a panel a condition, and a slot for each example and query level."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayes.plots.text import fitted

LEVELS = ("example_level", "query_level")
MAX_BARS = 2_000
MAX_PANELS = 12


def ordered(levels: xr.Dataset) -> xr.Dataset:
    """With levels that have no order of their own put in that of their means."""
    shown = _shown(levels)
    if shown.count() > MAX_BARS:
        raise ValueError("There are too many cells to draw. Add example_level and query_level columns to the trials.")
    for level, sign in (("query_level", -1), ("example_level", 1)):
        if not (levels[level].attrs.get("ordered") or levels.indexes[level].is_monotonic_increasing):
            levels = levels.sortby(sign * shown.mean([dim for dim in shown.dims if dim != level]))
    return levels


def conditions(levels: xr.Dataset) -> pd.DataFrame:
    """The combinations of conditions that have answers, one a row. Without conditions, one empty row."""
    present = _shown(levels).notnull().any(LEVELS)
    places = np.argwhere(present.values)
    columns = {dim: levels[dim].values[at] for dim, at in zip(present.dims, places.T, strict=True)}
    return pd.DataFrame(columns, index=range(len(places)))


def by_condition(levels: xr.Dataset, width: int) -> Iterator[tuple[str, xr.Dataset]]:
    """Each condition's title, of lines so many letters wide, and its cells."""
    rows: list[dict[Any, Any]] = list(conditions(levels).to_dict("index").values())
    titles = fitted((", ".join(f"{dim}: {value}" for dim, value in row.items()) for row in rows), width, 2)
    return zip(titles, map(levels.sel, rows), strict=True)


def slots(axes: Axes, facet: xr.Dataset) -> np.ndarray:
    """Label the example levels, and return the x of each (example level, query level)."""
    n_examples, n_queries = (facet.sizes[level] for level in LEVELS)
    upright = n_examples <= 6
    room = (min(14, 52 // n_examples), 3) if upright else (14, 1 + (n_examples <= 12))
    labels = fitted(facet["example_level"].values, *room)
    axes.set_xticks(range(n_examples), labels, fontsize=9, rotation=0 if upright else 90)
    axes.set(ylim=(0, 1.02), xlabel="Examples")
    return np.arange(n_examples)[:, None] + 0.8 * ((np.arange(n_queries) + 0.5) / n_queries - 0.5)


def _shown(levels: xr.Dataset) -> xr.DataArray:
    return levels["people"] if "people" in levels else levels["simulated"].mean("draw")
