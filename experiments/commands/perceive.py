"""Turn photos into percepts: the probability of each leaf, given a photo.

Writes percepts.nc, which `fit --percepts` reads. The classes are ImageNet's 1,000, for `fit --taxonomy imagenet`.
For other photos, --zero-shot knows everyday things or your own classes by name, and --train learns your own classes.
"""

import argparse
from functools import partial
from pathlib import Path

from experiments.photos.options import add_classifier_arguments
from experiments.report import Report

_SHOWN = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGES", help="a folder, photos, or a .txt list")
    add_classifier_arguments(parser)
    parser.add_argument("--taxonomy", metavar="T", help="for --zero-shot: everyday, imagenet, a CSV or a folder")
    parser.add_argument(
        "--calibrate", type=Path, metavar="FOLDER", help="fit the temperature to class folders not used in training"
    )
    parser.add_argument(
        "--kind",
        choices=("probabilities", "confusion"),
        default="probabilities",
        help="all class probabilities (default), or the confusion column of the top class, as in Jia et al.",
    )


def run(args: argparse.Namespace) -> Report:
    import bayes
    import perception
    from experiments.inputs import load_taxonomy
    from experiments.photos.gallery import evenly_spaced, gallery, top_classes, warn_of_doubtful
    from experiments.photos.taxonomies import are_wordnet_ids, default_taxonomy
    from experiments.photos.vision import Vision
    from experiments.report.export import write_csv
    from perception.classifier.confusion import top5_accuracy
    from perception.classifier.zero_shot import text_part
    from perception.images import folder_labels

    if args.taxonomy and not args.zero_shot:
        raise ValueError("--taxonomy gives the names for zero-shot percepts. Add --zero-shot, or leave it out.")
    photos = perception.find_images(args.images[0] if len(args.images) == 1 else args.images)
    vision = Vision.of(args)
    encoder, classifier, taxonomy = vision.load(load_taxonomy(args.taxonomy) if args.taxonomy else None)
    assert classifier is not None
    if args.calibrate:
        classifier = classifier.calibrate(vision.features(args.calibrate, encoder))
    classifier.check_kind(args.kind)
    percepts = classifier.percepts(vision.features(photos, encoder), args.kind)
    top = top_classes(percepts)

    report = Report(
        "Percepts",
        f"{len(photos):,} photo{'s' * (len(photos) > 1)} perceived over {len(classifier.leaves):,} classes "
        f"with {encoder.name} at {encoder.image_size} px.",
    )
    if not (args.zero_shot or args.train or args.classifier) and text_part(encoder) is None:
        report.answer += " Every photo is taken for one of those classes. For everyday photos, add --zero-shot."
    report.summary |= {
        "n_photos": len(photos),
        "n_leaves": len(classifier.leaves),
        "encoder": encoder.name,
        "image_size": encoder.image_size,
        "kind": args.kind,
        "classifier": {"temperature": classifier.temperature, **classifier.diagnostics},
        "doubtful": warn_of_doubtful(report, percepts, taxonomy),
    }
    if all("/" in item for item in photos) and set(labels := folder_labels(photos)) <= set(classifier.leaves):
        top["folder"] = labels
        report.summary["accuracy"] = accuracy = (top["leaf"] == top["folder"]).mean()
        report.answer += f" The likeliest class is the folder's for {accuracy:.1%}."
        if args.kind == "probabilities" and len(classifier.leaves) > 5:
            report.summary["top5_accuracy"] = top5 = top5_accuracy(classifier.positions(labels), percepts.to_numpy())
            report.answer += f" It is among the likeliest five for {top5:.1%}, as a mean over classes."
    report.file("percepts.nc", lambda path: bayes.write_percepts(percepts, path))
    if not args.zero_shot and len(classifier.leaves) > 1000 and are_wordnet_ids(classifier.leaves):
        report.text("taxonomy.csv has WordNet above these classes, for `fit --taxonomy`.")
        report.file("taxonomy.csv", partial(write_csv, default_taxonomy(classifier.leaves).edges()))

    report.section("What the classifier saw")
    shown = evenly_spaced(top.sort_values("probability", ascending=False), _SHOWN)
    captions = [f"{Path(row.item).stem}\n{row.name}\n{row.probability:.2f}" for row in shown.itertuples()]
    report.figure(
        "photos",
        gallery([photos[item] for item in shown["item"]], captions),
        "Photos from the surest to the least sure, with the likeliest class and its probability.",
    )
    report.table("top_classes", top, "The likeliest class of each photo. percepts.nc has all classes.")
    if args.train or args.calibrate or args.zero_shot:
        report.section("The classifier")
        settings = ", ".join(
            f"{name.replace('_', ' ')} {value:,.5g}" for name, value in report.summary["classifier"].items()
        )
        note = " Accuracies are means over classes." * bool(classifier.diagnostics)
        report.text(f"Saved as classifier.safetensors, for --classifier: {settings}.{note}")
        report.file("classifier.safetensors", classifier.save)
    return report
