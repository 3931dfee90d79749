"""Choose the trials that best tell models apart, or that best pin down one model's parameters.

The models are saved fits, or are fitted to a pilot's TRIALS. With neither, their parameters come from their priors.
The chosen trials go into DIR/design.csv, which power, recover and stimuli take.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.report import Report
from experiments.study import options, simulating

if TYPE_CHECKING:
    from experiments.study.data import Data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", type=Path, nargs="*", metavar="TRIALS | FIT.nc", help="a pilot's responses, or one or more saved fits"
    )
    plan = parser.add_argument_group("the planned study")
    plan.add_argument("--n-trials", type=int, default=8, metavar="N", help="how many trials to choose (default: 8)")
    plan.add_argument("--n-queries", type=int, metavar="N", help="per trial (default: 4, or as in --candidates)")
    plan.add_argument("--participants", type=int, default=20, metavar="N", help="about how many (default: 20)")
    options.add_repeated(plan, "--condition", "COLUMN=A[,B]", "the conditions that the trials are for")
    simulating.add_people(plan)
    plan.add_argument("--studies", type=int, default=512, metavar="N", help="simulated for the search (default: 512)")
    offered = parser.add_argument_group("the candidates (default: drawn from the hypotheses)")
    offered.add_argument("--candidates", type=Path, metavar="FILE", help="a table of trials to choose from")
    options.add_repeated(offered, "--examples", "'A|B'", "sets of examples to choose from")
    options.add_repeated(offered, "--queries", "Q", "queries to choose from, for each of those sets")
    options.add_rivals(parser, "add")
    options.add_variants(parser, "that one alone; give two or more to tell them apart")
    options.add_data(parser)
    options.add_model(parser)
    options.add_trust(parser)
    options.add_sampler(parser)


def run(args: argparse.Namespace) -> Report:
    import bayes
    from experiments.study.reports import report_design

    options.pairs(args.condition, "--condition")  # Each needs its levels.
    candidates, conditions, people = _candidates(args), simulating.conditions(args.condition), simulating.people(args)
    given, citation = _saved(args) if any(path.suffix == ".nc" for path in args.inputs) else _described(args)
    trials = bayes.informative_trials(
        given,
        args.n_trials,
        args.n_queries,
        candidates=candidates,
        participants=args.participants,
        people=people,
        conditions=conditions,
        studies=args.studies,
        seed=args.seed,
    )
    report = report_design(trials, {name: x.model if isinstance(x, bayes.Fit) else x for name, x in given.items()})
    if citation:
        report.text(f"Data: {citation}")
    return report


def _candidates(args: argparse.Namespace) -> Any:
    import bayes

    if bool(args.examples) != bool(args.queries) or (args.examples and args.candidates):
        raise ValueError(
            "Give candidates either as a table, with --candidates, or as lists, with both --examples and --queries. "
            "The number of queries per trial is --n-queries."
        )
    if args.examples:
        return {"examples": args.examples, "queries": args.queries}
    # --column is for the pilot's files where there are any.
    columns = {} if any(path.suffix != ".nc" for path in args.inputs) else options.pairs(args.column, "--column")
    return args.candidates and bayes.read_trials(args.candidates, columns, responses=False)


def _saved(args: argparse.Namespace) -> tuple[dict[str, Any], None]:
    from experiments.study.saved import load_fits, warn_of_problems

    if not all(path.suffix == ".nc" for path in args.inputs):
        raise ValueError("Give a pilot's trials, or saved fits (.nc), but not both. Candidates go after --candidates.")
    fits = load_fits(args, args.inputs, "model where rivals similarities")
    warn_of_problems(fits)
    return fits, None


def _described(args: argparse.Namespace) -> tuple[dict[str, Any], str | None]:
    """The models that the options describe, fitted if there is a pilot, and the pilot's citation."""
    from bayes.models.similarity.model import RULES
    from experiments.study.models import load_study, similarity_rivals, variants

    piloted = args.inputs or args.dataset
    base, data = load_study(args, args.inputs, responses=None) if piloted else _without_pilot(args)
    if piloted and "response" not in data.trials.answers:
        raise ValueError("TRIALS have no responses, so they are no pilot. To choose among them, use --candidates.")
    contest = args.rivals is not None or args.similarities
    models: dict[str, Any] = dict(variants(base, args.model)) or {"Bayes" if contest else "model": base}
    if contest:
        models |= similarity_rivals(
            models, _with_leaves(data, base.space), args.rivals or list(RULES), args.similarities
        )
    if piloted:
        models = {
            name: model.fit(data.trials, seed=args.seed, **options.sampler(args)) for name, model in models.items()
        }
    return models, data.citation


def _without_pilot(args: argparse.Namespace) -> tuple[Any, "Data"]:
    from experiments.study.models import load_study

    if args.where or args.yes or args.no:
        raise ValueError("--where, --yes and --no are for a pilot's TRIALS. Give those, or leave the options out.")
    return load_study(args, [args.candidates] if args.candidates else None, responses=False)


def _with_leaves(data: "Data", space: Any) -> "Data":
    """The data, with a trial for every leaf. On a line, a similarity rival knows only the numbers of the trials."""
    import numpy as np
    import pandas as pd

    import bayes

    rows = pd.DataFrame({"examples": space.leaves, "query": space.leaves})
    rows = pd.concat([rows, data.trials.answers.filter(["examples", "negatives", "query"]) if data.trials else None])
    return data._replace(trials=bayes.Trials(rows.astype(object).fillna(""), np.arange(len(rows))))
