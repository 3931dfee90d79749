"""Write trials on your own photos, with a jsPsych experiment that shows them.

Each trial has five examples and twenty queries, at the four levels of Jia et al. (2013).
"""

import argparse
from pathlib import Path

from experiments.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", type=Path, metavar="IMAGES", help="class folders, with eight photos or more in each")
    parser.add_argument(
        "--taxonomy",
        metavar="T",
        help="imagenet, wordnet, a CSV or a folder (default: WordNet for folders named by its ids, else their nesting)",
    )
    parser.add_argument("--n-trials", type=int, metavar="N", help="default: four a class")


def run(args: argparse.Namespace) -> Report:
    from experiments.inputs import load_taxonomy
    from experiments.photos.stimuli import photo_trials, report_stimuli
    from experiments.photos.taxonomies import default_taxonomy
    from perception.images import find_images, folder_labels

    photos = find_images(args.images)
    classes = sorted(set(folder_labels(photos)))
    taxonomy = load_taxonomy(args.taxonomy) if args.taxonomy else default_taxonomy(classes, args.images)
    return report_stimuli(photo_trials(photos, taxonomy, n_trials=args.n_trials, seed=args.seed), photos, taxonomy)
