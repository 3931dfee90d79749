"""Fit the model to people's responses.

Infers sigma, noise, lapse and guess unless they are fixed. Trials with feedback get a model of learning.
Writes fit.nc, draws.csv and methods.md beside the report.
"""

import argparse
from functools import partial
from typing import Any

from experiments.report import Report
from experiments.study import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_trials(parser, "the responses")
    options.add_data(parser)
    options.add_by(parser)
    options.add_model(parser)
    options.add_sampler(parser)
    parser.add_argument(
        "--model-intervals",
        action="store_true",
        help="give the model's own posterior, which is too narrow where people differ (default: robust intervals)",
    )
    options.add_privacy(parser)


def run(args: argparse.Namespace) -> Report:
    from bayes.trials.trials import columns_named
    from experiments.study.ids import write_id_table
    from experiments.study.models import load_study
    from experiments.study.reports import report_fit

    model, data = load_study(args, args.trials)
    by, keep = columns_named(data.trials, args.by), columns_named(data.trials, args.keep)
    write_id_table(data.trials, args.id_table, args.out)
    intervals: Any = "model" if args.model_intervals else "robust"
    fit = model.fit(data.trials, seed=args.seed, intervals=intervals, **options.sampler(args))
    args.output.store_first("fit.nc", partial(fit.shareable(by=by, keep=keep).save, keep=[*by, *keep]))
    return report_fit(fit, by, args.seed, keep, data.citation)
