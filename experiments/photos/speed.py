"""Time feature extraction beside the loop that a user would write with timm and a DataLoader."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd

import perception.requirements

# isort: split
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from perception.images import Images

_PLAIN_BATCH = 32
_ROUNDS = 3


def time_extraction(
    images: Images | None = None, encoder: str = "resnet18.a1_in1k", *, n_photos: int = 96, seed: int = 0
) -> pd.DataFrame:
    """Time each way on the same model and files: in turns, and the best of three rounds.

    Loading the model and starting the workers are left out for all. Ours starts from an empty cache each round.

    Parameters
    ----------
    images
        The first `n_photos` of these are used. By default, JPEGs of 500 × 375 pixels made from `seed`.
    encoder
        A timm model.

    Returns
    -------
    pandas.DataFrame
        ``method``, ``seconds``, ``photos_per_second``, and the ``largest_difference`` from our features.
    """
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        found = perception.find_images(images or _make_photos(scratch, n_photos, seed))
        photos = dict(islice(found.items(), n_photos))
        ours = perception.load_encoder(encoder)
        model = timm.create_model(encoder, pretrained=True, num_classes=0).eval().to(ours.device)
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        dataset = _Files(list(photos.values()), transform)
        workers = torch.get_num_threads()
        # Spawned, because a fork deadlocks once JAX is running.
        parallel = DataLoader(
            dataset, _PLAIN_BATCH, num_workers=workers, multiprocessing_context="spawn", persistent_workers=True
        )
        list(parallel)
        caches = (scratch / f"{number}.sqlite" for number in count())
        methods: dict[str, Callable[[], np.ndarray]] = {
            "blicket": lambda: perception.extract_features(photos, ours, cache=next(caches)).values,
            "timm DataLoader": partial(_plain_loop, model, DataLoader(dataset, _PLAIN_BATCH), ours.device),
            f"timm DataLoader, {workers} workers": partial(_plain_loop, model, parallel, ours.device),
        }
        seconds, features = dict.fromkeys(methods, np.inf), {}
        for _ in range(_ROUNDS):
            for name, method in methods.items():
                start = time.perf_counter()
                features[name] = method()
                seconds[name] = min(seconds[name], time.perf_counter() - start)
    table = pd.DataFrame({"method": list(methods), "seconds": list(seconds.values())})
    return table.assign(
        photos_per_second=len(photos) / table["seconds"],
        largest_difference=[np.abs(values - features["blicket"]).max() for values in features.values()],
    )


@dataclass
class _Files(Dataset):
    paths: list[Path]
    transform: Callable[[Image.Image], torch.Tensor]

    def __getitem__(self, index: int) -> torch.Tensor:
        with Image.open(self.paths[index]) as image:
            return self.transform(image.convert("RGB"))

    def __len__(self) -> int:
        return len(self.paths)


def _plain_loop(model: torch.nn.Module, loader: DataLoader, device: torch.device) -> np.ndarray:
    with torch.inference_mode():
        return torch.cat([model(batch.to(device)).cpu() for batch in loader]).numpy()


def _make_photos(folder: Path, n_photos: int, seed: int) -> Path:
    generator = np.random.default_rng(seed)
    for number in range(n_photos):
        blotches = Image.fromarray(generator.integers(256, size=(75, 100, 3), dtype=np.uint8))
        blotches.resize((500, 375)).save(folder / f"{number}.jpg", quality=90)
    return folder
