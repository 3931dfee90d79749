"""Run Jia et al.'s benchmark: the model against its baselines, on trials of photos.

The ground truth is people's answers where --trials has them, and otherwise the node that each trial was sampled from.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, cast

from experiments.photos.options import add_classifier_arguments, add_hypotheses
from experiments.report import Report

if TYPE_CHECKING:
    from bayes import Taxonomy

SIGMA = 200.0  # the paper's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "images", type=Path, metavar="IMAGES", help="the photos: class folders, unless --trials is given"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--trials", type=Path, metavar="FILE", help="trials on these photos, with or without answers")
    source.add_argument("--n-trials", type=int, metavar="N", help="trials to generate (default: four per class)")
    parser.add_argument(
        "--taxonomy",
        metavar="T",
        help="imagenet, everyday, wordnet, a CSV or a folder (default: WordNet above the classes, or their folders)",
    )
    add_classifier_arguments(parser)
    add_hypotheses(parser)
    parser.add_argument(
        "--sigma",
        type=_sigma,
        default=SIGMA,
        help="in leaves (default: 200, the paper's for 1,000); auto chooses it on the photos that --train holds out",
    )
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
    from experiments.photos.benchmark.validation import validate_sigma
    from experiments.photos.stimuli import photo_trials
    from experiments.photos.taxonomies import are_wordnet_ids, default_taxonomy, matched
    from experiments.photos.vision import Vision
    from experiments.stimuli.key import decoded
    from perception.images import folder_labels

    if (args.refits or args.sigma == "auto") and not args.train:
        raise ValueError("--refits and --sigma auto are for a classifier that is trained here. Add --train FOLDER.")
    photos, vision = perception.find_images(args.images), Vision.of(args)
    trials = args.trials and bayes.read_trials(args.trials, responses=has_responses(args.trials))
    trials = trials and decoded(trials, near=[args.trials, args.taxonomy])[0]
    given = load_taxonomy(args.taxonomy) if args.taxonomy else None
    if given is None and args.zero_shot and not args.trials:
        given = default_taxonomy(sorted(set(folder_labels(photos))), args.images)
    if args.trials and not are_wordnet_ids([path.parent.name for path in photos.values()]):
        vision = vision.for_everyday_photos(given)
    encoder, trained, named = vision.load(given)
    classifier = taxonomy = None
    if trained is not None:
        above = cast("Taxonomy", named) or default_taxonomy(trained.leaves, args.train or args.images)
        classifier, taxonomy = matched(trained, above)
    if not args.trials:
        pictured = taxonomy or default_taxonomy(sorted(set(folder_labels(photos))), args.images)
        design = photo_trials(photos, pictured, n_trials=args.n_trials, seed=args.seed)
        trials = bayes.read_trials(design, responses=False)

    features = vision.features(photos, encoder)
    sigma, sigmas, confusions = args.sigma, None, None
    if trained and classifier and taxonomy and (args.refits or sigma == "auto"):
        train = vision.features(args.train, encoder)
        if sigma == "auto":
            sigmas = validate_sigma(classifier, taxonomy, perception.find_images(args.train), train, args.seed)
            sigma = float(sigmas.idxmax())
        if args.refits:
            confusions = compare_confusions(trained, train, features, seed=args.seed)
    labels = taxonomy and _true_labels(list(photos), taxonomy)
    evaluation = evaluate_concepts(
        trials,
        taxonomy,
        classifier,
        features,
        gist=vision.features(photos, perception.load_encoder("gist", device=args.device)),
        labels=labels or None,
        sigma=sigma,
        hold_out=args.hold_out,
        fit=args.fit,
        learned=vision.learned,
        seed=args.seed,
    )
    report = report_concepts(evaluation, confusions)
    report.summary |= {"encoder": encoder.name, "image_size": encoder.image_size}
    if not classifier and sigma != SIGMA:
        report.warn("--sigma is counted in a taxonomy's leaves, so learned hypotheses ignore it. --fit fits theirs.")
    if labels and are_wordnet_ids(set(labels.values())):
        report.warn("If these photos are ImageNet's, a pretrained encoder may have seen them, which flatters it.")
    if classifier:
        report.summary["sigma"] = sigma
        report.summary["classifier"] = {"temperature": classifier.temperature, **classifier.diagnostics}
    if evaluation.accuracy:
        report.summary["classifier"] |= {f"test_{name}": share for name, share in evaluation.accuracy.items()}
    if sigmas is not None:
        report.section("Sigma")
        report.table("sigma", sigmas.to_frame(), f"VG-full on the validation photos, which chose sigma {sigma:g}.")
    if trained and args.train:
        report.file("classifier.safetensors", trained.save)
    return report


def _sigma(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor auto") from None


def _true_labels(items: list[str], taxonomy: "Taxonomy") -> dict[str, str] | None:
    """Each photo's folder, where all folders are nodes of the taxonomy."""
    from perception.images import folder_labels

    if not all("/" in item for item in items):
        return None
    labels = folder_labels(items)
    return dict(zip(items, labels, strict=True)) if set(labels) <= set(taxonomy.ids) else None
