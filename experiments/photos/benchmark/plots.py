"""Figures 3 to 5 of Jia et al. (2013)."""

import numpy as np
import pandas as pd
import seaborn.objects as so
from matplotlib.figure import Figure

from bayes.plots.style import BLUE, GREY, PALETTE, WIDE, draw, figure_of
from bayes.plots.text import categories, fitted
from experiments.photos.benchmark.evaluation import BASELINES, METHODS, ORACLES, Evaluation

_COLOURS = dict(zip(METHODS, ["#7b0828", "#c2185b", "#3b2f80", "#7e6bd9", *PALETTE, "0.1", "0.5", "0.75"], strict=True))


def precision_recall(evaluation: Evaluation, curves: pd.DataFrame) -> Figure:
    """Figure 3. The model is drawn solid, baselines dashed, and oracles dotted."""
    ap, starts = evaluation.summary()["ap"], curves.groupby("method", sort=False).head(1).assign(recall=0.0)
    names = {method: f"{method} ({ap[method]:.3f})" for method in starts["method"]}
    styles = {
        name: ":" if x in ORACLES else "--" if x in (*BASELINES, "Baselines") else "-" for x, name in names.items()
    }
    table = pd.concat([starts, curves], ignore_index=True)
    plot = (
        so.Plot(
            table.assign(name=table["method"].map(names)), x="recall", y="precision", color="name", linestyle="name"
        )
        .add(so.Path({"drawstyle": "steps-pre"}))
        .scale(color={name: _COLOURS[method] for method, name in names.items()}, linestyle=styles)
        .limit(x=(0, 1.01), y=(0, 1.02))
        .label(x="Recall", y="Precision")
    )
    key = "Method (average precision)" + "; +: one person against others" * bool(evaluation.agreement)
    (axes,) = draw(plot, None, fitted([f"Against {evaluation.ground_truth}"], 60, 2), size=(WIDE, 2.8), key=key)
    if agreement := evaluation.agreement:
        axes.plot(agreement["recall"], agreement["precision"], "k+", ms=9, mew=1.5)
    return figure_of(axes)


def per_level(table: pd.DataFrame, ground_truth: str) -> Figure:
    """Figures 4 and 5: one panel for the ground truth and one for each method.

    The true share of yeses orders the levels: from narrow examples to broad ones, and from near queries to far ones.
    """
    methods = [method for method in METHODS if method in table]
    titles = [ground_truth.capitalize()]
    for method in methods:
        varies = table[method].std() > 0 and table["truth"].std() > 0
        titles.append(f"{method} (r = {table[method].corr(table['truth']):.2f})" if varies else method)
    examples, queries = (table.groupby(level)["truth"].mean() for level in ("example_level", "query_level"))
    levels = {
        "examples": categories(table["example_level"], 20, order=examples.sort_values(kind="stable").index),
        "queries": categories(table["query_level"], 18, 2, order=(-queries).sort_values(kind="stable").index),
    }
    shares = [
        pd.DataFrame(levels | {"share": table[x].to_numpy(), "panel": at}) for at, x in enumerate(["truth", *methods])
    ]
    plot = so.Plot(pd.concat(shares, ignore_index=True), x="examples", y="share", color="queries")
    plot = plot.add(so.Bar(alpha=1, edgewidth=0), so.Dodge()).scale(color="viridis").limit(y=(0, 1.02))
    plot = plot.label(x="Examples", y="Share of yeses")
    turned = max(map(len, levels["examples"].categories)) > 3
    return figure_of(draw(plot, None, fitted(titles, 20, 2), wrap=3, size=(WIDE, 1.2), key="Query", turned=turned)[0])


def regressions(table: pd.DataFrame, lines: pd.DataFrame, ground_truth: str) -> Figure:
    """Figure 4's scatter plots: the ground truth's shares of yeses against each method's."""
    shares = [table.assign(share=table[method], panel=at) for at, method in enumerate(lines.index)]
    plot = so.Plot(pd.concat(shares, ignore_index=True), x="share", y="truth").add(so.Dot(color=BLUE, pointsize=3))
    plot = plot.limit(x=(-0.04, 1.04), y=(-0.04, 1.04))
    plot = plot.label(x="Method's share\nof yeses", y=fitted([ground_truth.capitalize()], 18, 2)[0])
    titles = fitted((f"{method} (r = {r:.2f})" for method, r in lines["r"].items()), 20, 2)
    panels, ends = draw(plot, None, titles, wrap=3, size=(WIDE, 1.4)), np.array([0.0, 1.0])
    for axes, intercept, slope in zip(panels, lines["intercept"], lines["slope"], strict=True):
        axes.plot(ends, ends, ":", color=GREY, lw=0.8)
        axes.plot(ends, intercept + slope * ends, color=PALETTE[3], lw=1)
    return figure_of(panels[0])
