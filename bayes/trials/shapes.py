"""The shapes that a table of trials can have, and finding which one the files have."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from bayes.messages import listed, warn
from bayes.tables import MISSING, TRUTH, Sources, each
from bayes.tables.header import Header, NoHeader
from bayes.tables.reading import Gathered, read_tables
from bayes.trials.account import Account, LeftOut, account_of

TEXT = ("examples", "negatives", "query", "participant", "trial", "example_level", "query_level")


class Shape(NamedTuple):
    asked: str
    answered: str
    meaning: str


ANSWERS = Shape("query", "response", "one row an answer")
SELECTIONS = Shape("queries", "selected", "one row a trial, with the queries selected")
CHOICES = Shape("options", "choice", "one row a trial, with one option chosen")


def read_shaped(source: Sources, columns: Mapping[str, str] | None, responses: bool) -> tuple[Gathered, Shape]:
    """The files as one table, with an account that has been opened."""
    answered = [("response", "selected")] * responses
    usual = Header(["examples", ("query", "queries"), *answered], [*TEXT, "n_answers", "response", "selected"], columns)
    choosing = Header(["examples", "options", *["choice"] * responses], [*TEXT, "choice"], columns)
    try:
        gathered = read_tables(source, [usual, choosing], nullable=["selected"])
    except NoHeader as error:
        raise ValueError(f"{error}{_hint(error.rows)}") from None
    table = gathered.table
    shape = CHOICES if gathered.header is choosing else ANSWERS if "query" in table else SELECTIONS
    origins = {ours: f"the column {theirs}" for theirs, ours in (columns or {}).items()}
    if shape is SELECTIONS and "selected" not in table and _from_survey(table):
        table["selected"], origins["selected"] = table.pop("response"), "the column response"
    if responses and shape.answered not in table:
        raise ValueError(
            f"{table.attrs['source']} has no column {shape.answered!r}. Give query and response, or queries and "
            "selected; map your own names with columns={'theirs': 'ours'}, or --column theirs=ours."
        )
    n_files = 0 if isinstance(source, pd.DataFrame) else len(table.attrs["places"].files)
    table.attrs["account"] = account = Account(shape.meaning, n_files, origins)
    if passed := gathered.passed_over:
        account.left_out += [LeftOut("files", 1, str(error), file) for file, error in passed.items()]
        names = listed((re.split(r"[/\\]", file)[-1] for file in passed), 5)
        warn(f"Left out {len(passed):,} files without trials: {names}. {next(iter(passed.values()))}")
    return gathered, shape


def are_choices(table: pd.DataFrame) -> bool:
    return account_of(table).shape == CHOICES.meaning


def has_answers(table: pd.DataFrame, shape: Shape) -> bool:
    if shape is SELECTIONS and "selected" in table:
        return True
    column = shape.answered if shape is CHOICES else "response"
    return column in table and not each(table, column, lambda cell: cell.lower() in MISSING).all()


def _from_survey(table: pd.DataFrame) -> bool:
    """jsPsych's survey-multi-select saves its selection as ``response``, in an object."""
    return "response" in table and any(cell.startswith("{") for cell in table["response"].unique())


_WIDE = (
    " The table looks wide, with one row a person and one column a question. Reshape it to one row an answer, as "
    "under 'Wide tables' in the manual's page on formats."
)


def _hint(rows: Sequence[list[str]]) -> str:
    for shape in (SELECTIONS, CHOICES):
        if rows and shape.asked in rows[0] and shape.answered not in rows[0]:
            return f" Beside {shape.asked}, the answers go in a column {shape.answered!r}."
    return _WIDE if _is_wide(rows) else ""


def _is_wide(rows: Sequence[list[str]]) -> bool:
    """It names no query, and has a family of numbered columns, or many that hold yes and no."""
    if not rows or {"query", "queries", "options"} & set(rows[0]):
        return False
    families = Counter(re.sub(r"\d+", "", name) for name in rows[0] if re.search(r"\d", name))
    return max(families.values(), default=0) > 2 or sum(cell.lower() in TRUTH for cell in rows[-1]) > 3
