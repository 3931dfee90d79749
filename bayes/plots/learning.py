"""Figures of learning from feedback."""

import numpy as np
import pandas as pd
import seaborn.objects as so
import xarray as xr
from matplotlib.figure import Figure

from bayes.inference.fit import Fit
from bayes.limits import whole_number
from bayes.plots.cells import padded
from bayes.plots.style import BLUE, COLUMN, DARK, PALETTE, WIDE, Target, draw, figure_of
from bayes.plots.text import fitted

MAX_CURVES = 40


def learning_curves(curves: Fit | xr.Dataset, *, ax: Target = None) -> Figure:
    """People's accuracy beside the model's, by step, with one panel for each curve.

    Parameters
    ----------
    curves
        A fit, or what its `Fit.learning_curves` returns. Up to 40 curves can be drawn.
    ax
        Where to draw.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> len(bayes.plots.learning_curves(bayes.example_fit("learning")).axes)
    2
    """
    curves = curves.learning_curves() if isinstance(curves, Fit) else curves
    dims = [str(dim) for dim in curves["people"].dims if dim != "step"]
    rows = curves.to_dataframe([*dims, "step"]).dropna(subset="people")
    names = [
        ", ".join(str(x) if dim == "episode" else f"{dim}: {x}" for dim, x in zip(dims, cell, strict=False))
        for cell in rows.index.to_frame().itertuples(index=False)
    ]
    panel, titles = pd.factorize(pd.Series(names))
    if len(titles) > MAX_CURVES:
        raise ValueError(
            f"There are {len(titles):,} curves, and {MAX_CURVES} can be drawn. Select some, or pool them, as in "
            "fit.learning_curves(by=None)."
        )
    rows = rows.reset_index("step").reset_index(drop=True).assign(panel=panel)
    plot = (
        so.Plot(rows, x="step")
        .add(so.Band(color=BLUE, alpha=0.25), ymin="model_lower", ymax="model_upper")
        .add(so.Line(color=BLUE), y="model")
        .add(so.Range(color=DARK, linewidth=0.5), ymin="people_lower", ymax="people_upper")
        .add(so.Dot(color=DARK, pointsize=2), y="people")
        .limit(y=padded(min(0.5, rows["people_lower"].min(), rows["model_lower"].min()), 1))
        .label(x="Step", y="Accuracy")
    )
    wrap = min(len(titles), 3 if len(titles) <= 12 else 5)
    size = (COLUMN, 1.6) if wrap < 3 else (WIDE if wrap == 3 else 1.6 * WIDE, 1.15)
    key = "Lines: model; points: people"
    return figure_of(draw(plot, ax, fitted(titles, 54 // wrap + 6, 2), wrap=wrap, size=size, key=key)[0])


def hypotheses_by_step(posterior: xr.DataArray, n: int = 5, *, ax: Target = None) -> Figure:
    """How the likeliest hypotheses rise and fall during one episode.

    Parameters
    ----------
    posterior
        From `Fit.hypotheses_by_step`.
    n
        How many hypotheses, up to 10: those that are the likeliest at some step, the highest first.
    ax
        Where to draw.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> len(bayes.plots.hypotheses_by_step(bayes.example_fit("learning").hypotheses_by_step()).axes)
    1
    """
    n, leads = min(whole_number("n", n, 1), len(PALETTE)), posterior.argmax("hypothesis")
    ever_first = np.isin(np.arange(posterior.sizes["hypothesis"]), leads)
    shown = posterior.isel(hypothesis=np.sort(np.argsort(~ever_first, kind="stable")[:n]))
    names = fitted(shown["name"].to_numpy(), 55, 3)
    rows = shown.assign_coords(hypothesis=names).to_series().reset_index(name="posterior")
    plot = so.Plot(rows, x="step", y="posterior", color="hypothesis").add(so.Line()).label(x="Step", y="Posterior")
    title = ", ".join(f"{name}: {x}" for name, x in posterior.attrs.items())
    return figure_of(draw(plot.limit(y=(0, None)), ax, fitted([title], 50, 2))[0])
