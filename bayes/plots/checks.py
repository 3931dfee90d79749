"""Simulated studies against the real one."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayes.plots.cells import LEVELS, by_condition, slots
from bayes.plots.style import colours, legend, panels


def predictive(check: xr.Dataset) -> Figure:
    """A predictive check: the central 90% of the simulated studies, and people as black points.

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
    facets = list(by_condition(check)) if check.sizes["example_level"] * check.sizes["query_level"] <= 100 else []
    figure, axes = panels(len(facets) + 1, 1, 7.5, 2.8)
    for panel, (condition, facet) in zip(axes[:, 0], facets, strict=False):
        queries, x = facet["query_level"].values.tolist(), slots(panel, facet).ravel()
        lower, upper = np.quantile(facet["simulated"].transpose("draw", *LEVELS), [0.05, 0.95], axis=0).reshape(2, -1)
        panel.vlines(x, lower - 0.005, upper + 0.005, lw=9, colors=colours(len(queries)) * (len(x) // len(queries)))
        if "people" in facet:
            panel.plot(x, facet["people"].transpose(*LEVELS).values.ravel(), "k.")
        panel.set(ylabel="Mean response", title=condition, ylim=(-0.03, 1.03))
    if facets:
        legend(figure, "Query", queries)
    lower, upper = check["simulated_trials"].quantile([0.05, 0.95], "draw")
    axes[-1, 0].vlines(check["trial_mean"], lower - 0.001, upper + 0.001, lw=9, color="0.65")
    if "people_trials" in check:
        axes[-1, 0].plot(check["trial_mean"], check["people_trials"], "k.")
    axes[-1, 0].set(xlabel="Mean response within a trial", ylabel="Share of trials")
    return figure
