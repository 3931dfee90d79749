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

DEFAULT_ENCODER = "resnet50.a1_in1k"
DEFAULT_IMAGE_TEXT = "google/siglip-base-patch16-224"
# Other hardware and mixed precision stay well within this; other weights or another image size do not.
SAME_ENCODER = 0.05


class Encoder:
    """A frozen network and its preprocessing, on the GPU where there is one.

    Parameters
    ----------
    module
        Maps a batch of images to one tensor of features an image. It is copied, so yours is left as it is.
    transform
        Maps an RGB ``PIL.Image`` to a tensor of a fixed shape, without randomness.
    name
        What reports call it. The module's class by default.
    device
        Where to run, such as ``"cpu"`` or ``"cuda:1"``.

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
        device: str | torch.device | None = None,
    ) -> None:
        self.name = name or type(module).__name__
        self.transform = transform
        self.device = torch.device(device or best_device())
        self.module = copy.deepcopy(module).eval().requires_grad_(False).to(self.device)
        self.test_card = test_card = transform(_test_card())[None]
        if not torch.equal(test_card[0], transform(_test_card())):
            raise ValueError(f"The transform of {self.name} is random. Give the one that is used for evaluation.")
        self.image_size = int(test_card.shape[-1])
        try:
            self._use_layout(torch.channels_last)
            self.probe = self(test_card)[0]
        except RuntimeError:  # a module that calls view() on its feature maps needs the plain layout
            self._use_layout(torch.contiguous_format)
            self.probe = self(test_card)[0]

    @property
    def n_features(self) -> int:
        """The length of one photo's features."""
        return len(self.probe)

    def __call__(self, batch: torch.Tensor) -> np.ndarray:
        """Map transformed images to float32 features of shape ``(batch, n_features)``."""
        batch = batch.to(self.device, memory_format=self._layout)
        features = self._forward(batch, half=self.device.type == "cuda")
        if self.device.type == "cuda" and not features.isfinite().all():  # float16 overflows in a few networks
            features = self._forward(batch, half=False)
        return features.reshape(len(batch), -1).float().cpu().numpy()

    def __repr__(self) -> str:
        return f"Encoder({self.name!r}, {self.image_size} px, {self.n_features} features, on {self.device})"

    @cached_property
    def digest(self) -> str:
        """Tells weights and preprocessing apart. `probe`, the features of the test card, tells the code apart."""
        return weights_digest(self.module, self.test_card)

    @property
    def attrs(self) -> dict[str, Any]:
        """What features and classifiers record of their encoder, to load it again and to tell it from another."""
        return {"encoder": self.name, "image_size": self.image_size, "encoder_probe": self.probe}

    def _use_layout(self, layout: torch.memory_format) -> None:
        self._layout = layout
        self.module.to(memory_format=layout)  # type: ignore[call-overload]

    def _forward(self, batch: torch.Tensor, *, half: bool) -> torch.Tensor:
        with torch.inference_mode(), torch.autocast("cuda" if half else "cpu", enabled=half):
            features = self.module(batch)
        if not isinstance(features, torch.Tensor):
            raise ValueError(f"{self.name} returns a {type(features).__name__}. Wrap it so that it returns one tensor.")
        return features


class TimmFeatures(nn.Module):
    """A timm model up to its last layer, which is kept for `perception.pretrained_classifier`."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.model.forward_head(self.model.forward_features(images), pre_logits=True)  # type: ignore[operator]


def weights_digest(module: nn.Module, test_input: torch.Tensor) -> str:
    digest = hashlib.sha256(test_input.numpy().tobytes())
    for name, value in module.state_dict().items():
        if isinstance(value, torch.Tensor):
            digest.update(name.encode())
            digest.update(value.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def same_probe(one: np.ndarray, other: np.ndarray, tolerance: float) -> bool:
    """Whether two encoders give the test card the same features, up to a relative error."""
    return one.shape == other.shape and bool(np.linalg.norm(one - other) <= tolerance * np.linalg.norm(one))


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _test_card() -> Image.Image:
    """A fixed, oblong, colourful image, on which any change of resizing, cropping or network shows."""
    y, x, colour = np.indices((211, 293, 3))
    return Image.fromarray(((x * x // 31 + y * y * (colour + 1) // 53 + x * y // 17 + 85 * colour) % 256).astype("u1"))
