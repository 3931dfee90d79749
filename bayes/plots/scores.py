"""Models' scores against one another."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayes.plots.style import colours, legend, panels
from bayes.plots.text import fitted


def comparison(table: pd.DataFrame) -> Figure:
    """Each model's log score from the best one's, with two standard errors.

    Parameters
    ----------
    table
        From `compare`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.comparison(bayes.compare({"fitted": fit}))
    """
    figure, ((axes,),) = panels(1, 1, 8.5, 1.0 + 0.35 * len(table))
    axes.axvline(0, color="0.7", lw=1)
    axes.locator_params("x", nbins=5)
    axes.errorbar(table["elpd_diff"], range(len(table)), xerr=2 * table["dse"], fmt="o", color=colours(1)[0])
    if "joint_diff" in table:
        lower = np.arange(len(table)) + 0.25
        axes.errorbar(table["joint_diff"], lower, xerr=2 * table["joint_dse"], fmt="s", color=colours(2)[1])
        legend(figure, "Trials scored", ["one by one", "by person"], "os")
    axes.set_yticks(range(len(table)), fitted(table.index, 44, 2))
    axes.set(xlabel="Log score, from the best model's (nats)", ylim=(len(table) - 0.5, -0.5))
    return figure
