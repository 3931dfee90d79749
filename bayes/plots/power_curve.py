"""A power curve."""

import pandas as pd
import seaborn.objects as so
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.plots.style import BLUE, COLUMN, DARK, GREY, draw, figure_of


def power(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Power by the number of participants, with 95% intervals. A diamond marks the number needed for 80%, if known.

    Parameters
    ----------
    table
        From `power`.
    ax
        An Axes to draw on. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> pilot = bayes.example_fit()
    >>> model = pilot.model.replace(effects={"sigma": "order"})
    >>> table = bayes.power(pilot, analysis=model, values={"sigma_order": 1}, participants=[10, 40], sets=5)
    >>> figure = bayes.plots.power(table)
    """
    rows, needed = table.rename_axis("participants").reset_index(), table.attrs.get("needed")
    widest = max(rows["participants"].max(), needed["upper"] if needed else 0)
    plot = (
        so.Plot(rows, x="participants", y="power")
        .add(so.Range(color=BLUE), ymin="lower", ymax="upper")
        .add(so.Line(color=BLUE, marker="o"))
        .scale(y=so.Continuous().tick(every=0.2).label(like="{x:.0%}"))
        .limit(x=(0, 1.05 * widest), y=(0, 1.03))
        .label(x="Participants in all", y="Power")
    )
    (axes,) = draw(plot, ax, size=(COLUMN, 1.8))
    axes.locator_params("x", integer=True)
    axes.axhline(0.8, color=GREY, lw=0.8, ls="--", zorder=0)
    if needed:
        axes.hlines(0.8, needed["lower"], needed["upper"], color=DARK, lw=1.5)
        axes.plot(needed["participants"], 0.8, "D", color=DARK, ms=4)
    return figure_of(axes)
