"""From a design and its responses to a likelihood over distinct outcomes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayes.fast.classes import Context
from bayes.fast.design import Design
from bayes.fast.labels import LabelTables
from bayes.fast.layout import distinct, members, rounded_up, squeezed, stacked
from bayes.fast.photos import PhotoTables
from bayes.fast.tables import Beliefs, Cells, Commitments, Likelihood
from bayes.maths.families import Family, YesNo
from bayes.spaces.items import Items


@dataclass(frozen=True)
class Structure:
    """What the tables must know of a model."""

    family: Family
    sample: bool  # decision="sample"
    noise: float | None  # None where it is free
    strength: float | None  # None where it is free, or where the prior has no sigma
    nearest: bool  # exemplar is not fixed at 0
    in_logs: bool  # no lapse keeps P(yes) away from 0 and 1


class Tabulator:
    """Builds the tables for a design. Trials with the same number in ``group`` share their parameters."""

    def __init__(self, items: Items, design: Design, structure: Structure, group: np.ndarray) -> None:
        self.design, self.structure, self.trial_group = design, structure, group
        self.context, self.group = design.context[design.trial], group[design.trial]
        used = design.used
        self.tables = (
            LabelTables(items, used)
            if items.all_labels(used)
            else PhotoTables(items, used, structure.noise, structure.strength)
        )
        self._beliefs: dict[bool, tuple[Beliefs, np.ndarray]] = {}

    def beliefs(self, joint: bool = True) -> tuple[Beliefs, np.ndarray]:
        """The distinct predictions, and which one each answer gets. Without ``joint`` they are nearest's alone."""
        if joint not in self._beliefs:
            self._beliefs[joint] = self._tabulate(joint)
        return self._beliefs[joint]

    def likelihood(self, value: np.ndarray, n_answers: np.ndarray) -> tuple[Likelihood, sparse.csr_array]:
        """The likelihood of the responses, and how often each answer (or under "sample" each trial) takes each score.

        ``value`` is each row's rating on a 0–1 scale, or its number of yeses.
        """
        structure, commitments = self.structure, None
        beliefs, values, tally = Beliefs((), None, (), None, None), None, None
        if structure.nearest or not structure.sample:
            beliefs, values, tally = self._answers(value, n_answers)
        if structure.sample:
            commitments, tally = self._trials(value, tally)
        assert tally is not None
        return Likelihood(beliefs, values, commitments, tally.sum(axis=0), structure.family, structure.in_logs), tally

    def _tabulate(self, joint: bool) -> tuple[Beliefs, np.ndarray]:
        first, request = distinct(self.context, self.design.query, self.group)
        context, query, group = self.context[first], self.design.query[first], self.group[first]
        tables, cell = self.tables.cells(self.design.contexts, context, query, group) if joint else ((), group)
        if not self.structure.nearest:
            groups = [np.tile(cells.components.group, cells.mass.shape[1]) for cells in tables]
            return Beliefs(tables, None, (), None, np.concatenate(groups)), cell[request]
        singles, single_cell = self._singles(context, query, group)
        kept, outcome = distinct(cell, *single_cell.T)
        return Beliefs(tables, cell[kept], singles, single_cell[kept], group[kept]), outcome[request]

    def _singles(
        self, context: np.ndarray, query: np.ndarray, group: np.ndarray
    ) -> tuple[tuple[Cells, ...], np.ndarray]:
        """Tables with one example a row, and (request, example) of each request's distinct cells in them."""
        examples = stacked([np.unique(shown.examples) for shown in self.design.contexts])[context]
        width = examples.shape[1]
        items, single = np.unique(examples.ravel(), return_inverse=True)
        contexts = [Context((item,)) for item in items.tolist()]
        tables, cell = self.tables.cells(contexts, single, query.repeat(width), group.repeat(width))
        cell = np.sort(cell.reshape(-1, width), axis=1)
        new = np.diff(cell, axis=1, prepend=-1) > 0
        return tables, np.sort(np.where(new, cell, cell[:, :1]), axis=1)[:, -new.sum(axis=1).max() :]

    def _answers(self, value: np.ndarray, n_answers: np.ndarray) -> tuple[Beliefs, np.ndarray | None, sparse.csr_array]:
        beliefs, outcome = self.beliefs(joint=not self.structure.sample)
        rows, n = np.arange(len(value)), len(beliefs.group)
        if isinstance(self.structure.family, YesNo):
            places = (np.r_[rows, rows], np.r_[outcome, n + outcome])
            tally = sparse.csr_array((np.r_[n_answers - value, value], places), shape=(len(value), 2 * n))
            tally.eliminate_zeros()
            return beliefs, None, tally
        first, rated = distinct(outcome, value)
        first = np.resize(first, rounded_up(len(first)))
        at = outcome[first]
        beliefs = beliefs._replace(
            joint_cell=at if beliefs.joint_cell is None else beliefs.joint_cell[at],
            single_cell=beliefs.single_cell[at] if beliefs.singles else None,
            group=beliefs.group[at],
        )
        return beliefs, value[first], sparse.csr_array((n_answers, (rows, rated)), shape=(len(value), len(first)))

    def _trials(self, value: np.ndarray, answers: sparse.csr_array | None) -> tuple[Commitments, sparse.csr_array]:
        """``answers`` tallies the scores under nearest, where the model has it."""
        design = self.design
        seen: dict[tuple[object, ...], tuple[tuple[np.ndarray, ...], tuple[bytes, ...]]] = {}
        numbers: dict[tuple[object, ...], int] = {}
        kept: list[tuple[Any, ...]] = []
        number = []
        for context, group, rows in zip(design.context, self.trial_group, members(design.trial), strict=True):
            rows = rows[np.lexsort([value[rows], design.query[rows]])]
            key = (context, design.query[rows].tobytes(), value[rows].tobytes())
            if key not in seen:
                parts = self.tables.whole_trial(design.contexts[context], design.query[rows], value[rows])
                seen[key] = parts, tuple(part.tobytes() for part in parts)
            parts, content = seen[key]
            scored = np.zeros(1, int) if answers is None else np.sort(answers.indices[rows])
            number.append(numbers.setdefault((group, content, scored.tobytes()), len(numbers)))
            if number[-1] == len(kept):
                kept.append((parts, group, *np.unique(scored, return_counts=True)))
        trials, groups, scored_as, times = zip(*kept, *[kept[0]] * (rounded_up(len(kept)) - len(kept)), strict=True)
        components, mass, values, count = self.tables.commitments(trials, np.array(groups))
        if isinstance(self.structure.family, YesNo) and isinstance(self.tables, LabelTables):
            # Yeses and noes of the same mass share a slot.
            halves = (len(trials), 2, -1, count.shape[2])
            yeses, count = (count * values).reshape(halves).sum(axis=2), count.reshape(halves).sum(axis=2)
            mass, values = np.array([1.0, 0.0])[None, :, None], yeses / np.maximum(count, 1)
        answer, answer_count = stacked(scored_as, multiple=4), stacked(times, fill=0, multiple=4).astype(float)
        tally = sparse.csr_array((np.ones(len(number)), (range(len(number)), number)), shape=(len(number), len(trials)))
        return Commitments(components, mass, values, squeezed(count.astype(float)), answer, answer_count), tally
