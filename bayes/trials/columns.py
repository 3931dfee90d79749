"""The columns that are kept beside the answers: numbers where every cell is one, and otherwise text."""

import re

import numpy as np
import pandas as pd

from bayes.messages import LINE, listed, quoted, warn
from bayes.tables import fold, is_gap, where
from bayes.tables.cells import as_numbers, distinct
from bayes.trials.account import account_of
from bayes.trials.shapes import TEXT

# Codes such as 007, and ids too long for a float, are text.
_CODE = re.compile(r"[+\-−]?(?:0\d|\d{16})")


def typed(table: pd.DataFrame, column: str, order: list[str] | None) -> np.ndarray | pd.Categorical:
    """A missing number is NaN, and missing text is empty. ``order`` is that of a DataFrame's categories."""
    codes, cells = distinct(table, column, str)
    if column in ("examples", "negatives", "query"):
        return np.array(cells, object)[codes]
    if column not in ("participant", "trial"):
        cells = ["" if is_gap(cell) and cell not in (order or ()) else cell for cell in cells]
    if order is not None:
        used = set(cells)
        levels = pd.Index([level for level in dict.fromkeys([*order, "", *cells]) if level in used], dtype=object)
        return pd.Categorical.from_codes(levels.get_indexer(cells)[codes], levels, ordered=True)
    if column not in TEXT and (values := _numbers(table, column, codes, cells)) is not None:
        return values[codes]
    _warn_of_spellings(table, column, cells)
    return np.array(cells, object)[codes]


def _numbers(table: pd.DataFrame, column: str, codes: np.ndarray, cells: list[str]) -> np.ndarray | None:
    given = [cell for cell in cells if cell]
    if not given or np.isnan(as_numbers(given[:1], None)[0][0]) or any(map(_CODE.match, given)):
        return None
    values, ambiguous = as_numbers(cells, table.attrs["separator"])
    if np.isnan(values).sum() > len(cells) - len(given):
        return None
    if ambiguous.any():
        account_of(table).unclear[column] = (
            f"{where(table, table.index[ambiguous[codes].argmax()])}: {column} is {quoted(cells[ambiguous.argmax()])}, "
            "which could be two numbers. Write a plain number, such as 1234 or 1.2340."
        )
        return None
    return values.astype(int) if all(cell.lstrip("+-−").isdecimal() for cell in cells) else values


def _warn_of_spellings(table: pd.DataFrame, column: str, cells: list[str]) -> None:
    spellings: dict[str, str] = {}
    for cell in cells:
        if len(cell) <= LINE and (other := spellings.setdefault(_plain(cell), cell)) != cell:
            warn(
                f"{table.attrs['source']}: in {column}, {listed([other, cell])} differ only in case or spacing, or by "
                "a last point, and are kept apart. Spell them alike if they are one."
            )
            return


def _plain(cell: str) -> str:
    """A number among missing ones is saved as 7.0 by pandas, and as 7 otherwise."""
    return fold(cell).removesuffix(".0").rstrip(".,;")
