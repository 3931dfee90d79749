"""Figures 3 to 5 of Jia et al. (2013)."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from bayes.plots.style import PALETTE, panels
from experiments.photos.benchmark.evaluation import BASELINES, METHODS, ORACLES, Evaluation

_COLOURS = dict(zip(METHODS, ["#7b0828", "#c2185b", "#3b2f80", "#7e6bd9", *PALETTE, "0.1", "0.5", "0.75"], strict=True))
_PANELS_A_ROW = 4


def precision_recall(evaluation: Evaluation, curves: pd.DataFrame) -> Figure:
    """Figure 3. The model is drawn solid, baselines dashed, and oracles dotted."""
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1.01), ylim=(0, 1.02), xlabel="Recall", ylabel="Precision")
    summary = evaluation.summary()
    for method, curve in curves.groupby("method", sort=False):
        axes.step(
            np.r_[0, curve["recall"]],
            np.r_[curve["precision"].iloc[0], curve["precision"]],
            color=_COLOURS[str(method)],
            linestyle=":" if method in ORACLES else "--" if method in (*BASELINES, "Baselines") else "-",
            label=f"{method} ({summary['ap'][method]:.3f})",
        )
    if agreement := evaluation.agreement:
        axes.plot(agreement["recall"], agreement["precision"], "k+", ms=13, mew=2, label="one person against others")
    axes.set_title(f"Against {evaluation.ground_truth}")
    figure.legend(loc="outside right center", frameon=False, title="Method (AP)", alignment="left")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def per_level(table: pd.DataFrame, ground_truth: str) -> Figure:
    """Figures 4 and 5: one panel for the ground truth, and one a method."""
    sources = ["truth", *(method for method in METHODS if method in table)]
    shares = table.set_index(["example_level", "query_level"])[sources]
    # The share of yeses orders the levels: from near queries to far ones, and from narrow examples to broad ones.
    queries = table.groupby("query_level")["truth"].mean().sort_values(ascending=False, kind="stable").index
    examples = table.groupby("example_level")["truth"].mean().sort_values(kind="stable").index
    n_rows = math.ceil(len(sources) / _PANELS_A_ROW)
    figure = Figure(figsize=(11, 2.3 * n_rows + 0.7), layout="constrained")
    width, colours = 0.85 / len(queries), colormaps["viridis"](np.linspace(0, 1, len(queries) + 2)[1:-1])
    names = [str(level) for level in examples]
    slant: dict[str, Any] = {"rotation": 90} if max(map(len, names)) > 5 else {}
    for place, source in enumerate(sources):
        axes = figure.add_subplot(n_rows, _PANELS_A_ROW, place + 1, ylim=(0, 1.02))
        grid = shares[source].unstack().reindex(index=examples, columns=queries)
        for step, (level, colour) in enumerate(zip(queries, colours, strict=True)):
            offset = (step - (len(queries) - 1) / 2) * width
            axes.bar(np.arange(len(examples)) + offset, grid[level], width, color=colour)
        title = ground_truth.capitalize() if source == "truth" else source
        if source != "truth" and shares[source].std() > 0 and shares["truth"].std() > 0:
            title += f" (r = {shares[source].corr(shares['truth']):.2f})"
        axes.set_title(title, fontsize=10)
        axes.set_xticks(range(len(examples)), names, parse_math=False, **slant)
        axes.tick_params(labelbottom=not slant or place >= (n_rows - 1) * _PANELS_A_ROW)
        axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(
        [bars[0] for bars in axes.containers],
        map(str, queries),
        loc="outside right center",
        title="Query level",
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.supxlabel("Example level")
    figure.supylabel("Share of yeses")
    return figure


def regressions(table: pd.DataFrame, lines: pd.DataFrame, ground_truth: str) -> Figure:
    """Figure 4's scatter plots: the ground truth's shares against each method's."""
    figure, grid = panels(math.ceil(len(lines) / _PANELS_A_ROW), _PANELS_A_ROW, 2.6, 2.5, sharey=True)
    ends = np.array([0.0, 1.0])
    for axes, line in zip(grid.flat, lines.itertuples(), strict=False):
        axes.plot(ends, ends, ":", color="0.6", lw=1)
        axes.plot(ends, line.intercept + line.slope * ends, color=PALETTE[3], lw=1.2)
        axes.scatter(table[line.Index], table["truth"], s=16, color=PALETTE[0], zorder=3)
        axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
        axes.set_title(f"{line.Index} (r = {line.r:.2f})", fontsize=10)
    for axes in grid.flat[len(lines) :]:
        axes.remove()
    figure.supxlabel("The method's share of yeses")
    figure.supylabel(ground_truth.capitalize())
    return figure
