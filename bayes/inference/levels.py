"""Mean responses in the cells of a design: conditions × example level × query level."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.core.families import Family
from bayes.core.numbering import summing
from bayes.inference.cell_intervals import effective_answers, wilson
from bayes.limits import check_memory
from bayes.messages import warn
from bayes.trials.trials import Trials, columns_named, split_labels

LEVELS = ("example_level", "query_level")
LABELS = {"binary": "P(yes)", "choice": "P(chosen)", "rating": "Mean rating", "mean": "Mean response"}


class Levels:
    """The cells of some trials. Without a level column, or with ``stimuli``, the examples or the query stand in.
    In a study of learning, the episode takes the examples' place.

    The order of the levels in every table and figure is decided here. A categorical column keeps its own order, and
    labels that differ only in a number, such as L0 to L4, follow that number. Otherwise query levels go from the
    highest mean response to the lowest, example levels from few examples to many and then from the lowest mean
    response to the highest, and conditions in the order in which they first appear.

    Attributes
    ----------
    dims, labels
        The names of the columns that make the cells, and each one's levels in order.
    places
        Each cell's position along each dim.
    cell
        Each row's cell.
    mean
        Sparse (cell, row). Applied to the rows' numbers of yeses, it gives the cells' means.
    """

    def __init__(self, trials: Trials, by: str | Sequence[str] | None, stimuli: bool = False) -> None:
        answers, self.trials = trials.answers, trials
        columns = {name: answers[name] for name in columns_named(trials, by) if name not in LEVELS}
        for level, stand_in in zip(LEVELS, ("episode" if trials.has_feedback else "examples", "query"), strict=True):
            columns[level] = answers[level if level in answers and not stimuli else stand_in]
        self.dims = list(columns)
        codes, self.labels = {}, {}
        for name, column in columns.items():
            codes[name], self.labels[name] = _in_order(name, column, trials)
        self.cell = np.zeros(len(answers), int)
        for own in codes.values():
            self.cell = pd.factorize(self.cell * (own.max() + 1) + own)[0]
        first = np.flatnonzero(np.diff(np.maximum.accumulate(self.cell), prepend=-1))
        self.places = pd.MultiIndex.from_arrays([own[first] for own in codes.values()])
        self.n_answers = np.bincount(self.cell, trials.counts)
        self.mean = self.mean_of(np.ones(len(self.cell), bool))

    def mean_of(self, rows: np.ndarray) -> sparse.csr_array:
        """As ``mean``, with a weight from 0 to 1 for each row. A cell whose rows all have the weight 0 gets 0."""
        n = np.maximum(np.bincount(self.cell, self.trials.counts * rows), 1e-300)
        weights = rows.astype(float) * (self.trials.counts > 0)
        return (sparse.diags_array(1 / n) @ summing(self.cell) @ sparse.diags_array(weights)).tocsr()

    def people(self, responses: np.ndarray, prob: float) -> dict[str, np.ndarray]:
        """People's means on a 0–1 scale, with intervals that allow for each participant's answers being alike.

        Where no cell has two known participants, the trial takes the participant's place. Counts that do not say who
        answered can only be taken as independent answers.
        """
        trials, n = self.trials, None
        if "participant" in trials.answers:
            n = effective_answers(self.cell, trials.person[trials.row_trial], responses, trials.counts, trials.ratings)
        if n is None and (trials.counts == 1).all():
            n = effective_answers(self.cell, trials.row_trial, responses, trials.counts, trials.ratings)
        mean = self.mean @ responses
        lower, upper = wilson(mean, np.maximum(self.n_answers, 1) if n is None else n, prob)
        return {"people": mean, "people_lower": lower, "people_upper": upper, "n_answers": self.n_answers}

    def table(self, variables: dict[str, np.ndarray], family: Family) -> pd.DataFrame:
        """As `dataset`, with one row for each cell that has answers, in order. ``cell`` is the cell's number."""
        labels = [self.labels[dim][self.places.get_level_values(at)] for at, dim in enumerate(self.dims)]
        table = pd.DataFrame(_on_scale(variables, family), pd.MultiIndex.from_arrays(labels, names=self.dims))
        order = self.places.argsort()
        table = table.assign(cell=np.arange(len(table))).iloc[order[self.n_answers[order] > 0]]
        table.attrs = _scale(family)
        return table

    def dataset(self, variables: dict[str, np.ndarray], family: Family) -> xr.Dataset:
        """Means over (cell,) or (draw, cell), spread out over the dims and moved from 0–1 to the responses' own scale.

        Cells without answers are NaN. The attrs ``scale`` and ``label`` give the scale's ends and an axis label.
        """
        shape = tuple(len(labels) for labels in self.labels.values())
        where = tuple(self.places.get_level_values(at) for at in range(len(shape)))
        n_values = np.prod(shape, dtype=float) * sum(values.size // len(self.places) for values in variables.values())
        check_memory(n_values, "The table by level", "Add example_level and query_level columns to the trials.")
        spread = {}
        for name, values in _on_scale(variables, family).items():
            full = np.full((*values.shape[:-1], *shape), np.nan)
            full[(..., *where)] = np.where(self.n_answers > 0, values, np.nan)
            spread[name] = (["draw"] * (values.ndim - 1) + self.dims, full)
        missing = {name: pd.isna(x) | (x.astype(object) == "") for name, x in self.labels.items()}
        if gaps := [name for name, marked in missing.items() if marked.any()]:
            warn(f"Some answers have no {' or '.join(gaps)}, and are left out of the table by level. Fill it in.")
        return xr.Dataset(spread, self.labels, _scale(family)).isel({name: ~missing[name] for name in gaps})


def from_unit(values: np.ndarray, family: Family) -> np.ndarray:
    """Means on the model's 0–1 scale, put back on the scale on which people answered."""
    return family.low + (family.high - family.low) * values


def _on_scale(variables: dict[str, np.ndarray], family: Family) -> dict[str, np.ndarray]:
    return {name: x if name == "n_answers" else from_unit(x, family) for name, x in variables.items()}


def _scale(family: Family) -> dict[Any, Any]:
    return {"scale": [float(family.low), float(family.high)], "label": LABELS[family.name]}


def _in_order(dim: str, column: pd.Series, trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the column's levels, and those levels in the order that `Levels` describes."""
    has_order = isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(column)
    codes, labels = pd.factorize(column, sort=has_order, use_na_sentinel=False)
    if has_order:
        return codes, np.asarray(labels)

    def per_answer(values: np.ndarray) -> np.ndarray:
        return (np.bincount(codes, values) / np.maximum(np.bincount(codes, trials.counts), 1)).round(9)

    keys = [np.arange(len(labels))]  # The last key decides first.
    parts = [re.split(r"((?:^-)?\d+(?:\.\d+)?)", str(label), maxsplit=1) for label in labels]
    if all(len(own) == 3 and own[::2] == parts[0][::2] for own in parts):
        keys.append(np.array([float(own[1]) for own in parts]))
    elif dim in LEVELS:
        if "response" in trials.answers:
            means = per_answer(trials.answers["response"].to_numpy(float))
            keys.append(-means if dim == "query_level" else means)
        if dim == "example_level" and not trials.has_feedback:
            which, examples = pd.factorize(trials.answers["examples"])
            keys.append(per_answer(np.array([len(split_labels(x)) for x in examples])[which] * trials.counts))
    order = np.lexsort(keys)
    return np.argsort(order)[codes], np.asarray(labels)[order]
