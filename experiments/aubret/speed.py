"""How fast streams are built, and networks trained."""

import time
from itertools import islice

import numpy as np
import pandas as pd
import torch

import sequences
from perception.ssltt import Footage, Settings
from perception.ssltt.training import Schedule, Trainer


def measure() -> dict[str, float]:
    """Time the building of a stream and a training step, on made-up frames. Each time is a median.

    Returns
    -------
    dict
        ``stream_frames`` and ``stream_seconds``: a stream of at least 400,000 frames, with its pairs.
        ``small_step_seconds``: a step of the small preset. ``resnet50_step_seconds`` and ``resnet50_step_pairs``: a
        step of the paper preset with a smaller batch, 64 pairs on a GPU and 4 on a CPU. ``gpu``: 1 or 0.
    """
    frames, durations = _frames(n_objects=16_800), []
    for seed in range(3):
        start = time.perf_counter()
        pairs = sequences.build_stream(frames, seed=seed).pairs(seed=seed)
        durations.append(time.perf_counter() - start)
    gpu = torch.cuda.is_available()
    n_pairs = 64 if gpu else 4
    return {
        "stream_frames": len(pairs),
        "stream_seconds": float(np.median(durations)),
        "small_step_seconds": _step_seconds(Settings.preset("small", steps=22)),
        "resnet50_step_seconds": _step_seconds(Settings.preset("paper", steps=22 if gpu else 4, batch_size=n_pairs)),
        "resnet50_step_pairs": n_pairs,
        "gpu": float(gpu),
    }


def _frames(n_objects: int) -> pd.DataFrame:
    """Objects of 30 frames in 80 categories and 8 contexts, as in the paper."""
    objects, frame = np.divmod(np.arange(30 * n_objects), 30)
    names = {"object": objects, "category": objects % 80, "context": objects % 8}
    return pd.DataFrame(names).astype(str).assign(frame=frame, path=__file__)


def _step_seconds(settings: Settings) -> float:
    frames, size = _frames(n_objects=40), settings.image_size
    pixels = torch.randint(256, (len(frames), 3, size, size), dtype=torch.uint8, generator=torch.Generator())
    trainer, ends = Trainer(Schedule(frames, settings, seed=0), "auto"), []
    # The first step allocates memory and chooses kernels.
    for _ in islice(trainer.steps(Footage(frames, size, values=pixels)), 1, None):
        trainer.latest_losses()  # waits for a GPU
        ends.append(time.perf_counter())
    return float(np.median(np.diff(ends)))
