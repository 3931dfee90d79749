"""Trials with their labels resolved to item numbers."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from bayes.limits import MAX_EXAMPLES
from bayes.spaces.items import Items
from bayes.tables import as_text, where
from bayes.trials.trials import Trials, join_labels, split_labels

Labels: TypeAlias = Iterable[Hashable] | str


class Context(NamedTuple):
    """What a trial shows before its queries, as sorted item numbers."""

    examples: tuple[int, ...]
    negatives: tuple[int, ...] = ()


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
    answers = trials.answers
    if trials.has_feedback:
        raise ValueError(
            "These trials have steps and feedback, and this model learns from examples. Use a LearningModel or an "
            "AlcoveModel (--objects), or give the trials a column of examples."
        )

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
    if (differs := context != context[trials.first_row][trials.row_trial]).any():
        raise ValueError(
            f"{where(answers, answers.index[differs][0])}: the examples differ from the row before only in letter "
            "case, yet name other items. Give each trial its own value in a trial column."
        )
    return Design(list(contexts), context[trials.first_row], trials.row_trial, np.array(queries)[q, 0])


@dataclass(frozen=True)
class Question:
    """One new trial, as a user asks about it."""

    examples: list[str]
    negatives: list[str]
    queries: list[str]
    conditions: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        examples: Labels,
        negatives: Labels | None,
        queries: Labels = (),
        conditions: Mapping[str, Any] | None = None,
    ) -> "Question":
        question = cls(
            _texts(examples), _texts(() if negatives is None else negatives), _texts(queries), conditions or {}
        )
        if not 0 < len(question.examples) <= MAX_EXAMPLES or len(question.negatives) > MAX_EXAMPLES:
            raise ValueError(f"Give from 1 to {MAX_EXAMPLES:,} examples, and at most as many negatives.")
        return question

    def context(self, items: Items) -> Context:
        return Context(tuple(items.find(self.examples)), tuple(items.find(self.negatives)))

    def as_trials(self) -> Trials:
        shown = {"examples": join_labels(tuple(self.examples)), "negatives": join_labels(tuple(self.negatives))}
        rows = pd.DataFrame({"trial": "1", **self.conditions, **shown, "query": self.queries})
        rows.index, rows.attrs["source"] = rows.index + 1, "the queries"
        return Trials(rows, np.zeros(len(rows), int))

    def as_episode(self) -> Trials:
        """For a learner from feedback: one step with the examples and negatives, and then one with the queries."""
        feedback = np.repeat([1, 0, np.nan], [len(self.examples), len(self.negatives), len(self.queries)])
        labels, step = [*self.examples, *self.negatives, *self.queries], np.isnan(feedback) + 1
        rows = pd.DataFrame({"episode": "1", "step": step, "query": labels, "feedback": feedback})
        rows.index, rows.attrs["source"] = rows.index + 1, "the examples and queries"
        return Trials(rows, step)


def _texts(labels: Labels) -> list[str]:
    """One label counts as a list of one."""
    if isinstance(labels, xr.DataArray):
        labels = np.atleast_1d(labels.to_numpy())
    return [as_text(label) for label in ([labels] if isinstance(labels, str) or np.isscalar(labels) else labels)]
