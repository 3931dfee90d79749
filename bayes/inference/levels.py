"""Mean responses in the cells of a design: conditions × example level × query level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special

from bayes.core.numbering import summing
from bayes.limits import check_memory
from bayes.messages import warn
from bayes.trials.trials import Trials, columns_named


class Levels:
    """The cells of some trials. Without a level column, or with ``stimuli``, the examples or query stand in.

    Attributes
    ----------
    cell
        Each row's cell.
    mean
        Sparse (cell, row). Applied to the rows' numbers of yeses, it gives the cells' means.
    """

    def __init__(self, trials: Trials, by: str | Sequence[str] | None, stimuli: bool = False) -> None:
        answers, self.trials = trials.answers, trials
        columns = {name: answers[name] for name in columns_named(trials, by)}
        for level, stand_in in (("example_level", "examples"), ("query_level", "query")):
            columns[level] = answers[level if level in answers and not stimuli else stand_in]
        self.dims = list(columns)
        codes, self.labels = {}, {}
        for name, column in columns.items():
            ordered = isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(column)
            codes[name], labels = pd.factorize(column, sort=ordered, use_na_sentinel=False)
            self.labels[name] = xr.Variable(name, np.asarray(labels), {"ordered": int(ordered)})
        self.cell = np.zeros(len(answers), int)
        for own in codes.values():
            self.cell = pd.factorize(self.cell * (own.max() + 1) + own)[0]
        first = np.flatnonzero(np.diff(np.maximum.accumulate(self.cell), prepend=-1))
        self.places = pd.MultiIndex.from_arrays([own[first] for own in codes.values()])
        self.n_answers = np.bincount(self.cell, trials.counts)
        self.mean = self.mean_of(np.ones(len(self.cell), bool))

    def mean_of(self, rows: np.ndarray) -> sparse.csr_array:
        """As ``mean``, with each row weighed from 0 to 1. A cell that has none of them gets 0."""
        n = np.maximum(np.bincount(self.cell, self.trials.counts * rows), 1e-300)
        return (sparse.diags_array(1 / n) @ summing(self.cell) @ sparse.diags_array(rows.astype(float))).tocsr()

    def people(self, responses: np.ndarray, prob: float) -> dict[str, np.ndarray]:
        """Means with Wilson intervals. With participants, the sample size allows for each one's answers being alike."""
        mean, n = self.mean @ responses, np.maximum(self.n_answers, 1)
        if "participant" in self.trials.answers:
            places = (self.cell, self.trials.person[self.trials.row_trial])
            residuals = sparse.csr_array((responses - mean[self.cell] * self.trials.counts, places))
            people = np.diff(sparse.csr_array((np.ones(len(self.cell)), places)).indptr)
            variance = (residuals**2).sum(axis=1) / n**2 * people / np.maximum(people - 1, 1)
            effective = mean * (1 - mean) / np.maximum(variance, 1e-300)
            n = np.where(variance > 1e-15, effective if self.trials.ratings else np.minimum(effective, n), people)
        z = special.ndtri((1 + prob) / 2)
        centre = (mean + z**2 / (2 * n)) / (1 + z**2 / n)
        half = z * np.sqrt(np.maximum(mean * (1 - mean), 0) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
        lower, upper = (centre - half).clip(0, mean), (centre + half).clip(mean, 1)
        return {"people": mean, "people_lower": lower, "people_upper": upper, "n_answers": self.n_answers}

    def dataset(self, variables: dict[str, np.ndarray]) -> xr.Dataset:
        """Variables over (cell,) or (draw, cell), spread out over the dims. Cells without answers are NaN."""
        shape = tuple(len(labels) for labels in self.labels.values())
        where = tuple(self.places.get_level_values(at) for at in range(len(shape)))
        n_values = np.prod(shape, dtype=float) * sum(values.size // len(self.places) for values in variables.values())
        check_memory(n_values, "The table by level", "Add example_level and query_level columns to the trials.")
        spread = {}
        for name, values in variables.items():
            full = np.full((*values.shape[:-1], *shape), np.nan)
            full[(..., *where)] = np.where(self.n_answers > 0, values, np.nan)
            spread[name] = (["draw"] * (values.ndim - 1) + self.dims, full)
        missing = {name: pd.isna(x.values) | (x.values.astype(object) == "") for name, x in self.labels.items()}
        if gaps := [name for name, marked in missing.items() if marked.any()]:
            warn(f"Some answers have no {' or '.join(gaps)}, and are left out of the table by level. Fill it in.")
        return xr.Dataset(spread, self.labels).isel({name: ~missing[name] for name in gaps})
