"""Find out how many participants a study needs: simulate it at several sample sizes, and analyse each one.

TRIALS with responses are a pilot, which is fitted and taken as the truth. TRIALS without responses are the design, and
the truth then comes from --fit or --value. Finished studies are kept in DIR/parts, from which a stopped run resumes.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.report import Report
from experiments.study import options, simulating

if TYPE_CHECKING:
    from experiments.study.data import Data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_trials(parser, "a pilot's responses, or the design")
    plan = parser.add_argument_group("the planned study")
    plan.add_argument(
        "--participants", type=int, nargs="+", default=[20, 40, 80], metavar="N", help="in all (default: 20 40 80)"
    )
    plan.add_argument("--sets", type=int, default=200, metavar="N", help="simulated studies per size (default: 200)")
    plan.add_argument("--design", type=Path, metavar="FILE", help="its trials, where they are not the pilot's")
    options.add_repeated(plan, "--between", "COLUMN[=A,B]", "a condition with a group for each level")
    options.add_repeated(plan, "--within", "COLUMN[=A,B]", "everyone gets each trial at each level")
    truth = parser.add_argument_group("the truth")
    truth.add_argument("--fit", type=Path, metavar="FILE", help="a pilot's fit.nc")
    options.add_repeated(truth, "--value", "NAME=X", "a true value, as in sigma_order=-0.5")
    truth.add_argument("--assurance", action="store_true", help="draw the truth from the pilot's posterior")
    simulating.add_people(truth)
    options.add_trust(truth)
    goal = parser.add_argument_group("what a study should show")
    goal.add_argument("--find", metavar="EFFECT", help="such as sigma_order (default: the model's only effect)")
    goal.add_argument(
        "--analysis",
        metavar="'CHANGE; ...'",
        help="fit the studies with these changes to the model, as in 'sigma ~ order + (1 | participant)'",
    )
    options.add_rivals(goal, "pick the model over")
    options.add_variants(parser, "none; with it, a study should pick the true model over these")
    options.add_data(parser)
    options.add_model(parser)
    options.add_sampler(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> Report:
    import bayes
    from experiments.study.reports import report_power
    from experiments.study.workers import workers

    arguments: dict[str, Any] = {
        "values": simulating.numbers(args.value, "--value"),
        "people": simulating.people(args),
        "between": simulating.conditions(args.between),
        "within": simulating.conditions(args.within),
    }
    truth, design, data = _saved(args) if args.fit else _described(args)
    models = _analyses(args, truth.model if isinstance(truth, bayes.Fit) else truth, data)
    first = next(iter(models))
    arguments |= {"analysis": models, "winner": first} if len(models) > 1 else {"analysis": models[first]}
    with workers(args.jobs, args.scheduler) as executor:
        table = bayes.power(
            truth,
            design,
            effect=args.find,
            participants=args.participants,
            sets=args.sets,
            assurance=args.assurance,
            seed=args.seed,
            sampler=options.sampler(args),
            executor=executor,
            store=args.out / "parts",
            **arguments,
        )
    report = report_power(table, models, truth if isinstance(truth, bayes.Fit) else None)
    if data.citation:
        report.text(f"Data: {data.citation}")
    return report


def _saved(args: argparse.Namespace) -> tuple[Any, Any, "Data"]:
    """The truth, the design and the data, where --fit gives the pilot."""
    from experiments.study.data import Data, load_data
    from experiments.study.saved import load_fits, warn_of_problems

    if args.trials and args.design:
        raise ValueError("With --fit, TRIALS are the design. Give either them or --design.")
    fits = load_fits(args, [args.fit], hint="To fit the simulated studies with another model, use --analysis.")
    warn_of_problems(fits)
    (fit,), sources = fits.values(), [args.design] if args.design else args.trials
    design = load_data(args, sources, responses=False, needs_taxonomy=False).trials if sources else None
    return fit, design, Data(fit.trials, getattr(fit.model, "space", None), None)


def _described(args: argparse.Namespace) -> tuple[Any, Any, "Data"]:
    """The same, where the options describe the model. It is fitted if the trials have responses."""
    from experiments.study.models import load_study

    if any(path.suffix == ".nc" for path in args.trials):
        raise ValueError("A saved fit goes after --fit, as in: blicket power --fit fit.nc.")
    if args.design and not (args.trials or args.dataset):
        model, data = load_study(args, [args.design], responses=False)
        return model, data.trials, data
    model, data = load_study(args, args.trials, responses=None)
    if "response" in data.trials.answers:
        return model.fit(data.trials, seed=args.seed), args.design, data
    if args.design:
        raise ValueError("TRIALS have no responses, so they are a design, and so is --design. Keep one.")
    return model, data.trials, data


def _analyses(args: argparse.Namespace, model: Any, data: "Data") -> dict[str, Any]:
    """The models that each study is fitted with, by name. The first stands for the truth."""
    import bayes
    from experiments.study.models import rivals_of, variants

    own = variants(model, [f"analysis: {args.analysis}"])["analysis"] if args.analysis else model
    rivals: dict[str, Any] = dict(variants(own, args.model))
    if args.rivals is not None or args.similarities:
        if not isinstance(own, bayes.GeneralizationModel) and data.objects is None:
            raise ValueError(
                "--rivals need a generalization model, or --objects. Set others against each other in bayes.power."
            )
        rivals |= rivals_of({"": own}, data, args)
    if "true model" in rivals:
        raise ValueError("--model describes a rival of the true model. Give it another name.")
    return {"true model" if rivals else "analysis": own} | rivals
