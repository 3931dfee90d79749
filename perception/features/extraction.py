"""Run an encoder over photos, one batch at a time, computing only what the cache lacks."""

import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import torch
import xarray as xr
from tqdm.auto import tqdm

from perception.devices import CPU
from perception.features.cache import Cache, open_cache
from perception.features.encoders import DEFAULT_ENCODER, Encoder
from perception.features.joined import JoinedEncoder
from perception.features.lookup import as_encoder
from perception.images import Images, find_images, load_image, photo_digest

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
    """Compute the features of photos, with a progress bar.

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
        Photos per batch. By default it follows from the device and the image size. A batch that is too large for the
        GPU is halved until it fits.

    Returns
    -------
    xarray.DataArray
        float32 over ``(item, feature)``. Where it would take over a quarter of the free memory, it is mapped
        from a temporary file.

    Examples
    --------
    >>> from PIL import Image
    >>> import perception
    >>> Image.new("RGB", (64, 64), "red").save("red.png")
    >>> perception.extract_features("red.png", "gist").shape
    (1, 960)
    """
    photos = find_images(images)
    encoder = as_encoder(encoder)
    features = _compute(list(photos.values()), encoder, cache, batch_size)
    return xr.DataArray(
        features, dims=("item", "feature"), coords={"item": list(photos)}, name="features", attrs=encoder.attrs
    )


def progress_bar(total: int, name: str, unit: str) -> tqdm:
    """Return a progress bar that updates at once on a terminal, and twice a minute in a log file."""
    delay, interval = (1, 0.1) if sys.stderr.isatty() else (10, 30)
    return tqdm(total=total, desc=name, unit=unit, leave=False, delay=delay, mininterval=interval, maxinterval=60)


def _compute(paths: list[Path], encoder: Encoder, cache: Cache, batch_size: int | None) -> np.ndarray:
    if isinstance(encoder, JoinedEncoder):  # Each part is cached by itself, and so serves in any combination.
        parts = [_compute(paths, part, cache, batch_size) for part in encoder.parts]
        features = _allocate(len(paths), encoder.n_features)
        for span in (slice(start, start + _MAX_BATCH) for start in range(0, len(paths), _MAX_BATCH)):
            features[span] = encoder.combine([part[span] for part in parts])
        return features
    if batch_size is None:
        pixels = _CPU_BATCH_PIXELS if encoder.device == CPU else _GPU_BATCH_PIXELS
        batch_size = int(np.clip(pixels // encoder.image_size**2, 1, _MAX_BATCH))
    elif batch_size < 1:
        raise ValueError(f"The batch size is {batch_size}. Give 1 or more.")
    features = _allocate(len(paths), encoder.n_features)
    with (
        open_cache(cache, encoder) as store,
        ThreadPoolExecutor(min(torch.get_num_threads(), _MAX_READERS)) as readers,
        progress_bar(len(paths), encoder.name, "photo") as progress,
    ):
        hashes: dict[int, bytes] = {}
        missing = []
        for row, path in enumerate(paths):
            if store:
                hashes[row] = photo_digest(path)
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
    return features


def _read_batches(groups: list[list[Path]], encoder: Encoder, readers: Executor) -> Iterator[torch.Tensor]:
    """Decode in threads: worker processes would fork, which deadlocks once JAX is running."""

    def read(path: Path) -> torch.Tensor:
        image = encoder.transform(load_image(path))
        if image.shape != encoder.test_card.shape[1:]:
            raise ValueError(f"The transform of {encoder.name} gives photos different shapes. Add a resize and a crop.")
        return image

    # A GPU works while the next batch is read. On a CPU that would take cores from the network's own threads.
    ahead = 0 if encoder.device == CPU else 1
    started = [readers.map(read, group) for group in groups[:ahead]]
    for index in range(len(groups)):
        started += [readers.map(read, group) for group in groups[index + ahead : index + ahead + 1]]
        yield torch.stack(list(started.pop(0)))


def _allocate(n_photos: int, n_features: int) -> np.ndarray:
    if 4 * n_photos * n_features <= psutil.virtual_memory().available / 4:
        return np.empty((n_photos, n_features), np.float32)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float32, "w+", shape=(n_photos, n_features))
