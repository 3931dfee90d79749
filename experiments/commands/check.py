"""Show what is understood of your files, before anything is fitted.

Lists people, episodes, trials, answers, each column's role and type, what is left out and why, and people who always
gave one answer. With --taxonomy or --objects, it also lists the labels that match nothing.
"""

import argparse

from experiments.report import Report
from experiments.study import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_trials(parser, "the responses, or a design")
    options.add_data(parser)
    options.add_family(parser)
    options.add_privacy(parser)


def run(args: argparse.Namespace) -> Report:
    from bayes.spaces.items import Items
    from experiments.study.data import load_data
    from experiments.study.ids import write_id_table
    from experiments.study.understood import report_check

    data = load_data(args, args.trials, responses=None, needs_taxonomy=False)
    write_id_table(data.trials, args.id_table, args.out)
    space = data.space(args.unions)
    answering = data.answering(args)
    report = report_check(
        data.trials, None if space is None else Items(space, data.items), answering.get("family"), args.keep
    )
    if answering and "response" in data.trials.answers:
        from bayes.core.families import choose_family, observed  # Yeses and noes need not wait for JAX.

        family = choose_family(answering["family"], scale := answering.get("scale"))
        try:
            observed(family, data.trials, scale)
        except ValueError as error:
            report.warn(f"They cannot be fitted as they are. {error}")
    return report
