"""Step 2: a file or a DataFrame becomes a grid of text, in which the header is still a row like any other."""

import io
import itertools
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from bayes.limits import check_columns, check_memory, check_rows
from bayes.tables.cells import as_text, fold
from bayes.tables.files import UNREAD, WORKBOOKS, File, count_lines
from bayes.tables.json_records import read_records

HEADER_WITHIN = 50  # The header is sought in this many rows.
ABSENT = 0  # The code of None, NaN and null, which differ from a cell that was left empty.
_END = "\x03"


@dataclass(frozen=True)
class Grid:
    """Rows of cells. The cell in row i and column j is ``texts[codes[i, j]]``, so repeated text is examined once."""

    texts: np.ndarray
    codes: np.ndarray
    lengths: np.ndarray  # The number of cells that each row had before it was padded.
    first: int = 1  # The first row's number in messages. It is 0 where that row holds a DataFrame's or records' names.
    unit: str = "row"
    separator: str = ""
    results: Sequence[int] = ()  # The rows at which JATOS's results begin.
    orders: dict[int, list[str]] = field(default_factory=dict)  # A DataFrame's categories, by column.
    fault: str = ""  # What is wrong with the text. It matters only if this is the table that was asked for.

    def row(self, at: int) -> list[str]:
        return self.texts[self.codes[at, : self.lengths[at]]].tolist()

    def find(self, test: Callable[[str], Any]) -> np.ndarray:
        """Whether each cell passes the test."""
        return np.fromiter(map(test, self.texts), bool, len(self.texts))[self.codes]


def read_grids(source: File | pd.DataFrame, names: Collection[str] = ()) -> list[Grid]:
    """Return one grid, or one for each sheet of a workbook. The expected column ``names`` help to find a separator."""
    if isinstance(source, pd.DataFrame):
        check_rows(len(source), "the DataFrame")
        levels = [name for name in source.index.names if name is not None and name not in source.columns]
        return [_from_frame(source.reset_index(levels) if levels else source)]
    if source.suffix in UNREAD:
        raise ValueError(f"{source}: {source.suffix} files are not read. Save it as .xlsx or as 'CSV UTF-8'.")
    if source.suffix in WORKBOOKS:
        return _from_workbook(source)
    if source.is_json():
        with source.text() as text:
            frame, results = read_records(text.read(), str(source))
        return [replace(_from_frame(frame), unit="record", results=[start + 1 for start in results])]
    return [_from_text(source, names)]


def _encoded(frame: pd.DataFrame) -> Grid:
    texts, codes = [""], np.empty(frame.shape, np.int32, order="F")
    for at, (_, column) in enumerate(frame.items()):
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            column = column.map(as_text, na_action="ignore")  # Lists cannot be hashed, and True would be taken for 1.
        own, values = column.array.factorize()
        codes[:, at] = np.where(own < 0, ABSENT, own + len(texts))
        texts += map(as_text, values)
    return Grid(np.array(texts, object), codes, np.full(len(frame), frame.shape[1]))


def _from_frame(frame: pd.DataFrame) -> Grid:
    body = _encoded(frame)
    names = np.array([re.sub(r"^Unnamed: \d+$", "", as_text(name)) for name in frame.columns], object)
    codes = np.vstack([np.arange(len(names), dtype=np.int32) + len(body.texts), body.codes])
    categorical = {at: dtype for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype)}
    orders = {at: [as_text(level) for level in dtype.categories] for at, dtype in categorical.items()}
    return Grid(np.r_[body.texts, names], codes, np.full(len(codes), len(names)), first=0, orders=orders)


