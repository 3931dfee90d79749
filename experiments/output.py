"""A command's output folder: checked before the work, and held by one run at a time."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from experiments.report import Report

LOCK = ".blicket.lock"
# Where files are made before they are moved into place, by reports, fits, parts and checkpoints.
STAGING = (".unfinished-*", "parts/.unfinished-*", "checkpoints/.writing-*", ".writing-*")


class Output:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / LOCK, timeout=0, thread_local=False)
        self._made: list[Path] = []
        self._stored: dict[str, Path] = {}

    def claim(self) -> None:
        """Refuse a folder that cannot be written or is in use. The system frees the lock of a run that was killed."""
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
            self._lock.acquire()
        except Timeout:
            raise OSError(
                f"Another run of blicket is writing to {self.folder}. Wait for it to end, or give another --out."
            ) from None
        except OSError as error:
            raise OSError(f"--out {self.folder} cannot be written: {error.strerror}. Give another folder.") from None
        self._clear_staging()

    def store_first(self, name: str, writer: Callable[[Path], object]) -> None:
        """Write a costly result now, so that it outlives a report that fails or is stopped.

        An earlier file of that name belongs with the earlier report, so until the new report is whole the result is
        called, for example, ``fit.unreported.nc``. ``writer(path)`` must write whole or not at all.
        """
        path = self.folder / name
        if path.exists():
            path = path.with_suffix(f".unreported{path.suffix}")
        writer(path)
        self._stored[name] = path

    def write(self, report: Report, command: str, seed: int) -> None:
        for name, path in self._stored.items():
            report.file(name, partial(shutil.copyfile, path))
        report.write(self.folder, command=command, seed=seed)
        while self._stored:
            name, path = self._stored.popitem()
            if path != self.folder / name:
                path.unlink()

    def release(self) -> str:
        """Leave nothing unfinished, nor a folder made for nothing. Returns a sentence on what was stored first."""
        if self._lock.is_locked:
            self._clear_staging()
            with suppress(OSError):
                (self.folder / LOCK).unlink()
            self._lock.release()
        with suppress(OSError):
            for folder in filter(Path.exists, self._made):
                folder.rmdir()
        return "".join(f" This run's {Path(name).stem} is kept in {path}." for name, path in self._stored.items())

    def _clear_staging(self) -> None:
        for pattern in STAGING:
            for folder in self.folder.glob(pattern):
                shutil.rmtree(folder, ignore_errors=True)
