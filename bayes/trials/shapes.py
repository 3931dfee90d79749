"""Step 1: the files are read as one table of text, in one of the four shapes that trials can have."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from bayes.messages import listed, warn
from bayes.tables import MISSING, TRUTH, Sources, each
from bayes.tables.header import Header, NoHeader
from bayes.tables.reader import Gathered, read_tables
from bayes.trials.account import Account, LeftOut, account_of

TEXT = ("examples", "negatives", "query", "participant", "trial", "example_level", "query_level")
_CONNECTION_CHECK = "answers-connection-check.csv"
_MAP = " If a column has another name, map it: columns={'theirs': 'ours'}, or --column theirs=ours."


class Shape(NamedTuple):
    """The names of the columns that hold what was asked and what was answered."""

    asked: str
    answered: str
    meaning: str


ANSWERS = Shape("query", "response", "one row per answer")
SELECTIONS = Shape("queries", "selected", "one row per trial, with the queries selected")
CHOICES = Shape("options", "choice", "one row per trial, with one option chosen")
EPISODES = Shape("query", "response", "one row per answer, with its step and feedback")
SEQUENCE = ("episode", "step", "feedback")  # These have a role only in a table without examples.


def read_shaped(source: Sources, columns: Mapping[str, str] | None, responses: bool) -> tuple[Gathered, Shape]:
    """Read the files as one table, and start its account. With ``responses``, a column of answers is required."""
    answered = [("response", "selected")] * responses
    usual = Header(["examples", ("query", "queries"), *answered], [*TEXT, "n_answers", "response", "selected"], columns)
    choosing = Header(["examples", "options", *["choice"] * responses], [*TEXT, "choice"], columns)
    learning = Header(
        ["step", "query", "feedback", *["response"] * responses], [*TEXT, *SEQUENCE, "n_answers", "response"], columns
    )
    try:
        gathered = read_tables(source, [usual, choosing, learning], nullable=["selected"])
    except NoHeader as error:
        raise ValueError(f"{error}{_advice(error)}") from None
    table = gathered.table
    shape = CHOICES if gathered.header is choosing else ANSWERS if "query" in table else SELECTIONS
    shape = EPISODES if gathered.header is learning else shape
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
    # The experiment page sends an empty table before the first trial, to check that saving works.
    if passed := {file: error for file, error in gathered.passed_over.items() if not file.endswith(_CONNECTION_CHECK)}:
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


def _advice(error: NoHeader) -> str:
    """Say what would make a table of trials out of a file that has no such header."""
    if not error.rows:
        return ""
    recipe = "as under {!r} in the manual's page on lab files."
    if any(
        row and re.match(r"# (?:Results on|Columns below this comment|\d+\. MD5 hash)", row[0]) for row in error.rows
    ):
        return f" It looks like PCIbex's results, whose header is in comments. Convert it {recipe.format('PCIbex')}"
    if len(first := error.rows[0]) == 4 and first[1].isdecimal() and first[3].startswith("{"):
        return f" It looks like psiTurk's trial data, which has no header. Convert it {recipe.format('psiTurk')}"
    if "examples" not in error.header and {"episode", "feedback"} & {*error.header}:
        return f" Trials with feedback need the columns step, query and feedback.{_MAP}"
    for shape in (SELECTIONS, CHOICES):
        if shape.asked in error.header and shape.answered not in error.header:
            return f" Beside {shape.asked}, the answers go in a column {shape.answered!r}.{_MAP}"
    if _is_wide(error.header, error.rows):
        return f"{_MAP} The table looks wide, with one row per person. Reshape it {recipe.format('Wide tables')}"
    return _MAP


def _is_wide(names: Sequence[str], rows: Sequence[list[str]]) -> bool:
    """A wide table names no query, and has a family of numbered columns, or many columns of yes and no."""
    if {"query", "queries", "options"} & set(names) or any(map(str.isdecimal, names)):
        return False
    families = Counter(re.sub(r"\d+", "", name) for name in names if re.search(r"\d", name))
    yes_or_no = [sum(cell.lower() in TRUTH for cell in row) for row in rows]
    return max(families.values(), default=0) > 2 or max(yes_or_no) > max(3, len(names) / 2)
