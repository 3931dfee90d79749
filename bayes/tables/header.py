"""Finding and naming a table's header."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bayes.messages import LINE, listed, suggest
from bayes.tables.cells import fold
from bayes.tables.sheets import Reading, Sheet


class NoHeader(ValueError):
    """The source is not the table that was asked for. ``rows`` are the likeliest header and some rows under it."""

    rows: Sequence[list[str]] = ()


class Header:
    """The columns of one kind of table.

    Parameters
    ----------
    required
        The columns that mark the header row. A tuple asks for any one of its names.
    optional
        Further columns to recognise whatever their letter case.
    columns
        ``{"theirs": "ours"}``.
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
        # A column that already bears one of our names steps aside for the one that the user maps to it.
        self.names |= {fold(ours): f"{ours}_original" for ours in self.columns.values()}
        self.names |= {fold(theirs): ours for theirs, ours in self.columns.items()}

    def rename(self, cells: Iterable[str]) -> list[str]:
        return [self.names.get(_key(cell), cell.strip()) for cell in cells]

    def lacks(self, cells: list[str]) -> list[str]:
        names, folded = set(self.rename(cells)), set(map(_key, cells)) if self.columns else ()
        unmapped = [theirs for theirs in self.columns if fold(theirs) not in folded]
        return unmapped or [group[0] for group in self.required if names.isdisjoint(group)]

    def named(self, cells: list[str], source: str) -> list[str]:
        """The columns' names. One that is not ours may recur, and is then numbered."""
        names, seen = self.rename(cells), Counter[str]()
        if twice := sorted(name for name, n in Counter(names).items() if n > 1 and name in self.names.values()):
            raise ValueError(f"{source} has two columns named {listed(twice)}. Rename or remove one.")
        for at, name in enumerate(names):
            while name and seen[names[at]]:
                names[at] += " again"
            seen[names[at]] += 1
        return names

    def rows_in(self, sheet: Sheet) -> np.ndarray:
        """The rows that hold every required column's name. Files that were joined repeat their header."""
        names = [(at, self.names.get(fold(word))) for at, word in enumerate(sheet.words) if _may_name(word)]
        groups = [[at for at, name in names if name in group] for group in self.required]
        rows = sheet.rows_with(groups[0])
        for group in groups[1:] if len(rows) > 1 else ():
            rows = np.intersect1d(rows, sheet.rows_with(group))
        return rows


def _key(cell: str) -> str:
    return fold(cell[: 10 * LINE])


def _may_name(word: str) -> bool:
    return len(word) < 10 * LINE and not word.replace(".", "").isdecimal()


def find(readings: Iterable[Reading], headers: Sequence[Header], source: str) -> tuple[Header, Reading, int]:
    """The first of the headers that the source has, the one separator or sheet that shows it, and its row."""
    tried = list(readings)
    rows = [(reading, at) for reading in tried for at in range(1 if reading.headed else len(reading.head))]
    for header in headers:
        firsts = (
            next(((one, at) for one, at in rows if one is reading and not header.lacks(one.head[at])), None)
            for reading in tried
        )
        if len(found := list(filter(None, firsts))) > 1:
            raise ValueError(f"{source} has {len(found)} sheets with these columns. Keep one, or join them.")
        if found:
            return header, *found[0]
    if not any(any(reading.head[at]) for reading, at in rows):
        raise NoHeader(f"{source} is empty.")

    def likeness(header: Header, cells: list[str]) -> tuple[int, int]:
        return len(set(header.names.values()).intersection(header.rename(cells))), len(cells)

    candidates = itertools.product(headers, rows)
    header, (reading, at) = max(candidates, key=lambda one: likeness(one[0], one[1][0].head[one[1][1]]))
    lacking = header.lacks(cells := reading.head[at])
    error = NoHeader(
        f"{source} has no column {listed(lacking)}. {suggest(lacking[0], filter(None, cells))} "
        "Rename the column, or for trials map it: columns={'theirs': 'ours'}, or --column theirs=ours."
    )
    error.rows = [header.rename(cells), *reading.head[at + 1 :]]
    raise error
