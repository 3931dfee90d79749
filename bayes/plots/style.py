"""What all figures share: their size and theme, and how a seaborn plot is put on a figure."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any, cast

import matplotlib
import seaborn as sns
import seaborn.objects as so
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure, SubFigure
from matplotlib.rcsetup import cycler

from bayes.plots.text import find_fonts, inches

Target = Axes | SubFigure | None

COLUMN = 3.35  # A journal's column of 8.5 cm, in inches.
WIDE = 4.4  # The widest figure whose text still has 6 points when it is shrunk to a column.
FONT = 8
# Vermilion comes late, since it is easily taken for the orange.
PALETTE = [sns.color_palette("colorblind")[at] for at in (0, 1, 2, 4, 9, 5, 3, 6, 7, 8)]
BLUE, DARK, GREY = PALETTE[0], "0.15", "0.65"
_THEME = {
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "xtick.labelsize", "ytick.labelsize"], FONT),
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1,
    "lines.markersize": 4,
}


class _Figure(Figure):
    """Finds fonts for its labels. Shows itself in a notebook, where matplotlib's display hook needs pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        find_fonts(self)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", bbox_inches="tight", dpi=150)
        return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return _Figure(figsize=(width, height), dpi=200, layout="constrained")


def figure_of(part: Axes | SubFigure | Figure) -> Figure:
    """The whole figure. An Axes' own ``figure`` may be a SubFigure."""
    return cast(Figure, cast(Any, part).figure.figure)


def draw(
    plot: so.Plot,
    ax: Target = None,
    titles: Sequence[str] = ("",),
    *,
    wrap: int = 1,
    size: tuple[float, float] = (COLUMN, 1.6),
    key: str = "",
    turned: bool = False,
) -> list[Axes]:
    """Draw a plot on ``ax``, or else on a new figure, and return its panels.

    With several ``titles``, the plot's column ``panel`` numbers the panels, of which a row has ``wrap``. ``size`` is
    the figure's width and the height of one row, in inches. ``key`` is the title of the legend. ``turned`` sets the
    labels along x at a right angle.
    """
    if len(titles) > 1:
        if isinstance(ax, Axes):
            raise ValueError(
                f"This figure has {len(titles)} panels, and ax is one Axes. Pass a SubFigure, which "
                "figure.subfigures() makes, or select one condition."
            )
        plot = plot.facet(col="panel", order=list(range(len(titles))), wrap=min(wrap, len(titles)))
    target: Any = ax or new_figure(size[0], 0.5 + size[1] * math.ceil(len(titles) / wrap))
    earlier = [] if isinstance(ax, Axes) else list(target.axes)
    legends = target.figure.legends
    n_legends = len(legends)
    users_theme = {name: matplotlib.rcParams[name] for name in so.Plot.config.theme}
    with warnings.catch_warnings():
        for category in (DeprecationWarning, FutureWarning):  # seaborn 0.13 uses keywords that pandas 3 deprecates.
            warnings.filterwarnings("ignore", category=category, module="seaborn")
        plot.theme(users_theme | _THEME).on(target).plot()
    panels = [ax] if isinstance(ax, Axes) else [panel for panel in target.axes if panel not in earlier]
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title, fontsize=FONT)
        panel.tick_params(labelsize=FONT)
        for axis in (panel.xaxis, panel.yaxis):
            axis.label.set_fontsize(FONT)
    extra = _turn_labels(panels, wrap) if turned else 0

    # seaborn hangs its legend beyond the figure's right edge, where it would be cut off.
    made = legends.pop() if len(legends) > n_legends else None
    if made or key:
        handles, names = (made.legend_handles, [text.get_text() for text in made.texts]) if made else ([], [])
        extra += _place_legend(target, handles, names, key)
    if ax is None:
        target.set_figheight(target.get_figheight() + extra)
    find_fonts(figure_of(target))
    return panels


def _turn_labels(panels: list[Axes], wrap: int) -> float:
    """Turn the labels along x, and keep them in the last row alone. Returns their height in inches."""
    last_row = (len(panels) - 1) // wrap * wrap
    for number, panel in enumerate(panels):
        panel.tick_params("x", labelrotation=90, labelbottom=number >= last_row)
        panel.xaxis.label.set_visible(number >= last_row)
    return max(inches(text.get_text()) for text in panels[-1].get_xticklabels())


def _place_legend(target: Axes | SubFigure | Figure, handles: list[Any], names: list[str], title: str) -> float:
    """Put a legend below a figure, or above an Axes, in as many columns as fit. Returns its height in inches."""
    dpi = figure_of(target).dpi
    place: dict[str, Any] = {"loc": "outside lower center"}
    if isinstance(target, Axes):
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1.12 if target.get_title() else 1)}
    most = max(1, int(target.bbox.width / dpi / (0.35 + max(map(inches, names), default=0))))
    n_rows = math.ceil(len(names) / most)
    style: dict[str, Any] = {
        "fontsize": FONT,
        "title_fontsize": FONT,
        "handlelength": 1.2,
        "handletextpad": 0.4,
        "columnspacing": 1,
    }
    target.legend(
        handles, names, title=title, ncols=math.ceil(len(names) / max(n_rows, 1)) or 1, frameon=False, **place, **style
    )
    return 0.17 * (n_rows * max((name.count("\n") + 1 for name in names), default=0) + len(title.splitlines()))
