"""Fit the model to people's responses.

Infers sigma, noise, lapse and guess unless they are fixed, and writes fit.nc beside the report.
"""

import argparse

from experiments.report import Report
from experiments.study import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_trials(parser, "the responses")
    options.add_data(parser)
    options.add_by(parser)
    options.add_model(parser)
    options.add_sampler(parser)


def run(args: argparse.Namespace) -> Report:
    from bayes.trials.trials import columns_named
    from experiments.study.models import load_study
    from experiments.study.reports import report_fit

    model, data = load_study(args, args.trials)
    by = columns_named(data.trials, args.by)
    fit = model.fit(data.trials, seed=args.seed, **options.sampler(args))
    args.output.store_first("fit.nc", fit.save)
    report = report_fit(fit, by, args.seed)
    if data.citation:
        report.text(f"Data: {data.citation}")
    return report
