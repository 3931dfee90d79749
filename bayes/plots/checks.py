"""Simulated studies against the real one."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn.objects as so
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.inference.fit import Fit
from bayes.inference.levels import LEVELS
from bayes.plots.cells import DODGE, MAX_BARS, MAX_PANELS, By, check_no_by, draw_cells, padded, response_axis, rows_of
from bayes.plots.style import COLUMN, DARK, GREY, WIDE, Target, draw, figure_of, new_figure

BAND = {"ymin": "lower", "ymax": "upper"}
PEOPLE = so.Dot({"zorder": 3}, color=DARK, pointsize=2.5)


def predictive(check: xr.Dataset | Fit, *, by: By = None, ax: Target = None) -> Figure:
    """A predictive check: bars hold the central 90% of the simulated studies, and black points are people.

    The upper panels show the cells' means. With more than 12 conditions, 12 query levels or 48 cells per condition,
    all cells share one panel, in the order of their simulated means. The last panel shows the trials' means.

    Parameters
    ----------
    check
        A fit, or what `Fit.posterior_predictive` or a model's ``prior_predictive`` returns.
    by
        With a fit, the columns that split the cells further.
    ax
        A SubFigure to draw on, or an Axes for the cells' means alone. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.predictive(fit.posterior_predictive())
    """
    if isinstance(check, Fit):
        check = check.posterior_predictive(by=by)
    else:
        check_no_by(by)
    low, high, _ = response_axis(check.attrs)
    means = _band(check, "simulated", "people", high - low).assign_attrs(check.attrs)
    n_panels, n_queries = int(means["lower"].notnull().any(LEVELS).sum()), means.sizes["query_level"]
    n_bars = n_queries * means.sizes["example_level"]
    few = n_panels <= MAX_PANELS and n_queries <= 12 and n_bars <= 48
    upper: Target = ax
    if not isinstance(ax, Axes):
        height = 1.6 + 0.13 * n_queries + 1.4 * (n_panels if n_panels <= 4 else -(-n_panels // 2)) if few else 2.2
        target = ax or new_figure(WIDE if few and n_panels > 4 else COLUMN, height + 1.5)
        upper, lower = target.subfigures(2, 1, squeeze=False, height_ratios=[height, 1.5]).flat
        trials = (
            _band(check, "simulated_trials", "people_trials", check["simulated_trials"].max().item())
            .to_dataframe()
            .reset_index()
        )
        plot = so.Plot(trials, x="trial_mean").add(_bar(len(trials), color=GREY), **BAND)
        plot = plot.add(PEOPLE, y="people") if "people" in trials else plot
        draw(plot.label(x="Mean response within a trial", y="Share of trials"), lower)
    if not few:
        return _ranked(rows_of(means)[0], check, upper)
    people = [(PEOPLE, DODGE, {"y": "people"})] * ("people" in means)
    key = "Query (bars: simulated; points: people)" if people else "Query"
    return draw_cells(means, [(_bar(n_bars * (1 + (n_panels > 4))), DODGE, BAND), *people], upper, key)


def _band(check: xr.Dataset, simulated: str, people: str, span: float) -> xr.Dataset:
    """The ends of the simulated studies' central 90%, their mean, and people's value if there is one.

    The band is widened by a two-hundredth of the axis' ``span`` at each end, so that one without height still shows.
    """
    ends = check[simulated].quantile([0.05, 0.95], "draw", skipna=False).assign_coords(quantile=["lower", "upper"])
    ends = ends + xr.DataArray([-span / 200, span / 200], dims="quantile")
    band = ends.to_dataset("quantile").assign(simulated=check[simulated].mean("draw", skipna=False))
    return band.assign(people=check[people]) if people in check else band


def _bar(n: int, **style: Any) -> so.Range:
    """A thick line, of which ``n`` fit side by side."""
    return so.Range({"capstyle": "butt"}, linewidth=min(6, 130 / n), **style)


def _ranked(cells: pd.DataFrame, check: xr.Dataset, ax: Target) -> Figure:
    cells = cells.sort_values("simulated", kind="stable").assign(rank=np.arange(1, len(cells) + 1))
    low, high, label = response_axis(check.attrs)
    raster = {"rasterized": len(cells) > MAX_BARS}
    plot = so.Plot(cells, x="rank").add(so.Band(raster, color=GREY, alpha=0.7, edgewidth=0.5), **BAND)
    plot = plot.add(so.Dot(raster, color=DARK, pointsize=1.5), y="people") if "people" in cells else plot
    plot = plot.label(x="Cells, in the order of their simulated means", y=label).limit(y=padded(low, high))
    return figure_of(draw(plot, ax)[0])
