"""Putting files into a folder all together or not at all, and never in the place of a file of the user's."""

import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from experiments import interrupts
from experiments.report.file_names import belongs_to_report
from experiments.report.ownership import RECORD, checksum, own_files, record, refuse_others

Writer = Callable[[Path], object]

UNFINISHED = re.compile(r"\.blicket-[0-9a-f]{32}\.tmp")
"""The name of a file or folder that is still being written. `bayes.netcdf` names its own in the same way."""


def put_report(out: Path, writers: Mapping[str, Writer], inputs: Collection[str] = ()) -> None:
    """Write a report's files, and remove the earlier report's tables and figures. ``inputs`` stay as they are."""
    with _staged(out, writers) as staging:
        own = own_files(out)
        outdated = [name for name in own if belongs_to_report(name) and name not in inputs]
        interrupts.finish()
        _exchange(out, staging, own, outdated, inputs)


def put_file(out: Path, name: str, writer: Writer) -> None:
    """Write one file, and leave the report as it is."""
    with _staged(out, {name: writer}) as staging:
        _exchange(out, staging, own_files(out), outdated=(), inputs=())


def clear_unfinished(folder: Path) -> None:
    """Remove what a run that was stopped had half written."""
    for path in folder.glob(".blicket-*.tmp"):
        with suppress(OSError):
            if UNFINISHED.fullmatch(path.name):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def locked(path: Path) -> PermissionError:
    return PermissionError(f"{path} cannot be replaced. If it is open in another program, such as Excel, close it.")


@contextmanager
def _staged(out: Path, writers: Mapping[str, Writer]) -> Iterator[Path]:
    """A hidden folder in ``out``, with the files written under ``new``."""
    # Not a TemporaryDirectory. On Windows, files made in one can be read only by their author, wherever they are moved.
    staging = out / f".blicket-{uuid.uuid4().hex}.tmp"
    try:
        for name, writer in writers.items():
            try:
                (path := staging / "new" / name).parent.mkdir(parents=True, exist_ok=True)
                writer(path)
            except OSError as error:
                if error.errno is None or not _concerns(error, staging):
                    raise
                raise OSError(error.errno, error.strerror, str(out / name)) from None
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _exchange(
    out: Path, staging: Path, own: Mapping[str, str], outdated: Collection[str], inputs: Collection[str]
) -> None:
    """Move the staged files into ``out``, and remove the ``outdated`` ones. If one step fails, all are undone."""
    new, old = staging / "new", staging / "old"
    made = {path.relative_to(new).as_posix(): checksum(path) for path in new.rglob("*") if path.is_file()}
    changed = {
        name: contents
        for name, contents in made.items()
        if not ((out / name).is_file() and (own.get(name) or checksum(out / name)) == contents)
    }
    refuse_others(out, changed, {name: own[name] for name in own if name not in inputs})
    (new / RECORD).write_text(record(own, changed), encoding="utf-8")
    names = [RECORD, *changed, *(name for name in outdated if name not in made)]
    for name in names:
        if (out / name).exists():
            (old / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(out / name, old / name)

    begun = []
    try:
        for name in names:
            begun.append(name)
            if name in made or name == RECORD:
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).replace(out / name)
            else:
                (out / name).unlink()
    except BaseException as error:
        for name in reversed(begun):
            with suppress(OSError):  # The file that could not be replaced is still as it was.
                (old / name).replace(out / name) if (old / name).exists() else (out / name).unlink()
        if isinstance(error, PermissionError):
            raise locked(out / begun[-1]) from None
        raise


def _concerns(error: OSError, staging: Path) -> bool:
    """Whether an error arose in writing to the staging folder, and not in reading a source.

    The error of a copy names both files, and that of a plain write names neither.
    """
    named = error.filename2 or error.filename
    return named is None or Path(named).is_relative_to(staging)
