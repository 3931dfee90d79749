"""Measure how well an encoder matches people's similarities, and learn a map that improves it.

Every score is on pairs of held-out photos. Writes aligned.safetensors, which serves as --encoder for new photos.
"""

import argparse
from pathlib import Path

from experiments.photos.options import add_encoder_arguments
from experiments.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", type=Path, metavar="IMAGES", help="a folder of photos, or a .txt list")
    parser.add_argument(
        "similarities", type=Path, metavar="SIMILARITIES", help="a square table, or rows of item, other and similarity"
    )
    add_encoder_arguments(parser, default="SigLIP, DINOv2 and ResNet-50, joined")


def run(args: argparse.Namespace) -> Report:
    import bayes
    import perception
    from experiments.photos.alignment import report_alignment
    from experiments.photos.vision import Vision
    from perception.alignment.matching import by_photo
    from perception.alignment.scoring import DEFAULT_TO_ALIGN

    photos = perception.find_images(args.images)
    people = by_photo(bayes.read_similarities(args.similarities), list(photos))  # before any model is fetched
    photos = {item: photos[item] for item in people.index}
    encoder = Vision.of(args).load_encoder(DEFAULT_TO_ALIGN)
    alignment = perception.align(
        photos, people, encoder, seed=args.seed, cache=not args.no_cache, batch_size=args.batch_size
    )
    return report_alignment(alignment, photos)
