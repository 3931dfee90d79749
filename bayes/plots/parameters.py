"""Parameters: their posteriors, and their recovery from simulated data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayes.plots.style import POINTS, colours, panels
from bayes.plots.text import fitted

if TYPE_CHECKING:
    from bayes.inference.fit import Fit


def posterior(fit: "Fit") -> Figure:
    """Each parameter's posterior, with one outline a chain.

    Parameters
    ----------
    fit
        With at least one inferred parameter.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.posterior(fit)
    """
    draws = fit.draws.scalars(participants=False)
    if not draws:
        raise ValueError("Every parameter of this fit is fixed, so there is no posterior to draw.")
    return histograms(draws)


def histograms(draws: Mapping[str, np.ndarray]) -> Figure:
    """Of each parameter's (chain, draw) values."""
    figure, axes = panels(-(-len(draws) // 4), min(len(draws), 4), 2.6, 2.0)
    for panel, name, values in zip(axes.flat, fitted(draws, 26, 3), draws.values(), strict=False):
        bins = np.histogram_bin_edges(values, 30)
        for chain, colour in zip(values, colours(len(values)), strict=True):
            panel.hist(chain, bins, histtype="step", color=colour, density=True)
        panel.set(xlabel=name, yticks=[])
        panel.locator_params("x", nbins=3)
    for panel in axes.flat[len(draws) :]:
        panel.set_visible(False)
    return figure


def recovery(table: pd.DataFrame) -> Figure:
    """Recovered against true values.

    Parameters
    ----------
    table
        The ``parameters`` of what `recover` returns.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> result = bayes.recover(fit.model, fit.trials, n_sets=3, sampler={"method": "importance"})
    >>> figure = bayes.plots.recovery(result.parameters)
    """
    groups = table.groupby(["model", "parameter"], sort=False)
    figure, axes = panels(-(-len(groups) // 4), min(len(groups), 4), 2.8, 2.8)
    several = table["model"].nunique() > 1
    titles = fitted((f"{model}: {name}" if several else name for (model, name), _ in groups), 26, 3)
    for panel, title, ((_, name), rows) in zip(axes.flat, titles, groups, strict=False):
        panel.vlines(rows["truth"], rows["lower"], rows["upper"], color="0.75", lw=0.8, zorder=0)
        panel.plot(*[[rows["truth"].min(), rows["truth"].max()]] * 2, color="0.3", lw=1)
        panel.scatter(rows["truth"], rows["median" if "median" in rows else "mean"], 18, color=colours(1)[0], **POINTS)
        panel.set(xlabel="True value", ylabel="Recovered")
        panel.set_title(title, fontsize=10)
        if name in table.attrs.get("log_scale", ()):
            panel.set(xscale="log", yscale="log")
    for panel in axes.flat[len(groups) :]:
        panel.set_visible(False)
    return figure
