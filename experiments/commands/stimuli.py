"""Write trials on your own photos, with an experiment page that can go online.

Each trial has five examples and twenty queries, at the four levels of Jia et al. (2013). With --design, the trials
are your own, and photos are picked for their labels.
"""

import argparse
import shutil
from dataclasses import fields, replace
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
    parser.add_argument("--n-trials", type=int, metavar="N", help="default: four per class")
    parser.add_argument("--design", type=Path, metavar="FILE", help="your own trials, such as blicket design's")
    page = parser.add_argument_group("the page")
    page.add_argument("--consent", type=Path, metavar="FILE", help="your consent form: .md, .html or .txt")
    page.add_argument("--instructions", type=Path, metavar="FILE", help="your instructions, in the same formats")
    page.add_argument("--words", type=Path, metavar="FILE", help="your novel words, one per line")
    page.add_argument("--wording", type=Path, metavar="FILE", help="the page's sentences: an edited wording.toml")
    page.add_argument(
        "--per-participant", type=int, metavar="N", help="the most trials per person (default: 12, or all of --design)"
    )
    page.add_argument("--attention-checks", type=int, metavar="N", help="attention checks per person (default: 2)")
    page.add_argument(
        "--save-to",
        metavar="WHERE",
        help="server (serve.py), jatos, an address to post to, or download (default: where the page in --out already "
        "sends answers, or else server)",
    )
    page.add_argument("--completion-url", metavar="URL", help="where people go at the end, such as Prolific's link")


def run(args: argparse.Namespace) -> Report:
    from experiments.inputs import load_taxonomy
    from experiments.photos.stimuli import photo_trials, report_stimuli
    from experiments.photos.taxonomies import default_taxonomy
    from experiments.stimuli import Procedure
    from experiments.stimuli.page import earlier_settings
    from experiments.stimuli.photos import find_originals
    from perception.images import folder_labels

    earlier = earlier_settings(args.out)
    given = {field.name: getattr(args, field.name) for field in fields(Procedure)}
    if args.save_to is None and earlier.get("saveTo") != "download":
        given["save_to"] = earlier.get("saveTo")  # A forgotten flag must not cut a study off from its receiver.
    if args.design and args.design.resolve() == (args.out / "design.csv").resolve():
        raise ValueError(f"{args.design} is an input, and the results would replace it. Give another --out.")
    procedure = Procedure(**{name: value for name, value in given.items() if value is not None})
    photos = find_originals(args.images)
    classes = sorted(set(folder_labels(photos)))
    taxonomy = load_taxonomy(args.taxonomy) if args.taxonomy else default_taxonomy(classes, args.images)
    trials = photo_trials(photos, taxonomy, n_trials=args.n_trials, design=args.design, seed=args.seed)
    if args.design and args.per_participant is None:
        procedure = replace(procedure, per_participant=trials["trial"].nunique())
    report = report_stimuli(trials, photos, taxonomy, procedure=procedure, seed=args.seed)
    for setting, flag, what, kept in (
        ("consent", "--consent", "a consent form", procedure.consent),
        ("completionUrl", "--completion-url", "a completion link", procedure.completion_url),
    ):
        if earlier.get(setting) and not kept:
            report.warn(f"The earlier page in {args.out} had {what}, and this one has none. To keep it, give {flag}.")
    if args.taxonomy and (own := args.out / "taxonomy.csv").resolve() == Path(args.taxonomy).resolve():
        report.file(own.name, partial(shutil.copyfile, own))  # The user's own file stays as they wrote it.
    return report
