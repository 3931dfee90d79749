"""Find out what a design can identify: simulate it from the priors, and refit.

Responses in TRIALS, if any, show how much the simulated people should differ. Finished refits are kept in DIR/parts,
from which a stopped run resumes.
"""

import argparse

from experiments.report import Report
from experiments.study import options, simulating


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_trials(parser, "the design")
    parser.add_argument("--sets", type=int, default=50, metavar="N", help="simulated studies per model (default: 50)")
    parser.add_argument("--participants", type=int, metavar="N", help="the sample size (default: as in TRIALS)")
    simulating.add_people(parser)
    options.add_variants(parser, "that one alone; give two or more to see whether they can be told apart")
    options.add_rivals(parser, "add")
    options.add_data(parser)
    options.add_model(parser)
    options.add_sampler(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> Report:
    import bayes
    from experiments.study.models import load_study, named_learner, rivals_of, variants
    from experiments.study.reports import report_recovery
    from experiments.study.workers import workers

    base, data = load_study(args, args.trials, responses=None if args.people == ["observed"] else False)
    models = variants(base, args.model) or (named_learner(base) if data.trials.has_feedback else {"model": base})
    if args.rivals is not None or args.similarities:
        models |= rivals_of(models, data, args)
    with workers(args.jobs, args.scheduler) as executor:
        recovery = bayes.recover(
            models,
            data.trials,
            n_sets=args.sets,
            participants=args.participants,
            people=simulating.people(args),
            seed=args.seed,
            sampler=options.sampler(args),
            executor=executor,
            store=args.out / "parts",
        )
    return report_recovery(recovery, models, args.sets)
