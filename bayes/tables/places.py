"""The file and row that each row of a table came from, for messages."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd


class Shared:
    """A value in a table's ``attrs``, which pandas would otherwise copy at every step."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Places(Shared):
    """Files, and their parts: the tables or JATOS results that were joined into one file."""

    files: list[str]
    units: list[str]  # "row" or "record"
    before: np.ndarray  # What was added to each file's row numbers to make the table's index.
    parts: list[str]  # The name of each part's participant, for when no column gives one.
    part_starts: np.ndarray

    def file(self, rows: Any) -> Any:
        return np.searchsorted(self.before, rows) - 1

    def export(self, rows: Any) -> Any:
        """Number each row by its file, or by its result among those that JATOS exported together."""
        return self.part(rows) if set(self.units) == {"record"} else self.file(rows)

    def part(self, rows: Any) -> Any:
        return np.searchsorted(self.part_starts, rows, side="right") - 1


def _place(table: pd.DataFrame, row: Any) -> tuple[str, str]:
    if (places := table.attrs.get("places")) is None:
        return table.attrs.get("source", "the table"), f"row {row}"
    at = places.file(row)
    return places.files[at], f"{places.units[at]} {row - places.before[at]}"


def where(table: pd.DataFrame, row: object) -> str:
    """The file and row, to start a message with."""
    return ", ".join(_place(table, row))


def row_of(table: pd.DataFrame, row: object) -> str:
    """The row, for the middle of a message, with its file if there are several."""
    file, within = _place(table, row)
    return within if file == table.attrs.get("source", file) else f"{within} of {file}"
