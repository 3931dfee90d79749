"""Laying out a table for the page, so that every column fits a laptop's screen, a phone's and a sheet of paper."""

from typing import Any, NamedTuple

import pandas as pd

from experiments.report.sharing import without_folders

MOST_ROWS = 1000
"""A table up to this long is in the page whole. A longer one is data for a program, and the page has its first rows."""
FIRST_ROWS = 60

# Widths are in characters.
PAGE_WIDTH = 122
PHONE_WIDTH = 42
SCREENS = {34: 60, 48: 86, 64: PAGE_WIDTH}  # A screen's width in rem, and the characters that fit on it.
LONGEST_WORD = 24  # A longer one may be broken anywhere.
SENTENCE_WIDTH = 18
PADDING = 2


class Column(NamedTuple):
    name: str
    cells: list[str]
    numeric: bool

    @property
    def longest_word(self) -> int:
        return max((len(word) for text in (self.name, *self.cells) for word in text.split()), default=1)

    @property
    def breaks_words(self) -> bool:
        return self.longest_word > LONGEST_WORD

    @property
    def has_sentences(self) -> bool:
        return max(map(len, self.cells), default=0) > LONGEST_WORD

    @property
    def width(self) -> int:
        """The least width that it needs. A sentence gets room for several words on a line."""
        return min(max(self.longest_word, SENTENCE_WIDTH * self.has_sentences), LONGEST_WORD) + PADDING


class Part(NamedTuple):
    """Columns that fit beside one another on the page."""

    columns: list[Column]

    @property
    def screen(self) -> int:
        """The narrowest of the `SCREENS` that these columns fit, or 0 if they fit a phone."""
        fitting = (rem for rem, room in ({0: PHONE_WIDTH} | SCREENS).items() if _width(self.columns) <= room)
        return next(fitting, max(SCREENS))


def number(value: float) -> str:
    """A number with the digits that a reader needs."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) >= 1 else f"{value:.3g}"


def lay_out(frame: pd.DataFrame, n_labels: int) -> list[Part]:
    """Split a table into parts. Each repeats the labels: the first ``n_labels`` columns, or leading text."""
    shown = frame if len(frame) <= MOST_ROWS else frame.head(FIRST_ROWS)
    columns = [
        Column(without_folders(str(name)), [_text(cell) for cell in cells], _is_number(cells))
        for name, cells in shown.items()
    ]
    n_labels = n_labels or next((at for at, column in enumerate(columns) if column.numeric), 0) or 1
    while n_labels > 1 and _width(columns[:n_labels]) > PAGE_WIDTH * 2 // 3:
        n_labels -= 1
    labels = columns[:n_labels]
    parts = [list(labels)]
    for column in columns[n_labels:]:
        if _width([*parts[-1], column]) > PAGE_WIDTH:
            parts.append(list(labels))
        parts[-1].append(column)
    return [Part(part) for part in parts if part]


def _width(columns: list[Column]) -> int:
    return sum(column.width for column in columns)


def _is_number(cells: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(cells.infer_objects())


def _text(cell: Any) -> str:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return "–"
    return number(cell) if pd.api.types.is_float(cell) else without_folders(str(cell))
