"""People's mean answers beside the model's."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from bayes.inference.levels import Levels
from bayes.plots.cells import LEVELS, MAX_BARS, MAX_PANELS, by_condition, conditions, ordered, slots
from bayes.plots.style import MARKERS, POINTS, colours, legend, panels
from bayes.plots.text import fitted

if TYPE_CHECKING:
    from bayes.inference.fit import Fit


def per_level(levels: xr.Dataset) -> Figure:
    """Bars of `Fit.per_level`: people beside the model, one row for each condition.

    More than 12 conditions are drawn as maps instead, with colour for P(yes), and without intervals.

    Parameters
    ----------
    levels
        From `Fit.per_level`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.per_level(fit.per_level(by="order"))
    """
    if len(conditions(levels := ordered(levels))) > MAX_PANELS:
        return _maps(levels)
    facets = list(by_condition(levels, 36))
    figure, axes = panels(len(facets), 2, 5.2, 3.0, sharey=True)
    for row, (condition, facet) in zip(axes, facets, strict=True):
        queries = facet["query_level"].values.tolist()
        for panel, source in zip(row, ("people", "model"), strict=True):
            mean, lower, upper = (facet[source + end].transpose(*LEVELS).values for end in ("", "_lower", "_upper"))
            x = slots(panel, facet).ravel()
            panel.bar(x, mean.ravel(), 0.8 / len(queries), color=colours(len(queries)) * len(mean))
            panel.vlines(x, lower.ravel(), upper.ravel(), color="0.15", lw=1)
            panel.set_title(source.capitalize() + (f" ({condition})" if condition else ""), fontsize=11)
        row[0].set_ylabel("P(yes)")
    legend(figure, "Query", queries)
    return figure


def _maps(levels: xr.Dataset) -> Figure:
    """A row for each value of the first condition, and a column for each combination of the rest and the levels."""
    present = conditions(levels)
    first, *rest = present.columns
    cells = levels[["people", "model"]].to_dataframe([first, *rest, *LEVELS]).dropna()
    rows, columns = pd.Index(present[first].unique()), cells.index.droplevel(first)
    order = pd.MultiIndex.from_product([levels.indexes[dim] for dim in columns.names], names=columns.names)
    order = order[order.isin(columns)]
    figure, axes = panels(2, 1, 10, 1.6 + 0.16 * min(len(rows), 24))
    for panel, source in zip(axes[:, 0], ("people", "model"), strict=True):
        grid = np.full((len(rows), len(order)), np.nan)
        grid[rows.get_indexer(cells.index.get_level_values(first)), order.get_indexer(columns)] = cells[source]
        image = panel.imshow(grid, cmap="viridis", vmin=0, vmax=1, aspect="auto", interpolation="none")
        at = np.arange(0, len(rows), -(-len(rows) // 24))
        panel.set_yticks(at, fitted(rows[at], 18), fontsize=8)
        outer, starts = order.get_level_values(0), np.flatnonzero(~order.get_level_values(0).duplicated())
        panel.vlines(starts[1:] - 0.5, -0.5, len(rows) - 0.5, color="white", lw=1.5)
        middles, step = (starts + np.r_[starts[1:], len(order)] - 1) / 2, -(-len(starts) // 16)
        panel.set_xticks(middles[::step], fitted(outer[starts][::step], 100 // len(starts[::step]), 2), fontsize=8)
        names = fitted(order.names, 24)
        panel.set(title=source.capitalize(), ylabel=fitted([first], 18)[0])
        panel.set_xlabel(f"{names[0]}, and within it {' and then '.join(names[1:])}")
    figure.colorbar(image, ax=axes, label="P(yes)", shrink=0.6)
    return figure


def classes(fit: "Fit") -> Figure:
    """What each kind of person does: the class's members beside its own model, one row a class.

    Parameters
    ----------
    fit
        Of a model with ``classes``. People count by their probability of being in the class.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> figure = bayes.plots.classes(bayes.example_fit())
    """
    trials, levels, membership = fit.trials, Levels(fit.trials, None), fit.classes()
    parts = []
    for at, own in enumerate(membership.to_numpy().T):
        mean = levels.mean_of(own[trials.person[trials.row_trial]])
        model = fit.draws.mean_p_yes(mean, by_class=True)[:, at]
        people = dict.fromkeys(("people", "people_lower", "people_upper"), mean @ fit.draws.bound.responses)
        ends = dict(zip(("model_lower", "model_upper"), np.quantile(model, [0.025, 0.975], axis=0), strict=True))
        parts.append(levels.dataset(people | ends | {"model": model.mean(axis=0)}))
    names = [f"{at}, {share:.0%} of people" for at, share in membership.mean("participant").to_series().items()]
    return per_level(xr.concat(parts, pd.Index(names, name="class")))


def scatter(levels: xr.Dataset) -> Figure:
    """The model against people, one point for each cell of `Fit.per_level`.

    Parameters
    ----------
    levels
        From `Fit.per_level`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.scatter(fit.per_level())
    """
    cells = levels.to_dataframe().dropna().reset_index()
    figure, ((axes,),) = panels(1, 1, 5.8, 4.2)
    axes.axline((0, 0), (1, 1), color="0.7", lw=1, zorder=0)
    if cells["query_level"].nunique() <= len(MARKERS) and len(cells) <= MAX_BARS:
        queries = ordered(levels)["query_level"].values.tolist()
        axes.vlines(cells["model"], cells["people_lower"], cells["people_upper"], color="0.6", lw=0.8, zorder=0)
        axes.hlines(cells["people"], cells["model_lower"], cells["model_upper"], color="0.6", lw=0.8, zorder=0)
        for query, colour, marker in zip(queries, colours(len(queries)), itertools.cycle(MARKERS)):
            own = cells[cells["query_level"] == query]
            axes.scatter(own["model"], own["people"], color=colour, marker=marker, **POINTS)
        legend(figure, "Query", queries, MARKERS)
    else:
        figure.set_figwidth(4.4)  # No key beside it.
        axes.scatter(cells["model"], cells["people"], color=colours(1)[0], rasterized=len(cells) > MAX_BARS, **POINTS)
    rmse = np.sqrt(((cells["model"] - cells["people"]) ** 2).mean())
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="Model: P(yes)", ylabel="People: mean response")
    axes.set(title=f"RMSE {rmse:.3f} over {len(cells):,} cells")
    return figure
