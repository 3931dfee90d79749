"""The flags with which `perceive` and `concepts` choose an encoder and a classifier."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perception import Classifier, Encoder


def add_classifier_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `chosen_perception` reads."""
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


def chosen_perception(args: argparse.Namespace) -> "tuple[Encoder, Classifier]":
    """Return the encoder and the classifier that the flags ask for, training the classifier if they say so."""
    import perception
    from perception.images import folder_labels

    if not args.train:
        return load_perception(args.encoder, args.classifier, args.image_size)
    photos = perception.find_images(args.train)
    labels = folder_labels(photos)
    encoder = perception.load_encoder(args.encoder, image_size=args.image_size)
    features = perception.extract_features(photos, encoder, cache=not args.no_cache)
    return encoder, perception.train_classifier(features, labels, seed=args.seed)


def load_perception(
    encoder: str | None, classifier: Path | None, image_size: int | None = None
) -> "tuple[Encoder, Classifier]":
    """Return a stored classifier with its encoder, or else an encoder with its pretrained head."""
    import perception

    if classifier:
        stored = perception.load_classifier(classifier)
        return perception.load_encoder(encoder or stored.encoder, image_size=image_size or stored.image_size), stored
    network = perception.load_encoder(encoder, image_size=image_size)
    return network, perception.pretrained_classifier(network)
