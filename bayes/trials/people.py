"""Whose each row is: by the participant column, by a column that plainly is one, or by its file."""

import re

import numpy as np
import pandas as pd

from bayes.messages import listed, quoted, warn
from bayes.tables import each, fold, is_gap
from bayes.tables.cells import coded, distinct
from bayes.trials.account import account_of
from bayes.trials.privacy import redacted

# The likeliest first. The last are Prolific's, MTurk's, JATOS's and Qualtrics's.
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
    stimuli = [column for column in ("examples", "negatives", "query") if column in answers]
    first = {column: str(cell) for column, cell in answers.drop(columns=stimuli).iloc[0].items()}
    for column in [*named, *(column for column, cell in first.items() if redacted(cell) == "[hidden]")]:
        groups_rows = 1 < answers[column].nunique() < len(answers)
        if groups_rows and answers.groupby(stimuli, observed=True, sort=False)[column].nunique().max() > 1:
            return column
    return None


def with_participants(table: pd.DataFrame, by_file: bool) -> pd.DataFrame:
    places, origins = table.attrs["places"], account_of(table).origins
    in_parts = by_file or len(places.parts) > 1
    if "participant" not in table and (column := _stand_in(table)):
        name, flag = quoted(column), quoted(f"{column}=participant")
        warn(
            f"{table.attrs['source']} has no column participant, so {name} is taken for it. To say so, or to name "
            f"another: columns={{{name}: 'participant'}}, or --column {flag}."
        )
        origins["participant"] = f"the column {column}"
        return table.assign(participant=table[column])
    if not in_parts:
        return table
    part = places.part(table.index)
    codes, names = distinct(table, "participant", str) if "participant" in table else (np.zeros_like(part), [""])
    unnamed = (np.bincount(part, np.array([name != "" for name in names])[codes]) == 0)[part]
    if not unnamed.any():
        return table
    if "participant" not in table:
        origins["participant"] = "the files' names" if by_file else "the parts of the file"
    if not by_file and places.units[0] == "row":
        warn(
            f"{table.attrs['source']} repeats its header, and names no participant under it, so each such part is "
            "taken for one participant. If that is wrong, fill in a participant column."
        )
    _warn_of_copies([places.parts[at] for at in np.unique(part[unnamed])])
    return table.assign(participant=coded(np.where(unnamed, len(names) + part, codes), [*names, *places.parts]))


def _stand_in(table: pd.DataFrame) -> str | None:
    """A column with a name for people, that tells some of them apart."""
    plain = {column: re.sub(r"\W", "", fold(column)) for column in table}
    for column in (column for name in _NAMES for column in table if re.fullmatch(name, plain[column])):
        values = table[column][~each(table, "examples", is_gap)].unique()
        if sum(not is_gap(value) for value in values) > 1:
            return column
    return None


def _warn_of_copies(names: list[str]) -> None:
    known = set(names)
    originals = {name: re.sub(r"(?i)(?: ?\(\d+\)|(?: -)? copy(?: \d+)?)$", "", name) for name in names}
    if copies := [name for name, original in originals.items() if original != name and original in known]:
        warn(f"{listed(copies)} is named like a copy of another file, and counts as a participant. Remove it if it is.")
