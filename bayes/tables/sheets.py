"""Any source as rows of cells. Each distinct cell is held once, and the rows are numbers."""

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from bayes.limits import MAX_ROW_BYTES, check_memory, check_rows
from bayes.tables.cells import as_text
from bayes.tables.delimited import Piece, as_piece, opened, pieces_of, rows_of
from bayes.tables.files import UNREAD, WORKBOOKS, File
from bayes.tables.records import read_records

HEADER_WITHIN = 50
# The first two words of every sheet. A cell of text can be empty; None, null and a column that a file lacks are absent.
EMPTY, ABSENT = 0, 1


class BadQuotes(ValueError):
    """They may make sense with another separator."""


@dataclass
class Sheet:
    words: list[str]
    cells: np.ndarray  # Row after row, as positions in words.
    lengths: np.ndarray  # (row,)
    separator: str = ""
    first: int = 1  # The number that a user knows the first row by.
    unit: str = "row"
    results: np.ndarray | None = None  # The rows at which JATOS's results begin.
    orders: dict[int, list[str]] = field(default_factory=dict)  # A DataFrame's categories, by position.

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def row(self, at: int) -> list[str]:
        return [self.words[cell] for cell in self.cells[self.starts[at] : self.starts[at] + self.lengths[at]].tolist()]

    def rows_with(self, words: Sequence[int]) -> np.ndarray:
        """The rows that hold any of these words."""
        if not words:
            return np.zeros(0, int)
        wanted = np.zeros(len(self.words), bool)
        wanted[words] = True
        return np.unique(np.searchsorted(self.starts, np.flatnonzero(wanted[self.cells]), side="right") - 1)


class Reading(NamedTuple):
    """One way to read a source: with one separator, or one sheet of a workbook."""

    head: list[list[str]]
    load: Callable[[], Sheet]
    headed: bool = False  # The first row is known to be the header, and the only one.


def check_sizes(files: Sequence[File], source: str) -> None:
    """Refuse what is past a limit by counting lines, before anything is parsed or held."""
    rows = 0
    for file in files:
        if file.suffix in WORKBOOKS + UNREAD:
            continue
        records, size, unended, rows = _is_json(file), 0, 0, rows - 1
        with file.open() as stream:
            while block := stream.read(1 << 22):
                size += len(block)
                if records:
                    check_memory(size / 2, f"Reading {file}", "Split it into several files, or save it as CSV.")
                    continue
                lines = block.count(b"\n") or block.count(b"\r")
                rows, unended = rows + lines, 0 if lines else unended + len(block)
                check_rows(rows, source)
                if unended > MAX_ROW_BYTES:
                    raise ValueError(f"{file} has a row of over {MAX_ROW_BYTES:,} bytes, the limit. Is it a table?")
                ended = block.endswith((b"\n", b"\r"))
        rows += 1 if records or not size else not ended
        check_rows(rows, source)


def _is_json(file: File) -> bool:
    with file.open() as stream:
        opening = re.match(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*[{[\]]|\{\s*["}])', stream.read(4096))
    return bool(opening) or file.suffix in (".json", ".jsonl", ".ndjson")


def readings(source: File | pd.DataFrame) -> Iterator[Reading]:
    if isinstance(source, pd.DataFrame):
        check_rows(len(source), "the DataFrame")
        levels = [name for name in source.index.names if name is not None and name not in source.columns]
        yield _frame_reading(source.reset_index(levels) if levels else source)
    elif source.suffix in UNREAD:
        raise ValueError(f"{source}: {source.suffix} files are not read. Save it as .xlsx or as 'CSV UTF-8'.")
    elif source.suffix in WORKBOOKS:
        for rows in _workbook(source):
            yield Reading(rows[:HEADER_WITHIN], partial(_from_pieces, [as_piece(rows)], str(source)))
    elif _is_json(source):
        with source.open() as stream:
            frame, results = read_records(stream.read().decode("utf-8-sig"), str(source))
        yield _frame_reading(frame, "record", results + 1)
    else:
        for separator in ",;\t":
            head: list[list[str]] = []
            # Quotes may make sense only with another separator.
            with opened(source) as text, suppress(csv.Error):
                head.extend(itertools.islice(rows_of(text, separator), HEADER_WITHIN))
            yield Reading(head, partial(_from_csv, source, separator))


def _workbook(file: File) -> list[list[list[str]]]:
    """Not through pandas, which turns an error such as #REF! into an empty cell."""
    import openpyxl  # Slow to import.

    sheets = []
    with file.open() as stream:
        try:
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as book:
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # Some programs state them wrongly.
                    sheets.append([[*map(as_text, row)] for row in sheet.iter_rows(values_only=True)])
        except (KeyError, OSError, ParseError) as error:
            raise ValueError(f"{file} is damaged, or not a workbook ({error}). Save it again.") from None
    for rows in sheets:
        for row in rows:
            while row and not row[-1]:
                row.pop()
        width = max(map(len, rows), default=0)
        for row in filter(None, rows):
            row += [""] * (width - len(row))
    return sheets


def _from_csv(file: File, separator: str) -> Sheet:
    with opened(file) as text:
        return _from_pieces(pieces_of(text, separator), str(file), separator)


def _from_pieces(pieces: Iterable[Piece], source: str, separator: str = "") -> Sheet:
    numbers = defaultdict(itertools.count(2).__next__, {"": EMPTY})
    cells, lengths = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    try:
        for piece in pieces:
            cells.append(np.fromiter(map(numbers.__getitem__, piece.words), np.int32)[piece.cells])
            lengths.append(piece.lengths)
    except csv.Error as error:
        row = sum(map(len, lengths)) + 1
        raise BadQuotes(f"{source}, row {row} cannot be read ({error}). Check its quotation marks.") from None
    # Files that were joined keep their byte-order marks, and after one a quote does not open a cell.
    words = [word.strip('\ufeff" ') if word.startswith("\ufeff") else word.strip() for word in numbers]
    return Sheet(["", *words], np.concatenate(cells), np.concatenate(lengths), separator)


def _frame_reading(frame: pd.DataFrame, unit: str = "row", results: np.ndarray | None = None) -> Reading:
    names = [re.sub(r"^Unnamed: \d+$", "", str(name)).strip() for name in frame.columns]
    head = [[as_text(cell) for cell in row] for row in frame.head(5).to_numpy(object)]
    return Reading([names, *head], partial(_from_frame, frame, names, unit, results), headed=True)


def _from_frame(frame: pd.DataFrame, names: list[str], unit: str, results: np.ndarray | None) -> Sheet:
    words, orders = ["", "", *names], {}
    cells = np.empty((len(frame) + 1, len(names)), np.int32)
    cells[0] = np.arange(2, len(words))
    for at, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            orders[at] = [as_text(level) for level in column.cat.categories]
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            column = column.map(as_text, na_action="ignore")  # Lists cannot be hashed, and True would be taken for 1.
        codes, values = pd.factorize(column)
        cells[1:, at] = np.where(codes < 0, ABSENT, codes + len(words))
        words += map(as_text, values.array)
    return Sheet(words, cells.ravel(), np.full(len(cells), len(names)), "", 0, unit, results, orders)
