"""The posterior over hypotheses."""

from collections.abc import Iterator

import seaborn.objects as so
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.plots.style import BLUE, COLUMN, FONT, GREY, draw, figure_of
from bayes.plots.text import fitted
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.taxonomy import Taxonomy


def hypotheses(probabilities: xr.DataArray, space: HypothesisSpace, top: int = 12, *, ax: Axes | None = None) -> Figure:
    """The likeliest hypotheses as bars, each with its number of leaves.

    In a taxonomy they form a tree, in which each hangs from its nearest ancestor that is shown.

    Parameters
    ----------
    probabilities
        From `GeneralizationModel.hypotheses` or `Fit.hypotheses`.
    space
        The model's.
    top
        How many to show.
    ax
        An Axes to draw on. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.hypotheses(fit.hypotheses(["pug"]), fit.model.space)
    """
    series = probabilities.to_series().nlargest(top)
    series = series[series > 0]
    parent = _nearest_shown(space, list(series.index)) if isinstance(space, Taxonomy) else dict.fromkeys(series.index)

    def below(node: str | None, depth: int) -> Iterator[tuple[str, int]]:
        for child in (child for child in parent if parent[child] == node):
            yield child, depth
            yield from below(child, depth + 1)

    depths = dict(below(None, 0))
    rows = {node: row for row, node in enumerate(depths)}
    nodes = space.to_frame().loc[list(rows)]
    values = probabilities.sel(hypothesis=list(rows)).values
    plot = so.Plot(x=values, y=list(rows.values())).add(so.Bar(color=BLUE, alpha=1, edgewidth=0), orient="y")
    (axes,) = draw(plot.label(x="Posterior probability"), ax, size=(COLUMN, 0.3 + 0.18 * len(rows)))

    # The tree stands to the left of the bars, where x is negative.
    step = min(0.1, 0.5 / max(1, *depths.values()))
    x = {node: step * depth - 2.6 for node, depth in depths.items()}
    for (node, row), name, value in zip(rows.items(), fitted(nodes["name"], 20), values, strict=True):
        if (above := parent[node]) is not None:
            axes.plot([x[above], x[above], x[node]], [rows[above], row, row], color=GREY, lw=0.8, zorder=0)
        axes.plot(x[node], row, "o", color=BLUE, ms=3)
        axes.text(x[node] + 0.07, row, f"{name} ({nodes['n_leaves'][node]:,})", va="center", fontsize=FONT)
        axes.text(value + 0.04, row, f"{value:.3f}", va="center", fontsize=FONT)
    axes.set(xlim=(-2.7, 1.45), ylim=(len(rows) - 0.5, -0.5), yticks=[])
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set_xlabel("Posterior probability", loc="right")
    axes.set_title("Hypothesis (leaves)", loc="left", fontsize=FONT)
    axes.spines["left"].set_visible(False)
    axes.spines["bottom"].set_bounds(0, 1)
    return figure_of(axes)


def _nearest_shown(taxonomy: Taxonomy, shown: list[str]) -> dict[str, str | None]:
    parent: dict[str, str | None] = {}
    for node in dict.fromkeys([*shown, taxonomy.root]):
        step = taxonomy.parents(node)
        while step and not set(step) & {*shown}:
            step = list(dict.fromkeys(above for one in step for above in taxonomy.parents(one)))
        parent[node] = next((one for one in step if one in shown), None if node == taxonomy.root else taxonomy.root)
    return parent
