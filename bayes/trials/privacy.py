"""Keeping values that identify a person out of stored fits and reports."""

import re
from collections.abc import Iterable

import pandas as pd

from bayes.tables import as_text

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
    prefix = "anon"
    while any(re.fullmatch(rf"{prefix}\d+", value) for value in distinct):
        prefix += "_"
    from_platform = bool(_PLATFORM.search(column))
    return {
        value: f"{prefix}{place}"
        for place, value in enumerate(distinct, 1)
        if value and (from_platform or _IDENTIFIER.search(value))
    }
