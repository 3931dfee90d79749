"""Write trials on your own photos, with an experiment page that can go online.

Each trial has five examples and twenty queries, at the four levels of Jia et al. (2013).
"""

import argparse
import shutil
from dataclasses import fields
from functools import partial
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
    page = parser.add_argument_group("the page")
    page.add_argument("--consent", type=Path, metavar="FILE", help="your consent form: .md, .html or .txt")
    page.add_argument("--instructions", type=Path, metavar="FILE", help="your instructions, likewise")
    page.add_argument("--words", type=Path, metavar="FILE", help="your novel words, one a line")
    page.add_argument("--wording", type=Path, metavar="FILE", help="the page's sentences: an edited wording.toml")
    page.add_argument("--per-participant", type=int, metavar="N", help="the most trials a person (default: 12)")
    page.add_argument("--attention-checks", type=int, metavar="N", help="a person, beside the trials (default: 2)")
    page.add_argument(
        "--save-to", metavar="WHERE", help="download (the default), server (serve.py), jatos, or an address to post to"
    )
    page.add_argument("--completion-url", metavar="URL", help="where people go at the end, such as Prolific's link")


def run(args: argparse.Namespace) -> Report:
    from experiments.inputs import load_taxonomy
    from experiments.photos.stimuli import photo_trials, report_stimuli
    from experiments.photos.taxonomies import default_taxonomy
    from experiments.stimuli import Procedure
    from perception.images import find_images, folder_labels

    given = {field.name: getattr(args, field.name) for field in fields(Procedure)}
    procedure = Procedure(**{name: value for name, value in given.items() if value is not None})
    photos = find_images(args.images)
    classes = sorted(set(folder_labels(photos)))
    taxonomy = load_taxonomy(args.taxonomy) if args.taxonomy else default_taxonomy(classes, args.images)
    trials = photo_trials(photos, taxonomy, n_trials=args.n_trials, seed=args.seed)
    report = report_stimuli(trials, photos, taxonomy, procedure=procedure, seed=args.seed)
    if args.taxonomy and (own := args.out / "taxonomy.csv").resolve() == Path(args.taxonomy).resolve():
        report.file(own.name, partial(shutil.copyfile, own))  # The user's own file stays as they wrote it.
    return report
