"""Step 3: rows that are not trials are left out. Experiment software writes a row for every screen that it shows."""

import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from bayes.messages import quoted, warn
from bayes.tables import MISSING, TRUTH, each, fold, is_gap, row_of, where
from bayes.tables.cells import coded, distinct
from bayes.trials.account import without
from bayes.trials.shapes import ANSWERS, EPISODES, SELECTIONS, Shape

# What jsPsych, lab.js, Gorilla and their users call the kind of a screen.
KINDS = {"trial type", "trial part", "sender", "screen", "screen name", "display", "phase", "task"}
KINDS |= {"zone type", "response type"}
# The columns and values that mark a screen which nobody answered: lab.js's, then Gorilla's, then those that labs add.
UNANSWERED = [
    ("ended on", "skipped|abort(?:ed)?"),
    ("ended on", "timeout"),
    ("response type", "timed ?out"),
    ("timed ?out|timeout|skipped", r"1|1\.0|true|yes"),
]
_PLUGIN = re.compile(r"(?:html|image|audio|video|canvas)-\w+-response|survey(?:-[\w-]+)?|instructions")


def only_trials(table: pd.DataFrame, shape: Shape, decided: Collection[str]) -> pd.DataFrame:
    """Leave out screens without stimuli or without an answer, and refuse those that may only have shown the stimuli.

    Columns that ``where=`` names are ``decided``: the user has said which of their rows are trials.
    """
    other = _both(table, shape, "".__eq__)
    gaps = _both(table, shape, is_gap)
    if shape in (ANSWERS, EPISODES) and "response" in table:  # NA may be a label.
        gaps &= each(table, "response", lambda cell: cell.lower() not in TRUTH)
    shown = "a step" if shape is EPISODES else "examples"
    if (other := other | gaps).all():
        raise ValueError(f"{table.attrs['source']} has no row with {shown} and a query.")
    if other.any():
        warn(
            f"{table.attrs['source']}: left out {other.sum():,} rows with neither {shown} nor a query "
            f"(the first is {row_of(table, table.index[other.argmax()])})."
        )
    table = without(table, other, "rows", f"neither {shown} nor a query")
    if shape.answered in table:
        table = _without_timeouts(table, shape, decided)
        for column in table:
            if fold(column) in KINDS and column not in decided:
                _refuse_unanswered_kind(table, shape, column)
        if shape is SELECTIONS and len(table) > 1 and each(table, "selected", "".__eq__).all():
            warn(
                f"{table.attrs['source']}: selected is empty on every row, which reads as no to every query. If the "
                "answers are in another column, map it: columns={'theirs': 'selected'}, or --column theirs=selected."
            )
        if shape is SELECTIONS and not decided:
            _warn_of_previews(table)
    return table


def _both(table: pd.DataFrame, shape: Shape, test: Callable[[str], bool]) -> np.ndarray:
    return each(table, "step" if shape is EPISODES else "examples", test) & each(table, shape.asked, test)


def _without_timeouts(table: pd.DataFrame, shape: Shape, decided: Collection[str]) -> pd.DataFrame:
    """Leave out screens that timed out or were skipped, unless all did, as where each is shown for a fixed time."""
    marks = [(column, mark) for name, mark in UNANSWERED for column in table if re.fullmatch(name, fold(column))]
    if shape is SELECTIONS and {"trial_type", "rt"} <= set(table):
        marks.append(("rt", "|null|nan?"))  # jsPsych saves no time when a trial ends without a response.
    for column, mark in marks:
        rows = each(table, column, re.compile(mark, re.IGNORECASE).fullmatch)
        if column == "rt":
            rows &= each(table, "selected", ("", "[]").__contains__)
        if column in decided or not rows.any() or rows.all():
            continue
        if shape is EPISODES:  # The answer is then missing, but the feedback was still seen.
            codes, cells = distinct(table, "response", str)
            table = table.assign(response=coded(np.where(rows, len(cells), codes), [*cells, ""]))
        else:
            warn(
                f"{table.attrs['source']}: left out {rows.sum():,} rows that timed out or were skipped, as {column} "
                f"shows (the first is {row_of(table, table.index[rows.argmax()])}). To choose the rows yourself, name "
                f"{column} in where=, or --where."
            )
            table = without(table, rows, "rows", f"timed out or skipped, as {column} shows")
    return table


def _refuse_unanswered_kind(table: pd.DataFrame, shape: Shape, column: str) -> None:
    """On a screen that only shows the stimuli, nothing is selected, or everyone presses the one button."""
    given = ~each(
        table, shape.answered, lambda cell: cell.lower() in MISSING and (cell != "" or shape is not SELECTIONS)
    )
    answers = table[shape.answered][given].groupby(table[column][given], observed=True, sort=False)
    varied, first = answers.nunique() > 1, answers.first()
    if shape is SELECTIONS:
        idle = ~varied & (first == "")
    else:
        idle = ~varied & (answers.size() > 1) & np.array([bool(_PLUGIN.fullmatch(kind)) for kind in first.index], bool)
    if idle.any() and not idle.all():
        kind, real = idle.idxmax(), answers.size()[~idle].idxmax()
        name = column if column.isidentifier() else f"`{column}`"
        raise ValueError(
            f"{where(table, table.index[(table[column] == kind).argmax()])}: {shape.answered} is always "
            f"{quoted(first[kind]) if first[kind] else 'empty'} where {column} is {quoted(kind)}, so those rows may be "
            f'screens and not trials. Say which rows are trials: where="{name} == {quoted(real)}", or --where. To keep '
            f'them all: where="{name} != None".'
        )


def _warn_of_previews(table: pd.DataFrame) -> None:
    """With no column for the kind of screen, a preview shows by the row after it, which has the same stimuli."""
    empty = each(table, "selected", "".__eq__)
    previews = empty[:-1] & ~empty[1:]
    for column in table.columns.intersection(["participant", "examples", "queries"]):
        previews &= np.diff(table[column].cat.codes) == 0
    if previews.sum() > max(1, (~empty).sum() / 2):
        warn(
            f"{where(table, table.index[previews.argmax()])} is one of {previews.sum():,} rows with nothing selected, "
            "before a row with the same stimuli. They count as trials on which none was chosen. If they are only "
            "screens, leave them out with where=, or --where."
        )
