"""Trials as the distinct questions that they ask about photos, and their split into folds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from bayes import HypothesisSpace, Trials
from bayes.spaces.items import Items
from bayes.trials.trials import split_labels
from bayes.workflow import folds

MAX_FOLDS = 5


@dataclass(frozen=True)
class Questions:
    """A question is one set of examples with one query. Photos are numbered in the order given to `read`."""

    example_sets: list[tuple[int, ...]]
    example_set: np.ndarray  # of each question, ascending
    query: np.ndarray  # of each question
    of_answer: np.ndarray  # the question of each row of the trials

    @classmethod
    def read(cls, trials: Trials, photos: np.ndarray, taxonomy: HypothesisSpace | None = None) -> "Questions":
        """Look the trials' photos up as the model does: by id, file name or stem."""
        one_leaf = HypothesisSpace.from_sets({"(any photo)": ["(photo)"]})
        percepts = xr.DataArray(np.ones((len(photos), 1)), {"item": photos, "leaf": one_leaf.leaves})
        frame, items = trials.to_frame(), Items(one_leaf, percepts)
        if "negatives" in frame and frame["negatives"].any():
            raise ValueError("The paper's baselines take no negative examples. Leave those trials out.")

        def photo(label: str) -> int:
            try:
                return int(items.find([label])[0]) - items.first_photo
            except ValueError:
                if taxonomy is None or not ((taxonomy.ids == label) | (taxonomy.names == label)).any():
                    raise
            raise ValueError(f"The trials name {label!r}, which is a label. The benchmark needs photos.")

        sets = {cell: tuple(sorted(map(photo, split_labels(cell)))) for cell in frame["examples"].unique()}
        numbers = {examples: number for number, examples in enumerate(dict.fromkeys(sets.values()))}
        shown = frame["examples"].map({cell: numbers[examples] for cell, examples in sets.items()})
        asked = frame["query"].map({label: photo(label) for label in frame["query"].unique()})
        distinct, of_answer = np.unique(shown.to_numpy(int) * len(percepts) + asked.to_numpy(int), return_inverse=True)
        return cls(list(numbers), *np.divmod(distinct, len(percepts)), of_answer)

    def __len__(self) -> int:
        return len(self.query)

    def score(self, method: Callable[[np.ndarray, np.ndarray], ArrayLike], photos: np.ndarray) -> np.ndarray:
        """Return one score per question, from ``method(examples, queries)`` on rows of `photos`."""
        queries = np.split(self.query, np.flatnonzero(np.diff(self.example_set)) + 1)
        numeric = float if photos.dtype.kind == "f" else photos.dtype
        return np.concatenate(
            [
                method(photos[list(examples)].astype(numeric), photos[asked].astype(numeric))
                for examples, asked in zip(self.example_sets, queries, strict=True)
            ]
        )

    def total(self, values: np.ndarray) -> np.ndarray:
        """Add up the answers' values for each question."""
        return np.bincount(self.of_answer, values, minlength=len(self))

    def domains(self) -> np.ndarray:
        """Number each answer's domain. Sets of examples that are linked by common photos form one domain."""
        owner = np.repeat(np.arange(len(self.example_sets)), [len(examples) for examples in self.example_sets])
        shows = sparse.csr_array((np.ones(len(owner)), (owner, np.concatenate(self.example_sets))))
        links = sparse.block_array([[None, shows], [shows.T, None]])
        return csgraph.connected_components(links, directed=False)[1][self.example_set[self.of_answer]]


def assign_folds(trials: Trials, questions: Questions, hold_out: str, seed: int) -> np.ndarray:
    """Return a fold for each answer, keeping together whatever `hold_out` names."""
    linked = pd.factorize(questions.domains()[trials.first_row])[0] if hold_out == "examples" else None
    return folds.dealt(folds.groups_by(trials, hold_out) if linked is None else linked, MAX_FOLDS, seed, hold_out)[
        trials.row_trial
    ]


def held_out(of_answer: np.ndarray) -> Iterator[np.ndarray]:
    """For each fold in turn, whether each answer is in it."""
    return (of_answer == fold for fold in range(of_answer.max() + 1))
