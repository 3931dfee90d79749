"""Which rows make one trial."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes.messages import listed, quoted, warn
from bayes.tables import fold, row_of, where
from bayes.tables.cells import coded, distinct
from bayes.trials.lists import split_labels
from bayes.trials.trials import PER_ANSWER, first_rows

SEARCHED = 200_000  # rows. Trials that were merged show long before.


def example_sets(table: pd.DataFrame) -> np.ndarray:
    """A number for each row's examples and negatives, whatever their order and case."""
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


def _export(table: pd.DataFrame) -> np.ndarray:
    """Each row's file, or its result among JATOS's. No trial spans two."""
    places = table.attrs["places"]
    return places.part(table.index) if set(places.units) == {"record"} else places.file(table.index)


def numbered_trials(table: pd.DataFrame, one_a_row: bool) -> pd.Categorical:
    """For a table without a trial column: each person's runs of rows with the same examples, from 1."""
    person = _codes(table, "participant")
    starts = np.diff(_together([person, example_sets(table), _export(table)]), prepend=-1) != 0
    number = pd.Series(starts | one_a_row).groupby(person).cumsum().to_numpy()
    return coded(number - 1, [str(n + 1) for n in range(number.max())])


def trial_of_rows(table: pd.DataFrame) -> np.ndarray:
    named = _together([_codes(table, "participant"), _codes(table, "trial")])
    trial = _together([named, export]) if (export := _export(table)).any() else named
    first, sets = first_rows(trial)[trial], example_sets(table)
    if (differs := sets != sets[first]).any():
        at = differs.argmax()
        raise ValueError(
            f"{where(table, table.index[at])}: trial {quoted(table['trial'].iloc[at])} has other examples or negatives "
            f"than in {row_of(table, table.index[first[at]])}. A trial has one set: give each its own participant and "
            "trial."
        )
    if "blicket_key" not in table:  # The experiment page's repeats are sorted out with its key.
        _warn_of_repeats(table, named, trial)
        _warn_of_merging(table[:SEARCHED], trial[:SEARCHED])
    return trial


def _warn_of_repeats(table: pd.DataFrame, named: np.ndarray, trial: np.ndarray) -> None:
    if trial.max() > named.max():
        first = first_rows(named)[named]
        at = (again := trial != trial[first]).argmax()
        warn(
            f"{where(table, table.index[at])} has the same participant and trial as "
            f"{row_of(table, table.index[first[at]])}. Both count, as separate trials. If one is a copy, remove it; if "
            f"they are two people, give them two ids. This concerns {listed(table['participant'][again].unique(), 5)}."
        )


def _warn_of_merging(table: pd.DataFrame, trial: np.ndarray) -> None:
    """A query may recur within a trial. But where one column parts a trial into rounds of queries, it was several."""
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
