"""Choose the trials that best tell models apart, or that best pin down one model's parameters.

The models are saved fits, or are fitted to a pilot's TRIALS. With neither, their parameters come from their priors.
The chosen trials go into DIR/design.csv, which power, recover and stimuli take.
"""

import argparse
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.report import Report
from experiments.study import options, simulating

if TYPE_CHECKING:
    from experiments.study.data import Data

REPEATED: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
# The options that describe models and their trials, which saved fits bring with them.
DESCRIBING = """model fix infer prior effect by_class decision features family scale similarities dataset where
    taxonomy items percepts numbers intervals clusters unions"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", type=Path, nargs="*", metavar="TRIALS | FIT.nc", help="a pilot's responses, or one or more saved fits"
    )
    plan = parser.add_argument_group("the planned study")
    plan.add_argument("--n-trials", type=int, default=8, metavar="N", help="how many trials to choose (default: 8)")
    plan.add_argument("--n-queries", type=int, metavar="N", help="per trial (default: 4, or as in --candidates)")
    plan.add_argument("--participants", type=int, default=20, metavar="N", help="about how many (default: 20)")
    plan.add_argument("--condition", **REPEATED, metavar="COLUMN=A[,B]", help="the conditions that the trials are for")
    simulating.add_people(plan)
    plan.add_argument("--studies", type=int, default=512, metavar="N", help="simulated for the search (default: 512)")
    offered = parser.add_argument_group("the candidates (default: drawn from the hypotheses)")
    offered.add_argument("--candidates", type=Path, metavar="FILE", help="a table of trials to choose from")
    offered.add_argument("--examples", **REPEATED, metavar="'A|B'", help="sets of examples to choose from")
    offered.add_argument("--queries", **REPEATED, metavar="Q", help="queries to choose from, for each of those sets")
    parser.add_argument(
        "--rivals",
        nargs="*",
        metavar="RULE",
        help="add similarity models with these rules, such as max or sum (default: every rule)",
    )
    parser.add_argument(
        "--similarities", type=Path, metavar="FILE", help="for --rivals, in place of path lengths in the taxonomy"
    )
    options.add_variants(parser, "that one alone; give two or more to tell them apart")
    options.add_data(parser)
    options.add_model(parser)
    options.add_trust(parser)
    options.add_sampler(parser)


def run(args: argparse.Namespace) -> Report:
    import bayes
    from experiments.study.reports import report_design

    candidates, conditions, people = _candidates(args), _conditions(args.condition), simulating.people(args)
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


def _conditions(texts: list[str]) -> dict[str, list[Any]]:
    """From texts such as ``order=early,late``. Levels that are all numbers are taken as numbers."""
    import pandas as pd

    found = {}
    for name, text in options.pairs(texts, "--condition").items():
        levels = pd.Series([level.strip() for level in text.split(",")])
        numbers = pd.to_numeric(levels, errors="coerce")
        found[name] = (numbers if numbers.notna().all() else levels).tolist()
    return found


def _saved(args: argparse.Namespace) -> tuple[dict[str, Any], None]:
    """The saved fits, named by their files, or by their folders where the files' names repeat."""
    import bayes
    from bayes.messages import warn

    if not all(path.suffix == ".nc" for path in args.inputs):
        raise ValueError("Give a pilot's trials, or saved fits (.nc), but not both. Candidates go after --candidates.")
    if any(getattr(args, name) for name in DESCRIBING.split()) or args.rivals is not None or args.classes != [1]:
        raise ValueError("Saved fits bring their own models and trials. Leave out the options that describe them.")
    ways = [path.stem for path in args.inputs], [path.absolute().parent.name for path in args.inputs]
    names = next((way for way in ways if len(set(way)) == len(way)), map(str, args.inputs))
    fits = {name: bayes.load_fit(path, trust=args.trust) for name, path in zip(names, args.inputs, strict=True)}
    for name, fit in fits.items():
        for problem in fit.problems():
            warn(f"{name}: {problem}")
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
    """The model that the options describe. Models are loaded together with trials, so one blank trial stands in."""
    from experiments.study.models import load_study

    if args.where or args.yes or args.no:
        raise ValueError("--where, --yes and --no are for a pilot's TRIALS. Give those, or leave the options out.")
    if args.candidates:
        return load_study(args, [args.candidates], responses=False)
    with tempfile.TemporaryDirectory() as folder:
        (blank := Path(folder, "trial.csv")).write_text("examples,query\n0,0\n", encoding="utf-8")
        model, data = load_study(args, [blank], responses=False)
    return model, data._replace(trials=None)  # type: ignore[arg-type]


def _with_leaves(data: "Data", space: Any) -> "Data":
    """The data, with a trial for every leaf. On a line, a similarity rival knows only the numbers of the trials."""
    import numpy as np
    import pandas as pd

    import bayes

    rows = pd.DataFrame({"examples": space.leaves, "query": space.leaves})
    rows = pd.concat([rows, data.trials.answers.filter(["examples", "negatives", "query"]) if data.trials else None])
    return data._replace(trials=bayes.Trials(rows.astype(object).fillna(""), np.arange(len(rows))))
