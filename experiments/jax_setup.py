"""JAX's settings for the commands. They go through the environment, so JAX need not load, and workers inherit them."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_BYTES = 500_000_000
FAULT = re.compile(r"Error (reading|writing) persistent compilation cache entry for '([^']*)'")


def share_gpu() -> None:
    """Take a GPU's memory as it is needed. By default each process claims three quarters of it."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def use_cache() -> None:
    """Keep compiled programs on disk. Call this before JAX is imported. A cache of the user's own is left as it is."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with suppress(OSError):
        folder = _folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Its files are machine code, so nobody else may put one there.
        if os.name == "posix" and ((status := folder.stat()).st_uid != os.getuid() or status.st_mode & 0o022):
            return
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        _trim(folder)


def mend_cache(warning: Warning | str) -> bool:
    """Whether a warning is about the cache. JAX never replaces an entry that it cannot read, so that is removed."""
    if not (fault := FAULT.match(str(warning))):
        return False
    with suppress(OSError):
        for entry in _folder().glob(f"{glob.escape(fault[2])}-*") if fault[1] == "reading" else ():
            entry.unlink(missing_ok=True)
    return True


def _folder() -> Path:
    return Path(os.environ.get("BLICKET_CACHE") or platformdirs.user_cache_dir("blicket"), "jax").absolute()


def _trim(folder: Path) -> None:
    """Remove the oldest entries. JAX can limit its cache itself, but then reads every entry's record at each write."""
    room = MAX_BYTES
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        if (room := room - entry.stat().st_size) < 0:
            Path(entry).unlink()
