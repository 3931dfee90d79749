"""Compare models on trials that they were not fitted to.

Give saved fits, or trials and models. Finished fits are kept in DIR/parts, from which a stopped run resumes.
"""

import argparse
from pathlib import Path
from typing import Any

from experiments.report import Report
from experiments.study import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="*", metavar="TRIALS | FIT.nc", help="trials, or several saved fits")
    parser.add_argument(
        "--folds", type=int, metavar="K", help="refit with each of K folds held out (default: leave out one at a time)"
    )
    parser.add_argument(
        "--refits",
        type=int,
        metavar="N",
        help="without --folds: the most refits per model, for what PSIS cannot score (default: 20)",
    )
    parser.add_argument(
        "--hold-out",
        metavar="COLUMN",
        help="participant, trial, examples or a column (default: trial, or with --folds participant)",
    )
    options.add_rivals(parser, "add")
    parser.add_argument("--further", action="store_true", help="the ladder also tries weak, depth and exponent")
    options.add_variants(parser, "a ladder from the paper's model to the fullest; with feedback, both learners")
    options.add_data(parser)
    options.add_by(parser)
    options.add_model(parser, several=True)
    options.add_trust(parser)
    options.add_sampler(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> Report:
    import bayes
    from bayes.trials.trials import columns_named
    from experiments.study.models import ladder, load_study, named_learner, rivals_of, variants
    from experiments.study.reports import report_comparison
    from experiments.study.saved import load_fits
    from experiments.study.workers import workers

    if args.refits is not None and args.folds is not None:
        raise ValueError("--refits is for leaving out one at a time, and --folds always refits. Keep one.")
    contest = args.rivals is not None or args.similarities
    candidates: dict[str, Any]
    if args.inputs and all(path.suffix == ".nc" for path in args.inputs):
        candidates = load_fits(args, args.inputs, "model where rivals similarities")
        models, trials, citation = {name: fit.model for name, fit in candidates.items()}, None, None
        described = next(iter(candidates.values())).trials
    elif any(path.suffix == ".nc" for path in args.inputs):
        raise ValueError("Give files of trials, or saved fits (.nc), but not both.")
    else:
        base, data = load_study(args, args.inputs)
        trials, citation = data.trials, data.citation
        by, sample = columns_named(trials, args.by), (trials.counts == 1).all()
        models = variants(base, args.model)
        if not models and trials.has_feedback:
            models, contest = named_learner(base), contest or data.objects is not None
        models = models or ({"": base} if len(args.classes) > 1 else ladder(base, by, bool(sample), args.further))
        if args.decision and not args.model:
            models = {name: model for name, model in models.items() if model.decision == args.decision}
        if contest:
            # The ladder's first step is the paper's model, which has no effects or classes for a rival to match.
            matched = models if args.model else {name: x for name, x in models.items() if not name.endswith(": paper")}
            models = models | rivals_of(matched, data, args)
        if len(args.classes) > 1:
            models = {
                f"{name}, classes={k}".removeprefix(", "): model.replace(classes=k)
                for name, model in models.items()
                for k in args.classes
            }
        candidates, described = models, trials
    with workers(args.jobs, args.scheduler) as executor:
        table = bayes.compare(
            candidates,
            trials,
            **({} if args.folds is None else {"method": "kfold", "folds": args.folds}),
            hold_out=args.hold_out,
            **({} if args.refits is None else {"refits": args.refits}),
            by=args.by,
            seed=args.seed,
            sampler=options.sampler(args),
            executor=executor,
            store=args.out / "parts",
        )
    report = report_comparison(table, args.folds, models, described)
    if citation:
        report.text(f"Data: {citation}")
    return report
