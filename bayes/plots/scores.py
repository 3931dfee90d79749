"""Models' scores against one another."""

import pandas as pd
import seaborn.objects as so
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.plots.cells import DODGE
from bayes.plots.style import COLUMN, GREY, draw, figure_of
from bayes.plots.text import categories


def comparison(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """How far each model's log score is behind the best one's, with two standard errors on either side.

    Parameters
    ----------
    table
        From `compare`.
    ax
        An Axes to draw on. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.comparison(bayes.compare({"fitted": fit}))
    """
    scores = {"one by one": ("elpd_diff", "dse"), "by person": ("joint_diff", "joint_dse")}
    names = categories(table.index.to_series(), 22, 2)
    rows = pd.concat(
        pd.DataFrame({"model": names, "scored": way, "x": table[x].to_numpy(float), "se": table[se].to_numpy(float)})
        for way, (x, se) in scores.items()
        if x in table
    ).reset_index(drop=True)
    both = "joint_diff" in table
    plot = (
        so.Plot(rows, x="x", y="model", color="scored")
        .add(so.Range(), DODGE, xmin=rows["x"] - 2 * rows["se"], xmax=rows["x"] + 2 * rows["se"], legend=False)
        .add(so.Dot(), DODGE, marker="scored", legend=both)
        .scale(x=so.Continuous().tick(upto=3))
        .label(x="Log score minus the best\nmodel's (nats)", y="")
    )
    (axes,) = draw(plot, ax, size=(COLUMN, 0.2 + 0.32 * len(table)), key="Trials scored" * both)
    axes.axvline(0, color=GREY, lw=0.8, zorder=0)
    return figure_of(axes)
