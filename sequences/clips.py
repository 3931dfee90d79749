"""List the frames of a folder of clips."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from sequences.videos import VIDEO_ENDINGS, frames_of

FRAME_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".jp2"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".hif"),
)
LAYOUTS = "CATEGORY/clip.mp4 (videos), CATEGORY/OBJECT/images/001.jpg (frames) or CATEGORY/photo.jpg (still photos)"
FPS = 4.0
SIDE = 256


def read_clips(
    root: str | os.PathLike[str], categories: Iterable[str] | None = None, *, fps: float = FPS, side: int = SIDE
) -> pd.DataFrame:
    """List every frame under a folder. No image is opened. Videos are decoded once, into the cache.

    Parameters
    ----------
    root
        Clips in MVImgNet's layout, ``CATEGORY/OBJECT/images/NNN.jpg``, where the ``images`` level may be left out.
        Frames are ordered by the numbers in their names, and names that contain "removed" are skipped. A photo
        directly in ``CATEGORY/`` or ``CATEGORY/images/`` is an object with one frame: see `simulate_camera`.
        A video there is an object, and the videos in ``CATEGORY/OBJECT/`` are one, unless it has frames.
    categories
        Read only these category folders. MVImgNet has millions of files.
    fps, side
        Of a video, at most ``fps`` frames per second are kept, shrunk to ``side`` pixels on their short side.

    Returns
    -------
    pandas.DataFrame
        One row per frame: ``path``, ``category``, ``object`` (its path under `root`) and ``frame`` (from 0).
    """
    if not 0 < fps <= 1000 or side < 16:
        raise ValueError(f"fps is {fps} and side is {side}. Give over 0 and up to 1,000, and 16 pixels or more.")
    root = Path(root)
    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder {str(root)!r}. Give a folder laid out as {LAYOUTS}.")
    names = _contents(root)[0]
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
    objects = [(category, *found) for category in names for found in _objects(root / category)]
    videos = [path for *_, paths in objects for path in paths if path.lower().endswith(VIDEO_ENDINGS)]
    decoded = {path: frames_of(path, fps, side) for path in tqdm(videos, "Videos", disable=None, leave=False, delay=1)}
    for category, name, files in objects:
        paths = [path for file in files for path in decoded.get(file, [file])]
        rows.extend((path, category, f"{category}/{name}", frame) for frame, path in enumerate(paths))
        if not paths:
            empty.append(f"{category}/{name}")
    if not rows:
        raise ValueError(f"{root} holds no frames. Lay it out as {LAYOUTS}.")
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
    """Each object's name, and its images or else its videos."""
    folders, photos, videos = _contents(category)
    if "images" in folders:
        folders.remove("images")
        photos += [f"images/{photo}" for photo in _contents(category / "images")[1]]
    # A video that shares its name with a folder of frames or a photo, as a phone's live photo does, shows that object.
    shown = {Path(photo).stem for photo in photos}
    for photo in photos:
        yield photo, [str(category / photo)]
    for name in folders:
        folder = category / name / "images" if (category / name / "images").is_dir() else category / name
        _, frames, own = _contents(folder)
        if files := [f"{folder}{os.sep}{file}" for file in frames or own if "removed" not in file]:
            shown.add(name)
        yield name, files
    yield from ((video, [str(category / video)]) for video in videos if Path(video).stem not in shown)


def _contents(folder: Path) -> tuple[list[str], list[str], list[str]]:
    """Return the names of the visible folders, images and videos, with 2 before 10."""
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    visible.sort(key=lambda entry: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name), entry.name))
    files = [entry.name for entry in visible if not entry.is_dir()]
    return (
        [entry.name for entry in visible if entry.is_dir()],
        [name for name in files if name.lower().endswith(FRAME_ENDINGS)],
        [name for name in files if name.lower().endswith(VIDEO_ENDINGS)],
    )
