"""Frames as tensors: decoded once where they fit in memory, read by workers where they do not, and cropped."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from tqdm.auto import tqdm

from perception.devices import find_device, memory_advice
from perception.images import load_image
from perception.ssltt.network import Backbone
from perception.ssltt.settings import Settings
from perception.storage import read_tensors, write_tensors
from sequences.camera import WINDOW
from sequences.clips import require_columns

# A fixed size, since a job on a cluster may use far less memory than its machine has.
MAX_DECODED_BYTES = 2 * 10**9
WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Footage:
    """A table of frames, made ready for a network by `load_footage`. Many runs can share one.

    Attributes
    ----------
    frames
        The table. ``dataclasses.replace(footage, frames=...)`` gives the same rows other contexts.
    image_size
        Pixels per side.
    encoder
        The frozen encoder whose features stand in for the pixels, if any.
    values
        Pixels (frame, 3, side, side) or features (frame, feature); None where frames are read as they are needed.
    """

    frames: pd.DataFrame
    image_size: int
    encoder: str | None = None
    values: Tensor | None = None

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        held = (
            "read from disk"
            if self.values is None
            else f"as features of {self.encoder}"
            if self.encoder
            else "in memory"
        )
        return f"<Footage: {len(self):,} frames of {self.image_size} px, {held}>"


def load_footage(
    frames: pd.DataFrame,
    settings: Settings,
    *,
    cache: str | os.PathLike[str] | None = None,
    device: str = "auto",
    workers: int = 0,
    progress: bool = True,
) -> Footage:
    """Prepare frames once, so that all steps and all runs can share the work.

    Frames are decoded now if they then take at most 2 GB, and otherwise whenever they are needed. With a
    frozen pretrained encoder and no crops, their features are computed now.

    Parameters
    ----------
    frames
        A table from `sequences`.
    settings
        Only the encoder, the image size and the crops matter here.
    cache
        A ``.safetensors`` file in which to keep such features. It is made anew when the frames or the encoder change.
    device
        "auto", "cpu", "cuda" or "cuda:N".
    workers
        Processes that decode images. They are spawned, so a script needs ``if __name__ == "__main__":``.
    """
    require_columns(frames, "path")
    footage = Footage(frames.reset_index(drop=True), settings.image_size)
    if settings.fixed_features:
        features = _features(footage, settings, cache, find_device(device, apple=False), workers, progress)
        return replace(footage, encoder=settings.encoder, values=features)
    shape = (len(frames), 3, settings.image_size, settings.image_size)
    if math.prod(shape) > MAX_DECODED_BYTES:
        return footage
    pixels = torch.empty(shape, dtype=torch.uint8)
    for rows, batch in read_in_order(footage, workers, "Decoding" if progress else None):
        pixels[rows] = batch
    return replace(footage, values=pixels)


def ready_footage(
    frames: Footage | pd.DataFrame, settings: Settings, device: str, workers: int, progress: bool
) -> Footage:
    """Load a table of frames, or check that footage was loaded for these settings."""
    if isinstance(frames, pd.DataFrame):
        return load_footage(frames, settings, device=device, workers=workers, progress=progress)
    usable = (None, settings.encoder) if settings.fixed_features else (None,)
    if frames.image_size != settings.image_size or frames.encoder not in usable:
        raise ValueError(f"{frames!r} was loaded for other settings. Call load_footage with those of this run.")
    if frames.values is not None and len(frames.values) != len(frames):
        raise ValueError("The footage's table has gained or lost rows since it was loaded. Call load_footage again.")
    return frames


def read_batches(footage: Footage, batches: Iterable[np.ndarray], workers: int) -> Iterator[Tensor]:
    """Yield the pixels or features of each batch of rows, in order."""
    if footage.values is not None:
        yield from (footage.values.index_select(0, torch.from_numpy(rows)) for rows in batches)
        return
    # Forked workers can deadlock on another library's threads. The generator keeps torch's global one untouched.
    loader = DataLoader(
        _Decoder(footage.frames, footage.image_size),
        batch_size=None,
        sampler=batches,
        num_workers=workers,
        multiprocessing_context="spawn" if workers else None,
        generator=torch.Generator(),
    )
    for batch in loader:
        if isinstance(batch, Exception):
            raise batch
        yield batch


def read_in_order(footage: Footage, workers: int, task: str | None) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Yield all rows in batches with their pixels or features, under a progress bar if the `task` is named."""
    size = 1024 if footage.encoder else max(1, 2**20 // footage.image_size**2)
    batches = np.split(np.arange(len(footage)), range(size, len(footage), size))
    with tqdm(total=len(footage), desc=task, unit="frame", leave=False, disable=None if task else True) as bar:
        for rows, batch in zip(batches, read_batches(footage, batches, workers), strict=True):
            yield rows, batch
            bar.update(len(rows))


def to_pixels(image: Image.Image, size: int, window: Iterable[float] = WHOLE) -> Tensor:
    """Scale the central square of an RGB image's window to bytes of shape (3, size, size)."""
    left, top, right, bottom = np.multiply(list(window), image.size * 2)
    side = min(right - left, bottom - top)
    left, top = max((left + right - side) / 2, 0), max((top + bottom - side) / 2, 0)
    box = (left, top, min(left + side, image.width), min(top + side, image.height))
    square = image.resize((size, size), Image.Resampling.BICUBIC, box=box, reducing_gap=3)
    return torch.from_numpy(np.array(square)).permute(2, 0, 1)


def to_inputs(batch: Tensor, device: torch.device) -> Tensor:
    """Move a batch to the device, and turn bytes into values from 0 to 1."""
    batch = batch.to(device)
    return batch / 255 if batch.dtype == torch.uint8 else batch


def draw_crops(count: int, min_area: float, rng: np.random.Generator) -> np.ndarray:
    """Draw windows (left, top, width, height): an even share of the area, and an aspect from 3:4 to 4:3 that fits."""
    area = rng.uniform(min_area, 1, count)
    log_aspect = rng.uniform(-1, 1, count) * np.minimum(math.log(4 / 3), -np.log(area))
    sides = np.sqrt(area[:, None] * np.exp(log_aspect[:, None] * [1, -1]))
    return np.hstack([rng.random((count, 2)) * (1 - sides), sides])


def crop(images: Tensor, windows: np.ndarray) -> Tensor:
    """Scale each image's window up to the whole, bilinearly, as two matrix products over the batch."""
    size = images.shape[-1]
    edges = torch.as_tensor(windows, dtype=images.dtype, device=images.device)
    pixel = torch.arange(size, dtype=images.dtype, device=images.device)
    source = (edges[:, :2, None] * size + edges[:, 2:, None] * (pixel + 0.5) - 0.5).clamp(0, size - 1)
    across, down = functional.relu(1 - (source[..., None] - pixel).abs()).unbind(1)  # each (image, new, old)
    return down[:, None] @ (images.flatten(1, 2) @ across.mT).view_as(images)


def fingerprint(frames: pd.DataFrame, columns: list[str], *, file_times: bool = False) -> str:
    """Digest these columns, the camera's windows and the files' sizes."""
    table = frames[columns].copy()
    table[WINDOW] = _windows(frames)
    digest = hashlib.sha256(table.to_csv(index=False, float_format="%.9f", lineterminator="\n").encode())
    for path in frames["path"].unique():
        status = Path(path).stat()
        digest.update(f"{status.st_size},{status.st_mtime_ns if file_times else ''};".encode())
    return digest.hexdigest()


def _windows(frames: pd.DataFrame) -> np.ndarray:
    return frames[WINDOW].to_numpy() if WINDOW[0] in frames else np.tile(WHOLE, (len(frames), 1))


class _Decoder(Dataset[Tensor | Exception]):
    def __init__(self, frames: pd.DataFrame, size: int) -> None:
        self.paths, self.windows, self.size = frames["path"].tolist(), _windows(frames), size

    def __getitem__(self, rows: np.ndarray) -> Tensor | Exception:
        pixels = torch.empty((len(rows), 3, self.size, self.size), dtype=torch.uint8)
        opened = None
        # In the table's order, the frames filmed from one photo follow one another.
        for place in np.argsort(rows):
            if (path := self.paths[rows[place]]) != opened:
                try:
                    image, opened = load_image(path), path
                except (OSError, ValueError) as error:
                    # Raised in a worker, it would arrive wrapped in that worker's traceback.
                    return error
            pixels[place] = to_pixels(image, self.size, self.windows[rows[place]])
        return pixels


@memory_advice("the frozen encoder")
def _features(
    footage: Footage,
    settings: Settings,
    cache: str | os.PathLike[str] | None,
    device: torch.device,
    workers: int,
    progress: bool,
) -> Tensor:
    source = {
        "encoder": settings.encoder,
        "image_size": settings.image_size,
        "colours": "sRGB",
        "frames": fingerprint(footage.frames, ["path"], file_times=True),
    }
    if cache is not None and Path(cache).expanduser().exists():
        tensors, stored = read_tensors(cache, "ssltt-features")
        if stored == source:
            return tensors["features"]
    with torch.random.fork_rng(devices=[]):
        backbone = Backbone(settings, fetch_weights=True).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    features = torch.empty(len(footage), backbone.n_features)
    with torch.no_grad():
        for rows, batch in read_in_order(footage, workers, "Encoding" if progress else None):
            features[rows] = backbone(to_inputs(batch, device)).cpu()
    if cache is not None:
        write_tensors(cache, "ssltt-features", {"features": features}, source)
    return features
