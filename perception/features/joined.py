"""Encoders that are made of others: several side by side, and a linear map of them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from perception.features.encoders import SAME_ENCODER, Encoder, same_probe
from perception.storage import read_tensors, write_tensors

ALIGNED_FORMAT = "aligned-encoder"


class JoinedEncoder(Encoder):
    """The parts' features side by side, so scaled that the cosine of two photos is the mean of the parts' cosines."""

    def __init__(self, parts: Sequence[Encoder], name: str | None = None) -> None:
        self.parts = tuple(parts)
        self.name = name or "+".join(part.name for part in parts)
        self.module = torch.nn.ModuleList(part.module for part in parts)
        self.transform = self._side_by_side
        self.device = parts[0].device
        self.test_card = torch.cat([part.test_card.flatten(1) for part in parts], dim=1)
        self.image_size = max(part.image_size for part in parts)
        self.probe = self.combine([part.probe[None] for part in parts])[0]

    def __call__(self, batch: torch.Tensor) -> np.ndarray:
        own = batch.split([part.test_card.numel() for part in self.parts], dim=1)
        return self.combine(
            [part(pixels.reshape(-1, *part.test_card.shape[1:])) for part, pixels in zip(self.parts, own, strict=True)]
        )

    @property
    def attrs(self) -> dict[str, Any]:
        same_size = all(part.image_size == self.image_size for part in self.parts)
        return {name: value for name, value in super().attrs.items() if same_size or name != "image_size"}

    def combine(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """Map each part's features, (photo, feature), to this encoder's."""
        return side_by_side(features)

    def _side_by_side(self, image: Image.Image) -> torch.Tensor:
        return torch.cat([part.transform(image).flatten() for part in self.parts])


class AlignedEncoder(JoinedEncoder):
    """A linear map of joined features, under which the cosine of two photos follows people's similarity."""

    def __init__(self, parts: Sequence[Encoder], weights: np.ndarray, bias: np.ndarray, name: str) -> None:
        """``weights`` is (joined feature, feature)."""
        self.weights, self.bias = weights.astype(np.float32), bias.astype(np.float32)
        super().__init__(parts, name)

    def combine(self, features: Sequence[np.ndarray]) -> np.ndarray:
        return unit(side_by_side(features) @ self.weights + self.bias)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Store the map. The parts are stored by name, with what tells them from others of that name."""
        arrays = {"weights": self.weights, "bias": self.bias}
        arrays |= {f"probe.{number}": part.probe for number, part in enumerate(self.parts)}
        parts = [{"encoder": _from_anywhere(part.name), "image_size": part.image_size} for part in self.parts]
        write_tensors(path, ALIGNED_FORMAT, {name: torch.tensor(x) for name, x in arrays.items()}, {"parts": parts})

    @classmethod
    def read(cls, path: str, load: Callable[[str, int], Encoder]) -> "AlignedEncoder":
        """``load`` maps a part's name and image size to its encoder."""
        tensors, description = read_tensors(path, ALIGNED_FORMAT)
        parts = [load(part["encoder"], part["image_size"]) for part in description["parts"]]
        for number, part in enumerate(parts):
            if not same_probe(tensors[f"probe.{number}"].numpy(), part.probe, SAME_ENCODER):
                raise ValueError(f"{part.name} has changed since {path} was aligned on it. Restore it, or align again.")
        return cls(parts, tensors["weights"].numpy(), tensors["bias"].numpy(), name=path)


def parts_of(encoder: Encoder) -> tuple[Encoder, ...]:
    """The encoders that were joined with ``+``, or else the encoder itself."""
    joined = isinstance(encoder, JoinedEncoder) and not isinstance(encoder, AlignedEncoder)
    return encoder.parts if joined else (encoder,)  # type: ignore[attr-defined]


def side_by_side(features: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([unit(part) for part in features]) / np.float32(np.sqrt(len(features)))


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1. One that is all zero stays so."""
    length = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(length > 0, length, 1)


def _from_anywhere(name: str) -> str:
    """A name that holds in any working folder."""
    prefix, path = ("local-dir:", name.removeprefix("local-dir:")) if name.startswith("local-dir:") else ("", name)
    on_disk = ".safetensors" in path or Path(path, "config.json").expanduser().exists()
    return prefix + str(Path(path).expanduser().absolute()) if on_disk else name
