"""The paper's Figure 2: the encoder f, the heads h1 and h2, and the label encoder g."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from perception.ssltt.losses import nt_xent
from perception.ssltt.settings import Settings

SMALL_CHANNELS = (3, 16, 32, 64, 128)
# Where a head's layers end: after its first ReLU, its second, and its last linear map.
HEAD_LAYERS = {"1": slice(0, 3), "2": slice(3, 6), "_output": slice(6, 7)}


class Backbone(nn.Module):
    """The encoder f: images (image, 3, height, width) with values from 0 to 1 become features (image, feature)."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: Settings, *, fetch_weights: bool) -> None:
        super().__init__()
        self.frozen = settings.frozen
        if settings.encoder == "small":
            self.body, self.n_features, colours = _small_body(), SMALL_CHANNELS[-1], {}
        else:
            body = _timm_body(settings.encoder, settings.image_size, settings.pretrained and fetch_weights)
            self.body, self.n_features, colours = body, body.head_hidden_size, body.pretrained_cfg
        self.register_buffer("mean", torch.tensor(colours.get("mean", [0.5] * 3)).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(colours.get("std", [0.25] * 3)).view(3, 1, 1))
        self.requires_grad_(not self.frozen).train()

    def train(self, mode: bool = True) -> "Backbone":
        # A frozen encoder keeps its batch norm statistics too.
        return super().train(mode and not self.frozen)

    def forward(self, images: Tensor) -> Tensor:
        return self.body(((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last))

    def bytes_per_image(self, size: int) -> int:
        """Measure the activity that training keeps of one image for the backward pass, in 32 bits."""
        kept: dict[int, Tensor] = {}
        was_training = self.training
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.setdefault(t.data_ptr(), t), lambda t: t):
            self.eval()(torch.zeros(1, 3, size, size))
        self.train(was_training)
        weights = {weight.data_ptr() for weight in self.state_dict().values()}
        total = sum(tensor.nbytes for address, tensor in kept.items() if address not in weights)
        kept.clear()  # The graph refers back to it.
        return total


class Network(nn.Module):
    """The encoder, with the heads that its losses need. Calling it gives those losses."""

    def __init__(self, settings: Settings, n_categories: int, *, fetch_weights: bool = True) -> None:
        super().__init__()
        self.settings, self.n_categories = settings, n_categories
        self.backbone = Backbone(settings, fetch_weights=fetch_weights)
        self.heads = nn.ModuleDict()
        if settings.losses != "label":
            self.heads["ssltt"] = _head(self.backbone.n_features, settings)
        if settings.losses != "temporal":
            self.heads["vla"] = _head(self.backbone.n_features, settings)
            self.label_encoder = _head(n_categories, settings)

    @property
    def layer_names(self) -> list[str]:
        return ["representation", *(head + layer for head in self.heads for layer in HEAD_LAYERS)]

    def represent(self, inputs: Tensor) -> Tensor:
        """Return the features of images. Features computed beforehand, shape (image, feature), pass through."""
        return inputs if inputs.ndim == 2 else self.backbone(inputs)

    def layers(self, inputs: Tensor) -> dict[str, Tensor]:
        """Return the activity of every layer in `layer_names`."""
        found = {"representation": self.represent(inputs)}
        for name, head in self.heads.items():
            assert isinstance(head, nn.Sequential)
            activity = found["representation"]
            for layer, part in HEAD_LAYERS.items():
                found[name + layer] = activity = head[part](activity)
        return found

    def forward(self, inputs: Tensor, categories: Tensor, across_processes: bool = False) -> dict[str, Tensor]:
        """Return the losses of a batch: `inputs` holds the anchors, then, for the temporal loss, their partners."""
        features, losses = self.represent(inputs), {}
        if "ssltt" in self.heads:
            now, then = self.heads["ssltt"](features).chunk(2)
            temperature = self.settings.temporal_temperature
            losses["temporal"] = nt_xent(now, then, temperature, across_processes=across_processes)
        if "vla" in self.heads:
            seen = self.heads["vla"](features[: len(categories)])
            heard = self.label_encoder(nn.functional.one_hot(categories, self.n_categories).to(features.dtype))
            losses["label"] = nt_xent(seen, heard, self.settings.label_temperature, across_processes=across_processes)
        return losses


def _head(n_inputs: int, settings: Settings) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (n_inputs, settings.hidden_size):
        # Batch norm would cancel a bias.
        layers += [nn.Linear(width, settings.hidden_size, bias=False), nn.BatchNorm1d(settings.hidden_size), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(settings.hidden_size, settings.output_size))


def _small_body() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise(SMALL_CHANNELS):
        layers += [nn.Conv2d(before, after, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _timm_body(name: str, image_size: int, pretrained: bool) -> Any:
    import timm

    if not timm.is_model(name):
        raise ValueError(f"timm has no model {name!r}. Give 'small' or a name from timm.list_models().")
    try:
        published = timm.get_pretrained_cfg(name)
        size: dict[str, Any] = {"img_size": image_size} if published and published.fixed_input_size else {}
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **size)
    except RuntimeError as error:
        raise ValueError(f"timm cannot build {name!r} ({error}). See timm.list_pretrained().") from error
