"""Figures. Each function returns a matplotlib Figure that pyplot does not track, and changes no global setting."""

import io
import itertools
import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayes.inference.fit import Fit
from bayes.inference.levels import Levels
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.taxonomy import Taxonomy

__all__ = ["classes", "comparison", "hypotheses", "per_level", "posterior", "predictive", "recovery", "scatter"]

LEVELS = ("example_level", "query_level")
MAX_BARS = 2_000


class _Figure(Figure):
    """Shows itself in a notebook, where matplotlib's own display hook comes only with pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", bbox_inches="tight")
        return buffer.getvalue()


def literal(text: object) -> str:
    """Text that matplotlib will not take for mathematics."""
    return str(text).replace("$", r"\$")


def _panels(
    n_rows: int, n_columns: int, width: float, height: float, sharey: bool = False
) -> tuple[Figure, np.ndarray]:
    figure = _Figure(figsize=(n_columns * width, n_rows * height), layout="constrained")
    axes = figure.subplots(n_rows, n_columns, squeeze=False, sharey=sharey)
    sns.despine(figure)
    return figure, axes


def _colours(n: int) -> list[tuple[float, float, float]]:
    return sns.color_palette("colorblind" if n <= 10 else "viridis", n)


def _legend(figure: Figure, title: str, labels: list[object], markers: str = "s") -> None:
    handles = [
        Line2D([], [], color=c, marker=m, ls="") for c, m in zip(_colours(len(labels)), itertools.cycle(markers))
    ]
    figure.legend(handles, [*map(literal, labels)], title=title, loc="outside right center", frameon=False)


def _facets(levels: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """Each combination of conditions, with levels that have no order of their own put in that of their means."""
    shown = levels["people" if "people" in levels else "simulated"]
    if shown.count() / shown.sizes.get("draw", 1) > MAX_BARS:
        raise ValueError("There are too many cells to draw. Add example_level and query_level columns to the trials.")
    for level, sign in (("query_level", -1), ("example_level", 1)):
        if not (levels[level].attrs.get("ordered") or levels.indexes[level].is_monotonic_increasing):
            levels = levels.sortby(sign * shown.mean([dim for dim in shown.dims if dim != level]))
    dims = [dim for dim in shown.dims if dim not in (*LEVELS, "draw")]
    for values in itertools.product(*(levels[dim].values for dim in dims)):
        condition = dict(zip(dims, values, strict=True))
        if shown.sel(condition).count():
            yield literal(", ".join(f"{dim}: {value}" for dim, value in condition.items())), levels.sel(condition)


def _slots(axes: Axes, facet: xr.Dataset) -> np.ndarray:
    """Label the example levels, and return the x of each (example level, query level)."""
    n_examples, n_queries = (facet.sizes[level] for level in LEVELS)
    labels = [literal(textwrap.fill(str(label), 14)) for label in facet["example_level"].values]
    axes.set_xticks(range(n_examples), labels, fontsize=9, rotation=90 * (n_examples > 6))
    axes.set(ylim=(0, 1.02), xlabel="Examples")
    return np.arange(n_examples)[:, None] + 0.8 * ((np.arange(n_queries) + 0.5) / n_queries - 0.5)


def per_level(levels: xr.Dataset) -> Figure:
    """Bars of `Fit.per_level`: people beside the model, one row for each condition.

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
    facets = list(_facets(levels))
    figure, axes = _panels(len(facets), 2, 5.2, 3.0, sharey=True)
    for row, (condition, facet) in zip(axes, facets, strict=True):
        queries = facet["query_level"].values.tolist()
        for panel, source in zip(row, ("people", "model"), strict=True):
            mean, lower, upper = (facet[source + end].transpose(*LEVELS).values for end in ("", "_lower", "_upper"))
            x = _slots(panel, facet).ravel()
            panel.bar(x, mean.ravel(), 0.8 / len(queries), color=_colours(len(queries)) * len(mean))
            panel.vlines(x, lower.ravel(), upper.ravel(), color="0.15", lw=1)
            panel.set_title(source.capitalize() + (f" ({condition})" if condition else ""), fontsize=11)
        row[0].set_ylabel("P(yes)")
    _legend(figure, "Query", queries)
    return figure


