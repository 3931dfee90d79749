"""The vectors that an image-text model gives to sentences. Only those that are not stored anywhere are computed."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import nn

from perception.devices import CPU, Device
from perception.features.cache import Cache, open_cache
from perception.features.encoders import weights_digest
from perception.features.extraction import progress_bar
from perception.features.runner import Runner, same_probe

# The default model's vectors for the everyday taxonomy, which take minutes to compute. scripts/everyday_vectors.py
# writes the file.
EVERYDAY_VECTORS = Path(__file__).parent.parent / "data" / "everyday-vectors.npz"

_SAME_MODEL = 1e-3
_TEST_TEXT = "A quick brown fox, or Vulpes vulpes: it jumps over 2 lazy dogs."
_CPU_BATCH, _GPU_BATCH = 32, 512


class TextEncoder:
    """A frozen network from tokens to vectors, together with the function that turns texts into its tokens."""

    def __init__(
        self, module: nn.Module, tokens: Callable[[Sequence[str]], torch.Tensor], name: str, device: Device
    ) -> None:
        self.tokens, self.name = tokens, name
        self.runner = Runner(module, tokens([_TEST_TEXT]), name, device)
        self.probe = self.runner.probe

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return self.runner(self.tokens(texts))

    @cached_property
    def digest(self) -> str:
        return weights_digest(self.runner.module, self.tokens([_TEST_TEXT]))


def text_vectors(texts: Sequence[str], encoder: TextEncoder, cache: Cache) -> np.ndarray:
    """Return an array ``(text, feature)``. The vectors that come with blicket serve only the model that made them."""
    vectors = {}
    with np.load(EVERYDAY_VECTORS) as file:
        if same_probe(file["probe"], encoder.probe, _SAME_MODEL):
            vectors = dict(zip(file["texts"].tolist(), file["vectors"].astype(np.float32), strict=True))
    if missing := [text for text in texts if text not in vectors]:
        vectors |= computed_vectors(missing, encoder, cache)
    return np.stack([vectors[text] for text in texts])


def computed_vectors(texts: Sequence[str], encoder: TextEncoder, cache: Cache) -> dict[str, np.ndarray]:
    """Return each text's vector. Each batch is cached as it is finished, so a stopped run can go on."""
    keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
    size = _CPU_BATCH if encoder.runner.device == CPU else _GPU_BATCH
    with open_cache(cache, encoder) as store:
        stored = {text: store.get(key) for text, key in keys.items()} if store else {}
        vectors = {text: vector for text, vector in stored.items() if vector is not None}
        missing = [text for text in keys if text not in vectors]
        with progress_bar(len(missing), "Reading the names", "name") as progress:
            for batch in (missing[start : start + size] for start in range(0, len(missing), size)):
                computed = encoder(batch)
                if store:
                    store.put([keys[text] for text in batch], computed)
                vectors.update(zip(batch, computed, strict=True))
                progress.update(len(batch))
    return vectors
