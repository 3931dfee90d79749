"""The report of `align`: the scores, the similarity matrices and a map of the photos."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial import distance
from sklearn.manifold import TSNE
from sklearn.preprocessing import minmax_scale

from experiments.photos.gallery import thumbnail
from experiments.report import Report
from experiments.report.export import write_csv
from perception import Alignment
from perception.alignment.ridge import within_folds

_MAPPED = 200
_THUMBNAIL = 56
_CELLS_PER_PHOTO = 2.5


def report_alignment(alignment: Alignment, photos: Mapping[str, Path]) -> Report:
    """Lay out what `perception.align` found for these photos."""
    scores, tables = alignment.scores, alignment.similarities
    first, pairs, joined = scores.iloc[0], _held_out_pairs(tables), len(alignment.encoder.parts) > 1
    name = str(first.name).replace("+", " + ") if joined else first.name
    report = Report(
        "An encoder against people",
        f"On {len(pairs):,} pairs of held-out photos, {name} correlates with people's similarities at "
        f"r = {first['raw']:.3f}, and at {first['aligned']:.3f} once aligned (95% interval "
        f"{first['aligned_low']:.2f} to {first['aligned_high']:.2f}).",
    )
    report.summary |= {
        "r": alignment.r,
        "encoder": first.name,
        "n_photos": tables.sizes["item"],
        "n_pairs": len(pairs),
        "penalty": alignment.penalty,
        "encoders": scores.to_dict("index"),
    }
    if not first["aligned"] > first["raw"]:
        report.warn("Aligning did not help on held-out photos. Use the encoder as it is, or have more photos rated.")
    if first["raw_high"] < 0:
        report.warn("Photos that look alike have low values. If the table holds distances, give similarities instead.")
    report.table(
        "scores",
        scores.rename({first.name: "joined"} if joined else {}).round(3),
        "Pearson's r with people, before and after aligning. A pair counts only where both photos were held out "
        "together, in one of five folds. The 95% intervals come from resampling photos.",
        show=True,
    )
    report.figure("held-out", _scatter(pairs, alignment.r), "Each point is a pair of held-out photos.")
    report.file("pairs.csv", lambda path: write_csv(pairs, path))

    report.section("The similarities")
    report.figure(
        "matrices",
        _matrices(tables),
        "Above, all pairs, in the order of a clustering of people's similarities. Below, the held-out pairs of each "
        "fold in that order. Brighter is more alike, and each panel has its own scale.",
    )
    report.figure(
        "map",
        _map(tables, photos),
        "The photos laid out by t-SNE, from people's similarities and from the encoder's before aligning. Each is "
        "moved to a free place nearby. Neighbours are alike; long distances mean little.",
    )
    report.section("The aligned encoder")
    report.text(
        "aligned.safetensors is fitted to all these photos. Give it as --encoder, for new photos of the same domain. "
        "The scores above estimate how well it does on those."
    )
    report.file("aligned.safetensors", alignment.save)
    return report


def _held_out_pairs(tables: xr.Dataset) -> pd.DataFrame:
    items, folds = tables["item"].to_numpy(), tables["fold"].to_numpy()
    one, other = np.nonzero(within_folds(folds))
    values = {str(name): table.to_numpy()[one, other] for name, table in tables.items()}
    return pd.DataFrame({"item": items[one], "other": items[other], "fold": folds[one], **values})


def _distances(table: xr.DataArray) -> np.ndarray:
    pairs = distance.squareform(table.to_numpy(), checks=False)
    return pairs.max() - pairs + 0.01 * np.ptp(pairs)


def _scatter(pairs: pd.DataFrame, r: dict[str, float]) -> Figure:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2, sharey=True), r, strict=True):
        axes.scatter(pairs[name], pairs["people"], s=8, alpha=0.4, color="#0173b2", lw=0, rasterized=True)
        axes.set(title=f"{name.capitalize()}: r = {r[name]:.3f}", xlabel="The encoder's cosine")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("People's similarity")
    return figure


def _matrices(tables: xr.Dataset) -> Figure:
    order = hierarchy.leaves_list(hierarchy.linkage(_distances(tables["people"]), "average", optimal_ordering=True))
    tables = tables.where(tables["item"] != tables["other"]).isel(item=order, other=order)
    folds = tables["fold"].to_numpy()
    figure = Figure(figsize=(9, 8.6), layout="constrained")
    above, below = figure.subfigures(2, height_ratios=(1.1, 1), squeeze=False)[:, 0]
    for axes, (name, title) in zip(above.subplots(1, 2), {"people": "People", "raw": "Raw"}.items(), strict=True):
        above.colorbar(axes.imshow(tables[name], interpolation="none"), ax=axes, shrink=0.7)
        axes.set(title=title, xticks=[], yticks=[])
    grid = below.subplots(2, folds.max() + 1, subplot_kw={"xticks": [], "yticks": []})
    for row, name in zip(grid, ("people", "aligned"), strict=True):
        limits = {"vmin": float(tables[name].min()), "vmax": float(tables[name].max())}
        for fold, axes in enumerate(row):
            axes.imshow(tables[name].isel(item=folds == fold, other=folds == fold), interpolation="none", **limits)
            axes.set_title(f"Fold {fold}" if name == "people" else "", fontsize=10)
        row[0].set_ylabel("People" if name == "people" else "Aligned, held out")
    return figure


def _map(tables: xr.Dataset, photos: Mapping[str, Path]) -> Figure:
    shown = np.unique(np.linspace(0, tables.sizes["item"] - 1, _MAPPED).round().astype(int))
    tables = tables.isel(item=shown, other=shown)
    thumbnails = [thumbnail(photos[item], _THUMBNAIL) for item in tables["item"].to_numpy()]
    layout = TSNE(perplexity=min(30, (len(shown) - 1) / 3), metric="precomputed", init="random", random_state=0)
    figure = Figure(figsize=(11, 5.8), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 2), {"people": "People", "raw": "Raw"}.items(), strict=True):
        points = layout.fit_transform(distance.squareform(_distances(tables[name])))
        axes.imshow(_mosaic(thumbnails, points), interpolation="none")
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def _mosaic(thumbnails: list[Image.Image], points: np.ndarray) -> Image.Image:
    """Each photo in a cell of its own, with the cells as near to the points as can be."""
    side = math.ceil(math.sqrt(_CELLS_PER_PHOTO * len(points)))
    cells = np.indices((side, side)).reshape(2, -1).T
    wanted = (side - 1) * minmax_scale(points)
    _, chosen = linear_sum_assignment(distance.cdist(wanted, cells, "sqeuclidean"))
    mosaic = Image.new("RGB", (side * _THUMBNAIL,) * 2, "white")
    for image, corner in zip(thumbnails, cells[chosen] * _THUMBNAIL, strict=True):
        mosaic.paste(image, tuple(corner + (_THUMBNAIL - np.array(image.size)) // 2))
    return mosaic
