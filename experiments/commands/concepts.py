"""Run Jia et al.'s benchmark: the model against its baselines, on trials of photos.

The ground truth is people's answers where --trials has them, and otherwise the node that each trial was sampled from.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.photos.options import add_classifier_arguments, chosen_perception
from experiments.report import Report

if TYPE_CHECKING:
    from bayes import Taxonomy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "images", type=Path, metavar="IMAGES", help="the photos: class folders, unless --trials is given"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--trials", type=Path, metavar="FILE", help="trials on these photos, with or without answers")
    source.add_argument("--n-trials", type=int, metavar="N", help="how many trials to generate (default: four a class)")
    parser.add_argument(
        "--taxonomy",
        metavar="T",
        help="imagenet, wordnet, a CSV or a folder (default: WordNet above its ids, else the folders' nesting)",
    )
    add_classifier_arguments(parser)
    parser.add_argument("--sigma", type=float, default=200.0, help="in leaves (default: 200, the paper's for 1,000)")
    parser.add_argument(
        "--hold-out",
        metavar="WHAT",
        help="what folds keep together: participant, trial, examples, or a column (default: participant, else trial)",
    )
    parser.add_argument("--fit", action="store_true", help="add the model with parameters fitted to the other folds")
    parser.add_argument(
        "--refits", action="store_true", help="with --train, check the confusion matrix against ten real refits"
    )


def run(args: argparse.Namespace) -> Report:
    import bayes
    import perception
    from bayes.trials.reader import has_responses
    from experiments.inputs import load_taxonomy
    from experiments.photos.benchmark import compare_confusions, evaluate_concepts, report_concepts
    from experiments.photos.stimuli import photo_trials
    from experiments.photos.taxonomies import default_taxonomy, matched
    from experiments.stimuli.key import decoded

    if args.refits and not args.train:
        raise ValueError("--refits checks a classifier that is trained here. Add --train FOLDER.")
    photos, cache = perception.find_images(args.images), not args.no_cache
    trials = args.trials and bayes.read_trials(args.trials, responses=has_responses(args.trials))
    trials = trials and decoded(trials, near=[args.trials, args.taxonomy])[0]
    given = args.taxonomy and load_taxonomy(args.taxonomy)
    encoder, trained = chosen_perception(args)
    classifier, taxonomy = matched(trained, given or default_taxonomy(trained.leaves, args.train or args.images))
    if not args.trials:
        design = photo_trials(photos, taxonomy, n_trials=args.n_trials, seed=args.seed)
        trials = bayes.read_trials(design, responses=False)

    features = perception.extract_features(photos, encoder, cache=cache)
    evaluation = evaluate_concepts(
        trials,
        taxonomy,
        classifier,
        features,
        gist=perception.extract_features(photos, "gist", cache=cache),
        labels=_true_labels(list(photos), taxonomy),
        sigma=args.sigma,
        hold_out=args.hold_out,
        fit=args.fit,
        seed=args.seed,
    )
    confusions = None
    if args.refits:
        train = perception.extract_features(args.train, encoder, cache=cache)
        confusions = compare_confusions(trained, train, features, seed=args.seed)
    report = report_concepts(evaluation, confusions)
    report.summary |= {
        "sigma": args.sigma,
        "encoder": encoder.name,
        "image_size": encoder.image_size,
        "classifier": {"temperature": classifier.temperature, **classifier.diagnostics},
    }
    if args.train:
        report.file("classifier.safetensors", trained.save)
    return report


def _true_labels(items: list[str], taxonomy: "Taxonomy") -> dict[str, str] | None:
    """Each photo's folder, where all folders are nodes of the taxonomy."""
    from perception.images import folder_labels

    if not all("/" in item for item in items):
        return None
    labels = folder_labels(items)
    return dict(zip(items, labels, strict=True)) if set(labels) <= set(taxonomy.ids) else None
