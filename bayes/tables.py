"""The one reader of users' tables, as spreadsheets, R and jsPsych save them."""

import csv
import gzip
import io
import itertools
import json
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from bayes.limits import MAX_ROWS
from bayes.messages import listed, suggest

Source: TypeAlias = str | Path | pd.DataFrame
Sources: TypeAlias = Source | Sequence[str | Path]
Rows = Iterator[tuple[int, list[str]]]

HEADER_WITHIN = 50
MISSING = ("", "na", "n/a", "nan", "null", "none", "undefined", "#n/a", "<na>")
GAPS = tuple(word for word in MISSING if word != "none")  # "none" can be a condition.
TRUTH = {"1": 1, "1.0": 1, "+1": 1, "yes": 1, "y": 1, "true": 1, "t": 1}
TRUTH |= {"0": 0, "0.0": 0, "-1": 0, "-1.0": 0, "−1": 0, "no": 0, "n": 0, "false": 0, "f": 0}


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing, underscores and Unicode form.

    Nor does an apostrophe count that only keeps a spreadsheet from taking the text for a formula.
    """
    text = text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def as_text(cell: object) -> str:
    """A cell or label as text: 2.0 is "2", a list is JSON, and a missing value is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | tuple | np.ndarray):
        return json.dumps([as_text(part) for part in cell], ensure_ascii=False)
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell)


def where(table: pd.DataFrame, row: object) -> str:
    """The file and row, to start a message with."""
    return f"{table.attrs.get('source', 'the table')}, row {row}"


def read_table(
    source: Source,
    required: Sequence[str | tuple[str, ...]],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read CSV or TSV (gzipped or not), .xlsx or a DataFrame into a table of stripped text.

    Parameters
    ----------
    source
        A path or a DataFrame.
    required
        The columns that mark the header row. A tuple asks for any one of its names.
    optional
        Further columns to recognise whatever their letter case.
    columns
        ``{"theirs": "ours"}``.

    Returns
    -------
    DataFrame
        Indexed by row number as a spreadsheet shows it, with the file's name in ``attrs["source"]``, and a
        DataFrame's orders of categories in ``attrs["orders"]``.
    """
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    groups = [(wanted,) if isinstance(wanted, str) else wanted for wanted in required]
    header = _Header(name, groups, optional, columns or {})
    with _decoding(name):
        if isinstance(source, pd.DataFrame):
            table = _from_frame(source, header)
        else:
            names, rows, separator = header.find(_readings(Path(source).expanduser()))
            table = _from_rows(names, rows, name)
            table.attrs["separator"] = separator
    table = table[table.ne("").any(axis=1)]
    if table.empty:
        raise ValueError(f"{name} has a header and no rows.")
    table.attrs["source"] = name
    return table


def read_grid(source: Source) -> pd.DataFrame:
    """A table without a known header, as text: the header is a row like any other, and empty lines are dropped.

    Of the separators, or of a workbook's sheets, the one that fills the most rows and columns serves.
    """
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    readings = []
    if isinstance(source, pd.DataFrame):
        counted = isinstance(source.index, pd.RangeIndex) and not source.index.equals(source.columns)
        frame = source if counted else source.reset_index(allow_duplicates=True)
        readings.append(([(0, frame.columns.tolist()), *enumerate(frame.to_numpy(object).tolist(), start=1)], ""))
    else:
        with _decoding(name):
            for rows, separator in _readings(Path(source).expanduser()):
                with suppress(csv.Error):  # Quotes that only make sense with another separator.
                    readings.append((list(rows), separator))
    grids = []
    for lines, separator in readings:
        columns = itertools.zip_longest(*(cells for _, cells in lines))
        grid = pd.DataFrame(dict(enumerate(columns)), [row for row, _ in lines], dtype=object).map(as_text)
        grid = grid.loc[grid.ne("").any(axis=1), grid.ne("").any(axis=0)]
        grids.append(grid.set_axis(range(grid.shape[1]), axis=1))
        grids[-1].attrs = {"source": name, "separator": separator}
    if not any(grid.size for grid in grids):
        raise ValueError(f"{name} is empty, or its quotation marks do not match.")
    return max(grids, key=lambda grid: (grid.ne("").sum(axis=1) > 1).sum() * grid.head(3).ne("").sum(axis=1).median())


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"{name} is not UTF-8 text ({error.reason}). Save it as 'CSV UTF-8' or as .xlsx.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{name} is damaged, or not what its ending says ({error}). Save it again.") from None


def numbers(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as numbers, NaN where empty. A decimal comma is read; 1,234 could be two numbers and is refused."""
    text = table[column].mask(table[column].str.lower().isin(MISSING))
    # Where the decimal mark may be a comma, so may 1.234.
    marks = ",." if table.attrs.get("separator") == ";" or text.str.contains(",", na=False).any() else ","
    ambiguous = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}", na=False)
    values = pd.to_numeric(text.str.replace(",", ".").str.replace("−", "-"), errors="coerce").astype(float)
    bad = ambiguous | (text.notna() & ~np.isfinite(values))
    if bad.any():
        row = bad.idxmax()
        raise ValueError(
            f"{where(table, row)}: {column} is {text[bad].iloc[0]!r}. Write a plain number, such as 1234 or "
            "1.2340, that cannot be taken for one with a thousands separator."
        )
    return values