def classes(fit: Fit) -> Figure:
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
    figure, ((axes,),) = _panels(1, 1, 5.8, 4.2)
    axes.axline((0, 0), (1, 1), color="0.7", lw=1, zorder=0)
    queries = list(pd.unique(cells.sort_values("people", ascending=False)["query_level"]))
    style: dict[str, object] = {"color": _colours(1)[0], "rasterized": len(cells) > MAX_BARS}
    if len(queries) <= 6 and len(cells) <= MAX_BARS:
        queries = next(_facets(levels))[1]["query_level"].values.tolist()
        style = {"hue": "query_level", "hue_order": queries, "palette": _colours(len(queries))}
        style |= {"style": "query_level", "style_order": queries, "markers": list("osD^vP"[: len(queries)])}
        axes.vlines(cells["model"], cells["people_lower"], cells["people_upper"], color="0.6", lw=0.8, zorder=0)
        axes.hlines(cells["people"], cells["model_lower"], cells["model_upper"], color="0.6", lw=0.8, zorder=0)
        _legend(figure, "Query", queries, "osD^vP")
    sns.scatterplot(cells, x="model", y="people", legend=False, ax=axes, **style)
    rmse = np.sqrt(((cells["model"] - cells["people"]) ** 2).mean())
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="Model: P(yes)", ylabel="People: mean response")
    axes.set(aspect="equal", title=f"RMSE {rmse:.3f} over {len(cells):,} cells")
    return figure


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
    facets = list(_facets(check)) if check.sizes["example_level"] * check.sizes["query_level"] <= 100 else []
    figure, axes = _panels(len(facets) + 1, 1, 7.5, 2.8)
    for panel, (condition, facet) in zip(axes[:, 0], facets, strict=False):
        queries, x = facet["query_level"].values.tolist(), _slots(panel, facet).ravel()
        lower, upper = np.quantile(facet["simulated"].transpose("draw", *LEVELS), [0.05, 0.95], axis=0).reshape(2, -1)
        panel.vlines(x, lower - 0.005, upper + 0.005, lw=9, colors=_colours(len(queries)) * (len(x) // len(queries)))
        if "people" in facet:
            panel.plot(x, facet["people"].transpose(*LEVELS).values.ravel(), "k.")
        panel.set(ylabel="Mean response", title=condition, ylim=(-0.03, 1.03))
    if facets:
        _legend(figure, "Query", queries)
    lower, upper = check["simulated_trials"].quantile([0.05, 0.95], "draw")
    axes[-1, 0].vlines(check["trial_mean"], lower - 0.001, upper + 0.001, lw=9, color="0.65")
    if "people_trials" in check:
        axes[-1, 0].plot(check["trial_mean"], check["people_trials"], "k.")
    axes[-1, 0].set(xlabel="Mean response within a trial", ylabel="Share of trials")
    return figure


def posterior(fit: Fit) -> Figure:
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
    figure, axes = _panels(-(-len(draws) // 4), min(len(draws), 4), 2.6, 2.0)
    for panel, (name, values) in zip(axes.flat, draws.items(), strict=False):
        bins = np.histogram_bin_edges(values, 30)
        for chain, colour in zip(values, _colours(len(values)), strict=True):
            panel.hist(chain, bins, histtype="step", color=colour, density=True)
        panel.set(xlabel=literal(name), yticks=[])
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
    figure, axes = _panels(-(-len(groups) // 4), min(len(groups), 4), 2.8, 2.8)
    for panel, ((model, name), rows) in zip(axes.flat, groups, strict=False):
        panel.vlines(rows["truth"], rows["lower"], rows["upper"], color="0.75", lw=0.8, zorder=0)
        panel.plot(*[[rows["truth"].min(), rows["truth"].max()]] * 2, color="0.3", lw=1)
        sns.scatterplot(
            rows, x="truth", y="median" if "median" in rows else "mean", color=_colours(1)[0], s=18, ax=panel
        )
        panel.set(xlabel="True value", ylabel="Recovered")
        panel.set_title(literal(f"{model}: {name}" if table["model"].nunique() > 1 else name), fontsize=10)
        if name in table.attrs.get("log_scale", ()):
            panel.set(xscale="log", yscale="log")
    for panel in axes.flat[len(groups) :]:
        panel.set_visible(False)
    return figure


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
    figure, ((tree, bars),) = _panels(1, 2, 4.0, 0.9 + 0.32 * len(rows), sharey=True)
    nodes = space.to_frame().loc[list(rows)]
    values = probabilities.sel(hypothesis=list(rows)).values
    for node, row in rows.items():
        if (above := parent[node]) is not None:
            tree.plot([depths[above]] * 2 + [depths[node]], [rows[above], row, row], color="0.6", lw=1, zorder=0)
        label = f"{nodes['name'][node]} ({nodes['n_leaves'][node]:,})"
        tree.annotate(literal(label), (depths[node], row), (10, 0), textcoords="offset points", va="center")
    tree.scatter(list(depths.values()), list(rows.values()), 12 + 200 * values, color=_colours(1)[0])
    tree.set(xlim=(-0.5, max(depths.values()) + 12), ylim=(len(rows) - 0.5, -0.5))
    tree.set_title("Hypothesis (leaves)", loc="left", fontsize=10)
    tree.axis("off")
    bars.bar_label(bars.barh(list(rows.values()), values, color=_colours(1)[0]), fmt="%.3f", padding=3, fontsize=9)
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
    figure, ((axes,),) = _panels(1, 1, 8.5, 1.0 + 0.35 * len(table))
    axes.axvline(0, color="0.7", lw=1)
    axes.locator_params("x", nbins=5)
    axes.errorbar(table["elpd_diff"], range(len(table)), xerr=2 * table["dse"], fmt="o", color=_colours(1)[0])
    if "joint_diff" in table:
        lower = np.arange(len(table)) + 0.25
        axes.errorbar(table["joint_diff"], lower, xerr=2 * table["joint_dse"], fmt="s", color=_colours(2)[1])
        _legend(figure, "Trials scored", ["one by one", "by person"], "os")
    axes.set_yticks(range(len(table)), [literal(name) for name in table.index])
    axes.set(xlabel="Log score, from the best model's (nats)", ylim=(len(table) - 0.5, -0.5))
    return figure
