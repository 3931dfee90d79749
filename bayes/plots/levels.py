"""People's mean responses beside the model's."""

import numpy as np
import pandas as pd
import seaborn as sns
import seaborn.objects as so
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.inference import diagnostics
from bayes.inference.fit import Fit
from bayes.inference.levels import LEVELS, Levels
from bayes.plots.cells import (
    DODGE,
    MAX_BARS,
    MAX_PANELS,
    By,
    check_no_by,
    draw_cells,
    padded,
    panels_of,
    response_axis,
    rows_of,
)
from bayes.plots.style import BLUE, COLUMN, DARK, FONT, GREY, PALETTE, WIDE, Target, draw, figure_of, new_figure
from bayes.plots.text import categories, fitted


def per_level(levels: xr.Dataset | Fit, *, by: By = None, ax: Target = None) -> Figure:
    """People's mean responses as bars and the model's as diamonds, with their intervals, in one panel per condition.

    More than 12 conditions are drawn as two heat maps instead, without intervals.

    Parameters
    ----------
    levels
        A fit, or what its `Fit.per_level` returns.
    by
        With a fit, the columns that split the cells further.
    ax
        An Axes to draw on, or a SubFigure for several panels. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.per_level(fit, by="order")
    """
    levels = _dataset(levels, by)
    if levels["people"].count() > MAX_BARS:
        raise ValueError("There are too many cells to draw. Add example_level and query_level columns to the trials.")
    if levels["people"].notnull().any(LEVELS).sum() > MAX_PANELS:
        return _heat_maps(levels, ax)
    aside = 0.16 / levels.sizes["query_level"]  # A fifth of a bar's width keeps the two intervals apart.
    line = so.Range(color=DARK, linewidth=0.7)
    diamond = so.Dot({"zorder": 3}, marker="D", color="w", edgecolor=DARK, pointsize=3)
    layers = [
        (so.Bar(baseline=response_axis(levels.attrs)[0], alpha=0.8, edgewidth=0), DODGE, {"y": "people"}),
        (line, DODGE, so.Shift(x=-aside), {"y": "people", "ymin": "people_lower", "ymax": "people_upper"}),
        (line, DODGE, so.Shift(x=aside), {"y": "model", "ymin": "model_lower", "ymax": "model_upper"}),
        (diamond, DODGE, so.Shift(x=aside), {"y": "model"}),
    ]
    return draw_cells(levels, layers, ax, "Query (bars: people; diamonds: model)")


