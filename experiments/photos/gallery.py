"""Photos with captions, and the reading of percepts that goes with them."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure, SubFigure
from PIL.Image import Image

from bayes.messages import listed
from experiments.report import Report
from perception import load_image

# Where the likeliest class is less likely than all the others together.
DOUBTFUL = 0.5
COLUMNS = 8
_TILE_INCHES = (1.3, 1.6)
_TILE_PIXELS = 200
_CAPTION = 18


def top_classes(percepts: xr.DataArray) -> pd.DataFrame:
    """One row a photo: ``item``, the likeliest ``leaf``, its ``name`` and its ``probability``."""
    top = percepts.values.argmax(axis=1)
    return pd.DataFrame(
        {
            "item": percepts["item"].values,
            "leaf": percepts["leaf"].values[top],
            "name": percepts["leaf_name"].values[top],
            "probability": percepts.values.max(axis=1),
        }
    )


def warn_of_doubtful(report: Report, top: pd.DataFrame) -> list[str]:
    """Name the photos that fit no class well, worst first, and return them."""
    doubtful = top[top["probability"] < DOUBTFUL].sort_values("probability")["item"].tolist()
    if doubtful:
        report.warn(
            f"{len(doubtful):,} of {len(top):,} photos fit no known class well (the likeliest has under "
            f"{DOUBTFUL:.0%}): {listed(doubtful, 5)}. If they show something that the classifier does not know, "
            "use names (--zero-shot, with everyday things or your own --taxonomy), train on your own classes "
            "(`blicket perceive --train`), or do without classes (--hypotheses learned)."
        )
    return doubtful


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
