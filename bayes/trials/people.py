"""Step 2: each row gets its participant, from a column or else from the name of its file."""

import re

import numpy as np
import pandas as pd

from bayes.messages import quoted, warn
from bayes.tables import each, fold, is_gap, where
from bayes.tables.cells import ERRORS, R_MISSING_INTEGER, coded, distinct
from bayes.trials.account import account_of
from bayes.trials.privacy import redacted

# How programs write a missing id. Letter case counts, because Na and Nan are people's names.
NO_ID = {"", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "undefined", "<NA>", R_MISSING_INTEGER}
NO_ID |= {error.upper() for error in ERRORS}
_BY_FILE = "the files' names"
PAGE_COLUMN = "blicket_key"  # It marks the files that blicket's own experiment page saved.

# Names that plainly stand for the participant, the likeliest first.
# The last are Prolific's, MTurk's, JATOS's and Qualtrics's.
_NUMBERED = "(?:ids?|nr|no|num|number|code)"
_NAMES = [
    rf"(?:participant|subject|subj|ppt|person|respondent){_NUMBERED}?",
    rf"(?:sub|pp|child|user){_NUMBERED}|pid",
    "participant(?:private|public)id",
    "prolificp?id|workerid|studyresultid|responseid",
]
# These names often stand for the participant, but too often for something else to be taken without asking.
_PERSON = "worker|turker|m?turk|prolific|sona|user|child|kid|infant|student|rater|sub|pp|session|assignment|run"
_POSSIBLE_NAMES = [*_NAMES, rf"(?:{_PERSON})(?:{_NUMBERED}|name)?", "[spu]?ids?|uuid|(?:anon|unique|random)id"]
_POSSIBLE_NAMES += ["(?:participant|subject|first|last|full)?name|initials|code|who|email|ip(?:address)?"]


def likely_participant(answers: pd.DataFrame) -> str | None:
    """Name a column that seems to say who answered, in a table with one row per answer and no participant column.

    Such a column has a name like ``id`` or ``worker``, or holds a recruiting platform's ids. It must also group the
    answers, and not merely number the rows or the stimuli.
    """
    if "participant" in answers:
        return None
    plain = {column: re.sub(r"\W", "", fold(str(column))) for column in answers}
    named = [column for name in _POSSIBLE_NAMES for column in answers if re.fullmatch(name, plain[column])]
    shown = ("examples", "negatives", "query") if "examples" in answers else ("step",)
    stimuli = [column for column in shown if column in answers]
    first = {column: str(cell) for column, cell in answers.drop(columns=stimuli).iloc[0].items()}
    for column in [*named, *(column for column, cell in first.items() if redacted(cell) == "[hidden]")]:
        groups_rows = 1 < answers[column].nunique() < len(answers)
        if groups_rows and answers.groupby(stimuli, observed=True, sort=False)[column].nunique().max() > 1:
            return column
    return None


def warn_of_unnamed_people(answers: pd.DataFrame) -> None:
    """Point out a column that may name the participant, where there is none or only the files' names stand in."""
    by_file = account_of(answers).origins.get("participant") == _BY_FILE
    column = likely_participant(answers.drop(columns="participant") if by_file else answers)
    if column is None or (by_file and answers[column].nunique() <= answers["participant"].nunique()):
        return
    result = "each file counts as one person" if by_file else "the answers are not grouped by person"
    warn(
        f"{answers.attrs['source']} has no column participant, so {result}. {quoted(column)} looks like one. If it is, "
        f"say so: {_mapping(column)}."
    )


def _mapping(column: str) -> str:
    return f"columns={{{quoted(column)}: 'participant'}}, or --column {quoted(f'{column}=participant')}"


def with_participants(table: pd.DataFrame, by_file: bool) -> pd.DataFrame:
    """Fill in the participant column where that can be done. ``by_file`` allows a file's name to serve as an id."""
    places, origins = table.attrs["places"], account_of(table).origins
    if "participant" in table:
        table = table.assign(participant=_spread(table, "participant"))
    elif column := _stand_in(table):
        warn(
            f"{table.attrs['source']} has no column participant, so {quoted(column)} is taken for it. To say so, or "
            f"to name another: {_mapping(column)}."
        )
        origins["participant"] = f"the column {column}"
        table = table.assign(participant=_spread(table, column))
    part = places.part(table.index)
    codes, ids = distinct(table, "participant", str) if "participant" in table else (np.zeros_like(part), [""])
    unnamed = np.array([one in NO_ID for one in ids])[codes]
    if {PAGE_COLUMN, "run"} <= set(table):  # The page may have saved several files of one run.
        part, names = distinct(table, "run", str)
    elif by_file or len(places.parts) > 1:
        unnamed, names = (np.bincount(part, ~unnamed) == 0)[part], places.parts
    else:
        return table
    if not unnamed.any():
        return table
    if "participant" not in table:
        origins["participant"] = _BY_FILE if by_file else "the parts of the file"
    if (written := unnamed & np.array([one != "" for one in ids])[codes]).any():
        warn(
            f"{where(table, table.index[written.argmax()])}: participant is {quoted(ids[codes[written.argmax()]])}, "
            "which means missing. Each file or run with such an id counts as a participant of its own."
        )
    elif not by_file and places.units[0] == "row":
        warn(
            f"{table.attrs['source']} repeats its header, and names no participant under it, so each such part is "
            "taken for one participant. If that is wrong, fill in a participant column."
        )
    return table.assign(participant=coded(np.where(unnamed, len(ids) + part, codes), [*ids, *names]))


def _spread(table: pd.DataFrame, column: str) -> pd.Categorical:
    """Give all rows of a file the id that it states once, as lab.js does on the screen that asks for it."""
    codes, ids = distinct(table, column, str)
    named = np.array([one not in NO_ID for one in ids])[codes]
    if named.any() and not named.all():
        part = table.attrs["places"].part(table.index)
        rows = pd.DataFrame({"code": codes, "on_trial": _on_trial(table)})[named].groupby(part[named])
        once = rows["code"].first()[(rows["code"].nunique() == 1) & (rows["on_trial"].sum() < 2)]
        codes = np.where(np.isin(part, once.index), once.reindex(part, fill_value=0), codes)
    return coded(codes, ids)


def _stand_in(table: pd.DataFrame) -> str | None:
    """Find a column whose name plainly stands for the participant, and which tells some of them apart."""
    plain = {column: re.sub(r"\W", "", fold(column)) for column in table}
    for column in (column for name in _NAMES for column in table if re.fullmatch(name, plain[column])):
        values = _spread(table, column)[_on_trial(table)].unique()
        if sum(not is_gap(value) for value in values) > 1:
            return column
    return None


def _on_trial(table: pd.DataFrame) -> np.ndarray:
    return ~each(table, "examples" if "examples" in table else "step", is_gap)
