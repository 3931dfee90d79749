"""Step 3: the header is found in a grid, and the rows under it become a table with named columns."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from bayes.messages import LINE, listed, suggest
from bayes.tables.cells import fold
from bayes.tables.grids import ABSENT, HEADER_WITHIN, Grid


class NoHeader(ValueError):
    """The source is not the table that was asked for. ``rows`` are its first rows, and ``header`` the likeliest."""

    rows: Sequence[list[str]] = ()
    header: Sequence[str] = ()


class Header:
    """The columns of one kind of table.

    Parameters
    ----------
    required
        The columns that mark the header row. A tuple asks for any one of its names.
    optional
        Further columns to recognise whatever their letter case.
    columns
        The user's names for these columns: ``{"theirs": "ours"}``.
    """

    def __init__(
        self,
        required: Sequence[str | tuple[str, ...]],
        optional: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
    ) -> None:
        self.required = [(wanted,) if isinstance(wanted, str) else wanted for wanted in required]
        self.columns = columns or {}
        self.names = {fold(name): name for name in itertools.chain(*self.required, optional)}
        # A column that already has one of our names steps aside for the one that the user maps to it.
        self.names |= {fold(ours): f"{ours}_original" for ours in self.columns.values()}
        self.names |= {fold(theirs): ours for theirs, ours in self.columns.items()}

    def name_of(self, cell: str) -> str:
        """Our name for a cell of the header, or else the cell itself."""
        return cell if len(cell) > 10 * LINE or cell.isdecimal() else self.names.get(fold(cell), cell)

    def lacks(self, cells: Iterable[str]) -> list[str]:
        """The columns that a row would need in order to be this header."""
        names = set(map(self.name_of, cells))
        unmapped = [theirs for theirs, ours in self.columns.items() if ours not in names]
        return unmapped or [group[0] for group in self.required if names.isdisjoint(group)]

    def named(self, cells: list[str], source: str) -> list[str]:
        """The names of the columns. A name that is not ours may recur, and then gets "again" added."""
        names, seen = [*map(self.name_of, cells)], Counter[str]()
        if twice := sorted(name for name, n in Counter(names).items() if n > 1 and name in self.names.values()):
            raise ValueError(f"{source} has two columns named {listed(twice)}. Rename or remove one.")
        for at, name in enumerate(names):
            while name and seen[names[at]]:
                names[at] += " again"
            seen[names[at]] += 1
        return names


def find_header(grids: Sequence[Grid], headers: Sequence[Header], source: str) -> tuple[Header, Grid, int]:
    """Return the first of the headers that the source has, the one grid that has it, and its row."""
    for header in headers:
        tops = [(grid, next((at for at in _head(grid) if not header.lacks(grid.row(at))), None)) for grid in grids]
        if len(found := [(grid, top) for grid, top in tops if top is not None]) > 1:
            raise ValueError(f"{source} has {len(found)} sheets with these columns. Keep one, or join them.")
        if found:
            return header, *found[0]
    raise _no_header(grids, headers, source)


def _head(grid: Grid) -> range:
    return range(min(HEADER_WITHIN, len(grid.codes)) if grid.first else 1)


def _no_header(grids: Sequence[Grid], headers: Sequence[Header], source: str) -> NoHeader:
    candidates = []
    for grid, header in itertools.product(grids, headers):
        rows = [grid.row(at) for at in range(min(HEADER_WITHIN, len(grid.codes)))]
        if any(filled := [sum(map(bool, row)) for row in rows]):
            # A title has fewer cells than the header, and the rows may have one more, for their numbers.
            top = next(at for at, n in enumerate(filled) if n >= max(max(filled) - 1, min(max(filled), 2)))
            names = [header.name_of(cell) for cell in rows[top if grid.first else 0] if cell]
            candidates.append((len({*names} & {*header.names.values()}), header, grid, names, rows))
    if not candidates:
        return NoHeader(f"{source} is empty.")
    n_known, header, grid, names, rows = max(candidates, key=lambda candidate: candidate[0])
    lacking = header.lacks(names) or [header.required[0][0]]
    # A row that is not plainly a header may hold people's data, so only near matches are quoted from it.
    plain = not grid.first or (n_known and not any(re.match(r"[\d{[]", name) for name in names))
    shown = names if plain else difflib.get_close_matches(lacking[0], [name[:LINE] for name in names])
    advice = [suggest(lacking[0], shown)] * bool(shown) + [f"Its {grid.fault}"] * bool(grid.fault)
    error = NoHeader(" ".join([f"{source} has no column {listed(lacking)}.", *advice]))
    error.rows, error.header = rows, names
    return error


def parts_under(grid: Grid, header: Header, top: int, source: str) -> list[pd.DataFrame]:
    """Return the rows under the header, indexed by row number, without empty rows and unnamed columns.

    Files that were joined repeat their header, and JATOS joins its results. Each of those is a part of its own.
    """
    if grid.fault:
        raise ValueError(f"{source}, {grid.fault}")
    is_body = grid.find(bool).any(axis=1) & ~_qualtrics_rows(grid, top)
    tops = [top]
    if grid.first:
        maybe = np.flatnonzero(is_body & grid.find(lambda text: header.name_of(text) in header.required[0]).any(axis=1))
        tops += [at for at in maybe[maybe > top] if not header.lacks(grid.row(at))]
    is_body[tops] = False
    texts, starts, parts = grid.texts.copy(), list(grid.results) or tops, []
    texts[ABSENT] = None
    for start, stop in itertools.pairwise([*starts, len(is_body)]):
        rows, names = start + np.flatnonzero(is_body[start:stop]), grid.row(start if grid.first else 0)
        if len(rows):
            names = [""] * _has_row_names(grid, rows, len(names)) + header.named(names, source)
            _check_lengths(grid, rows, names, header, source)
            kept = np.flatnonzero([bool(name) for name in names])
            codes = grid.codes[np.ix_(rows, kept)]
            filled = texts.astype(bool)[codes].any(axis=1) if len(kept) < len(names) else slice(None)
            parts.append(pd.DataFrame(texts[codes[filled]], rows[filled] + grid.first, [*filter(None, names)], object))
    if not (parts := [part for part in parts if len(part)]):
        raise NoHeader(f"{source} has a header and no rows.")
    return parts


def _qualtrics_rows(grid: Grid, top: int) -> np.ndarray:
    """Under its names Qualtrics has a row of questions, and then, except in a workbook, a row of import ids."""
    ids = grid.find(lambda text: text.startswith('{"ImportId"')).any(axis=1)
    asked = grid.find("Response ID".__eq__).any(axis=1) if "ResponseId" in grid.row(top) else False
    return ids | np.roll(ids, -1) | asked


def _has_row_names(grid: Grid, rows: np.ndarray, n_names: int) -> bool:
    """R's write.table starts every row with a name of its own, which has no cell in the header."""
    if (grid.lengths[rows] != n_names + 1).any() or not any(grid.texts[grid.codes[rows, n_names]]):
        return False
    names = grid.texts[grid.codes[rows, 0]]
    # Among commas, the extra cell may also come from a decimal comma or a list.
    return len(set(names)) == len(names) and (grid.separator != "," or all(map(str.isdecimal, names)))


def _check_lengths(grid: Grid, rows: np.ndarray, names: list[str], header: Header, source: str) -> None:
    """Refuse a row whose cells may have slipped into the wrong columns.

    A footer has a single cell, and hand-typed rows leave off an empty last one. MTurk leaves the same few off all rows.
    """
    lengths, last = grid.lengths[rows], max(at for at, name in enumerate(names) if name)
    usual = np.bincount(lengths).argmax()
    regular = (lengths >= usual) & set(header.names.values()).isdisjoint(names[usual:])
    # Between spaces an empty cell leaves no trace, so none may be missing.
    short = lengths < len(names) if grid.separator == " " else (lengths > 1) & (lengths < last) & ~regular
    long = grid.texts[grid.codes[rows, len(names) :]].astype(bool).any(axis=1)
    if (bad := short | long).any():
        raise ValueError(
            f"{source}, row {rows[bad.argmax()] + grid.first} has {lengths[bad.argmax()]} cells under a header of "
            f"{len(names)}. Give each column one header and one cell per row, and put quotes round text that holds "
            "the separator."
        )