class _Header:
    """Finds and names the header row."""

    def __init__(
        self, source: str, required: list[tuple[str, ...]], optional: Sequence[str], columns: Mapping[str, str]
    ) -> None:
        self.source, self.required, self.columns = source, required, columns
        self.names = {fold(name): name for name in itertools.chain(*required, optional)}
        # A column that already bears one of our names steps aside for the one that the user maps to it.
        self.names |= {fold(ours): f"{ours}_original" for ours in columns.values()}
        self.names |= {fold(theirs): ours for theirs, ours in columns.items()}

    def rename(self, cells: Iterable[str]) -> list[str]:
        return [self.names.get(fold(cell), cell.strip()) for cell in cells]

    def lacks(self, cells: list[str]) -> list[str]:
        names, folded = self.rename(cells), [fold(cell) for cell in cells]
        unmapped = [theirs for theirs in self.columns if fold(theirs) not in folded]
        return unmapped or [group[0] for group in self.required if not set(group) & set(names)]

    def checked(self, cells: list[str]) -> list[str]:
        if lacking := self.lacks(cells):
            raise ValueError(
                f"{self.source} has no column {listed(lacking)}. {suggest(lacking[0], filter(None, cells))} "
                "Rename the column, or for trials map it: columns={'theirs': 'ours'}, or --column theirs=ours."
            )
        names = self.rename(cells)
        if twice := sorted({name for name in names if name and names.count(name) > 1}):
            raise ValueError(f"{self.source} has two columns named {listed(twice)}. Rename or remove one.")
        return names

    def find(self, readings: Iterable[tuple[Rows, str]]) -> tuple[list[str], Rows, str]:
        """The header and the rows under it, from the one reading (separator or sheet) that has the header."""
        found, others = [], []
        for rows, separator in readings:
            try:
                for _, cells in itertools.islice(rows, HEADER_WITHIN):
                    if not self.lacks(cells):
                        # Files joined end to end repeat their header.
                        found.append((self.checked(cells), _without(cells, rows), separator))
                        break
                    others.append(cells)
            except csv.Error:
                continue  # Quotes that only make sense with another separator.
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} sheets with these columns. Keep one, or join them.")
        if not found:
            if not any(map(any, others)):
                raise ValueError(f"{self.source} is empty.")
            ours = set(self.names.values())
            self.checked(max(others, key=lambda cells: (len(ours & set(self.rename(cells))), len(cells))))
        return found[0]


def _without(header: list[str], rows: Rows) -> Rows:
    return (row for row in rows if row[1] != header)


def _readings(path: Path) -> Iterator[tuple[Rows, str]]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path}: {suffix} files are not read. Save it as .xlsx or as 'CSV UTF-8'.")
    if suffix in (".xlsx", ".xlsm"):
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
        for sheet in sheets.values():
            yield enumerate(([as_text(cell) for cell in row] for row in sheet.to_numpy()), start=1), ""
        return
    raw = path.read_bytes()
    text = (gzip.decompress(raw) if suffix == ".gz" else raw).decode("utf-8-sig")
    _check_length(str(path), text.count("\n") - HEADER_WITHIN)
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        yield enumerate(reader, start=1), separator


def _check_length(source: str, n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"{source} has over {MAX_ROWS:,} rows, the limit. Count identical answers with n_answers.")


def _from_rows(names: list[str], rows: Rows, source: str) -> pd.DataFrame:
    width, body, row = len(names), {}, 0
    try:
        for row, cells in rows:
            if len(cells) != width and (any(map(str.strip, cells[width:])) or 1 < len(cells) < _filled(names)):
                raise ValueError(
                    f"{source}, row {row} has {len(cells)} cells under a header of {width}. Give each column one "
                    "header and one cell a row, and put quotes round text that holds the separator."
                )
            body[row] = [cell.strip() for cell in cells[:width]] + [""] * (width - len(cells))
    except csv.Error as error:
        raise ValueError(f"{source}, row {row + 1} cannot be read ({error}). Check its quotation marks.") from None
    table = pd.DataFrame(list(body.values()), index=list(body), columns=names, dtype=object)
    return table.loc[:, [bool(name) for name in names]]


def _filled(names: list[str]) -> int:
    """The fewest cells that a row may have: hand-typed tables leave off an empty last cell."""
    return max(position for position, name in enumerate(names) if name)


def _from_frame(frame: pd.DataFrame, header: _Header) -> pd.DataFrame:
    _check_length(header.source, len(frame))
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = header.checked([str(name) for name in frame.columns])
    cells = {
        name: [as_text(cell) for cell in frame.iloc[:, position].tolist()]
        for position, name in enumerate(names)
        if name and not re.fullmatch(r"Unnamed: \d+", name)
    }
    table = pd.DataFrame(cells, index=range(1, len(frame) + 1), dtype=object)
    table.attrs["orders"] = {
        name: [as_text(level) for level in kind.categories]
        for name, kind in zip(names, frame.dtypes, strict=True)
        if isinstance(kind, pd.CategoricalDtype)
    }
    return table
