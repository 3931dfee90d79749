"""The flags with which the commands on photos choose an encoder, a device, a classifier and hypotheses."""

import argparse
from pathlib import Path

ENCODERS = "a timm or transformers model, gist, or FILE.safetensors[:LAYER] from ssltt or align; + joins several"


def add_encoder_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--encoder", metavar="NAME", help=f"{ENCODERS} (default: {default})")
    parser.add_argument("--image-size", type=int, metavar="PIXELS", help="the side that the encoder sees")
    parser.add_argument("--no-cache", action="store_true", help="neither read nor store features")
    add_device_arguments(parser)


def add_device_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--device", help="auto, cpu, cuda, cuda:N or mps (default: auto, a GPU if one works)")
    parser.add_argument(
        "--batch-size", type=count, metavar="N", help="photos encoded at once (default: to suit the device)"
    )


def add_classifier_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `Vision.of` reads."""
    add_encoder_arguments(parser, "resnet50.a1_in1k, or SigLIP where its classes are not used")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--train", type=Path, metavar="FOLDER", help="train a classifier on class folders, in place of ImageNet's"
    )
    source.add_argument("--classifier", type=Path, metavar="FILE", help="use the classifier that an earlier run wrote")
    add_zero_shot(source)


def add_zero_shot(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--zero-shot", action="store_true", help="know the leaves of --taxonomy (default: everyday) by their names"
    )


def add_hypotheses(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--hypotheses",
        choices=("taxonomy", "learned"),
        default="taxonomy",
        help="learned: clusters of the photos themselves, joined to a taxonomy only if an option names classes",
    )


def whole(text: str, least: int = 0) -> int:
    """The argparse type of a whole number."""
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def count(text: str) -> int:
    """The argparse type of a whole number of at least 1."""
    return whole(text, least=1)
