"""Files and DataFrames as tables of text."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes.limits import check_rows
from bayes.tables.body import Body, body_of
from bayes.tables.cells import as_text, coded
from bayes.tables.files import File, Source, Sources, gather, one_file, owners
from bayes.tables.header import Header, NoHeader, find
from bayes.tables.places import Places
from bayes.tables.sheets import ABSENT, BadQuotes, check_sizes, readings

FRAME = "the DataFrame"


class Gathered(NamedTuple):
    """Several files as one table, whose columns are categorical."""

    table: pd.DataFrame
    header: Header
    orders: dict[str, list[str]]  # A DataFrame's orders of categories.
    by_file: bool  # A file's name may be taken for whose it is.
    passed_over: dict[str, NoHeader]  # Files that hold no such table.


def read_table(
    source: Source,
    required: Sequence[str | tuple[str, ...]],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV or JSON (gzipped or not), .xlsx or a DataFrame into a table of stripped text.

    Parameters
    ----------
    source
        A path or a DataFrame.
    required, optional, columns
        As for `Header`.

    Returns
    -------
    DataFrame
        Indexed by row number as a spreadsheet shows it, with the file's name in ``attrs["source"]``.
    """
    one, name = _checked(source)
    _, body = _read(one, [Header(required, optional, columns)], name)
    return _joined([body], [name], [name], name).astype(object)


def read_tables(sources: Sources, headers: Sequence[Header], nullable: Collection[str] = ()) -> Gathered:
    """Read any number of files by the first of the headers that they have.

    In the ``nullable`` columns, where an empty cell means something, an absent one reads ``<NA>``.
    """
    if isinstance(sources, pd.DataFrame):
        header, body = _read(sources, headers, FRAME)
        return Gathered(_joined([body], [FRAME], [FRAME], FRAME, nullable), header, body.orders, False, {})
    paths: list[Any] = [sources] if isinstance(sources, str | PathLike) else list(sources)
    read, passed_over = [], {}
    with ExitStack() as stack:
        files, by_file = gather(paths, stack)
        name = str(files[0]) if not by_file else str(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
        check_sizes(files, name)
        for file in files:
            try:
                read.append((file, *_read(file, headers, str(file))))
            except NoHeader as error:
                passed_over[str(file)] = error.with_traceback(None)
    if not read:
        raise max(passed_over.values(), key=lambda error: bool(error.rows))
    files, found, bodies = map(list, zip(*read, strict=True))
    shapes = [", ".join(_present(body, group) for group in header.required) for _, header, body in read]
    if (other := next((at for at, shape in enumerate(shapes) if shape != shapes[0]), None)) is not None:
        raise ValueError(
            f"{files[0]} has the columns {shapes[0]}, but {files[other]} has {shapes[other]}. Give files of one shape."
        )
    check_rows(sum(len(body.rows) for body in bodies), name)
    table = _joined(bodies, [str(file) for file in files], owners(files), name, nullable)
    return Gathered(table, found[0], {}, by_file, passed_over)


def _present(body: Body, names: tuple[str, ...]) -> str:
    return next(name for name in names if name in body.columns)


def _checked(source: Source) -> tuple[File | pd.DataFrame, str]:
    if isinstance(source, pd.DataFrame):
        return source, FRAME
    check_sizes([file := one_file(source)], str(source))
    return file, str(source)


def _read(source: File | pd.DataFrame, headers: Sequence[Header], name: str) -> tuple[Header, Body]:
    header, reading, top = find(readings(source), headers, name)
    body = body_of(reading.load(), header, top, reading.headed, name)
    if not len(body.rows):
        raise NoHeader(f"{name} has a header and no rows.")
    return header, body


def _joined(
    bodies: list[Body], files: list[str], whose: list[str], name: str, nullable: Collection[str] = ()
) -> pd.DataFrame:
    words = np.array([word for body in bodies for word in body.words], dtype=object)
    offsets = np.cumsum([0, *(len(body.words) for body in bodies[:-1])], dtype=np.int32)
    before = np.cumsum([0, *(body.rows[-1] for body in bodies[:-1])])
    columns = {}
    for column in dict.fromkeys([column for body in bodies for column in body.columns]):
        pieces = [
            body.columns.pop(column) + offset if column in body.columns else np.full(len(body.rows), ABSENT, np.int32)
            for body, offset in zip(bodies, offsets, strict=True)
        ]
        codes, used = pd.factorize(np.concatenate(pieces))
        absent = np.isin(used, offsets + ABSENT) & (column in nullable)
        columns[column] = coded(codes, np.where(absent, "<NA>", words[used]))
    table = pd.DataFrame(columns, np.concatenate([body.rows + n for body, n in zip(bodies, before, strict=True)]))
    parts, starts = [], []
    for body, owner, n in zip(bodies, whose, before, strict=True):
        own = body.parts[body.parts <= body.rows[-1]]
        parts += [f"{owner} {at + 1}" for at in range(len(own))] if len(own) > 1 else [owner]
        starts.append(own + n)
    places = Places(files, [body.unit for body in bodies], before, parts, np.concatenate(starts))
    semicolons = any(body.separator == ";" for body in bodies)
    table.attrs = {"source": name, "separator": ";" if semicolons else bodies[0].separator, "places": places}
    return table


def read_grid(source: Source) -> pd.DataFrame:
    """A table without a known header, as text: the header is a row like any other, and empty lines are dropped.

    Of the separators, or of a workbook's sheets, the one that fills the most rows and columns serves.
    """
    one, name = _checked(source)
    grids = []
    if isinstance(one, pd.DataFrame):
        counted = isinstance(one.index, pd.RangeIndex) and not one.index.equals(one.columns)
        frame = one if counted else one.reset_index(allow_duplicates=True)
        rows = pd.DataFrame([frame.columns.tolist(), *frame.to_numpy(object).tolist()], dtype=object)
        grids.append(_grid(rows.map(as_text).to_numpy(object), 0, name, ""))
    else:
        tried = list(readings(one))
        # A wrong separator finds one column, and is not worth reading to the end.
        for reading in [reading for reading in tried if any(len(row) > 1 for row in reading.head)] or tried[:1]:
            with suppress(BadQuotes):
                sheet = reading.load()
                cells = np.full((len(sheet.lengths), sheet.lengths.max(initial=0)), "", dtype=object)
                cells[np.arange(cells.shape[1]) < sheet.lengths[:, None]] = np.array(sheet.words, object)[sheet.cells]
                grids.append(_grid(cells, sheet.first, name, sheet.separator))
    if not any(grid.size for grid in grids):
        raise ValueError(f"{name} is empty, or its quotation marks do not match.")
    return max(grids, key=lambda grid: (grid.ne("").sum(axis=1) > 1).sum() * grid.head(3).ne("").sum(axis=1).median())


def _grid(cells: np.ndarray, first: int, name: str, separator: str) -> pd.DataFrame:
    rows, columns = (np.flatnonzero((cells != "").any(axis=axis)) for axis in (1, 0))
    grid = pd.DataFrame(cells[np.ix_(rows, columns)], rows + first, dtype=object)
    grid.attrs = {"source": name, "separator": separator}
    return grid
