"""Show how far a new word extends, from examples that are labels or photos."""

import argparse
from pathlib import Path

from experiments.photos.options import ENCODERS, add_device_arguments, add_hypotheses, add_zero_shot
from experiments.report import Report
from experiments.study import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--examples", nargs="+", required=True, metavar="X", help="labels, photos or folders of photos")
    parser.add_argument("--queries", nargs="+", required=True, metavar="Q", help="what to ask about")
    parser.add_argument("--negatives", nargs="+", default=[], metavar="N", help="what the word does not cover")
    options.add_space(parser)
    options.add_fixed(parser)
    fitted = parser.add_argument_group("from a saved fit, in place of the default model")
    fitted.add_argument("--fit", type=Path, metavar="FILE", help="fit.nc")
    fitted.add_argument("--condition", action="extend", nargs="+", default=[], metavar="COLUMN=VALUE")
    fitted.add_argument("--participant", metavar="ID", help="one who was fitted (default: someone new)")
    options.add_trust(fitted)
    photos = parser.add_argument_group("for photos")
    photos.add_argument("--encoder", metavar="NAME", help=f"{ENCODERS} (default: SigLIP, on everyday things)")
    classes = photos.add_mutually_exclusive_group()
    classes.add_argument("--classifier", type=Path, metavar="FILE", help="classifier.safetensors, from perceive")
    add_zero_shot(classes)
    add_hypotheses(photos)
    add_device_arguments(photos)


def run(args: argparse.Namespace) -> Report:
    import bayes
    from experiments.inputs import load_taxonomy
    from experiments.study.data import load_items
    from experiments.study.models import fixed
    from experiments.study.reports import report_prediction

    labelled = args.fit or args.items or args.percepts
    if not args.fit and (args.condition or args.participant):
        raise ValueError("--condition and --participant are for a fitted model. Add --fit FILE.")
    if not labelled and _are_photos(args.examples + args.queries):
        from experiments.photos.predict import report_photos

        return report_photos(
            args.examples,
            args.queries,
            negatives=args.negatives,
            taxonomy=load_taxonomy(args.taxonomy) if args.taxonomy else None,
            encoder=args.encoder,
            parameters=fixed(args),
            classifier=args.classifier,
            zero_shot=args.zero_shot,
            hypotheses=args.hypotheses,
            device=args.device,
            batch_size=args.batch_size,
        )
    if (
        args.encoder
        or args.classifier
        or args.zero_shot
        or args.hypotheses == "learned"
        or args.device
        or args.batch_size
    ):
        raise ValueError(
            "--encoder, --classifier, --zero-shot, --hypotheses, --device and --batch-size are for photo files, "
            "without --fit, --items or --percepts."
        )
    if not args.fit:
        model = bayes.GeneralizationModel(load_taxonomy(args.taxonomy or "imagenet"), load_items(args), **fixed(args))
        p_yes = model.predict(args.examples, args.queries, args.negatives)
        return report_prediction(p_yes, model.hypotheses(args.examples, args.negatives), model)
    if args.taxonomy or args.items or args.percepts or args.fix:
        raise ValueError("A saved fit brings its own taxonomy, items and parameters. Leave out those options.")
    fit = bayes.load_fit(args.fit, trust=args.trust)
    whom = {"conditions": options.pairs(args.condition, "--condition"), "participant": args.participant}
    p_yes = fit.predict(args.examples, args.queries, args.negatives, **whom)
    bayesian = isinstance(fit.model, bayes.GeneralizationModel)
    return report_prediction(
        p_yes, fit.hypotheses(args.examples, args.negatives, **whom) if bayesian else None, fit.model
    )


def _are_photos(texts: list[str]) -> bool:
    """A label that happens to name a folder stays a label, unless all the others name files or folders too."""
    from perception.images import ENDINGS

    named = any(Path(text).suffix.lower() in ENDINGS for text in texts)
    return named or all(Path(text).exists() for text in texts)
