"""The paper's Figures 3 to 7, the losses, and the bridge to concept learning."""

from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.plots.style import PALETTE as COLOURS
from experiments.aubret.intervals import over_seeds

NAMES = {
    "both": "SSLTT+VLA",
    "label": "VLA alone",
    "temporal": "SSLTT alone",
    "shuffled": "Shuffled contexts",
    "representation": "Representation",
    "ssltt1": "SSLTT(1)",
    "ssltt2": "SSLTT(2)",
    "ssltt_output": "SSLTT output",
    "vla1": "VLA(1)",
    "vla2": "VLA(2)",
    "vla_output": "VLA output",
    "context": "Context",
    "context_other_category": "Context, positive from another category",
    "category": "Category",
    "instance": "Instance",
}
MARKERS = "os^DvPX*"
P_SWITCH = "Probability of a context switch, $p_c$"


def models(accuracy: xr.DataArray) -> Figure:
    """Figure 3, from (model, seed, label, layer)."""
    labels = _context_labels(accuracy)
    figure, panels = _panels(len(labels), stacked=True)
    for axes, label in zip(panels, labels, strict=True):
        _bars(axes, over_seeds(accuracy.sel(label=label)), "model")
        _accuracy_axis(axes, NAMES[label])
    return _with_legend(figure)


def maps(points: xr.DataArray) -> Figure:
    """Figure 4, from (p_switch, point, axis)."""
    figure, panels = _panels(points.sizes["p_switch"], share=False)
    contexts = points["point_context"].to_numpy()
    for axes, layout in zip(panels, points, strict=True):
        for context, colour, marker in zip(np.unique(contexts), cycle(COLOURS), cycle(MARKERS)):
            # The space keeps a name that starts with an underscore in the legend, and \$ keeps a dollar sign text.
            name = " " + context.replace("$", r"\$")
            x, y = layout.to_numpy()[contexts == context].T
            axes.scatter(x, y, s=12, color=colour, marker=marker, lw=0, label=name)
        axes.set(
            title=f"$p_c$ = {float(layout['p_switch']):g}", xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2"
        )
    return _with_legend(figure, markerscale=2)


def layers(accuracy: xr.DataArray) -> Figure:
    """Figures 5 and 6a, from (seed, label, layer)."""
    figure, (axes,) = _panels(1, stacked=True)
    _bars(axes, over_seeds(accuracy), "label")
    _accuracy_axis(axes)
    return _with_legend(figure)


def sparsity(shares: xr.DataArray) -> Figure:
    """Figure 6b, from (model, seed, layer)."""
    figure, (axes,) = _panels(1, stacked=True)
    _bars(axes, over_seeds(100 * shares.sel(layer=~shares["layer"].str.endswith("_output"))), "model")
    axes.set(ylabel="Units with zero activity (%)", ylim=(0, 100))
    return _with_legend(figure)


def sweep(accuracy: xr.DataArray) -> Figure:
    """Figure 7, from (p_switch, seed, label, layer)."""
    labels = _context_labels(accuracy)
    figure, panels = _panels(len(labels))
    for axes, label in zip(panels, labels, strict=True):
        table = over_seeds(accuracy.sel(label=label))
        for (layer, rows), colour, marker in zip(table.groupby("layer", sort=False), COLOURS, MARKERS, strict=False):
            _line(axes, rows, color=colour, marker=marker, label=NAMES[layer])
        _accuracy_axis(axes, NAMES[label])
    return _with_legend(figure)


def generalization(joined: xr.DataArray, alone: float) -> Figure:
    """Average precision against p_c, from (p_switch, seed)."""
    figure, (axes,) = _panels(1)
    _line(axes, over_seeds(joined), color=COLOURS[0], marker="o", label="Taxonomy and learned clusters")
    axes.axhline(alone, color="0.3", ls="--", lw=1, label="Taxonomy alone")
    axes.set(ylabel="Average precision for the rest of the context", ylim=(0, 1))
    return _with_legend(figure)


def losses(loss: xr.DataArray) -> Figure:
    """Training curves, from (seed, step, objective), averaged over seeds and over a hundredth of the run."""
    figure, (axes,) = _panels(1, stacked=True)
    curves = loss.mean("seed").to_series().unstack("objective").dropna(axis=1, how="all")
    curves = curves.rolling(max(1, len(curves) // 100), min_periods=1, center=True).mean()
    for (objective, curve), colour, style in zip(curves.items(), COLOURS, ("-", "--"), strict=False):
        axes.plot(curve.iloc[:: max(1, len(curve) // 500)], color=colour, ls=style, label=f"{objective.title()} loss")
    axes.set(xlabel="Step", ylabel="NT-Xent loss")
    return _with_legend(figure)


def _context_labels(accuracy: xr.DataArray) -> list[str]:
    return [label for label in ("context", "context_other_category") if accuracy.sel(label=label).notnull().any()]


def _panels(count: int, *, stacked: bool = False, share: bool = True) -> tuple[Figure, list[Axes]]:
    size = (8.4, 0.5 + 2.9 * count) if stacked else (max(4.2 * count, 5.5), 4.4)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(
        *((count, 1) if stacked else (1, count)), sharey=share, squeeze=False, gridspec_kw={"hspace": 0.08}
    )
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(panels.flat)


def _bars(axes: Axes, table: pd.DataFrame, hue: str) -> None:
    layer_names, groups = pd.Index(table["layer"].unique()), table.groupby(hue, sort=False)
    width = 0.8 / groups.ngroups
    for number, (name, rows) in enumerate(groups):
        places = layer_names.get_indexer(rows["layer"]) + (number + 0.5) * width - 0.4
        lines = {"lw": 1, "capsize": 2}
        axes.bar(
            places, rows["mean"], width, yerr=_reach(rows), color=COLOURS[number], label=NAMES[name], error_kw=lines
        )
    axes.set_xticks(range(len(layer_names)), [NAMES[layer] for layer in layer_names])


def _line(axes: Axes, rows: pd.DataFrame, **style: object) -> None:
    axes.errorbar(rows["p_switch"], rows["mean"], _reach(rows), lw=1.2, ms=5, capsize=2, **style)  # type: ignore[arg-type]
    axes.set(xlabel=P_SWITCH, xlim=(-0.04, 1.04))


def _reach(rows: pd.DataFrame) -> np.ndarray | None:
    return (rows["high"] - rows["mean"]).to_numpy() if rows["n_seeds"].min() > 1 else None


def _accuracy_axis(axes: Axes, title: str = "") -> None:
    axes.axhline(1 / 3, color="0.3", ls=":", lw=1, label="Chance")
    axes.set(title=title, ylabel="Odd-one-out accuracy", ylim=(0, 1))


def _with_legend(figure: Figure, markerscale: float = 1) -> Figure:
    handles, names = figure.axes[0].get_legend_handles_labels()
    columns = 5 if figure.get_figwidth() > 8 else 3
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False, markerscale=markerscale)
    return figure
