"""The options of check, fit, compare, recover and predict. Importing this is quick, for the sake of --help."""

import argparse
from pathlib import Path
from typing import Any

WITH_OBJECTS = ("piantadosi-2016", "lewandowsky-2011")
DATASETS = (
    "lewis-frank-2018",
    "grant-2019",
    "han-2023-mammals",
    "han-2023-birds",
    "navarro-2012",
    "osherson-1990",
    "tenenbaum-1999",
    *WITH_OBJECTS,
)


def add_space(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--taxonomy", metavar="T", help="imagenet, everyday, wordnet, a table of edges, or folders")
    items = parser.add_mutually_exclusive_group()
    items.add_argument("--items", type=Path, metavar="FILE", help="a table of item and label")
    items.add_argument("--percepts", type=Path, metavar="FILE", help="percepts.nc, from perceive")


def add_trials(parser: argparse.ArgumentParser, what: str) -> None:
    forms = "files (CSV, TSV, JSON, .xlsx), folders, archives or patterns"
    parser.add_argument("trials", type=Path, nargs="*", metavar="TRIALS", help=f"{what}: {forms}")


def add_data(parser: argparse.ArgumentParser) -> None:
    add_space(parser)
    parser.add_argument("--dataset", choices=DATASETS, help="a public data set, in place of TRIALS and --taxonomy")
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="the data set's own files (default: download)")
    parser.add_argument(
        "--objects", type=Path, metavar="FILE", help="in place of --taxonomy: rules over a table of item and features"
    )
    parser.add_argument(
        "--literals", type=int, metavar="N", help="the longest of those rules (default: by their number)"
    )
    parser.add_argument("--number-rules", choices=("tenenbaum", "extended"), help="for --numbers (default: tenenbaum)")
    parser.add_argument("--numbers", type=int, metavar="N", help="in place of --taxonomy: the number game over 1 to N")
    parser.add_argument(
        "--intervals", type=float, nargs=3, metavar=("LOW", "HIGH", "STEP"), help="in place of --taxonomy: a line"
    )
    parser.add_argument("--clusters", type=Path, metavar="FILE", help="add the clusters of a table of similarities")
    parser.add_argument("--unions", type=int, metavar="K", help="add the unions of up to K hypotheses")
    add_repeated(parser, "--column", "THEIRS=OURS", "your name for a column of TRIALS")
    parser.add_argument("--yes", metavar="KEY", help="the response that means yes, such as f")
    parser.add_argument("--no", metavar="KEY", help="the response that means no, such as j")
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help="keep the rows that meet it, as in \"trial_type == 'survey-multi-select' and rt > 200\"",
    )


def add_family(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--family",
        metavar="NAME",
        help="such as mean, for group means on the --scale (default: as the data and --scale show)",
    )
    parser.add_argument(
        "--scale", type=float, nargs="+", metavar="X", help="responses are ratings: LOW HIGH [STEP]; step 0 is a slider"
    )


def add_fixed(parser: argparse._ActionsContainer) -> None:
    add_repeated(parser, "--fix", "NAME=VALUE", "fix a parameter, as in sigma=200 or sigma=none")


def add_model(parser: argparse.ArgumentParser, several: bool = False) -> None:
    group = parser.add_argument_group(
        "the model",
        "Unless they are fixed, sigma, noise, lapse and guess are inferred. With feedback it is noise, decay, "
        "lapse and the prior's weights, or ALCOVE's own parameters and lapse.",
    )
    group.add_argument("--learner", choices=("bayes", "alcove"), help="for trials with feedback (default: bayes)")
    add_fixed(group)
    add_repeated(group, "--infer", "NAME", "infer another of the model's parameters, such as strength")
    add_repeated(group, "--prior", "NAME=PRIOR", "infer it under your own prior, as in 'noise=Beta(1, 9)'")
    add_repeated(group, "--effect", "NAME~FORMULA", "let it vary, as in 'sigma ~ order + (1 | participant)'")
    kinds = "kinds of people" + "; with several numbers, the model is compared under each" * several
    group.add_argument("--classes", type=int, nargs="+" if several else 1, default=[1], metavar="K", help=kinds)
    add_repeated(group, "--by-class", "NAME", "a parameter that differs by class (default: all that are inferred)")
    group.add_argument("--decision", choices=("average", "sample"), help="sample: a trial's answers go together")
    group.add_argument("--features", metavar="FORMULA", help="a prior from the hypotheses' features: 'kind + depth'")
    add_family(group)


def add_variants(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="'NAME: CHANGE; ...'",
        help="a model, by its changes to the one that the other options give, as in "
        f"'graded: strength=infer; noise=0; decision=sample; sigma ~ order' (repeat it; default: {default})",
    )


def add_rivals(parser: argparse._ActionsContainer, verb: str) -> None:
    parser.add_argument(
        "--rivals",
        nargs="*",
        metavar="RULE",
        help=f"{verb} similarity models with these rules, such as max or sum (default: every rule); or with "
        "feedback, the other learner",
    )
    parser.add_argument(
        "--similarities", type=Path, metavar="FILE", help="for --rivals, in place of path lengths in the taxonomy"
    )


def add_sampler(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the sampler")
    group.add_argument("--draws", type=int, help="draws per chain (default: 1000)")
    group.add_argument("--chains", type=int, help="(default: 4)")
    group.add_argument(
        "--warmup", type=int, help="tuning steps per chain (default: 150, or 250 where people differ; PyMC 1000)"
    )
    group.add_argument("--target-accept", type=float, metavar="P", help="(default: 0.9)")
    group.add_argument(
        "--method", metavar="NAME", help="auto (default): importance sampling where it works, and else nuts"
    )
    group.add_argument("--backend", choices=("numpyro", "pymc"), help="whose NUTS (default: numpyro)")


def add_workers(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--jobs", type=int, default=1, metavar="N", help="worker processes (default: 1)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://127.0.0.1:8786")


def add_trust(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--trust", action="store_true", help="open a saved fit whose formulas could run any code")


def add_privacy(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("privacy (results hold only the columns that they use, and no platform's ids)")
    add_repeated(group, "--keep", "COLUMN", "hold this column too, as it is; participant keeps the participants' ids")
    group.add_argument(
        "--id-table", type=Path, metavar="FILE", help="write who each code such as anon7 is. Keep it private"
    )


def add_by(parser: argparse.ArgumentParser) -> None:
    add_repeated(
        parser,
        "--by",
        "COLUMN",
        "split the results by level by this condition too (fitted conditions are split already)",
    )


def add_repeated(parser: argparse._ActionsContainer, flag: str, metavar: str, text: str) -> None:
    parser.add_argument(flag, action="extend", nargs="+", default=[], metavar=metavar, help=text)


def pairs(texts: list[str], flag: str, separator: str = "=") -> dict[str, str]:
    found = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition(separator))
        if not name or not value:
            raise ValueError(f"{flag} {text!r} cannot be read. Write NAME{separator}VALUE, after any file name.")
        if name in found:
            raise ValueError(f"{flag} names {name} twice. Keep one.")
        found[name] = value
    return found


def sampler(args: argparse.Namespace) -> dict[str, Any]:
    names = ("draws", "chains", "warmup", "target_accept", "method", "backend")
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
