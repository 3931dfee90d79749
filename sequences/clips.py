"""List the frames of a folder of clips."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

FRAME_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".gif", ".ppm", ".pgm")
LAYOUTS = "CATEGORY/OBJECT/images/001.jpg (clips) or CATEGORY/photo.jpg (still photos)"


def read_clips(root: str | os.PathLike[str], categories: Iterable[str] | None = None) -> pd.DataFrame:
    """List every frame under a folder, without opening any.

    Parameters
    ----------
    root
        Clips in MVImgNet's layout, ``CATEGORY/OBJECT/images/NNN.jpg``, where the ``images`` level may be left out.
        Frames are ordered by the numbers in their names, and names that contain "removed" are skipped. A photo
        directly in ``CATEGORY/`` or ``CATEGORY/images/`` is an object with one frame: see `simulate_camera`.
    categories
        Read only these category folders. MVImgNet has millions of files.

    Returns
    -------
    pandas.DataFrame
        One row a frame: ``path``, ``category``, ``object`` (its path under `root`) and ``frame`` (from 0).
    """
    root = Path(root)
    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder {str(root)!r}. Give a folder laid out as {LAYOUTS}.")
    names, _ = _contents(root)
    if categories is not None:
        wanted = {str(category) for category in categories}
        if names and wanted.isdisjoint(names):
            raise ValueError(
                f"{root} has no folder for any of the categories asked for, such as {min(wanted, default='')!r}. "
                f"Its folders are named like {names[0]!r}: name the categories as the folders are named."
            )
        names = [name for name in names if name in wanted]

    rows: list[tuple[str, str, str, int]] = []
    empty = []
    for category in names:
        for name, paths in _objects(root / category):
            rows.extend((path, category, f"{category}/{name}", frame) for frame, path in enumerate(paths))
            if not paths:
                empty.append(f"{category}/{name}")
    if not rows:
        raise ValueError(f"{root} holds no frames. Lay it out as {LAYOUTS}, with videos saved as numbered frames.")
    if empty:
        warnings.warn(f"{len(empty)} object folder(s) hold no frames, such as {empty[0]!r}; left out.", stacklevel=2)
    return pd.DataFrame(rows, columns=["path", "category", "object", "frame"])


def require_columns(frames: pd.DataFrame, *columns: str) -> None:
    """Refuse a table of frames that is empty, or lacks one of `columns` or a value in it."""
    for column in columns:
        if column not in frames or frames[column].isna().any():
            source = "select_objects" if column == "context" else "read_clips"
            raise ValueError(f"Each frame needs a value in the column {column!r}, which sequences.{source} gives.")
    if frames.empty:
        raise ValueError("The table of frames is empty. Give at least one object.")


def _objects(category: Path) -> Iterator[tuple[str, list[str]]]:
    folders, photos = _contents(category)
    if "images" in folders:
        folders.remove("images")
        photos += [f"images/{photo}" for photo in _contents(category / "images")[1]]
    for photo in photos:
        yield photo, [str(category / photo)]
    for name in folders:
        folder = category / name / "images" if (category / name / "images").is_dir() else category / name
        yield name, [f"{folder}{os.sep}{frame}" for frame in _contents(folder)[1] if "removed" not in frame]


def _contents(folder: Path) -> tuple[list[str], list[str]]:
    """Return the names of the visible folders and of the images, with 2 before 10."""
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    visible.sort(key=lambda entry: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name), entry.name))
    folders = [entry.name for entry in visible if entry.is_dir()]
    return folders, [
        entry.name for entry in visible if entry.name.lower().endswith(FRAME_ENDINGS) and not entry.is_dir()
    ]
