"""Trials with their labels resolved to item numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes.fast.classes import Context
from bayes.spaces.items import Items
from bayes.tables import where
from bayes.trials.trials import Trials, split_labels


@dataclass(frozen=True)
class Design:
    contexts: list[Context]
    context: np.ndarray  # (trial,)
    trial: np.ndarray  # (answer,)
    query: np.ndarray  # (answer,)

    @property
    def used(self) -> np.ndarray:
        """The numbers of the items that occur, sorted."""
        return np.union1d(self.query, [item for shown in self.contexts for item in shown.examples + shown.negatives])


def resolve(items: Items, trials: Trials) -> Design:
    answers = trials._answers

    def numbers(column: str) -> tuple[np.ndarray, list[tuple[int, ...]]]:
        codes, cells = pd.factorize(answers[column] if column in answers else np.full(len(answers), ""))
        found = []
        for code, cell in enumerate(cells):
            try:
                labels = [cell] if column == "query" else split_labels(cell)
                found.append(tuple(sorted(map(items.lookup.find, labels))))
            except ValueError as error:
                raise ValueError(f"{where(answers, answers.index[codes == code][0])}, {column}: {error}") from None
        return codes, found

    (x, examples), (n, negatives), (q, queries) = numbers("examples"), numbers("negatives"), numbers("query")
    pair, pairs = pd.factorize(x * len(negatives) + n)
    contexts: dict[Context, int] = {}
    shown = [Context(examples[code // len(negatives)], negatives[code % len(negatives)]) for code in pairs]
    context = np.array([contexts.setdefault(one, len(contexts)) for one in shown])[pair]
    if (differs := context != context[trials._first][trials._trial]).any():
        raise ValueError(
            f"{where(answers, answers.index[differs][0])}: the examples differ from the row before only in letter "
            "case, yet name other items. Give each trial its own value in a trial column."
        )
    return Design(list(contexts), context[trials._first], trials._trial, np.array(queries)[q, 0])
