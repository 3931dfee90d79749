"""Run an encoder over photos, a batch at a time, computing only what the cache lacks."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import psutil
import torch
import xarray as xr
from tqdm.auto import tqdm

from perception.features.cache import default_path, open_cache
from perception.features.encoders import DEFAULT_ENCODER, Encoder, as_encoder
from perception.images import Images, find_images, load_image

Cache = bool | str | os.PathLike[str]

_MAX_READERS = 16
# A CPU is fastest while a batch's feature maps stay in its caches, a GPU when it is full.
_CPU_BATCH_PIXELS = 16 * 224**2
_GPU_BATCH_PIXELS = 128 * 224**2
_MAX_BATCH = 512


def extract_features(
    images: Images,
    encoder: str | Encoder = DEFAULT_ENCODER,
    *,
    cache: Cache = True,
    batch_size: int | None = None,
) -> xr.DataArray:
    """Compute the features of photos, with a progress bar where there is a terminal.

    Parameters
    ----------
    images
        Whatever `find_images` takes.
    encoder
        An `Encoder`, or a name for `load_encoder`.
    cache
        True for the user's cache, a file of your own, or False. Each batch is stored as it is finished, under
        the content of its photos: a stopped run goes on, and a changed photo is computed again.
    batch_size
        Photos a batch. By default it follows from the device and the image size.

    Returns
    -------
    xarray.DataArray
        float32 over ``(item, feature)``. Where it would take over a quarter of the free memory, it is mapped
        from a temporary file.
    """
    photos = find_images(images)
    encoder = as_encoder(encoder)
    if batch_size is None:
        pixels = _CPU_BATCH_PIXELS if encoder.device.type == "cpu" else _GPU_BATCH_PIXELS
        batch_size = int(np.clip(pixels // encoder.image_size**2, 1, _MAX_BATCH))
    elif batch_size < 1:
        raise ValueError(f"The batch size is {batch_size}. Give 1 or more.")
    paths = list(photos.values())
    features = _allocate(len(paths), encoder.n_features)
    with (
        open_cache(default_path() if cache is True else Path(cache), encoder) if cache else nullcontext() as store,
        ThreadPoolExecutor(min(torch.get_num_threads(), _MAX_READERS)) as readers,
        tqdm(total=len(paths), desc=encoder.name, unit="photo", disable=None, leave=False, delay=1) as progress,
    ):
        hashes: dict[int, bytes] = {}
        missing = []
        for row, path in enumerate(paths):
            if store:
                hashes[row] = _content_hash(path)
            if store and (known := store.get(hashes[row])) is not None:
                features[row] = known
                progress.update()
            else:
                missing.append(row)
        groups = [missing[start : start + batch_size] for start in range(0, len(missing), batch_size)]
        batches = _read_batches([[paths[row] for row in rows] for rows in groups], encoder, readers)
        for rows, batch in zip(groups, batches, strict=True):
            features[rows] = computed = encoder(batch)
            if not (finite := np.isfinite(computed).all(axis=1)).all():
                raise ValueError(
                    f"{encoder.name} gives NaN or infinity for {paths[rows[finite.argmin()]]}. Check its weights."
                )
            if store:
                store.put([hashes[row] for row in rows], computed)
            progress.update(len(rows))
    return xr.DataArray(
        features, dims=("item", "feature"), coords={"item": list(photos)}, name="features", attrs=encoder.attrs
    )


def _read_batches(groups: list[list[Path]], encoder: Encoder, readers: Executor) -> Iterator[torch.Tensor]:
    """Decode in threads: worker processes would fork, which deadlocks once JAX is running."""

    def read(path: Path) -> torch.Tensor:
        image = encoder.transform(load_image(path))
        if image.shape != encoder.test_card.shape[1:]:
            raise ValueError(f"The transform of {encoder.name} gives photos different shapes. Add a resize and a crop.")
        return image

    # A GPU works while the next batch is read. On a CPU that would take cores from the network's own threads.
    ahead = 0 if encoder.device.type == "cpu" else 1
    started = [readers.map(read, group) for group in groups[:ahead]]
    for index in range(len(groups)):
        started += [readers.map(read, group) for group in groups[index + ahead : index + ahead + 1]]
        yield torch.stack(list(started.pop(0)))


def _content_hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _allocate(n_photos: int, n_features: int) -> np.ndarray:
    if 4 * n_photos * n_features <= psutil.virtual_memory().available / 4:
        return np.empty((n_photos, n_features), np.float32)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float32, "w+", shape=(n_photos, n_features))
