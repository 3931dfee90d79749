"""Figures 3 to 7 of Aubret et al., the training losses, and generalization from the learned representation."""

import pandas as pd
import seaborn.objects as so
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes.plots.style import COLUMN, DARK, FONT, WIDE, draw, figure_of
from bayes.plots.text import categories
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
P_SWITCH = "Probability of a context switch, $p_c$"


def models(accuracy: xr.DataArray) -> Figure:
    """Figure 3: each model's accuracy by layer, from an array over (model, seed, label, layer)."""
    table, titles = _by_context_label(accuracy)
    return _with_chance(_bars(table, "model", "Odd-one-out accuracy", 1, titles))


def maps(points: xr.DataArray) -> Figure:
    """Figure 4: t-SNE maps of the test frames, from an array over (p_switch, point, axis)."""
    contexts = points["point_context"].to_series()
    names = categories(contexts, 18, 2, order=sorted(contexts.unique()))
    table = pd.concat(
        [
            pd.DataFrame(own.to_numpy(), columns=["x", "y"]).assign(panel=at, context=names)
            for at, own in enumerate(points)
        ],
        ignore_index=True,
    )
    no_ticks = so.Continuous().tick(at=[])
    plot = so.Plot(table, x="x", y="y", color="context", marker="context").add(so.Dot(pointsize=2.5))
    plot = plot.share(x=False, y=False).scale(x=no_ticks, y=no_ticks).label(x="t-SNE 1", y="t-SNE 2")
    titles = [f"$p_c$ = {p:g}" for p in points["p_switch"].to_numpy()]
    return figure_of(draw(plot, None, titles, wrap=2, size=(WIDE, 2))[0])


def layers(accuracy: xr.DataArray) -> Figure:
    """Figures 5 and 6a: the accuracy for each label by layer, from an array over (seed, label, layer)."""
    return _with_chance(_bars(over_seeds(accuracy), "label", "Odd-one-out accuracy", 1, [""]))


def sparsity(shares: xr.DataArray) -> Figure:
    """Figure 6b: the share of silent units by layer, from an array over (model, seed, layer)."""
    table = over_seeds(100 * shares.sel(layer=~shares["layer"].str.endswith("_output")))
    return figure_of(_bars(table, "model", "Units with zero activity (%)", 100, [""])[0])


def sweep(accuracy: xr.DataArray) -> Figure:
    """Figure 7: each layer's accuracy against p_c, from an array over (p_switch, seed, label, layer)."""
    table, titles = _by_context_label(accuracy)
    plot = _lines(so.Plot(table.assign(layer=_named(table["layer"])), x="p_switch", color="layer"), marker="layer")
    return _with_chance(draw(plot.label(y="Odd-one-out accuracy"), None, titles, size=(WIDE, 1.9)))


def generalization(joined: xr.DataArray, alone: float) -> Figure:
    """Average precision against p_c, from an array over (p_switch, seed). ``alone`` is that of the taxonomy alone."""
    plot = _lines(so.Plot(over_seeds(joined), x="p_switch")).label(y="Average precision for\nthe rest of the context")
    (axes,) = draw(plot, size=(COLUMN, 2), key="Solid: taxonomy and learned clusters\nDashed: taxonomy alone")
    axes.axhline(alone, color=DARK, ls="--", lw=0.8)
    return figure_of(axes)


def losses(loss: xr.DataArray) -> Figure:
    """Training curves from an array over (seed, step, objective), averaged over seeds and a hundredth of the run."""
    curves = loss.mean("seed").to_series().unstack("objective").dropna(axis=1, how="all")
    curves = curves.rolling(max(1, len(curves) // 100), min_periods=1, center=True).mean()
    curves = curves.iloc[:: max(1, len(curves) // 500)].rename(columns=lambda name: f"{name.title()} loss")
    table = curves.melt(value_name="loss", ignore_index=False).reset_index()
    plot = so.Plot(table, x="step", y="loss", color="objective", linestyle="objective").add(so.Line())
    return figure_of(draw(plot.label(x="Step", y="NT-Xent loss"))[0])


def _named(column: pd.Series) -> pd.Categorical:
    return categories(column.map(NAMES), 24, 2)


def _by_context_label(accuracy: xr.DataArray) -> tuple[pd.DataFrame, list[str]]:
    """Means over seeds, with one panel for each measure of context that was taken, and the panels' titles."""
    table = over_seeds(accuracy.sel(label=["context", "context_other_category"]))
    table["panel"], labels = pd.factorize(table["label"], sort=True)
    return table, [NAMES[label] for label in labels]


def _bars(table: pd.DataFrame, colour: str, label: str, top: float, titles: list[str]) -> list[Axes]:
    table = table.assign(layer=_named(table["layer"]), colour=_named(table[colour]))
    plot = so.Plot(table, x="layer", color="colour").add(so.Bar(alpha=1, edgewidth=0), so.Dodge(), y="mean")
    if table["low"].notna().any():  # One seed gives no interval.
        plot = plot.add(so.Range(color=DARK, linewidth=0.7), so.Dodge(), ymin="low", ymax="high", legend=False)
    panels = draw(plot.label(x="", y=label).limit(y=(0, top)), None, titles, size=(WIDE, 2.1))
    for text in panels[-1].get_xticklabels():
        text.set(rotation=30, ha="right", rotation_mode="anchor")
    return panels


def _lines(plot: so.Plot, **marker: str) -> so.Plot:
    plot = plot.add(so.Line(), y="mean", legend=False).add(so.Dot(), y="mean", **marker)
    plot = plot.add(so.Range(), ymin="low", ymax="high", legend=False)
    return plot.label(x=P_SWITCH).limit(x=(-0.04, 1.04), y=(0, 1))


def _with_chance(panels: list[Axes]) -> Figure:
    for axes in panels:
        axes.axhline(1 / 3, color=DARK, ls=":", lw=0.8)
        axes.text(1.01, 1 / 3, "Chance", transform=axes.get_yaxis_transform(), va="center", rotation=90, fontsize=FONT)
    return figure_of(panels[0])
