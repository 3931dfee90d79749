"""Step 8: the rows are grouped into trials."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes.messages import quoted, warn
from bayes.tables import fold, row_of, where
from bayes.tables.cells import coded, distinct
from bayes.trials.lists import split_labels
from bayes.trials.trials import PER_ANSWER, first_rows

SEARCHED = 200_000  # Trials that were merged by mistake show within this many rows.


def example_sets(table: pd.DataFrame) -> np.ndarray:
    """A number for each row's examples and negatives, whatever their order and case.

    In a study of learning, the episode and the step stand for what has been shown.
    """
    if "examples" not in table:
        return _together(pd.factorize(table[column])[0] for column in ("episode", "step"))
    sets = []
    for column in table.columns.intersection(["examples", "negatives"]):
        codes, keys = distinct(table, column, lambda cell: repr(sorted(map(fold, split_labels(cell)))))
        sets.append(pd.factorize(np.array(keys, object))[0][codes])
    return _together(sets)


def _together(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A number for each combination of the columns' numbers, in order of appearance."""
    first, *others = columns
    for other in others:
        first = pd.factorize(first.astype(np.int64) * (int(other.max()) + 1) + other)[0]
    return first if others else pd.factorize(first)[0]


def _codes(table: pd.DataFrame, column: str) -> np.ndarray:
    return table[column].cat.codes.to_numpy() if column in table else np.zeros(len(table), np.int8)


def numbered_trials(table: pd.DataFrame, one_per_row: bool) -> pd.Categorical:
    """Number each person's trials from 1. A trial is one row, or else a run of rows with the same examples."""
    person = _codes(table, "participant")
    starts = (
        np.diff(_together([person, example_sets(table), table.attrs["places"].export(table.index)]), prepend=-1) != 0
    )
    number = pd.Series(starts | one_per_row).groupby(person).cumsum().to_numpy()
    return coded(number - 1, [str(n + 1) for n in range(number.max())])


def trial_of_rows(table: pd.DataFrame) -> np.ndarray:
    """Number each row by its trial. No trial spans two files, or two of JATOS's results."""
    named = _together([_codes(table, "participant"), _codes(table, "trial")])
    trial = _together([named, export]) if (export := table.attrs["places"].export(table.index)).any() else named
    first, sets = first_rows(trial)[trial], example_sets(table)
    if (differs := sets != sets[first]).any():
        at = differs.argmax()
        raise ValueError(
            f"{where(table, table.index[at])}: trial {quoted(table['trial'].iloc[at])} has other examples or negatives "
            f"than in {row_of(table, table.index[first[at]])}. A trial has one set: give each its own participant and "
            "trial."
        )
    return trial


def warn_of_merging(table: pd.DataFrame, trial: np.ndarray) -> None:
    """Point out a column that splits trials into rounds of the same queries, as an unnamed participant's would."""
    table, trial = table[:SEARCHED], trial[:SEARCHED]
    asked = _together([trial, _codes(table, "query")])
    if asked.max() + 1 == len(table):
        return
    repeating = np.bincount(trial, np.bincount(asked)[asked] > 1) > 0
    rows = np.flatnonzero(repeating[trial])
    for column in table.columns.difference([*PER_ANSWER, "examples", "negatives", "participant", "trial"], sort=False):
        codes = _codes(table, column)[rows]
        n_rounds = _together([trial[rows], codes]).max() + 1
        whole = repeating.sum() < n_rounds and n_rounds * (asked.max() + 1) < 1.25 * len(rows) * (trial.max() + 1)
        if whole and 2 * n_rounds <= len(rows) and _together([asked[rows], codes]).max() + 1 == len(rows):
            warn(
                f"{where(table, table.index[rows[0]])} begins a trial that asks its queries again for each value of "
                f"{quoted(column)}. If those are separate people or trials, say so: columns={{{quoted(column)}: "
                f"'participant'}}, or --column; or give each its own value in a trial column."
            )
            return
