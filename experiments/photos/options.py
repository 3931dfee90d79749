"""The flags with which `perceive` and `concepts` choose an encoder and a classifier."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perception import Classifier, Encoder


def add_classifier_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `load_perception` reads."""
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="a timm model, gist, or SSLTT weights as FILE.safetensors[:LAYER] (default: resnet50.a1_in1k)",
    )
    parser.add_argument("--image-size", type=int, metavar="PIXELS", help="the side that the encoder sees")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--train", type=Path, metavar="FOLDER", help="train a classifier on class folders, in place of ImageNet's"
    )
    source.add_argument("--classifier", type=Path, metavar="FILE", help="use the classifier that an earlier run wrote")
    parser.add_argument("--no-cache", action="store_true", help="neither read nor store features")


def load_perception(
    encoder: str | None,
    *,
    image_size: int | None = None,
    train: Path | None = None,
    classifier: Path | None = None,
    cache: bool = True,
    seed: int = 0,
) -> "tuple[Encoder, Classifier]":
    """Return the encoder with a stored classifier, a newly trained one, or else its pretrained head."""
    import perception
    from perception.features.encoders import DEFAULT_ENCODER
    from perception.images import folder_labels

    if classifier:
        stored = perception.load_classifier(classifier)
        name = encoder or stored.encoder or DEFAULT_ENCODER
        return perception.load_encoder(name, image_size=image_size or stored.image_size), stored
    network = perception.load_encoder(encoder or DEFAULT_ENCODER, image_size=image_size)
    if not train:
        return network, perception.pretrained_classifier(network)
    photos = perception.find_images(train)
    labels = folder_labels(photos)
    features = perception.extract_features(photos, network, cache=cache)
    return network, perception.train_classifier(features, labels, seed=seed)
