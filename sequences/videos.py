"""Save a video's frames as upright images, since training reads frames in no order, and video is slow to seek in."""

import hashlib
import math
import os
import shutil
import warnings
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
import platformdirs
from PIL.Image import Image, Transpose

if TYPE_CHECKING:
    from av import VideoFrame

VIDEO_ENDINGS = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp"),
    *(".ogv", ".flv", ".ts", ".h264", ".h265"),
)
_VERSION = 1


def frames_of(video: str | os.PathLike[str], fps: float, side: int) -> list[str]:
    """Return the paths of a video's frames, which are decoded once and kept in the cache under its content."""
    with Path(video).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    cache = Path(os.environ.get("BLICKET_CACHE") or platformdirs.user_cache_dir("blicket"), "frames").absolute()
    folder = cache / f"{digest}-{fps:g}fps-{side}px-v{_VERSION}"
    if not _saved(folder):
        shutil.rmtree(folder, ignore_errors=True)
        # Not a TemporaryDirectory: on Windows, what is moved out of one may be read by its owner alone.
        (staged := cache / f".decoding-{uuid4().hex}").mkdir(parents=True)
        try:
            for number, image in enumerate(decode(Path(video), fps, side)):
                image.save(staged / f"{number:07}.jpg", quality=95)
            staged.rename(folder)
        except OSError:
            if not _saved(folder):  # Otherwise another process of the same job finished first.
                raise
        finally:
            shutil.rmtree(staged, ignore_errors=True)
    return _saved(folder)


def decode(video: Path, fps: float, side: int) -> Iterator[Image]:
    """Yield the first frame of each 1 / fps seconds by the frames' own times, as a player would show it."""
    try:
        import av
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f'Reading {video} needs PyAV. Run pip install ".[vision]" in the clone.') from error

    mend = "Copy it again, or remove it."
    # Before version 19, PyAV refuses a file whose tags are not UTF-8.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
    try:
        with av.open(str(video.absolute()), **lenient) as container:
            films = [one for one in container.streams.video if not one.disposition & one.disposition.attached_pic]
            if not films:
                raise ValueError(f"{video} holds no frames: it has no video track. {mend}")
            stream, first, last, tick = films[0], None, Fraction(0), None
            for frame in container.decode(stream):
                if frame.pts is None or frame.time_base is None:
                    raise ValueError(
                        f"{video} does not say when its frames were filmed. Give it a frame rate, as in "
                        "`ffmpeg -r 30 -i FILE clip.mp4`."
                    )
                last = frame.pts * frame.time_base
                first = last if first is None else first
                # Some containers round times to a millisecond.
                if tick != (tick := math.floor((last - first + 0.001) * fps)):
                    yield _as_shown(frame, stream.sample_aspect_ratio or 1, side)
            stated = (container.duration or 0) / av.time_base
    except av.FFmpegError as error:
        raise ValueError(
            f"{video} holds no frames that can be read, or is damaged ({error.strerror}). {mend}"
        ) from error
    if first is None:
        raise ValueError(f"{video} holds no frames. {mend}")
    if (filmed := float(last - first)) < 0.9 * stated - 2:
        warnings.warn(f"{video} is {stated:.0f} s long, but its frames end after {filmed:.0f} s.", stacklevel=2)


def _saved(folder: Path) -> list[str]:
    return sorted(map(str, folder.glob("*.jpg")))


def _as_shown(frame: "VideoFrame", pixel_aspect: Fraction | int, side: int) -> Image:
    """Return the frame with square pixels, a short side of at most ``side``, and turned as its display matrix says."""
    shape = np.array([float(frame.width * pixel_aspect), frame.height])
    width, height = np.rint(shape * min(1, side / shape.min())).astype(int).tolist()
    image = frame.to_image(width=width, height=height, interpolation="AREA")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    # The pixel (x, y) is shown at (a·x + c·y, b·x + d·y).
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
    if abs(b) > abs(a):
        image, a, d = image.transpose(Transpose.TRANSPOSE), c, b
    if a < 0:
        image = image.transpose(Transpose.FLIP_LEFT_RIGHT)
    return image.transpose(Transpose.FLIP_TOP_BOTTOM) if d < 0 else image
