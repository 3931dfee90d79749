"""Step 7: each column beside the answers becomes numbers where every cell is one, and otherwise stays text."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes.limits import check_memory
from bayes.tables import is_gap, where
from bayes.tables.cells import CODE, as_numbers, distinct, warn_of_spellings
from bayes.trials.account import account_of
from bayes.trials.shapes import TEXT


def typed(table: pd.DataFrame, orders: Mapping[str, list[str]]) -> pd.DataFrame:
    ready = {"response", "n_answers", *table.select_dtypes("number")}
    check_memory(table.size / 2, f"The {len(table):,} answers", "Read a part of them, or fewer columns.")
    columns = {}
    for name, column in table.items():
        values = column.to_numpy() if name in ready else _column(table, name, orders.get(name))
        columns[name] = pd.Series(values, table.index, values.dtype, copy=False)
    answers = pd.DataFrame(columns, copy=False)
    answers.attrs = table.attrs
    return answers


def _column(table: pd.DataFrame, column: str, order: list[str] | None) -> np.ndarray | pd.Categorical:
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
    warn_of_spellings(table, column, cells)
    return np.array(cells, object)[codes]


def _numbers(table: pd.DataFrame, column: str, codes: np.ndarray, cells: list[str]) -> np.ndarray | None:
    given = [cell for cell in cells if cell]
    if not given or np.isnan(as_numbers(given[:1], None)[0][0]) or any(map(CODE.match, given)):
        return None
    values, ambiguous = as_numbers(cells, table.attrs["separator"])
    if np.isnan(values).sum() > len(cells) - len(given):
        return None
    if ambiguous.any():
        account_of(table).unclear[column] = (
            f"{where(table, table.index[ambiguous[codes].argmax()])}: {column} could be two numbers, since its mark "
            "may separate thousands or decimals. Write a plain number, such as 1234 or 1.2340."
        )
        return None
    return values.astype(int) if all(cell.lstrip("+-−").isdecimal() for cell in cells) else values
