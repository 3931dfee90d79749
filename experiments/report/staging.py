"""Many files put in place together."""

import errno
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from experiments import interrupts


def put_in_place(out: Path, writers: Mapping[str, Callable[[Path], object]], outdated: Iterable[str]) -> None:
    """Make every file aside, and only then move them into ``out`` and remove the ``outdated`` ones."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".unfinished-") as folder:
        staging = Path(folder)
        for name, writer in writers.items():
            try:
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                writer(staging / name)
            except OSError as error:
                if error.errno is None or not _concerns(error, staging):
                    raise
                raise OSError(error.errno, error.strerror, str(out / name)) from None
        moves = {path: out / path.relative_to(staging) for path in staging.rglob("*") if path.is_file()}
        removals = [out / name for name in outdated if staging / name not in moves]
        for target in moves.values():
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))

        def move() -> None:
            for path in filter(Path.exists, moves):
                path.replace(moves[path])
            for path in removals:
                path.unlink(missing_ok=True)

        interrupts.finish()
        try:
            move()
        except KeyboardInterrupt:
            move()  # Half of one report and half of another would be worse than either.
            raise


def _concerns(error: OSError, staging: Path) -> bool:
    """Whether it arose in writing there, and not in reading a source. A copy names both, and a plain write neither."""
    named = error.filename2 or error.filename
    return named is None or Path(named).is_relative_to(staging)
