"""The options that the commands which simulate studies share. Importing this is quick, for the sake of --help."""

import argparse
from typing import Any

from experiments.study.options import pairs


def add_people(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--people",
        nargs="+",
        default=["observed"],
        metavar="HOW",
        help="how simulated people differ: observed (default), alike, or sds on the link scale, as in sigma=1 lapse=2",
    )


def people(args: argparse.Namespace) -> Any:
    """The argument ``people`` of `bayes.recover` and `bayes.power`."""
    if len(args.people) == 1 and "=" not in args.people[0]:
        return args.people[0]
    return numbers(args.people, "--people")


def numbers(texts: list[str], flag: str) -> dict[str, float]:
    """From texts such as ``sigma=1``."""
    found = {}
    for name, text in pairs(texts, flag).items():
        try:
            found[name] = float(text)
        except ValueError:
            raise ValueError(f"{flag} gives {name} the value {text!r}. Give a number, as in {name}=0.5.") from None
    return found


def conditions(texts: list[str]) -> dict[str, Any]:
    """Each condition's levels, from texts such as ``order=early,late``, or None from a bare ``order``.

    Levels that are all numbers are taken as numbers.
    """
    import pandas as pd

    found = {}
    for text in texts:
        name, stated, rest = text.partition("=")
        levels = pd.Series([level.strip() for level in rest.split(",")])
        as_numbers = pd.to_numeric(levels, errors="coerce")
        found[name.strip()] = (as_numbers if as_numbers.notna().all() else levels).tolist() if stated else None
    return found
