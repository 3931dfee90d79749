"""Cells that list labels, as people, jsPsych, Python and R write them."""

import ast
import json
import re
from typing import Any

from bayes.messages import quoted
from bayes.tables import as_text


def split_labels(cell: str) -> tuple[str, ...]:
    """The labels in a cell: joined by ``|``, or a list as JSON, Python or R writes it."""
    if cell.startswith(("[", 'c("')) or cell == "character(0)":
        return _texts(_parsed(cell))
    return tuple(filter(None, map(str.strip, cell.split("|"))))


def join_labels(labels: tuple[str, ...]) -> str:
    joined = "|".join(labels)
    if joined.startswith(("[", 'c("')) or joined == "character(0)" or any("|" in label for label in labels):
        return json.dumps(labels, ensure_ascii=False)
    return joined


def split_loosely(label: str) -> tuple[str, ...]:
    """Split a cell at commas and semicolons. This is for text that has turned out not to be one label."""
    return tuple(filter(None, map(str.strip, re.split("[,;]", label))))


def survey_answers(cell: str) -> list[Any] | None:
    """The values in the object that jsPsych's surveys save, ``{"Q0": ...}``. None for any other cell."""
    return list(_parsed(cell).values()) if re.match(r"""\{\s*(?:\}$|(["']).*?\1\s*:)""", cell) else None


def _texts(parts: list[Any]) -> tuple[str, ...]:
    return tuple(filter(None, map(as_text, parts)))


def _parsed(cell: str) -> Any:
    try:
        try:
            # Numbers stay as they were typed, since labels are text.
            return json.loads(cell, parse_int=str, parse_float=str)
        except json.JSONDecodeError:
            return _literal(cell)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(f'{quoted(cell)} is not a JSON list. Write ["a", "b"], or a|b.') from None


def _literal(cell: str) -> Any:
    if cell.startswith("c"):
        cell = "[]" if cell == "character(0)" else f"[{cell[2:-1]}]"
    # NumPy prints an array without commas, and Python would join its texts into one.
    value = ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", cell))
    if not isinstance(value, list | dict):
        raise ValueError
    return value
