"""Keeping values that identify a person out of stored fits and reports."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from bayes.tables import as_text
from bayes.trials.account import account_of
from bayes.trials.shapes import SEQUENCE
from bayes.trials.trials import Trials, columns_named

STIMULI = ("examples", "negatives", "query", "example_level", "query_level")
ALWAYS_NEEDED = ("participant", "trial", *STIMULI, "response", "n_answers")

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_GROUP = r"[0-9a-fA-F]{1,4}"
_PATTERNS = {
    "an e-mail address": r"[\w.%+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})*\.[A-Za-z]{2,}",
    "an IPv4 address": rf"(?<!\d\.){_OCTET}(?:\.{_OCTET}){{3}}(?!\.\d)",
    "an IPv6 address": rf"{_GROUP}(?::{_GROUP}){{7}}|(?:{_GROUP}(?::{_GROUP}){{0,6}})::{_GROUP}(?::{_GROUP}){{0,6}}",
    "an id from Prolific or CloudResearch": r"[0-9a-fA-F]{24}(?:[0-9a-fA-F]{8})?",
    "a UUID": r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "a worker's id from MTurk": r"A(?:(?=[0-9]*[A-Z])(?=[A-Z]*[0-9])[A-Z0-9]{9,20}|[A-Z]{12,13})",
    "an assignment's id from MTurk": r"3[A-Z0-9]{29}",
    "a response's id from Qualtrics": r"R_[A-Za-z0-9]{15}",
}
_IDENTIFIER = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(_PATTERNS.values())})(?![A-Za-z0-9])")
# Some platforms' ids are plain numbers, so that only the name of their column shows what they are.
_PLATFORM = re.compile(r"prolific|mturk|worker|sona(?![a-z])|survey.?code|e-?mail|ip.?addr|participant.?public", re.I)


def redacted(text: str) -> str:
    """The text without e-mail addresses, IP addresses and the ids of recruiting platforms."""
    return _IDENTIFIER.sub("[hidden]", text)


def pseudonyms(values: Iterable[object], column: str) -> dict[str, str]:
    """A code such as ``anon7`` for each of a column's values that identifies a person.

    A code is the value's place in order of appearance. Unlike a hash, it cannot be traced by trying likely values.
    """
    distinct = [as_text(value) for value in pd.unique(pd.Series(list(values), dtype=object))]
    if all(re.fullmatch(r"anon_*\d+", value) for value in distinct):
        return {}
    prefix = "anon"
    while any(re.fullmatch(rf"{prefix}\d+", value) for value in distinct):
        prefix += "_"
    from_platform = bool(_PLATFORM.search(column))
    return {
        value: f"{prefix}{place}"
        for place, value in enumerate(distinct, 1)
        if value and (from_platform or _IDENTIFIER.search(value))
    }


def participant_codes(trials: Trials) -> pd.DataFrame:
    """Which participant each code such as ``anon7`` stands for, in a stored fit or a report.

    Keep this table as private as the trials themselves. It can always be made again from the same trials.

    Parameters
    ----------
    trials
        As they were read for the fit, with the same exclusions.

    Returns
    -------
    DataFrame
        With the columns ``code`` and ``participant``. It is empty where the trials have only your own codes.

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"participant": ["s01", "kim@example.org"], "examples": "a", "query": "a", "response": 1})
    >>> bayes.participant_codes(bayes.read_trials(rows)).values.tolist()
    [['anon2', 'kim@example.org']]
    """
    codes = _codes(trials, "participant") if "participant" in trials.answers else {}
    return pd.DataFrame({"code": list(codes.values()), "participant": list(codes)})


def shareable(trials: Trials, needed: Sequence[str] = (), keep: Sequence[str] = ()) -> Trials:
    """The trials with only the columns that any model needs, those ``needed`` and those to ``keep``.

    Values that identify people are replaced by codes, except in the columns to ``keep``.
    """
    keep = columns_named(trials, keep)
    wanted = {*ALWAYS_NEEDED, *SEQUENCE * trials.has_feedback, *columns_named(trials, needed), *keep}
    answers = trials.answers[[name for name in trials.answers if name in wanted]].copy()
    for name in [name for name in answers if name not in (*keep, *STIMULI, "response", "n_answers")]:
        if codes := _codes(trials, name):
            column = pd.Categorical(answers[name])  # Its order decides how a formula codes it, so that is kept.
            column = column.rename_categories(
                [codes.get(as_text(level), as_text(level)) for level in column.categories]
            )
            answers[name] = column.as_ordered()
    return Trials(answers, trials.row_trial, trials.ratings)


def _codes(trials: Trials, name: str) -> dict[str, str]:
    values, origin = trials.answers[name].unique(), account_of(trials.answers).origins.get(name, name)
    if name != "participant" and pd.api.types.is_numeric_dtype(values) and not _is_participant(trials, name):
        return {}  # A number is a measure, whatever its name.
    return pseudonyms(values, origin)


def _is_participant(trials: Trials, name: str) -> bool:
    return account_of(trials.answers).origins.get("participant") == f"the column {name}"
