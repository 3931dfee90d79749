"""An encoder: a network together with the preprocessing that it expects."""

import copy
import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from perception.devices import Device
from perception.features.runner import Runner

DEFAULT_ENCODER = "resnet50.a1_in1k"
DEFAULT_IMAGE_TEXT = "google/siglip-base-patch16-224"
# The relative error between two probes of one encoder. Other hardware and half precision stay well within it, and
# other weights or another image size do not.
SAME_ENCODER = 0.05


class Encoder:
    """A frozen network and its preprocessing, on the GPU where there is one.

    Parameters
    ----------
    module
        Maps a batch of images to one tensor of features per image, without randomness. It is copied, so yours is left
        as it is.
    transform
        Maps an RGB ``PIL.Image`` to a tensor of a fixed shape, without randomness.
    name
        What reports call it. The module's class by default.
    device
        ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"mps"``. By default a GPU is used if there is one,
        and if it gives a test image the same features as the CPU does.

    Examples
    --------
    >>> import torch
    >>> from torchvision import transforms
    >>> import perception
    >>> resize = transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()])
    >>> perception.Encoder(torch.nn.AdaptiveAvgPool2d(2), resize).n_features
    12
    """

    def __init__(
        self,
        module: nn.Module,
        transform: Callable[[Image.Image], torch.Tensor],
        *,
        name: str | None = None,
        device: Device = None,
    ) -> None:
        self.name = name or type(module).__name__
        self.transform = transform
        self.test_card = test_card = transform(_test_card())[None]
        if not torch.equal(test_card[0], transform(_test_card())):
            raise ValueError(f"The transform of {self.name} is random. Give the one that is used for evaluation.")
        self.image_size = int(test_card.shape[-1])
        self.runner = Runner(copy.deepcopy(module).cpu(), test_card, self.name, device)
        self.module, self.device, self.probe = self.runner.module, self.runner.device, self.runner.probe

    @property
    def n_features(self) -> int:
        """The length of one photo's features."""
        return len(self.probe)

    def __call__(self, batch: torch.Tensor) -> np.ndarray:
        """Map transformed images to float32 features of shape ``(batch, n_features)``."""
        return self.runner(batch)

    def __repr__(self) -> str:
        return f"Encoder({self.name!r}, {self.image_size} px, {self.n_features} features, on {self.device})"

    @cached_property
    def digest(self) -> str:
        """A hash of the weights and the preprocessing. A change of code shows in `probe`, the test image's features."""
        return weights_digest(self.module, self.test_card)

    @property
    def attrs(self) -> dict[str, Any]:
        """What features and classifiers record of their encoder, so that it can be loaded again and recognised."""
        return {"encoder": self.name, "image_size": self.image_size, "encoder_probe": self.probe}


class TimmFeatures(nn.Module):
    """A timm model up to its last layer, which is kept for `perception.pretrained_classifier`."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.model.forward_head(self.model.forward_features(images), pre_logits=True)  # type: ignore[operator]


def weights_digest(module: nn.Module, test_input: torch.Tensor) -> str:
    """Hash a network's weights together with its test input, in which any change of preprocessing shows."""
    digest = hashlib.sha256(test_input.numpy().tobytes())
    for name, value in module.state_dict().items():
        if isinstance(value, torch.Tensor):
            digest.update(name.encode())
            digest.update(value.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _test_card() -> Image.Image:
    """A fixed, oblong, colourful image, on which any change of resizing, cropping or network shows."""
    y, x, colour = np.indices((211, 293, 3))
    return Image.fromarray(((x * x // 31 + y * y * (colour + 1) // 53 + x * y // 17 + 85 * colour) % 256).astype("u1"))
