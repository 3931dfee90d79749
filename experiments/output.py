"""A command's output folder, which is checked before the work and held by one run at a time."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from experiments.report import Report
from experiments.report.file_names import belongs_to_report
from experiments.report.ownership import own_files, refuse_others
from experiments.report.staging import Writer, clear_unfinished, locked, put_file

LOCK = ".blicket.lock"


class Output:
    """The folder that ``--out`` names. ``inputs`` are the files that the command reads, wherever they are."""

    def __init__(self, folder: Path, inputs: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._inputs = self._names(inputs)
        self._lock = FileLock(folder / LOCK, timeout=0, thread_local=False)
        self._made: list[Path] = []
        self._stored: dict[str, Path] = {}

    def claim(self, patterns: Sequence[str] = (), passed_through: Iterable[Path] = ()) -> None:
        """Refuse a folder that cannot be written, is in use, or has a file in the way of those that the run may write.

        ``patterns`` are those files' names. ``passed_through`` are inputs that the run would write back unchanged.
        """
        if "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0":
            return  # Under torchrun, the first process writes for all.
        try:
            places = [self.folder.absolute(), *self.folder.absolute().parents]
            self._made = [place for place in places if not place.exists()]
            if not (nearest := places[len(self._made)]).is_dir():
                raise ValueError(f"--out {self.folder}: {nearest} is a file. Name a folder.")
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.folder) as probe:
                probe.write(b"0")
            self._lock.acquire()  # The system frees the lock of a run that was killed.
        except Timeout:
            raise OSError(
                f"Another run of blicket is writing to {self.folder}. Wait for it to end, or give another --out."
            ) from None
        except OSError as error:
            raise OSError(f"--out {self.folder} cannot be written: {error.strerror}. Give another folder.") from None
        self._clear_unfinished()
        self._check_files(patterns, self._names(passed_through))

    def store_first(self, name: str, writer: Writer) -> None:
        """Write a costly result now, so that it outlives a report that fails or is stopped.

        An earlier file of that name belongs with the earlier report, so until the new report is whole the result is
        called, for example, ``fit.unreported.nc``.
        """
        path, replaceable = self.folder / name, own_files(self.folder).keys() - self._inputs
        if os.path.lexists(path):
            others = (path.with_suffix(f".unreported{end}{path.suffix}") for end in _endings())
            path = next(other for other in others if other.name in replaceable or not os.path.lexists(other))
        put_file(self.folder, path.name, writer)
        self._stored[name] = path

    def write(self, report: Report, command: str, seed: int) -> None:
        """Write the report. If a file has got in its way during the run, it goes whole into a new subfolder."""
        for name, path in self._stored.items():
            report.file(name, partial(shutil.copyfile, path))
        try:
            report.write(self.folder, command=command, seed=seed, inputs=self._inputs)
        except (FileExistsError, PermissionError) as error:
            folders = (self.folder / f"new-results{end}" for end in _endings())
            report.write(aside := next(itertools.filterfalse(os.path.lexists, folders)), command=command, seed=seed)
            raise OSError(f"{error} The earlier results are as they were, and this run's are in {aside}.") from None
        while self._stored:
            name, path = self._stored.popitem()
            if path != self.folder / name:
                path.unlink()

    def release(self) -> str:
        """Remove unfinished files and any folder that was made in vain. Returns a sentence on what was stored first."""
        if self._lock.is_locked:
            self._clear_unfinished()
            with suppress(OSError):
                (self.folder / LOCK).unlink()
            self._lock.release()
        with suppress(OSError):
            for folder in filter(Path.exists, self._made):
                folder.rmdir()
        return "".join(f" This run's {Path(name).stem} is kept in {path}." for name, path in self._stored.items())

    def _check_files(self, patterns: Sequence[str], passed_through: set[str]) -> None:
        found = {
            path.relative_to(self.folder).as_posix()
            for pattern in patterns
            for path in [*self.folder.glob(pattern), self.folder / pattern]
            if os.path.lexists(path) and not (pattern.endswith("/") and path.is_dir())
        } - passed_through
        if read := sorted(found & self._inputs):
            raise FileExistsError(
                f"{self.folder / read[0]} is an input, and the results would replace it. Give another --out."
            )
        refuse_others(self.folder, found, own := own_files(self.folder))
        for name in own.keys() - self._inputs:
            if name in found or belongs_to_report(name):
                try:
                    (self.folder / name).rename(self.folder / name)  # Changes nothing, but fails on a locked file.
                except PermissionError:
                    raise locked(self.folder / name) from None

    def _names(self, paths: Iterable[Path]) -> set[str]:
        """The names within the folder of those paths that lie in it."""
        folder, resolved = self.folder.resolve(), (path.resolve() for path in paths)
        return {path.relative_to(folder).as_posix() for path in resolved if path.is_relative_to(folder)}

    def _clear_unfinished(self) -> None:
        for folder in (self.folder, self.folder / "parts", self.folder / "checkpoints"):
            clear_unfinished(folder)


def _endings() -> Iterable[str]:
    return itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
