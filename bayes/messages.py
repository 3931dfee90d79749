"""The wording that errors and warnings share."""

import difflib
import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path

LINE = 100


def shortened(value: object, width: int = LINE) -> str:
    """A value's first line, cut to a length that a message can hold."""
    text = str(value)
    line = (text[:width].splitlines() or [""])[0]
    return line if line == text else f"{line}…"


def quoted(value: object) -> str:
    return repr(shortened(value))


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted, and a count of the rest."""
    every = list(values)
    return ", ".join(map(quoted, every[:most])) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def suggest(text: str, known: Iterable[str]) -> str:
    """A sentence with the near matches of ``text``, or else with some of the known values."""
    spelling = {value[:LINE].casefold(): value for value in known}
    near = difflib.get_close_matches(text[:LINE].casefold(), spelling, n=5)
    if near:
        return f"Did you mean {listed(spelling[match] for match in near)}?"
    return f"Known: {listed(spelling.values())}."


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in this package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
