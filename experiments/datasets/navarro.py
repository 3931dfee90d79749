"""Navarro, Dry and Lee (2012), experiment 1: generalization along a line, in three scenarios."""

import itertools
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io

import bayes
from experiments.datasets.dataset import Dataset
from experiments.datasets.source import Source

CITATION = 'Navarro, Dry & Lee (2012), "Sampling assumptions in inductive generalization", Cognitive Science 36(2).'
SOURCE = Source("navarro-2012", "djnavarro/generalisation2012", "47e2398d053319efbb80c77b9a0d45a4ef8d3a3f", 198)
RANGES = {"temperature": (5, 70), "acidity": (6, 8), "time": (6, 18)}
GRID = range(0, 101, 2)


def read(folder: str | PathLike[str] | None) -> Dataset:
    """Read the ratings. Each scenario's scale is mapped to 0–100, where the 24 queries lie at 4, 8, ..., 96."""
    if converted := SOURCE.converted(folder, "trials.csv.gz"):
        frame = bayes.read_trials(converted, ratings=True).to_frame()
    else:
        frame = _ratings(*SOURCE.files(".mat", folder).values())

    def rescaled(cells: pd.Series) -> list[str]:
        ends = map(RANGES.__getitem__, frame["scenario"])
        return [
            "|".join(f"{round(100 * (float(x) - low) / (high - low), 3):g}" for x in cell.split("|"))
            for cell, (low, high) in zip(cells, ends, strict=True)
        ]

    frame = frame.assign(examples=rescaled(frame["examples"]), query=rescaled(frame["query"]))
    trials = bayes.read_trials(frame, ratings=True)
    SOURCE.check_complete(len(trials))
    space = bayes.HypothesisSpace.intervals(GRID)
    return Dataset(trials, space, None, CITATION, None, {"family": "rating", "scale": (0, 1, 0)})


def _ratings(path: Path) -> pd.DataFrame:
    """By the authors' notes, Z holds a scenario's queries, X a stage's examples, and D its (person, query) ratings."""
    rows = []
    try:
        stored = io.loadmat(path)
        for number, stage in itertools.product("123", repeat=2):
            queries, examples = stored[f"Z{number}"].ravel(), stored[f"X{number}{stage}"].ravel()
            (scenario,) = (name for name, ends in RANGES.items() if np.allclose(np.linspace(*ends, 26)[1:-1], queries))
            shown = (f"{scenario}-{stage}", scenario, "|".join(map(str, examples)))
            for person, ratings in enumerate(stored[f"D{number}{stage}"], start=1):
                rows += [(person, *shown, str(x), rating) for x, rating in zip(queries, ratings, strict=True)]
    except (ValueError, KeyError, io.matlab.MatReadError) as error:
        raise ValueError(f"{path} is not the authors' alldata.mat ({error!r}). Use their file unchanged.") from None
    columns = ["participant", "trial", "scenario", "examples", "query", "response"]
    return pd.DataFrame(rows, columns=columns).sort_values("participant", kind="stable", ignore_index=True)
