"""What the figures of a design's cells share: a panel for each condition, and the axis of the responses."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn.objects as so
import xarray as xr
from matplotlib.figure import Figure

from bayes.inference.levels import LEVELS
from bayes.plots.style import COLUMN, WIDE, Target, draw, figure_of
from bayes.plots.text import categories, fitted, inches

By = str | Sequence[str] | None

MAX_BARS = 2_000
MAX_PANELS = 12
DODGE = so.Dodge(by=["color"])


def check_no_by(by: By) -> None:
    if by:
        raise ValueError(
            "by is for a Fit, and this Dataset's cells are already made. Pass by to the call that made it."
        )


def rows_of(levels: xr.Dataset) -> tuple[pd.DataFrame, list[str]]:
    """One row for each cell that has answers, and the names of the conditions among its columns."""
    conditions = [str(dim) for dim in levels.dims if dim not in LEVELS]
    return flattened(levels.to_dataframe([*conditions, *LEVELS]).dropna(how="all", subset=list(levels))), conditions


def flattened(cells: pd.DataFrame) -> pd.DataFrame:
    """Turn the index of cells into columns. A condition's name gets a colon, so that it cannot be one of ours."""
    return cells.rename_axis([x if x in LEVELS else f"{x}:" for x in cells.index.names]).reset_index()


def panels_of(cells: pd.DataFrame, conditions: list[str]) -> tuple[np.ndarray, list[str]]:
    """Number each row's combination of conditions, and name the combinations."""
    names = [", ".join(f"{x}: {row[f'{x}:']}" for x in conditions) for row in cells.to_dict("records")]
    numbers, titles = pd.factorize(pd.Series(names))
    return numbers, list(titles)


def response_axis(attrs: dict[Any, Any]) -> tuple[float, float, str]:
    """The ends of the responses' scale, and its label."""
    low, high = attrs.get("scale", (0, 1))
    return low, high, attrs.get("label", "Mean response")


def padded(low: float, high: float) -> tuple[float, float]:
    """Limits that leave room for a point at either end of a scale."""
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def draw_cells(levels: xr.Dataset, layers: list[tuple[Any, ...]], ax: Target, key: str) -> Figure:
    """Draw example levels along x and query levels in colour, with one panel for each condition.

    A layer is a mark, its moves, and last the columns that it draws. The first layer makes the legend.
    """
    cells, conditions = rows_of(levels)
    panel, titles = panels_of(cells, conditions)
    wrap = 1 if len(titles) <= 4 else 2
    width = COLUMN if wrap == 1 else WIDE
    room = (ax.bbox.width / figure_of(ax).dpi if ax else width) - 0.5
    slot = room / wrap / levels.sizes["example_level"]
    letters = _letters_per_line(levels.indexes["example_level"], slot)
    shape = (letters, 3) if letters else (16, 2) if slot > 0.3 else (20, 1)
    cells = cells.assign(
        panel=panel,
        example_level=categories(cells["example_level"], *shape, order=levels.indexes["example_level"]),
        query_level=categories(cells["query_level"], 18, 2, order=levels.indexes["query_level"]),
    )
    low, high, label = response_axis(levels.attrs)
    plot = so.Plot(cells, x="example_level", color="query_level").label(x="Examples", y=label)
    for number, (*parts, columns) in enumerate(layers):
        plot = plot.add(*parts, legend=number == 0, orient="x", **columns)
    plot, titles = plot.limit(y=padded(low, high)), fitted(titles, 44 if wrap == 1 else 30, 2)
    size = (width, 1.6 if wrap == 1 else 1.2)
    return figure_of(draw(plot, ax, titles, wrap=wrap, size=size, key=key, turned=not letters)[0])


def _letters_per_line(labels: pd.Index, slot: float) -> int:
    """The longest lines with which labels ``slot`` inches apart do not touch, or 0 if they must be turned."""
    longest = max((len(word) for label in labels for word in str(label).split()), default=0)
    for letters in range(20, min(max(longest, 9), 13) - 1, -1):
        widths = [[inches(line) for line in label.split("\n")] for label in fitted(labels, letters, 3)]
        if all(a + b < 1.9 * slot for pair in itertools.pairwise(widths) for a, b in zip(*pair, strict=False)):
            return letters
    return 0
