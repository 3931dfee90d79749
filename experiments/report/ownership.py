"""Which files in a folder are blicket's own: those in its record whose contents are still as it wrote them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath

from experiments.report.unrecorded import files_of_earlier_release

RECORD = ".blicket-files.json"
FORMAT = {"blicket_format": "files", "format_version": 1}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def own_files(folder: Path) -> dict[str, str]:
    """The names and checksums of the files that blicket wrote into a folder, and that nobody has changed since."""
    if not (folder / RECORD).exists():
        return {name: checksum(folder / name) for name in files_of_earlier_release(folder)}
    try:
        recorded = json.loads((folder / RECORD).read_bytes())["files"].items()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(
            f"{folder / RECORD}, blicket's list of its own files there, is damaged. Delete it, or give another folder."
        ) from None
    return {
        name: found
        for name, known in recorded
        if _lies_within(name) and (path := folder / name).is_file() and not path.is_symlink()
        if (found := checksum(path)) in known
    }


def record(*versions: Mapping[str, str]) -> str:
    """The text of a record. A file keeps its last checksum too, in case the run is killed before replacing it."""
    names = sorted({name for files in versions for name in files})
    files = {name: sorted({files[name] for files in versions if name in files}) for name in names}
    return json.dumps(FORMAT | {"files": files}, indent=1)


def refuse_others(folder: Path, names: Iterable[str], own: Mapping[str, str]) -> None:
    """Raise FileExistsError if any of these names is taken by something that is not among blicket's ``own`` files."""
    if taken := [str(folder / name) for name in sorted(names) if name not in own and os.path.lexists(folder / name)]:
        others = f" The same holds for {', '.join(taken[1:6])}." if taken[1:] else ""
        raise FileExistsError(
            f"{taken[0]} is in the way: blicket did not write it, or it has been changed since, so blicket does not "
            f"replace it.{others} Move or rename it, or give another folder for the results."
        )


def _lies_within(name: str) -> bool:
    path = PureWindowsPath(name)  # It knows both kinds of separator.
    return not path.anchor and ".." not in path.parts
