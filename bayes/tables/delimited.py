"""Delimited text in pieces. Python's parser says what each row holds; pandas's is quicker, but pads short rows."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from bayes.limits import MAX_ROW_BYTES
from bayes.tables.files import File

BLOCK = 1 << 22  # characters
WIDEST = 500  # pandas pays for each column.


class Piece(NamedTuple):
    """Some rows. Their cells, row after row, are ``words[cells]``."""

    words: Iterable[str]
    cells: np.ndarray | slice
    lengths: np.ndarray


@contextmanager
def opened(file: File) -> Iterator[IO[str]]:
    before = csv.field_size_limit(MAX_ROW_BYTES)
    try:
        with file.open() as stream, io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:
            yield text
    finally:
        csv.field_size_limit(before)


def rows_of(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def as_piece(rows: list[list[str]]) -> Piece:
    return Piece(itertools.chain.from_iterable(rows), slice(None), np.array([len(row) for row in rows], np.int32))


def pieces_of(text: IO[str], separator: str) -> Iterator[Piece]:
    """Before a `csv.Error` come all the rows above it."""
    while block := text.read(BLOCK) + text.readline():
        if len(block) >= BLOCK and (piece := _rectangle(block, separator)):
            yield piece
            continue
        lines, rows = io.StringIO(block, newline="").readlines(), []
        reader = rows_of(itertools.chain(lines, text), separator)  # A quoted cell may go on past the block.
        try:
            while reader.line_num < len(lines):
                rows.append(next(reader))
                if len(rows) == 128:
                    yield as_piece(rows)
                    rows = []
        except csv.Error:
            yield as_piece(rows)
            raise
        yield as_piece(rows)


def _rectangle(block: str, separator: str) -> Piece | None:
    """None unless each line is one row, and the count of separators shows that none is short."""
    raw = block.encode()
    n_separators, n_lines = (np.count_nonzero(np.frombuffer(raw, np.uint8) == ord(x)) for x in (separator, "\n"))
    if "\0" in block or not 0 < n_separators < WIDEST * n_lines:
        return None
    style: dict[str, Any] = {"na_filter": False, "skipinitialspace": True, "skip_blank_lines": False}
    try:
        frame = pd.read_csv(io.BytesIO(raw), sep=separator, header=None, dtype=object, low_memory=False, **style)
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        return None
    words, cells = list[str](), np.empty(frame.shape, np.int32)
    for at, column in frame.items():
        # The parser makes one object of equal cells, and addresses hash quicker than text. Twins do no harm.
        codes, addresses = pd.factorize(np.frombuffer((texts := column.to_numpy()).tobytes(), np.intp))
        own = np.empty(len(addresses), int)
        own[codes] = np.arange(len(codes))
        cells[:, at] = codes + len(words)
        words += texts[own].tolist()
    if "\n" in (joined := "".join(words)) or "\r" in joined:
        return None
    quoted = np.array([word.count(separator) for word in words])[cells].sum() if separator in joined else 0
    if n_separators != cells.size - len(cells) + quoted:
        return None
    return Piece(words, cells.ravel(), np.full(len(cells), cells.shape[1], np.int32))
