"""What a cell means: as text, as a gap, as yes or no, and as a number."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from bayes.messages import LINE, quoted, warn
from bayes.tables.places import row_of, where

R_MISSING_INTEGER = "-2147483648"  # What NA becomes when reticulate passes a column of integers to Python.
GAPS = ("", "na", "n/a", "nan", "null", "undefined", "#n/a", "<na>", "#null!", R_MISSING_INTEGER)
MISSING = (*GAPS, "none")  # As an answer or a number. As a condition, "none" is a level.
ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#error!", "#spill!")  # Of a spreadsheet's formula.
TRUTH = {"1": 1, "1.0": 1, "+1": 1, "yes": 1, "y": 1, "true": 1, "t": 1}
TRUTH |= {"0": 0, "0.0": 0, "-1": 0, "-1.0": 0, "−1": 0, "no": 0, "n": 0, "false": 0, "f": 0}

CODE = re.compile(r"[+\-−]?(?:0\d|\d{16})")  # Such as 007, and ids too long for a float: these are text.

_NO_VALUE = {*GAPS, *ERRORS}
_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing, underscores and Unicode form.

    A leading apostrophe is dropped too, where it only keeps a spreadsheet from taking the text for a formula.
    """
    text = text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(text.casefold().replace("_", " ").split())


def composed(text: str) -> str:
    """Text with each accent joined to its letter. macOS keeps the two apart in the names of files and folders."""
    return unicodedata.normalize("NFC", text)


def spelt_alike(texts: Iterable[str]) -> list[str]:
    """Give texts that differ only in their Unicode form the first one's spelling, which may be that of a file."""
    spellings: dict[str, str] = {}
    return [text if text.isascii() else spellings.setdefault(composed(text), text) for text in texts]


def is_gap(cell: str) -> bool:
    return cell.lower() in _NO_VALUE


def as_text(cell: object) -> str:
    """A cell or label as text: 2.0 is "2", a list or mapping is JSON, and a missing value is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | tuple | set | frozenset | dict | np.ndarray):
        return json.dumps(_nested(cell), ensure_ascii=False)
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell)


def _nested(cell: object) -> Any:
    if isinstance(cell, dict):
        return {as_text(key): _nested(value) for key, value in cell.items()}
    if isinstance(cell, set | frozenset):
        return sorted(map(as_text, cell))
    if isinstance(cell, list | tuple | np.ndarray):
        return [_nested(part) for part in cell]
    return None if cell is None else as_text(cell)


def distinct(table: pd.DataFrame, column: str, function: Callable[[str], Any]) -> tuple[np.ndarray, list[Any]]:
    """Each row's number among the column's distinct cells, and a function's value for each of those.

    If the function raises a ValueError, the file and row are put before its message.
    """
    codes, cells = pd.factorize(table[column], use_na_sentinel=False)
    values: list[Any] = []
    try:
        values.extend(map(function, cells.tolist()))
    except ValueError as error:
        raise ValueError(f"{where(table, table.index[(codes == len(values)).argmax()])}: {error}") from None
    return codes, values


def each(table: pd.DataFrame, column: str, function: Callable[[str], Any], dtype: DTypeLike = bool) -> np.ndarray:
    """A function's value for each row, found once for each distinct cell."""
    codes, values = distinct(table, column, function)
    return np.fromiter(values, dtype, len(values))[codes]


def coded(codes: np.ndarray, texts: Sequence[str] | np.ndarray) -> pd.Categorical:
    """The column ``texts[codes]``, with each distinct cell held once."""
    merged, cells = pd.factorize(np.asarray(texts, dtype=object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(cells, dtype=object), validate=False)


def rewritten(table: pd.DataFrame, column: str, function: Callable[[str], str]) -> pd.Categorical:
    return coded(*distinct(table, column, function))


def as_numbers(cells: Sequence[str], separator: str | None) -> tuple[np.ndarray, np.ndarray]:
    """One column's cells as numbers, NaN where they are none; and which could be two numbers, as 1,234 could.

    A cell such as 4,5 shows what the column's decimal mark is. Without one it is the point, unless semicolons
    separate the cells or any of them has a comma.
    """
    values = np.array([_number(cell) for cell in cells], float)
    values[np.isinf(values)] = np.nan
    numeric = ~np.isnan(values)
    comma, point = (numeric & np.array([mark in cell for cell in cells], bool) for mark in ",.")
    if not comma.any() and separator != ";":
        return values, np.zeros(len(cells), bool)
    either = np.array([bool(_THOUSANDS.fullmatch(cell)) for cell in cells], bool)
    shown = any((one & ~either).any() and not other.any() for one, other in ((comma, point), (point, comma)))
    return values, either & (not shown)


def _number(cell: str) -> float:
    is_number = _NUMBER.fullmatch(cell) and cell != R_MISSING_INTEGER
    return float(cell.replace(",", ".").replace("−", "-")) if is_number else math.nan


def numbers(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as numbers, NaN where empty. A decimal comma is read; what could be two numbers is refused."""
    codes, cells = distinct(table, column, str)
    values, ambiguous = as_numbers(cells, table.attrs.get("separator"))
    bad = ambiguous | (np.isnan(values) & np.array([cell.lower() not in MISSING for cell in cells], bool))
    if bad.any():
        raise ValueError(
            f"{where(table, table.index[bad[codes].argmax()])}: {column} is {quoted(cells[bad.argmax()])}. Write a "
            "plain number, such as 1234 or 1.2340, that cannot be taken for one with a thousands separator."
        )
    return pd.Series(values[codes], table.index, name=column)


def warn_of_spellings(table: pd.DataFrame, column: str, cells: list[str]) -> None:
    """Point out two cells that may be meant as one. They are named by row, since they may be personal text."""
    spellings: dict[str, str] = {}
    for cell in cells:
        if len(cell) <= LINE and (other := spellings.setdefault(_plain(cell), cell)) != cell:
            first, second = (table.index[(table[column] == one).argmax()] for one in (other, cell))
            warn(
                f"{where(table, second)}: {column} differs from that in {row_of(table, first)} only in case or "
                "spacing, or by a last point, and the two are kept apart. Spell them alike if they are one."
            )
            return


def _plain(cell: str) -> str:
    """A number among missing ones is saved as 7.0 by pandas, and as 7 otherwise."""
    return fold(cell).removesuffix(".0").rstrip(".,;")
