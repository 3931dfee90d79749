"""A run's whole state in one file, which is also the trained encoder."""

import os
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn

from perception.ssltt.footage import to_pixels
from perception.ssltt.network import Network
from perception.ssltt.settings import Settings
from perception.storage import read_tensors, write_tensors

FORMAT = "ssltt-checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    """All that a run needs to go on. It holds no random state: each step's draws follow from the seed."""

    settings: Settings
    seed: int
    categories: list[str]
    frames: str  # their fingerprint
    scaler: dict[str, Any]
    network: dict[str, Tensor]
    optimizer: dict[str, Tensor]  # named PARAMETER_NUMBER.MOMENT
    losses: dict[str, Tensor]  # one value per step

    @property
    def log(self) -> pd.DataFrame:
        log = pd.DataFrame({name: self.losses[name].numpy() for name in sorted(self.losses, reverse=True)})
        return log.set_axis(pd.RangeIndex(1, len(log) + 1, name="step"))

    def write(self, path: str | os.PathLike[str]) -> None:
        tensors = {f"{group}.{name}": value for group in _GROUPS for name, value in getattr(self, group).items()}
        rest = {name: value for name, value in vars(self).items() if name not in _GROUPS}
        write_tensors(path, FORMAT, tensors, rest | {"settings": asdict(self.settings)})

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Checkpoint":
        tensors, rest = read_tensors(path, FORMAT)
        groups: dict[str, dict[str, Tensor]] = {group: {} for group in _GROUPS}
        for key, value in tensors.items():
            group, name = key.split(".", 1)
            groups[group][name] = value
        rest.update(groups, settings=Settings(**rest["settings"]))
        return cls(**rest)


_GROUPS = ("network", "optimizer", "losses")


class Encoder(nn.Module):
    """One layer of a trained network. `transform` turns a PIL image into one of its inputs."""

    def __init__(self, network: Network, layer: str) -> None:
        super().__init__()
        self.network, self.layer = network, layer
        self.transform = partial(_transform, size=network.settings.image_size)

    def forward(self, images: Tensor) -> Tensor:
        return self.network.layers(images)[self.layer]


def load_encoder(path: str | os.PathLike[str], layer: str = "representation") -> Encoder:
    """Load a checkpoint as an image encoder.

    Parameters
    ----------
    path
        A file that `train` wrote.
    layer
        "representation" (the encoder f); "ssltt1", "ssltt2" or "ssltt_output" (the temporal head); "vla1", "vla2" or
        "vla_output" (the label head). A head exists only where its loss was trained.

    Returns
    -------
    torch.nn.Module
        In evaluation mode, from a batch of images to features. Its ``transform`` turns a PIL image into a tensor.
    """
    network = load_network(path)
    if layer not in network.layer_names:
        raise ValueError(f"{path} has no layer {layer!r}. Choose from {', '.join(network.layer_names)}.")
    return Encoder(network, layer).eval()


def load_network(path: str | os.PathLike[str]) -> Network:
    """Load a checkpoint's network in evaluation mode. Nothing is downloaded."""
    checkpoint = Checkpoint.read(path)
    with torch.random.fork_rng(devices=[]):
        network = Network(checkpoint.settings, len(checkpoint.categories), fetch_weights=False)
    network.load_state_dict(checkpoint.network)
    return network.eval()


def _transform(image: Image.Image, size: int) -> Tensor:
    return to_pixels(image.convert("RGB"), size) / 255
