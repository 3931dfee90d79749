"""Vectors of texts, computed only where the cache lacks them."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import nn

from perception.features.cache import Cache, open_cache
from perception.features.encoders import weights_digest
from perception.features.extraction import progress_bar

_TEST_TEXT = "A quick brown fox, or Vulpes vulpes: it jumps over 2 lazy dogs."
_CPU_BATCH, _GPU_BATCH = 32, 512


class TextEncoder:
    """A frozen network from tokens to vectors, and the function from texts to its tokens."""

    def __init__(
        self, module: nn.Module, tokens: Callable[[Sequence[str]], torch.Tensor], name: str, device: torch.device
    ) -> None:
        self.module, self.tokens, self.name, self.device = module.eval().to(device), tokens, name, device
        self.probe = self([_TEST_TEXT])[0]

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        with torch.inference_mode():
            return self.module(self.tokens(texts).to(self.device)).float().cpu().numpy()

    @cached_property
    def digest(self) -> str:
        return weights_digest(self.module, self.tokens([_TEST_TEXT]))


def text_vectors(texts: Sequence[str], encoder: TextEncoder, cache: Cache) -> np.ndarray:
    """Return (text, feature). Each batch is stored as it is finished, so a stopped run goes on."""
    keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
    size = _CPU_BATCH if encoder.device.type == "cpu" else _GPU_BATCH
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
    return np.stack([vectors[text] for text in texts])
