"""A pretrained timm model's own last layer, as a classifier over ImageNet's WordNet ids."""

import numpy as np
import timm
import torch
from torch import nn

from perception.classifier.linear import Classifier, encoder_fields
from perception.features.encoders import DEFAULT_ENCODER, Encoder, TimmFeatures, as_encoder


def pretrained_classifier(encoder: str | Encoder = DEFAULT_ENCODER) -> Classifier:
    """Return the ImageNet head of a timm model, at temperature 1. It needs no training."""
    encoder = as_encoder(encoder)
    headless = ValueError(
        f"{encoder.name} has no ImageNet head on its features. Train a classifier on labelled photos "
        f"(--train FOLDER, or train_classifier), or use an encoder such as {DEFAULT_ENCODER}."
    )
    if not isinstance(encoder.module, TimmFeatures):
        raise headless
    model = encoder.module.model
    subset, head = timm.data.infer_imagenet_subset(model), model.get_classifier()  # type: ignore[operator]
    if subset is None or not isinstance(head, nn.Module):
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
    imagenet = timm.data.ImageNetInfo(subset)
    leaves = tuple(imagenet.label_names())
    names = tuple(imagenet.label_name_to_description(leaf).split(",")[0] for leaf in leaves)
    return Classifier(weights, bias, leaves, names, **encoder_fields(encoder.attrs))
