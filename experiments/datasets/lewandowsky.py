"""Lewandowsky (2011): Shepard, Hovland and Jenkins's six types of category, each learnt by every participant."""

import itertools
from os import PathLike
from pathlib import Path

import pandas as pd

import bayes
from experiments.datasets.dataset import Dataset
from experiments.datasets.source import Source

CITATION = (
    'Lewandowsky (2011), "Working memory capacity and categorization", Journal of Experimental Psychology: Learning, '
    "Memory, and Cognition 37(3), as prepared by A. Wills."
)
SOURCE = Source("lewandowsky-2011", "ajwills72/sixproblems", "3b850a8d7989ef6805dcfaf62e15449a1dd4a3ea", 78_672)
BLOCK, PER_SESSION = 16, 3  # trials, and types


def read(folder: str | PathLike[str] | None) -> Dataset:
    """Read the answers. The features are logical ones, which were counterbalanced over shape, size and colour."""
    converted = SOURCE.converted(folder, "trials.csv.gz")
    trials = bayes.read_trials(converted or _answers(*SOURCE.files(".rda", folder).values()))
    SOURCE.check_complete(len(trials))
    codes = list(itertools.product("01", repeat=3))
    objects = pd.DataFrame(codes, columns=["first", "second", "third"]).map({"0": "low", "1": "high"}.get)
    objects.insert(0, "item", ["s" + "".join(code) for code in codes])
    return Dataset(trials, bayes.HypothesisSpace.rules(objects), None, CITATION, objects=objects)


def _answers(path: Path) -> pd.DataFrame:
    """After a person reached the criterion, the file goes on with invented correct answers, which have no time."""
    import rdata  # It is slow to import, and no other study needs it.

    try:
        rows = rdata.read_rda(path)["lewan11tld"].dropna(subset="RT")
        columns = {
            "participant": rows["subj"].rank(method="dense").map("p{:03.0f}".format),
            "episode": rows["type"].map("type {:.0f}".format),
            "step": BLOCK * (rows["block"] - 1) + rows["trial"],
            "query": "s" + rows["logstim"],
            "feedback": rows["logcat"],
            "response": rows["resp"],
            "order": PER_SESSION * (rows["session"] - 1) + rows["phase"],
        }
    except (ValueError, KeyError, NotImplementedError, EOFError) as error:
        raise ValueError(f"{path} is not the authors' lewan11tld.rda ({error!r}). Use their file unchanged.") from None
    return pd.DataFrame(columns)
