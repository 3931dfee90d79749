"""Step 1: a path, a folder, an archive, a pattern or a list becomes files, which are held to the size limits."""

import glob
import gzip
import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias

import pandas as pd

from bayes.limits import MAX_ROW_BYTES, check_memory, check_rows
from bayes.messages import listed, warn

Source: TypeAlias = str | Path | pd.DataFrame
Sources: TypeAlias = Source | Sequence[str | Path]

WORKBOOKS, UNREAD, ARCHIVES = (".xlsx", ".xlsm"), (".xls", ".ods", ".numbers"), (".zip", ".jrzip")
TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", *WORKBOOKS, *UNREAD)


@dataclass(frozen=True)
class File:
    """A file on disk or in an archive."""

    path: Path | zipfile.Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def plain(self) -> PurePath:
        """Its path as it would be uncompressed."""
        return PurePath(re.sub(r"(?i)\.gz$", "", str(self)))

    @property
    def suffix(self) -> str:
        return self.plain.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.path.open("rb"))
                if str(self).lower().endswith(".gz"):
                    stream = stack.enter_context(gzip.open(stream))
                yield stream
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{self} is not UTF-8 text ({error.reason}). Save it as 'CSV UTF-8' or as .xlsx."
            ) from None
        except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(f"{self} is damaged, or not what its ending says ({error}). Save it again.") from None

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        with self.open() as stream, io.TextIOWrapper(stream, "utf-8-sig") as text:
            yield text

    def is_json(self) -> bool:
        """JATOS saves JSON as .txt, so the file's beginning counts as well as its ending."""
        with self.open() as stream:
            opening = re.match(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*[{[\]]|\{\s*["}])', stream.read(4096))
        return bool(opening) or self.suffix in (".json", ".jsonl", ".ndjson")


def one_file(source: str | Path) -> File:
    if not (path := Path(source).expanduser()).is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    return File(path)


def gather(sources: Sequence[str | Path], stack: ExitStack) -> tuple[list[File], bool]:
    """The files in order, each once, and whether they were given as more than one file's path.

    Archives stay open for as long as ``stack`` does.
    """
    if not sources or not all(isinstance(source, str | os.PathLike) for source in sources):
        raise ValueError("Give a DataFrame, a file, a folder, a pattern, or a list of one or more such paths.")
    files: dict[str, File] = {}
    for source in sources:
        path = Path(source).expanduser()
        if not path.exists() and not re.search(r"[*?[]", str(path)):
            raise FileNotFoundError(f"There is no file {path}. Check the path.")
        matches = [path] if path.exists() else [Path(one) for one in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        wanted = [one for one in matches if one == path or not _hidden(one.name)]
        if not (found := [file for one in sorted(wanted, key=_natural) for file in _files_in(one, one == path, stack)]):
            raise FileNotFoundError(f"There is no table in {path}: no file that ends in {', '.join(TABLES[:7])}.")
        files |= {os.path.realpath(str(file)): file for file in found}
    every = list(files.values())
    return every, len(every) > 1 or every[0].path != Path(sources[0]).expanduser()


def _files_in(path: Path, named: bool, stack: ExitStack) -> list[File]:
    if path.is_dir():
        return _folder(path)
    if path.suffix.lower() in ARCHIVES:
        with File(path).open():
            archive = stack.enter_context(zipfile.ZipFile(path))
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise ValueError(f"{path} has a password. Unpack it, and give the folder.")
        return _folder(zipfile.Path(archive))
    return [File(path)] if named or File(path).suffix in TABLES else []


def _folder(top: Path | zipfile.Path) -> list[File]:
    """Return a folder's tables. Subfolders beside tables hold what was set aside, unless they are JATOS's results."""
    own, below = _tables(top, deep=False), _tables(top, deep=True)
    if results := [file for file in below if re.fullmatch(r"comp[-_]result_\d+", file.plain.parent.name)]:
        below = results
        own = [file for file in own if not file.plain.name.startswith(("metadata", "jatos_results_meta"))]
    elif own:
        below = [file for file in below if file not in own]
    if own and below:
        aside = dict.fromkeys(file.plain.relative_to(str(top)).parts[0] for file in below)
        warn(f"{top}: left out the tables in its subfolders {listed(aside)}. To read them too, give each one's path.")
    return own or below


def _tables(folder: Path | zipfile.Path, deep: bool) -> list[File]:
    found = []
    for entry in sorted((entry for entry in folder.iterdir() if not _hidden(entry.name)), key=_natural):
        if not entry.is_dir():
            found += [File(entry)] if File(entry).suffix in TABLES else []
        elif deep and not (isinstance(entry, Path) and entry.is_symlink()):
            found += _tables(entry, deep)
    return found


def _hidden(name: str) -> bool:
    """Hidden files include what macOS adds to archives, and Excel's lock files."""
    return name.startswith((".", "~$", "__MACOSX"))


def _natural(path: object) -> list[str]:
    """A key that sorts s2 before s10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]


def owners(files: Sequence[File]) -> list[str]:
    """Name each file's participant by its JATOS result, or by as much of its path as tells it from the others."""
    stems = Counter(file.plain.stem for file in files)
    paths = [PurePath(os.path.abspath(file.plain)) for file in files]  # noqa: PTH100
    top = os.path.commonpath([path.parent for path in paths]) if len(stems) < len(files) else ""
    names = []
    for path in paths:
        result = [part for part in path.parts if re.fullmatch(r"study_result_\d+", part)]
        own = path.stem if stems[path.stem] == 1 else path.relative_to(top).with_suffix("").as_posix()
        names.append(result[-1] if result else own)
    return names


def check_sizes(files: Sequence[File], source: str) -> None:
    """Refuse files that are past a limit, before anything is parsed or held in memory."""
    n_rows = 0
    for file in (file for file in files if file.suffix not in WORKBOOKS + UNREAD):
        check_rows(n_rows := n_rows + max(count_lines(file) - 1, 0), source)


def count_lines(file: File) -> int:
    """Count the lines of a text file. JSON has no rows to count, but is parsed whole, so it must fit in memory."""
    is_json, n_lines, unended, ended = file.is_json(), 0, 0, True
    with file.open() as stream:
        while block := stream.read(1 << 22):
            found = 0 if is_json else block.count(b"\n") or block.count(b"\r")
            n_lines, unended, ended = n_lines + found, 0 if found else unended + len(block), block[-1:] in b"\r\n"
            check_rows(n_lines - 1, str(file))
            if is_json:
                check_memory(unended / 2, f"Reading {file}", "Split it into several files, or save it as CSV.")
            elif unended > MAX_ROW_BYTES:
                raise ValueError(f"{file} has a row of over {MAX_ROW_BYTES:,} bytes, the limit. Is it a table?")
    return n_lines + (not ended)
