"""Everything that decides the result of a training run, except the data and the seed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

LOSSES = ("both", "temporal", "label")
PRECISIONS = ("auto", "32-true", "bf16-mixed", "16-mixed")
MAX_IMAGE_SIZE = 1024


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. The defaults are the paper's; `preset` gives others.

    Attributes
    ----------
    encoder
        The name of a timm model, or "small": four convolutions, for CPUs.
    pretrained, frozen
        Whether the encoder starts from timm's published weights, and whether it stays as it starts.
    image_size
        Each frame's central square is scaled to this many pixels per side.
    min_crop
        Training sees random crops, from this share of the area to all of it. At 1 there are no crops, so a frozen
        encoder need see each frame only once.
    hidden_size, output_size
        The widths of the heads h1 and h2 and of the label encoder g.
    losses
        "temporal" (equation 1), "label" (equation 2) or "both".
    temporal_temperature, label_temperature
        Their temperatures. The authors' code has 0.1 for both.
    p_switch, mean_clip, shifted_clips, coverage
        See `sequences.build_stream`.
    window, zero_offset
        See `sequences.Stream.pairs`.
    fresh_streams
        Cut and chain the clips anew for each epoch. With few objects, one stream has so few changes of clip that a
        network can learn them by heart.
    epochs, steps
        How long to train. `steps`, where given, overrides `epochs`.
    batch_size
        Pairs in a step, over all devices together.
    learning_rate, weight_decay
        AdamW's, both constant.
    precision
        "32-true", "bf16-mixed", "16-mixed", or "auto": mixed on a CUDA GPU, and 32 bits elsewhere.
    """

    encoder: str = "resnet50"
    pretrained: bool = False
    frozen: bool = False
    image_size: int = 224
    min_crop: float = 0.5
    hidden_size: int = 1024
    output_size: int = 512
    losses: str = "both"
    temporal_temperature: float = 0.5
    label_temperature: float = 0.1
    p_switch: float = 0.1
    mean_clip: float = 8.0
    shifted_clips: bool = False
    coverage: float = 0.8
    window: int = 2
    zero_offset: bool = False
    fresh_streams: bool = False
    epochs: int = 100
    steps: int | None = None
    batch_size: int = 512
    learning_rate: float = 1e-3
    weight_decay: float = 1e-6
    precision: str = "auto"

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            kind: Any = int if field.default is None else type(field.default)
            accepted = {int: Integral, float: Real}.get(kind, kind)
            holds, wanted = _RULES.get(field.name, _RULES[kind])
            if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool) or not holds(value):
                raise ValueError(f"The setting {field.name} is {value!r}. Give {wanted}.")
            object.__setattr__(self, field.name, kind(value))
        if self.pretrained and self.encoder == "small":
            raise ValueError("The encoder 'small' has no pretrained weights. Name a timm model, such as 'resnet18'.")

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Settings":
        """Return the settings "paper", "small" (from scratch, on a CPU) or "frozen" (a pretrained ResNet-18).

        Examples
        --------
        >>> Settings.preset("small", p_switch=1).p_switch
        1.0
        """
        if name not in PRESETS:
            raise ValueError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
        known = [field.name for field in fields(cls)]
        if unknown := [key for key in changes if key not in known]:
            raise ValueError(f"There is no setting {unknown[0]!r}. Choose from {', '.join(known)}.")
        if "epochs" in changes:
            changes.setdefault("steps", None)
        return cls(**PRESETS[name] | changes)

    @property
    def n_views(self) -> int:
        """How many frames of each pair the network sees: the label loss needs only the anchor."""
        return 1 if self.losses == "label" else 2

    @property
    def fixed_features(self) -> bool:
        """Whether a frame always gives the same features, so that they can be computed once."""
        return self.frozen and self.pretrained and self.min_crop == 1


_SHARE = (lambda value: 0 < value <= 1, "a share above 0 and at most 1")
_RULES: dict[object, tuple[Callable[[Any], bool], str]] = {
    str: (bool, "a name"),
    bool: (lambda _: True, "true or false"),
    int: (lambda value: value >= 1, "a whole number of at least 1"),
    float: (lambda value: 0 < value < math.inf, "a number above 0"),
    "image_size": (lambda value: 16 <= value <= MAX_IMAGE_SIZE, f"a whole number from 16 to {MAX_IMAGE_SIZE}"),
    "min_crop": _SHARE,
    "coverage": _SHARE,
    "losses": (LOSSES.__contains__, f"one of {', '.join(LOSSES)}"),
    "precision": (PRECISIONS.__contains__, f"one of {', '.join(PRECISIONS)}"),
    "p_switch": (lambda value: 0 <= value <= 1, "a probability from 0 to 1"),
    "mean_clip": (lambda value: 1 <= value < math.inf, "a number of at least 1"),
    "batch_size": (lambda value: value >= 2, "a whole number of at least 2"),
    "weight_decay": (lambda value: 0 <= value < math.inf, "a number of at least 0"),
}

_BRIEF = {
    "hidden_size": 128,
    "output_size": 64,
    "learning_rate": 1e-2,
    "fresh_streams": True,
    # At the paper's 0.5, a short run on few objects spends the head on telling single objects apart.
    "temporal_temperature": 2.0,
}
_FROZEN = {"encoder": "resnet18.a1_in1k", "pretrained": True, "frozen": True, "min_crop": 1.0}
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "small": {**_BRIEF, "encoder": "small", "image_size": 32, "batch_size": 64, "steps": 2000},
    "frozen": {**_BRIEF, **_FROZEN, "image_size": 128, "batch_size": 128, "steps": 1000},
}
