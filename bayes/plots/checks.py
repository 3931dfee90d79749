"""Simulated studies against the real one."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.plots.cells import LEVELS, MAX_BARS, MAX_PANELS, by_condition, conditions, ordered, slots
from bayes.plots.style import colours, legend, panels


def predictive(check: xr.Dataset) -> Figure:
    """A predictive check: the central 90% of the simulated studies, and people as black points.

    Past 12 conditions, or 100 cells in each, all cells share one panel, in the order of their simulated means.

    Parameters
    ----------
    check
        From `Fit.posterior_predictive`, or a model's ``prior_predictive``.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.predictive(fit.posterior_predictive())
    """
    few = check.sizes["example_level"] * check.sizes["query_level"] <= 100 and len(conditions(check)) <= MAX_PANELS
    facets = list(by_condition(ordered(check), 56)) if few else []
    figure, axes = panels(max(len(facets), 1) + 1, 1, 7.5, 2.8)
    for panel, (condition, facet) in zip(axes[:, 0], facets, strict=False):
        queries, x = facet["query_level"].values.tolist(), slots(panel, facet).ravel()
        lower, upper = np.quantile(facet["simulated"].transpose("draw", *LEVELS), [0.05, 0.95], axis=0).reshape(2, -1)
        panel.vlines(x, lower - 0.005, upper + 0.005, lw=9, colors=colours(len(queries)) * (len(x) // len(queries)))
        if "people" in facet:
            panel.plot(x, facet["people"].transpose(*LEVELS).values.ravel(), "k.")
        panel.set(ylabel="Mean response", title=condition, ylim=(-0.03, 1.03))
    if facets:
        legend(figure, "Query", queries)
    else:
        _ranked(axes[0, 0], check)
    lower, upper = check["simulated_trials"].quantile([0.05, 0.95], "draw")
    axes[-1, 0].vlines(check["trial_mean"], lower - 0.001, upper + 0.001, lw=9, color="0.65")
    if "people_trials" in check:
        axes[-1, 0].plot(check["trial_mean"], check["people_trials"], "k.")
    axes[-1, 0].set(xlabel="Mean response within a trial", ylabel="Share of trials")
    return figure


def _ranked(panel: Axes, check: xr.Dataset) -> None:
    dims = [dim for dim in check["simulated"].dims if dim != "draw"]
    simulated = check["simulated"].transpose("draw", *dims).values.reshape(check.sizes["draw"], -1)
    means = simulated.mean(axis=0)
    order = np.argsort(means, kind="stable")[: np.isfinite(means).sum()]
    x, many = np.arange(1, len(order) + 1), len(order) > MAX_BARS
    lower, upper = np.quantile(simulated[:, order], [0.05, 0.95], axis=0)
    panel.fill_between(x, lower - 0.005, upper + 0.005, step="mid", color="0.75", lw=0, rasterized=many)
    if "people" in check:
        panel.plot(x, check["people"].transpose(*dims).values.ravel()[order], "k.", ms=3, rasterized=many)
    panel.set(xlabel="Cells, in the order of their simulated means", ylabel="Mean response", ylim=(-0.03, 1.03))
