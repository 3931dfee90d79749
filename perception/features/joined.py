"""Several encoders side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from perception.features.encoders import Encoder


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


def parts_of(encoder: Encoder) -> tuple[Encoder, ...]:
    """The encoders that were joined with ``+``, or else the encoder itself."""
    return encoder.parts if type(encoder) is JoinedEncoder else (encoder,)


def side_by_side(features: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([unit(part) for part in features]) / np.float32(np.sqrt(len(features)))


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1. One that is all zero stays so."""
    length = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(length > 0, length, 1)
