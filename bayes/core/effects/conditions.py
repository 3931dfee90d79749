"""The columns that formulas read: on the fitted trials, and on a new one."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes.messages import listed, suggest, warn
from bayes.tables import as_text, row_of
from bayes.tables.cells import as_numbers
from bayes.trials.account import account_of
from bayes.trials.reader import TEXT
from bayes.trials.trials import Trials, columns_named

MEASURE = r"[$€£]?-?\d[\d\s.,';]*\D{0,10}"  # Such as 45%, 1 500, 4.5 years, or a child's age of 4;6.


def conditions_of(trials: Trials, names: list[str], predictors: Collection[str]) -> pd.DataFrame:
    """The columns that the formulas use, under the formulas' names for them, with one row per trial.

    The columns trial and example_level are text, but are read as numbers if they spell numbers and are ``predictors``.
    """
    table = pd.DataFrame(index=trials.table.index)
    for name, column in zip(names, columns_named(trials, names), strict=True):
        if column not in trials.table:
            raise ValueError(
                f"{column} varies within a trial, and a trial has one set of parameters. If these are separate "
                "trials, tell them apart in a trial column."
            )
        table[name] = values = trials.table[column]
        if (missing := values.isna() | values.eq("")).any():
            raise _missing(trials, column, missing.to_numpy())
        if name in predictors and column in (unclear := account_of(trials.answers).unclear):
            raise ValueError(unclear[column])
        if isinstance(values.dtype, pd.CategoricalDtype):
            table[name] = values.cat.remove_unused_categories()
        elif not pd.api.types.is_numeric_dtype(values):
            if column in ("trial", "example_level") and name in predictors:
                numbers = pd.to_numeric(values, errors="coerce")
                table[name] = values if numbers.isna().any() else numbers
            elif column not in TEXT:
                _warn_of_numbers(column, values, name in predictors)
    return table


def _warn_of_numbers(column: str, values: pd.Series, predicts: bool) -> None:
    """Warn of a column that was probably meant as numbers, but will be coded as a factor."""
    codes, cells = pd.factorize(values.astype(str))
    is_word = np.isnan(as_numbers(cells.tolist(), None)[0])
    if 0 < is_word[codes].mean() < 0.5:
        warn(f"{column} is mostly numbers, but is taken as a factor because of {listed(cells[is_word])}.")
    elif predicts and is_word.any() and len(cells) > 5 and cells.str.fullmatch(MEASURE).all():
        warn(f"{column} is taken as a factor because of {listed(cells[is_word], 3)}. For a slope, write plain numbers.")


def _missing(trials: Trials, column: str, missing: np.ndarray) -> ValueError:
    rows = [row_of(trials.answers, row) for row in trials.answers.index[trials.first_row[missing][:5]]]
    name = column if column.isidentifier() else f"`{column}`"
    return ValueError(
        f"{column} is missing in {missing.sum():,} trials, which begin in {', '.join(rows)}"
        f"{' and later' * int(missing.sum() > 5)}. Fill it in, or leave them out: where=\"{name} != ''\", or --where. "
        "NA and null count as missing: give a level of that name another."
    )


def new_row(
    table: pd.DataFrame, needed: Collection[str], trials: Trials, conditions: Mapping[str, Any], participant: object
) -> pd.DataFrame:
    """The table's row for one new trial, with the given conditions and participant.

    The ``needed`` columns must have a value. The others only follow a bar, and are left empty for a new level.
    """
    spelling = {name.casefold(): name for name in table}
    given = {spelling.get(name.casefold(), name): value for name, value in conditions.items()}
    if extra := [name for name in given if name not in table]:
        raise ValueError(f"No effect depends on {listed(extra)}. Conditions: {listed(table) or 'none'}.")
    if participant is not None and "participant" in spelling:
        given[spelling["participant"]] = participant
    elif participant is not None and as_text(participant) != "new":
        groupings = table[[name for name in table if name not in needed and name not in given]]
        given |= _groups_of(as_text(participant), groupings, trials)
    row = table.iloc[:1].copy()
    for name, column in table.items():
        levels = {as_text(level): position for position, level in column.drop_duplicates().items()}
        value = as_text(given.get(name, "new"))
        if value in levels and name in given:
            row[name] = column.iloc[[levels[value]]].array
        elif name not in needed:
            row[name] = ""
            if value != "new":
                warn(f"The fit has no {name} {value!r}, so predicts for a new one. {suggest(value, levels)}")
        elif name not in given:
            raise ValueError(f"The model depends on {name}. Pass conditions={{{name!r}: ...}}: {listed(levels)}.")
        elif pd.api.types.is_numeric_dtype(column):
            row[name] = float(value)
        else:
            raise ValueError(f"The fit has no {name} {value!r}. {suggest(value, levels)}")
    return row


def _groups_of(participant: str, groupings: pd.DataFrame, trials: Trials) -> dict[str, Any]:
    """Find a participant's level in each grouping column, such as subject or school, where none is "participant"."""
    holding = [name for name, column in groupings.items() if participant in {*map(as_text, column.unique())}]
    own = groupings[trials.table["participant"] == participant] if "participant" in trials.table else groupings[:0]
    if len(own):
        return {name: column.iloc[0] for name, column in own.items() if column.nunique() == 1}
    if len(holding) != 1 and groupings.shape[1] > 1:
        raise ValueError(f"participant={participant!r} could be any of {listed(groupings)}. Name it in conditions=.")
    return dict.fromkeys(holding or groupings, participant)
