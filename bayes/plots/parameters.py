"""Parameters: their posteriors, and their recovery from simulated data."""

import numpy as np
import pandas as pd
import seaborn.objects as so
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.inference import diagnostics
from bayes.inference.fit import Fit
from bayes.plots.style import BLUE, COLUMN, DARK, GREY, WIDE, Target, draw, figure_of
from bayes.plots.text import fitted


def posterior(fit: Fit, *, ax: Target = None) -> Figure:
    """Each parameter's posterior as a histogram, with one outline per chain.

    Parameters
    ----------
    fit
        With at least one inferred parameter.
    ax
        An Axes to draw on, or a SubFigure for several panels. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> figure = bayes.plots.posterior(fit)
    """
    draws = _draws(fit)
    if not draws:
        raise ValueError("Every parameter of this fit is fixed, so there is no posterior to draw.")
    outlines = []
    for panel, chains in enumerate(draws.values()):
        edges = np.histogram_bin_edges(chains, 30)
        for chain, values in enumerate(chains):
            steps = {"x": edges.repeat(2), "y": np.r_[0, np.histogram(values, edges)[0].repeat(2), 0]}
            outlines.append(pd.DataFrame(steps | {"panel": panel, "chain": str(chain)}))
    plot = so.Plot(pd.concat(outlines, ignore_index=True), x="x", y="y", color="chain")
    plot = plot.add(so.Path(linewidth=0.7), legend=False).share(x=False, y=False).label(x="", y="")
    plot = plot.scale(x=so.Continuous().tick(upto=3), y=so.Continuous().tick(at=[]))
    wrap, width = (2, COLUMN) if len(draws) <= 6 else (3, WIDE)
    return figure_of(draw(plot, ax, fitted(draws, 24, 3), wrap=wrap, size=(width, 1.1))[0])


def weights(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """The fitted prior's weights, and the effects on them: medians with 50% and 95% intervals.

    Parameters
    ----------
    fit
        Of a model with ``prior=``, of which at least one weight is inferred.
    ax
        An Axes to draw on. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> model = fit.model.replace(prior="depth", sigma=3)
    >>> figure = bayes.plots.weights(model.fit(fit.trials, method="importance"))
    """
    draws = {name.removeprefix("weight_"): x.ravel() for name, x in _draws(fit).items() if name.startswith("weight_")}
    if not draws:
        raise ValueError("This fit infers no weight of a prior. Fit a model with prior=, such as prior='depth'.")
    values = np.column_stack(list(draws.values()))
    plot = so.Plot(x=np.median(values, axis=0), y=fitted(draws, 20, 2))
    for prob, width in ((0.95, 1), (0.5, 3)):
        lower, upper = diagnostics.interval(values, prob)
        plot = plot.add(so.Range(color=BLUE, linewidth=width), xmin=lower, xmax=upper)
    plot = plot.add(so.Dot({"zorder": 3}, color="w", edgecolor=BLUE, pointsize=5))
    plot = plot.label(x="Added to a hypothesis's log prior,\nper unit of the feature")
    (axes,) = draw(plot, ax, size=(COLUMN, 0.3 + 0.3 * len(draws)))
    axes.axvline(0, color=GREY, lw=0.8, zorder=0)
    return figure_of(axes)


def recovery(table: pd.DataFrame, *, ax: Target = None) -> Figure:
    """Recovered against true values, with one panel for each parameter.

    Parameters
    ----------
    table
        The ``parameters`` of what `recover` returns.
    ax
        An Axes to draw on, or a SubFigure for several panels. By default a new figure is made.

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
    several = table["model"].nunique() > 1
    titles = fitted((f"{model}: {name}" if several else name for (model, name), _ in groups), 20, 3)
    rows = table.assign(panel=groups.ngroup()).reset_index(drop=True)
    plot = so.Plot(rows, x="truth", y="median" if "median" in table else "mean").add(so.Dot(color=BLUE, pointsize=3))
    plot = plot.share(x=False, y=False).label(x="True value", y="Recovered")
    panels = draw(plot, ax, titles, wrap=2, size=(COLUMN, 1.5))
    for panel, ((_, name), own) in zip(panels, groups, strict=True):
        panel.vlines(own["truth"], own["lower"], own["upper"], color=GREY, lw=0.6, zorder=0)
        panel.plot(*[[own["truth"].min(), own["truth"].max()]] * 2, color=DARK, lw=0.8)
        if name in table.attrs.get("log_scale", ()):
            panel.set(xscale="log", yscale="log")
            for axis in (panel.xaxis, panel.yaxis):
                axis.set(major_formatter="{x:g}", minor_formatter=ticker.LogFormatter(minor_thresholds=(1, 0.4)))
    return figure_of(panels[0])


def _draws(fit: Fit) -> dict[str, np.ndarray]:
    """Each population parameter's values, over (chain, draw)."""
    return fit.reported.scalars(participants=False)
