"""From photos to features to percepts, the probability of each leaf given a photo."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perception.alignment import Alignment, align
    from perception.classifier.linear import Classifier, load_classifier
    from perception.classifier.pretrained import pretrained_classifier
    from perception.classifier.training import train_classifier
    from perception.classifier.zero_shot import zero_shot_classifier
    from perception.features.encoders import Encoder
    from perception.features.extraction import extract_features
    from perception.features.lookup import load_encoder
    from perception.images import find_images, load_image
    from perception.percepts import perceive

__all__ = [
    "Alignment",
    "Classifier",
    "Encoder",
    "align",
    "extract_features",
    "find_images",
    "load_classifier",
    "load_encoder",
    "load_image",
    "perceive",
    "pretrained_classifier",
    "train_classifier",
    "zero_shot_classifier",
]

# Each name is imported when it is first used, so that finding and reading photos works without torch.
_MODULES = {
    "Alignment": "alignment",
    "Classifier": "classifier.linear",
    "Encoder": "features.encoders",
    "align": "alignment",
    "extract_features": "features.extraction",
    "find_images": "images",
    "load_classifier": "classifier.linear",
    "load_encoder": "features.lookup",
    "load_image": "images",
    "perceive": "percepts",
    "pretrained_classifier": "classifier.pretrained",
    "train_classifier": "classifier.training",
    "zero_shot_classifier": "classifier.zero_shot",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
