"""An encoder whose cosines follow people's similarities. `perception.align` fits it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from perception.features.encoders import SAME_ENCODER, Encoder
from perception.features.joined import JoinedEncoder, side_by_side, unit
from perception.features.runner import same_probe
from perception.storage import read_tensors, write_tensors

ALIGNED_FORMAT = "aligned-encoder"


class AlignedMap(NamedTuple):
    """A ridge regression from features to an embedding of length 1, in the rated photos' principal axes.

    The predicted embedding is shorter than 1 where the regression is unsure. A share of the missing length is given to
    the part of the photo's features that the rated photos do not explain, so that two photos which are new in the same
    way come out alike. Read as a Gaussian process (Rasmussen & Williams 2006, chapter 2), the first part is the
    posterior mean, and the cosines of the second part are the posterior correlations.
    """

    centre: np.ndarray  # (feature,)
    axes: np.ndarray  # (feature, axis), orthonormal
    slopes: np.ndarray  # (axis, dimension), by least squares
    intercept: np.ndarray  # (dimension,)
    kept: np.ndarray  # (axis,): the share of each slope that the penalty leaves
    novelty: np.ndarray  # (1,): the share of the missing length that is filled

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Map (photo, feature) to rows of length 1."""
        centred = features - self.centre
        scores = centred @ self.axes
        predicted = (scores * self.kept) @ self.slopes + self.intercept
        new = unit(centred - (scores * (1 - np.sqrt(1 - self.kept))) @ self.axes.T)
        rest = np.sqrt(self.novelty * (1 - np.square(predicted).sum(axis=1, keepdims=True)).clip(0))
        return unit(np.hstack([predicted, rest * new]))


class AlignedEncoder(JoinedEncoder):
    """Joined encoders, followed by a map."""

    def __init__(self, parts: Sequence[Encoder], mapping: AlignedMap, name: str) -> None:
        self.mapping = AlignedMap(*(np.ascontiguousarray(array, np.float32) for array in mapping))
        super().__init__(parts, name)

    def combine(self, features: Sequence[np.ndarray]) -> np.ndarray:
        return self.mapping(side_by_side(features))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Store the map. Each part is stored as its name and its probe, by which a change of its weights is noticed."""
        arrays = self.mapping._asdict() | {f"probe.{number}": part.probe for number, part in enumerate(self.parts)}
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
        return cls(parts, AlignedMap(*(tensors[name].numpy().copy() for name in AlignedMap._fields)), name=path)


def _from_anywhere(name: str) -> str:
    """Make the name of a file or folder absolute, so that it is found from any working folder."""
    prefix, path = ("local-dir:", name.removeprefix("local-dir:")) if name.startswith("local-dir:") else ("", name)
    on_disk = ".safetensors" in path or Path(path, "config.json").expanduser().exists()
    return prefix + str(Path(path).expanduser().absolute()) if on_disk else name
