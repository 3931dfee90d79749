"""The steps in order, and the last of them: the parts of all files are joined into one table of text."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes.limits import check_rows
from bayes.tables.cells import coded, spelt_alike
from bayes.tables.files import File, Source, Sources, check_sizes, gather, one_file, owners
from bayes.tables.grids import read_grids
from bayes.tables.header import Header, NoHeader, find_header, parts_under
from bayes.tables.places import Places

FRAME = "the DataFrame"


class Gathered(NamedTuple):
    """Several files as one table, whose columns are categorical."""

    table: pd.DataFrame
    header: Header
    orders: dict[str, list[str]]  # The order of each categorical column of a DataFrame.
    by_file: bool  # Whether a file's name may be taken for the name of its participant.
    passed_over: dict[str, NoHeader]  # The files that hold no such table.


class _Read(NamedTuple):
    """What one file holds."""

    name: str
    header: Header
    parts: list[pd.DataFrame]
    unit: str
    separator: str
    orders: dict[str, list[str]]


def read_table(source: Source, required: Sequence[str | tuple[str, ...]], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Read CSV, TSV or JSON (gzipped or not), .xlsx or a DataFrame into a table of stripped text.

    Parameters
    ----------
    source
        A path or a DataFrame.
    required, optional
        As for `Header`.

    Returns
    -------
    DataFrame
        Indexed by row number as a spreadsheet shows it, with the file's name in ``attrs["source"]``.
    """
    one, name = _checked(source)
    return _joined([_read(one, [Header(required, optional)], name)], [name], name).astype(object)


def read_tables(sources: Sources, headers: Sequence[Header], nullable: Collection[str] = ()) -> Gathered:
    """Read any number of files by the first of the headers that they have.

    In the ``nullable`` columns, where an empty cell means something, an absent one reads ``<NA>``.
    """
    if isinstance(sources, pd.DataFrame):
        one = _read(sources, headers, FRAME)
        return Gathered(_joined([one], [FRAME], FRAME, nullable), one.header, one.orders, False, {})
    paths: list[Any] = [sources] if isinstance(sources, str | PathLike) else list(sources)
    read, passed_over = {}, {}
    with ExitStack() as stack:
        files, by_file = gather(paths, stack)
        name = str(files[0]) if not by_file else str(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
        check_sizes(files, name)
        for file in files:
            try:
                read[file] = _read(file, headers, str(file))
            except NoHeader as error:
                passed_over[str(file)] = error.with_traceback(None)
    if not read:
        raise max(passed_over.values(), key=lambda error: bool(error.rows))
    first, *others = read.values()
    if other := next((one for one in others if _shape(one) != _shape(first)), None):
        raise ValueError(
            f"{first.name} has the columns {_shape(first)}, but {other.name} has {_shape(other)}. "
            "Give files of one shape."
        )
    return Gathered(_joined([first, *others], owners([*read]), name, nullable), first.header, {}, by_file, passed_over)


def read_cells(source: Source) -> pd.DataFrame:
    """Read a table whose header is not known, and so is a row like any other. Empty rows and columns are dropped.

    Of a workbook, the sheet with the most cells is read.
    """
    one, name = _checked(source)
    if isinstance(one, pd.DataFrame) and (not isinstance(one.index, pd.RangeIndex) or one.index.equals(one.columns)):
        one = one.reset_index(allow_duplicates=True)
    grid = max(read_grids(one), key=lambda grid: grid.find(bool).sum())
    if grid.fault or not (filled := grid.find(bool)).any():
        raise ValueError(f"{name}, {grid.fault}" if grid.fault else f"{name} is empty.")
    rows, columns = np.flatnonzero(filled.any(axis=1)), np.flatnonzero(filled.any(axis=0))
    cells = pd.DataFrame(grid.texts[grid.codes[np.ix_(rows, columns)]], rows + grid.first, dtype=object)
    cells.attrs = {"source": name, "separator": grid.separator}
    return cells


def _checked(source: Source) -> tuple[File | pd.DataFrame, str]:
    if isinstance(source, pd.DataFrame):
        return source, FRAME
    check_sizes([file := one_file(source)], str(source))
    return file, str(source)


def _read(source: File | pd.DataFrame, headers: Sequence[Header], name: str) -> _Read:
    grids = read_grids(source, {name for header in headers for name in header.names})
    header, grid, top = find_header(grids, headers, name)
    orders = {header.named(grid.row(top), name)[at]: order for at, order in grid.orders.items()}
    return _Read(name, header, parts_under(grid, header, top, name), grid.unit, grid.separator, orders)


def _shape(file: _Read) -> str:
    return ", ".join(next(name for name in group if name in file.parts[0]) for group in file.header.required)


def _joined(files: list[_Read], whose: list[str], name: str, nullable: Collection[str] = ()) -> pd.DataFrame:
    """The index counts on through the files, and ``attrs["places"]`` turns it back into a file and a row."""
    before = np.cumsum([0, *(file.parts[-1].index[-1] for file in files[:-1])])
    rows = [part.index.to_numpy() + n for file, n in zip(files, before, strict=True) for part in file.parts]
    check_rows(sum(map(len, rows)), name)
    columns = {}
    for column, cells in pd.concat([part for file in files for part in file.parts], ignore_index=True).items():
        codes, texts = pd.factorize(cells.to_numpy(object))
        columns[column] = coded(codes, [*spelt_alike(texts), "<NA>" if column in nullable else ""])
    table = pd.DataFrame(columns, np.concatenate(rows))
    parts = [
        f"{owner} {at + 1}" if len(file.parts) > 1 else owner
        for file, owner in zip(files, whose, strict=True)
        for at in range(len(file.parts))
    ]
    starts = np.array([own[0] for own in rows])
    places = Places([file.name for file in files], [file.unit for file in files], before, parts, starts)
    separator = ";" if any(file.separator == ";" for file in files) else files[0].separator
    table.attrs = {"source": name, "separator": separator, "places": places}
    return table