def _heat_maps(levels: xr.Dataset, ax: Target) -> Figure:
    """People's map beside the model's, with one row per condition and one column per example and query level."""
    if isinstance(ax, Axes):
        raise ValueError("So many conditions are drawn as two heat maps, and ax is one Axes. Pass a SubFigure.")
    cells, conditions = rows_of(levels)
    cells["panel"] = panels_of(cells, conditions)[0]
    titles = [", ".join(map(str, row)) for row in cells.drop_duplicates("panel")[[f"{x}:" for x in conditions]].values]
    columns = pd.MultiIndex.from_product([levels.indexes[level] for level in LEVELS])
    columns = columns[columns.isin(pd.MultiIndex.from_frame(cells[list(LEVELS)]))]
    low, high, label = response_axis(levels.attrs)
    target = ax or new_figure(WIDE, 2.8 + 0.26 * min(len(titles), 20))
    panels = target.subplots(2, 1, sharex=True)
    x, y = (np.arange(0, n, -(-n // most)) for n, most in ((len(columns), 16), (len(titles), 20)))
    for panel, source in zip(panels, ("people", "model"), strict=True):
        grid = cells.pivot(index="panel", columns=list(LEVELS), values=source).reindex(columns=columns).to_numpy()
        sns.heatmap(grid, vmin=low, vmax=high, cmap="viridis", cbar=False, xticklabels=[], yticklabels=[], ax=panel)
        panel.set_yticks(y + 0.5, fitted([titles[at] for at in y], 18), fontsize=FONT)
        panel.set_ylabel(fitted([", ".join(conditions)], 30, 2)[0], fontsize=FONT)
        panel.set_title(source.capitalize(), fontsize=FONT)
    panel.set_xticks(x + 0.5, fitted((f"{a}: {b}" for a, b in columns[x]), 28), fontsize=FONT, rotation=90)
    panel.set_xlabel("Examples: query", fontsize=FONT)
    bar = target.colorbar(panel.collections[0], ax=panels, shrink=0.5)
    bar.set_label(label, fontsize=FONT)
    bar.ax.tick_params(labelsize=FONT)
    return figure_of(target)


def classes(fit: Fit, *, by: By = None, ax: Target = None) -> Figure:
    """What each kind of person does: as `per_level`, with one panel for the members and the model of each class.

    Parameters
    ----------
    fit
        Of a model with ``classes``. People count by their probability of being in the class.
    by
        Columns that split the cells further.
    ax
        An Axes to draw on, or a SubFigure for several panels. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> figure = bayes.plots.classes(bayes.example_fit())
    """
    trials, levels, membership = fit.trials, Levels(fit.trials, by), fit.classes()
    family, parts = fit.model.spec.family, []
    for at, own in enumerate(membership.to_numpy().T):
        mean = levels.mean_of(own[trials.person[trials.row_trial]])
        model, reported = (x.mean_p_yes(mean, by_class=True)[:, at] for x in (fit.draws, fit.reported))
        people = dict.fromkeys(("people", "people_lower", "people_upper"), mean @ fit.draws.bound.responses)
        ends = dict(zip(("model_lower", "model_upper"), diagnostics.interval(reported, 0.95), strict=True))
        means = people | ends | {"model": model.mean(axis=0)}
        answered = mean.sum(axis=1) > 0
        parts.append(levels.dataset({name: np.where(answered, x, np.nan) for name, x in means.items()}, family))
    names = [f"{at}, {share:.0%} of people" for at, share in membership.mean("participant").to_series().items()]
    return per_level(xr.concat(parts, pd.Index(names, name="class")), ax=ax)


def scatter(levels: xr.Dataset | Fit, *, by: By = None, ax: Axes | None = None) -> Figure:
    """People's mean responses against the model's, with one point for each cell.

    Parameters
    ----------
    levels
        A fit, or what its `Fit.per_level` returns.
    by
        With a fit, the columns that split the cells further.
    ax
        An Axes to draw on. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.scatter(fit.per_level())
    """
    levels = _dataset(levels, by)
    cells, (low, high, label) = rows_of(levels)[0], response_axis(levels.attrs)
    few = levels.sizes["query_level"] <= len(PALETTE) and len(cells) <= MAX_BARS
    plot = so.Plot(cells, x="model", y="people").label(x=f"{label}: model", y=f"{label}: people")
    if few:
        queries = categories(cells["query_level"], 18, 2, order=levels.indexes["query_level"])
        plot = plot.add(so.Dot(), color=queries, marker=queries)
    else:
        plot = plot.add(so.Dot({"rasterized": len(cells) > MAX_BARS}, color=BLUE, pointsize=3, alpha=0.6))
    title = f"RMSE {np.sqrt(((cells['model'] - cells['people']) ** 2).mean()):.3f} over {len(cells):,} cells"
    plot = plot.limit(x=padded(low, high), y=padded(low, high))
    (axes,) = draw(plot, ax, [title], size=(COLUMN, 2.6), key="Query" * few)
    axes.axline((low, low), (high, high), color=GREY, lw=0.8, zorder=0)
    if few:
        axes.vlines(cells["model"], cells["people_lower"], cells["people_upper"], color=GREY, lw=0.7, zorder=0)
        axes.hlines(cells["people"], cells["model_lower"], cells["model_upper"], color=GREY, lw=0.7, zorder=0)
    return figure_of(axes)


def _dataset(levels: xr.Dataset | Fit, by: By) -> xr.Dataset:
    if isinstance(levels, Fit):
        return levels.per_level(by)
    check_no_by(by)
    return levels
