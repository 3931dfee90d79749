"""Piantadosi, Tenenbaum and Goodman (2016): the 34 Boolean concepts, each learnt from two lists of 25 sets."""

from os import PathLike

import pandas as pd

import bayes
from experiments.datasets.dataset import Dataset
from experiments.datasets.source import Source

CITATION = 'Piantadosi, Tenenbaum & Goodman (2016), "The logical primitives of thought", Psychological Review 123(4).'
SOURCE = Source("piantadosi-2016", "piantado/Fleet", "87bc8f23d12c40227e9f60181af487c522a83186", 1700)
COLUMNS = ["concept", "list", "step", "place", "feedback", "shape", "colour", "size", "response", "noes"]
# The study's other 78 concepts depend on the objects that are shown together.
BOOLEAN = [f"hg{number:02}" for number in (*range(1, 17), *range(18, 26), *range(77, 87))]
SIZES = {"1": "small", "2": "medium", "3": "large"}
FEATURES = {"size": SIZES.values(), "colour": ["blue", "green", "yellow"], "shape": ["circle", "rectangle", "triangle"]}


def read(folder: str | PathLike[str] | None) -> Dataset:
    """Read the counts of yeses. An episode is one concept with one list."""
    (path,) = SOURCE.files(".txt", folder).values()
    try:
        rows = pd.read_csv(path, sep=r"\s+", header=None, dtype=str).set_axis(COLUMNS, axis=1)
        rows = rows[rows["concept"].isin(BOOLEAN)].astype({"response": int, "noes": int})
        rows = rows.assign(
            episode=rows["concept"] + " " + rows["list"],
            list=rows["list"].str.removeprefix("L"),
            query=rows["size"].map(SIZES.__getitem__) + " " + rows["colour"] + " " + rows["shape"],
            n_answers=rows["response"] + rows["noes"],
        )
    except (ValueError, KeyError) as error:
        raise ValueError(f"{path} is not the authors' data.txt ({error!r}). Use their file unchanged.") from None
    trials = bayes.read_trials(
        rows[["episode", "concept", "list", "step", "query", "feedback", "response", "n_answers"]]
    )
    SOURCE.check_complete(len(trials))
    objects = pd.MultiIndex.from_product(list(map(list, FEATURES.values())), names=list(FEATURES)).to_frame(index=False)
    objects.insert(0, "item", objects.agg(" ".join, axis=1))
    return Dataset(trials, bayes.HypothesisSpace.rules(objects), None, CITATION, objects=objects)
