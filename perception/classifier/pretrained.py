"""A pretrained timm model's own last layer, as a classifier over the classes that it was trained on."""

from collections import Counter
from typing import Any

import numpy as np
import timm
import torch
from torch import nn

from perception.classifier.linear import Classifier, encoder_fields
from perception.features.encoders import DEFAULT_ENCODER, DEFAULT_IMAGE_TEXT, Encoder, TimmFeatures
from perception.features.lookup import as_encoder


def pretrained_classifier(encoder: str | Encoder = DEFAULT_ENCODER) -> Classifier:
    """Return a timm model's own head, at temperature 1. It needs no training.

    Parameters
    ----------
    encoder
        A timm model, by name or from `load_encoder`.

    Returns
    -------
    Classifier
        Over the ``label_names`` of the model's configuration. A model without any has ImageNet's classes, as WordNet
        ids, if it has as many as one of ImageNet's editions.

    Examples
    --------
    >>> import perception
    >>> perception.pretrained_classifier("resnet18.a1_in1k").names[251]
    'dalmatian'
    """
    encoder = as_encoder(encoder)
    headless = ValueError(
        f"{encoder.name} has no ImageNet head on its features, nor one with label_names. Train a classifier on "
        "labelled photos (--train FOLDER, or train_classifier), do without classes (--hypotheses learned, and no "
        f"--taxonomy), join it to a model that reads names ({encoder.name}+{DEFAULT_IMAGE_TEXT}), or use an encoder "
        f"such as {DEFAULT_ENCODER}."
    )
    if not isinstance(encoder.module, TimmFeatures):
        raise headless
    model = encoder.module.model
    classes, head = _classes(model, encoder.name), model.get_classifier()  # type: ignore[operator]
    if not classes or not isinstance(head, nn.Module):
        raise headless
    # Whether timm writes the head as a linear layer, a 1 × 1 convolution or either with batch normalisation, it is
    # affine: its values at zero and at each unit vector give its bias and weights.
    with torch.inference_mode():
        corners = torch.cat([torch.zeros(1, encoder.n_features), torch.eye(encoder.n_features)]).to(encoder.device)
        values = head(corners[..., None, None] if isinstance(head, nn.Conv2d) else corners).flatten(1).cpu().numpy()
        expected = model(encoder.test_card.to(encoder.device))[0].cpu().numpy()
    bias, weights = values[0], (values[1:] - values[0]).T
    if np.abs(weights @ encoder.probe + bias - expected).max() > 0.02 * np.ptp(expected):
        raise headless
    return Classifier(weights, bias, tuple(classes), tuple(classes.values()), **encoder_fields(encoder.attrs))


def _classes(model: Any, encoder: str) -> dict[str, str]:
    """Each output's name by its id, in order. Empty where they are unknown."""
    config, subset = getattr(model, "pretrained_cfg", {}), timm.data.infer_imagenet_subset(model)
    imagenet = timm.data.ImageNetInfo(subset or "imagenet-1k")
    usual = imagenet.label_names() if subset else []

    def name(leaf: str) -> str:
        try:
            return (config.get("label_descriptions") or {}).get(leaf) or imagenet.label_name_to_description(leaf)
        except KeyError:
            return leaf

    labels = config.get("label_names") or usual
    if isinstance(labels, dict):  # by the output's number
        labels = [label for _, label in sorted(labels.items(), key=lambda entry: int(entry[0]))]
    labels = [str(label) for label in labels]
    if labels and len(labels) != model.num_classes:
        raise ValueError(
            f"{encoder} has {model.num_classes:,} outputs and {len(labels):,} label_names. Mend its config.json."
        )
    if len(labels) == len(usual):  # ImageNet's classes in words get their ids, where they stand in their usual place.
        agreed = [
            _first(label) in map(_first, name(leaf).split(",")) for label, leaf in zip(labels, usual, strict=True)
        ]
        labels = np.where(agreed, usual, labels).tolist() if 2 * sum(agreed) > len(usual) else labels
    uses = Counter(labels)
    return {
        label if uses[label] == 1 else f"{label} ({output})": name(label).split(",")[0]
        for output, label in enumerate(labels)
    }


def _first(words: str) -> str:
    return words.split(",")[0].replace("_", " ").strip().casefold()
