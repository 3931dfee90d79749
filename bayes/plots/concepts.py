"""The posterior over hypotheses."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayes.plots.style import colours, panels
from bayes.plots.text import fitted
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.taxonomy import Taxonomy


def hypotheses(probabilities: xr.DataArray, space: HypothesisSpace, top: int = 12) -> Figure:
    """The likeliest hypotheses as bars, and in a taxonomy as a tree: each hangs from its nearest ancestor shown.

    Parameters
    ----------
    probabilities
        From `GeneralizationModel.hypotheses` or `Fit.hypotheses`.
    space
        The model's.
    top
        How many to show.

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
    figure, ((tree, bars),) = panels(1, 2, 4.0, 0.9 + 0.32 * len(rows), sharey=True)
    nodes = space.to_frame().loc[list(rows)]
    values = probabilities.sel(hypothesis=list(rows)).values
    for (node, row), name in zip(rows.items(), fitted(nodes["name"], 24), strict=True):
        if (above := parent[node]) is not None:
            tree.plot([depths[above]] * 2 + [depths[node]], [rows[above], row, row], color="0.6", lw=1, zorder=0)
        label = f"{name} ({nodes['n_leaves'][node]:,})"
        tree.annotate(label, (depths[node], row), (10, 0), textcoords="offset points", va="center")
    tree.scatter(list(depths.values()), list(rows.values()), 12 + 200 * values, color=colours(1)[0])
    tree.set(xlim=(-0.5, max(depths.values()) + 12), ylim=(len(rows) - 0.5, -0.5))
    tree.set_title("Hypothesis (leaves)", loc="left", fontsize=10)
    tree.axis("off")
    bars.bar_label(bars.barh(list(rows.values()), values, color=colours(1)[0]), fmt="%.3f", padding=3, fontsize=9)
    bars.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 6), yticks=[], xlabel="Posterior probability")
    return figure


def _nearest_shown(taxonomy: Taxonomy, shown: list[str]) -> dict[str, str | None]:
    parent: dict[str, str | None] = {}
    for node in dict.fromkeys([*shown, taxonomy.root]):
        step = taxonomy.parents(node)
        while step and not set(step) & {*shown}:
            step = list(dict.fromkeys(above for one in step for above in taxonomy.parents(one)))
        parent[node] = next((one for one in step if one in shown), None if node == taxonomy.root else taxonomy.root)
    return parent
