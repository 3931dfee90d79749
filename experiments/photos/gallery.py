"""Draw photos with captions, and say which class each was taken for."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure, SubFigure
from PIL.Image import Image

from bayes import HypothesisSpace
from bayes.messages import listed
from experiments.report import Report
from perception import load_image

# A photo is doubtful if no class, and no node with at most this share of the leaves, has this probability.
SMALL_GROUP, DOUBTFUL = 0.02, 0.5
COLUMNS = 8
_TILE_INCHES = (1.3, 1.6)
_TILE_PIXELS = 200
_CAPTION = 18


def top_classes(percepts: xr.DataArray) -> pd.DataFrame:
    """Return one row per photo: ``item``, the likeliest ``leaf``, its ``name`` and its ``probability``."""
    top = percepts.values.argmax(axis=1)
    return pd.DataFrame(
        {
            "item": percepts["item"].values,
            "leaf": percepts["leaf"].values[top],
            "name": percepts["leaf_name"].values[top],
            "probability": percepts.values.max(axis=1),
        }
    )


def warn_of_doubtful(report: Report, percepts: xr.DataArray, space: HypothesisSpace | None) -> list[str]:
    """Name the photos that fit no class well, worst first, and return them.

    A photo whose probability is shared among close relatives in ``space``, such as three kinds of frog, fits well.
    """
    fit = percepts.max("leaf").to_series()
    if space is not None and len(small := np.flatnonzero(space.n_leaves <= SMALL_GROUP * len(space.leaves))):
        by_leaf = percepts.reindex(leaf=space.leaves.to_numpy(), fill_value=0).to_numpy()
        fit = fit.clip(lower=(space.membership[small] @ by_leaf.T).max(axis=0))
    doubtful = fit[fit < DOUBTFUL].sort_values().index.tolist()
    if doubtful:
        report.warn(
            f"{len(doubtful):,} of {len(fit):,} photos fit no known class well (the likeliest has under "
            f"{DOUBTFUL:.0%}): {listed((Path(item).name for item in doubtful), 5)}. If they show something that the "
            "classifier does not know, name your own classes (--zero-shot --taxonomy FILE), train on them "
            "(`blicket perceive --train`), or do without classes (--hypotheses learned)."
        )
    return doubtful


def evenly_spaced(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """Return at most this many rows, in even steps from the first row to the last."""
    return table if len(table) <= most else table.iloc[np.linspace(0, len(table) - 1, most).round().astype(int)]


def gallery_size(n_photos: int) -> tuple[float, float]:
    """The inches that `draw_gallery` needs."""
    return COLUMNS * _TILE_INCHES[0], math.ceil(n_photos / COLUMNS) * _TILE_INCHES[1]


def gallery(paths: Sequence[Path], captions: Sequence[str]) -> Figure:
    """Return a figure of photos in rows."""
    figure = Figure(figsize=gallery_size(len(paths)), layout="constrained")
    draw_gallery(figure, paths, captions)
    return figure


def draw_gallery(figure: Figure | SubFigure, paths: Sequence[Path], captions: Sequence[str]) -> None:
    """Draw photos in rows, each above its caption."""
    grid = figure.add_gridspec(math.ceil(len(paths) / COLUMNS), COLUMNS)
    for place, (path, caption) in enumerate(zip(paths, captions, strict=True)):
        axes = figure.add_subplot(grid[place], xticks=[], yticks=[], frame_on=False, anchor="S")
        axes.imshow(thumbnail(path, _TILE_PIXELS), interpolation="none")
        axes.set_xlabel("\n".join(map(shortened, caption.splitlines())), fontsize=8, parse_math=False)


def thumbnail(path: Path, side: int) -> Image:
    image = load_image(path)
    image.thumbnail((side, side))
    return image


def shortened(line: str, most: int = _CAPTION) -> str:
    """Cut from the middle, since file names tend to differ at the end."""
    return line if len(line) <= most else f"{line[: most // 2 - 1]}…{line[-most // 2 :]}"
