"""What the reader made of a study's files. It travels with the trials, for reports, and is not stored."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes.tables import row_of
from bayes.tables.places import Shared


class LeftOut(NamedTuple):
    what: str  # files, rows or answers
    n: int
    why: str
    first: str


@dataclass(eq=False)
class Account(Shared):
    shape: str = ""
    n_files: int = 0
    origins: dict[str, str] = field(default_factory=dict)  # The source of each column that was renamed or derived.
    left_out: list[LeftOut] = field(default_factory=list)
    unclear: dict[str, str] = field(default_factory=dict)  # Why a column of numbers cannot serve in a formula.


def account_of(table: pd.DataFrame) -> Account:
    """Return the table's account, which is empty for trials that were loaded with a fit."""
    return table.attrs.get("account") or Account()


def without(table: pd.DataFrame, rows: np.ndarray, what: str, why: str) -> pd.DataFrame:
    """Leave these rows out of the table, and record that in its account."""
    if not rows.any():
        return table
    account_of(table).left_out.append(LeftOut(what, int(rows.sum()), why, row_of(table, table.index[rows.argmax()])))
    return table.take(np.flatnonzero(~rows))
