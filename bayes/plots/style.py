"""What all figures share: panels, colours and legends."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayes.plots.text import find_fonts, fitted
from bayes.plots.text import literal as literal

# seaborn's palette for colour-blind readers.
PALETTE = ("#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc", "#ca9161", "#fbafe4", "#949494", "#ece133", "#56b4e9")
MARKERS = "osD^vP"
POINTS: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.5}


class _Figure(Figure):
    """Finds fonts for its labels. Shows itself in a notebook, where matplotlib's display hook needs pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        find_fonts(self)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", bbox_inches="tight")
        return buffer.getvalue()


def panels(n_rows: int, n_columns: int, width: float, height: float, sharey: bool = False) -> tuple[Figure, np.ndarray]:
    """A figure and its (row, column) array of axes, each of that size in inches."""
    figure = _Figure(figsize=(n_columns * width, n_rows * height), layout="constrained")
    axes = figure.subplots(n_rows, n_columns, squeeze=False, sharey=sharey)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def colours(n: int) -> list[str]:
    if n <= len(PALETTE):
        return list(PALETTE[:n])
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 1, n + 2)[1:-1])]


def legend(figure: Figure, title: str, labels: Sequence[object], markers: str = "s") -> None:
    """A key on the right, in the order of `colours`."""
    handles = [Line2D([], [], color=c, marker=m, ls="") for c, m in zip(colours(len(labels)), itertools.cycle(markers))]
    room = (figure.get_figheight() - 0.5) // 0.23  # In lines of text.
    n_columns = -int(-len(labels) // max(room, 1))
    texts = fitted(labels, 18, 2 if 2 * len(labels) <= room else 1)
    if n_columns > 1:
        figure.set_figwidth(figure.get_figwidth() + (n_columns - 1) * (0.8 + 0.09 * max(map(len, texts))))
    figure.legend(handles, texts, title=title, loc="outside right center", frameon=False, ncols=max(n_columns, 1))
