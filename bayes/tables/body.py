"""The rows under a header, as named columns."""

from dataclasses import dataclass

import numpy as np

from bayes.tables.header import Header
from bayes.tables.sheets import ABSENT, EMPTY, Sheet


@dataclass
class Body:
    words: list[str]
    columns: dict[str, np.ndarray]  # Positions in words.
    rows: np.ndarray  # As the user counts them.
    parts: np.ndarray  # The rows at which joined tables or results begin.
    orders: dict[str, list[str]]
    separator: str
    unit: str


def body_of(sheet: Sheet, header: Header, top: int, headed: bool, source: str) -> Body:
    """Each row is read by the last header above it. Empty rows and unnamed columns are dropped."""
    is_body = np.arange(len(sheet.lengths)) > top
    is_body[_qualtrics_rows(sheet, top)] = False
    later = [] if headed else [at for at in header.rows_in(sheet).tolist() if is_body[at]]
    tops = [top, *(at for at in later if not header.lacks(sheet.row(at)))]
    is_body[tops] = False
    rows = np.flatnonzero(is_body & (sheet.lengths > 0))
    layouts: dict[tuple[str, ...], int] = {}
    layout = np.array([layouts.setdefault(tuple(sheet.row(at)), len(layouts)) for at in tops])
    layout = layout[np.searchsorted(tops, rows) - 1]
    names = [header.named(list(cells), source) for cells in layouts]
    starts, lengths = sheet.starts[rows], sheet.lengths[rows]
    for at in np.flatnonzero(lengths != np.array([len(one) for one in names])[layout]):
        _check_width(sheet.row(rows[at]), names[layout[at]], f"{source}, row {rows[at] + sheet.first}")

    columns, filled, is_filled = {}, np.zeros(len(rows), bool), np.array([bool(word) for word in sheet.words])
    for name in dict.fromkeys(name for one in names for name in one if name):
        positions = np.array([one.index(name) if name in one else -1 for one in names])
        position = positions[layout] if len(names) > 1 else positions
        columns[name] = cells = sheet.cells.take(starts + position, mode="clip")
        np.putmask(cells, position >= lengths, EMPTY)
        np.putmask(cells, np.broadcast_to(position < 0, cells.shape), ABSENT)
        filled = filled if filled.all() else filled | is_filled[cells]
    if not filled.all():
        rows, columns = rows[filled], {name: cells[filled] for name, cells in columns.items()}
    parts = np.array(tops) + 1 if sheet.results is None else sheet.results
    orders = {names[0][position]: order for position, order in sheet.orders.items()}
    return Body(sheet.words, columns, rows + sheet.first, parts + sheet.first, orders, sheet.separator, sheet.unit)


def _qualtrics_rows(sheet: Sheet, top: int) -> np.ndarray:
    """Under its names Qualtrics has a row of questions, and then, except in a workbook, a row of import ids."""
    ids = sheet.rows_with([at for at, word in enumerate(sheet.words) if word.startswith('{"ImportId"')])
    asked = sheet.rows_with([at for at, word in enumerate(sheet.words) if word == "Response ID"])
    return np.concatenate([ids, np.maximum(ids - 1, 0), asked if "ResponseId" in sheet.row(top) else asked[:0]])


def _check_width(cells: list[str], names: list[str], place: str) -> None:
    """Hand-typed tables leave off an empty last cell, and a note or a footer has only one."""
    last = max(position for position, name in enumerate(names) if name)
    if any(cells[len(names) :]) or (1 < len(cells) < last and any(cells)):
        raise ValueError(
            f"{place} has {len(cells)} cells under a header of {len(names)}. Give each column one header and one "
            "cell a row, and put quotes round text that holds the separator."
        )
