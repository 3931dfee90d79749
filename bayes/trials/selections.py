"""Step 5: a table with one row per trial, of selections or choices, becomes one with one row per answer."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd

from bayes.limits import check_rows
from bayes.messages import listed, quoted, warn
from bayes.tables import MISSING, as_text, each, fold, is_gap, where
from bayes.tables.cells import coded, distinct
from bayes.trials.account import account_of
from bayes.trials.lists import split_labels, split_loosely, survey_answers
from bayes.trials.responses import on_buttons
from bayes.trials.shapes import CHOICES, Shape

NO, YES, UNANSWERED = 0, 1, 2
Labels = tuple[str, ...]
_PSYCHOPY = (
    " PsychoPy's clicked_name holds the names of components, not of stimuli. See 'PsychoPy' in the manual's page on "
    "lab files."
)


def one_row_per_answer(table: pd.DataFrame, shape: Shape, responses: bool) -> pd.DataFrame:
    if responses and "n_answers" in table and not each(table, "n_answers", "1".__eq__).all():
        raise ValueError(
            f"{table.attrs['source']} has n_answers beside {shape.answered}, where a row is one person's trial. For "
            "counts, give one row per query, with the columns query, response and n_answers. Or rename n_answers."
        )
    asked, lists = distinct(table, shape.asked, split_labels)
    if all(len(one) == 1 and len(split_loosely(one[0])) > 1 for one in lists):
        lists = [split_loosely(one[0]) for one in lists]
    sizes = np.array([len(one) for one in lists])
    check_rows(int(sizes[asked].sum()), table.attrs["source"], "answers")
    if not sizes.all():
        raise ValueError(f"{where(table, table.index[sizes[asked].argmin()])}: {shape.asked} is empty. Fill it in.")
    rows = np.repeat(np.arange(len(table)), sizes[asked])
    slot = np.arange(len(rows)) - _starts(sizes[asked])[rows]
    answers = table.drop(columns=[shape.asked, shape.answered, "query", "response"], errors="ignore").take(rows)
    answers["query"] = coded(_starts(sizes)[asked][rows] + slot, list(itertools.chain.from_iterable(lists)))
    if responses:
        outcome, marks = _outcomes(table, shape, asked, lists)
        flat = np.fromiter(itertools.chain.from_iterable(marks), np.int8)
        starts = _starts(np.array([len(one) for one in marks]))
        answers["response"] = coded(flat[starts[outcome][rows] + slot], ["0", "1", ""])
    return answers


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def _outcomes(
    table: pd.DataFrame, shape: Shape, asked: np.ndarray, lists: list[Labels]
) -> tuple[np.ndarray, list[list[int]]]:
    """Each row's number among the distinct pairs of queries and answer, and those pairs' marks."""
    answered, cells = distinct(table, shape.answered, str)
    outcome, pairs = pd.factorize(asked * len(cells) + answered)
    numbered = shape is CHOICES and _numbers_buttons(table, cells, lists)
    marks: list[list[int]] = []
    repeats = np.zeros(len(pairs), bool)
    for at, pair in enumerate(pairs.tolist()):
        queries, cell = lists[pair // len(cells)], cells[pair % len(cells)]
        try:
            own, repeats[at] = (
                (_choice(queries, cell, numbered), False) if shape is CHOICES else _selection(queries, cell)
            )
        except ValueError as error:
            by_name = account_of(table).origins.get(shape.answered, "").endswith("clicked_name")
            raise ValueError(
                f"{where(table, table.index[(outcome == at).argmax()])}: {error}{_PSYCHOPY * by_name}"
            ) from None
        marks.append(own)
    if (rows := repeats[outcome]).any():
        warn(
            f"{where(table, table.index[rows.argmax()])}: a query is selected more than once, which counts as one yes "
            f"({rows.sum():,} such trials). If a second click took the selection back, remove both from the list."
        )
    return outcome, marks


def _numbers_buttons(table: pd.DataFrame, cells: list[str], lists: list[Labels]) -> bool:
    """jsPsych's buttons save the choice's place among the options, from 0."""
    if "trial_type" not in table or not on_buttons(table).all():
        return False
    given = {cell for cell in cells if cell.lower() not in MISSING}
    return all(map(str.isdecimal, given)) and not given <= set(itertools.chain.from_iterable(lists))


def _choice(options: Labels, cell: str, numbered: bool) -> list[int]:
    if (values := survey_answers(cell)) is not None and len(values) == 1:
        cell = as_text(values[0])
    if cell not in options and cell.startswith("[") and len(labels := set(split_labels(cell))) < 2:
        cell = "".join(labels)  # PsychoPy lists every click.
    if numbered and cell.isdecimal() and int(cell) < len(options):
        return [int(at == int(cell)) for at in range(len(options))]
    marks, stray = _marks(options, (cell,))
    if not stray:
        return marks
    if cell.lower() in MISSING:
        return [UNANSWERED] * len(options)
    raise ValueError(
        f"the choice {quoted(cell)} is not among the options, {listed(options)}. "
        "Give the label chosen, or leave the cell empty if none was."
    )


def _selection(queries: Labels, cell: str) -> tuple[list[int], bool]:
    """Return a mark for each query, and whether one was clicked more often than it was on offer."""
    if (values := survey_answers(cell)) is None:
        selected = split_labels(cell)
    elif not values or None in values:
        return [UNANSWERED] * len(queries), False
    else:
        parts = (part for value in values for part in (value if isinstance(value, list) else [value]))
        selected = tuple(filter(None, map(as_text, parts)))
    marks, stray = _marks(queries, selected)
    if stray and is_gap(cell):
        return [UNANSWERED] * len(queries), False
    if stray and len(selected) == 1:
        marks, stray = _marks(queries, split_loosely(selected[0]))
    if unknown := [label for label in stray if label not in queries]:
        raise ValueError(
            f"{listed(unknown, 3)} is selected, but is not among the queries. "
            "List the labels chosen, or leave the cell empty if none was."
        )
    return marks, bool(stray)


def _marks(queries: Labels, selected: Labels) -> tuple[list[int], list[str]]:
    """A mark for each query, and the selected labels that are left over."""
    if not set(selected).issubset(exact := set(queries)):
        spelling = {fold(query): query for query in queries}
        selected = tuple(label if label in exact else spelling.get(fold(label), label) for label in selected)
    left, marks = Counter(selected), [NO] * len(queries)
    for at, query in enumerate(queries):
        if left.get(query):
            marks[at] = YES
            left[query] -= 1
    return marks, [label for label, n in left.items() if n]