def _from_workbook(file: File) -> list[Grid]:
    """Read with openpyxl itself, because pandas turns an error such as #REF! into an empty cell."""
    import openpyxl  # Slow to import.

    grids = []
    with file.open() as stream:
        try:
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as book:
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # Some programs state them wrongly.
                    rows = [[as_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
                    columns = itertools.zip_longest(*rows, fillvalue="")
                    grids.append(_encoded(pd.DataFrame(dict(enumerate(columns)), dtype=object)))
        except (KeyError, OSError, ParseError) as error:
            raise ValueError(f"{file} is damaged, or not a workbook ({error}). Save it again.") from None
    return grids


def _from_text(file: File, names: Collection[str]) -> Grid:
    with file.text() as text:
        head = [line[:1_000_000] for line in itertools.islice(text, HEADER_WITHIN)]
    unquoted = re.sub(r'"[^"]*"', "", "".join(head))
    separator = max(",;\t ", key=lambda one: _evidence_for(one, head, unquoted, names))
    grid = _parsed(file, separator, width=max(line.count(separator) for line in unquoted.split("\n")) + 2)
    lengths = grid.find(_END.__eq__).argmax(axis=1)
    mark = re.compile(f"{separator} *{_END}|{_END}")  # It also stands at each line break within a quoted cell.
    texts = [mark.sub("", text) if _END in text else text for text in grid.texts]
    grid = replace(grid, texts=np.array(texts, object), lengths=lengths, separator=separator)
    return replace(grid, fault=_unclosed_quote(grid))


def _evidence_for(separator: str, head: list[str], unquoted: str, names: Collection[str]) -> tuple[int, float]:
    """The right separator sets apart the names of a header. Failing that, it is the commonest outside quotes."""
    rows = [set(line.split(separator)) for line in head if separator in line]
    known = {cell for cell in set().union(*rows) if fold(cell.strip('"\n \ufeff')) in names}
    named = max((len(row & known) for row in rows), default=0)
    count = re.sub(r"\d,\d", "", unquoted).count(separator)
    return min(named, 2), min(count, 0.5) if separator == " " else count


class _MarkedText(io.TextIOBase):
    """Text with one more cell at the end of each line, which shows how long a row was before pandas padded it."""

    def __init__(self, text: IO[str], header: str, ending: str) -> None:
        blocks = iter(lambda: (text.read(1 << 18) + text.readline()).replace("\ufeff", ""), "")
        marked = ((block.removesuffix("\n") + "\n").replace("\n", ending) for block in blocks)
        # The last row is blank, unless it closes a quotation that was left open.
        self._blocks = itertools.chain([header], marked, [f'"\v"{ending}'])

    def read(self, size: int | None = -1) -> str:
        return next(self._blocks, "")


def _parsed(file: File, separator: str, width: int, spaces: int = 0) -> Grid:
    """Let pandas parse the file into ``width`` columns, and try again with more if a row does not fit.

    Blank lines are kept, so that rows have the numbers that a spreadsheet shows.
    """
    check_columns(width - 1, str(file))
    style: dict[str, Any] = {"dtype": object, "na_filter": False, "skipinitialspace": True, "skip_blank_lines": False}
    with file.text() as text, suppress(pd.errors.ParserError):
        marked = _MarkedText(text, separator.join("x" * width) + "\n", f"{separator}{' ' * spaces}{_END}\n")
        columns = range(width)
        grid = _encoded(
            pd.read_csv(marked, sep=separator, header=0, names=columns, usecols=columns, index_col=False, **style)
        )
        if grid.find(_END.__eq__).any(axis=1).all():
            return grid
    check_memory(count_lines(file) * 2 * width, f"Reading {file}", "Its rows differ greatly in length. Is it a table?")
    # pandas 2 also fails where it has more cells to pad than characters to read, which the spaces prevent.
    return _parsed(file, separator, 2 * width, spaces=2 * width)


def _unclosed_quote(grid: Grid) -> str:
    """A quotation left open swallows cells or rows up to the next quoted cell, whose closing mark then stays in it."""
    stray = grid.find(lambda text: text.endswith('"') and text.count('"') % 2 and grid.separator in text).any(axis=1)
    if stray.any():
        stray &= grid.find(lambda text: "\n" in text).any(axis=1) | (grid.lengths < np.median(grid.lengths))
    stray = np.append(np.asarray(stray)[:-1], any(grid.row(-1)))
    return f"row {stray.argmax() + 1} cannot be read. Check its quotation marks." if stray.any() else ""
