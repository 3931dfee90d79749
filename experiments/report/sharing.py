"""Making a report fit to share: no path on the author's computer, and nothing that identifies a participant."""

import os
import re
from pathlib import Path
from typing import Any

from bayes.trials.privacy import redacted

_ROOT = re.compile(r"(?<![\w/\\:.])(?:/(?!/)|[A-Za-z]:[/\\])")
_NETWORK_FOLDER = re.compile(r"""(?<![\w\\])\\\\[\w.$-]+\\(?:[^\\'"\n]+\\)+""")
_LONGEST_PATH = 1000


def without_folders(text: str) -> str:
    """The text with its absolute paths made relative to the current folder, or else cut down to ``.../NAME``.

    A path is known by its folder's being on this computer, so that a label such as the phoneme ``/a/`` stays.
    """
    text, position = _NETWORK_FOLDER.sub(".../", text), 0
    while root := _ROOT.search(text, position):
        start, position = root.span()
        folder = ""
        for separator in re.finditer(r"[/\\]", text[position : position + _LONGEST_PATH]):
            if not os.path.isdir(longer := text[start : position + separator.end()]):  # noqa: PTH112 (never raises)
                break
            folder = longer
        if folder:
            short = _shortened(Path(folder))
            text, position = text[:start] + short + text[start + len(folder) :], start + len(short)
    return text


def shareable(text: str) -> str:
    """A sentence without absolute paths, e-mail addresses, IP addresses and recruiting platforms' ids."""
    return redacted(without_folders(text))


def shareable_json(value: Any) -> Any:
    """The same for a JSON value. A single word is a label that scripts look up, and only loses its folders."""
    if isinstance(value, str):
        return shareable(value) if " " in value else without_folders(value)
    if isinstance(value, list):
        return [shareable_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    cleaned: dict[str, Any] = {}
    for number, (key, item) in enumerate(value.items(), 1):
        short = without_folders(key)
        cleaned[f"{short} ({number})" if short in cleaned else short] = shareable_json(item)
    return cleaned


def _shortened(folder: Path) -> str:
    # From high above the files, as from the root, even a relative path would name the user's home folder.
    if folder.is_relative_to(here := Path.cwd()) and here != here.parent and here not in Path.home().parents:
        return "".join(f"{part}/" for part in folder.relative_to(here).parts)
    return ".../"
