"""The group means of two classic studies, which are built in."""

import tomllib
from importlib import resources
from os import PathLike
from typing import Any

import pandas as pd

import bayes
from experiments.datasets.dataset import Dataset, one_category

OSHERSON = (
    'Osherson, Smith, Wilkie, López & Shafir (1990), "Category-based induction", Psychological Review 97(2), 185–200.'
)
TENENBAUM = 'Tenenbaum (1999), "A Bayesian framework for concept learning", PhD thesis, MIT.'
MEANS = {"family": "mean", "scale": (0, 1)}


def osherson(folder: str | PathLike[str] | None) -> Dataset:
    """Read one trial per argument. Its premises are the examples, and its conclusion is the query."""
    table = _table("osherson-1990", folder)
    rows = [
        (premises.replace("-", "|"), query, mean / 100, "general" if query == "mammals" else "specific")
        for query, arguments in table["conclusions"].items()
        for premises, mean in arguments.items()
    ]
    frame = pd.DataFrame(rows, columns=["examples", "query", "response", "conclusion"])
    names = list(table["similarities"])
    pairs = [
        (item, other, value / 100)
        for item, values in table["similarities"].items()
        for other, value in zip(names, [*values, 100], strict=False)
    ]
    similar = bayes.read_similarities(pd.DataFrame(pairs, columns=["item", "other", "similarity"]))
    trials = bayes.read_trials(frame.assign(trial=frame.index + 1), ratings=True)
    return Dataset(trials, one_category("mammals", names), None, OSHERSON, similar, MEANS)


def tenenbaum(folder: str | PathLike[str] | None) -> Dataset:
    """Read the number game's means, with one trial per set of examples."""
    rows = [
        (number, "|".join(map(str, trial["examples"])), str(query), mean / 1000)
        for number, trial in enumerate(_table("tenenbaum-1999", folder)["trials"], start=1)
        for query, mean in zip(trial["queries"], trial["means"], strict=True)
    ]
    trials = bayes.read_trials(pd.DataFrame(rows, columns=["trial", "examples", "query", "response"]), ratings=True)
    return Dataset(trials, bayes.HypothesisSpace.numbers(100), None, TENENBAUM, None, MEANS)


def _table(name: str, folder: str | PathLike[str] | None) -> dict[str, Any]:
    if folder is not None:
        raise ValueError(f"{name} is built in, and reads no folder. Leave that out.")
    return tomllib.loads((resources.files(__package__) / "data" / f"{name}.toml").read_text(encoding="utf-8"))
