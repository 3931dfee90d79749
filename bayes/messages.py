"""The wording that errors and warnings share."""

import difflib
import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted, and a count of the rest."""
    texts = [repr(str(value)) for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def suggest(text: str, known: Iterable[str]) -> str:
    """A sentence with the near matches of ``text``, or else with some of the known values."""
    spelling = {value.casefold(): value for value in known}
    near = difflib.get_close_matches(text.casefold(), spelling, n=5)
    if near:
        return f"Did you mean {listed(spelling[match] for match in near)}?"
    return f"Known: {listed(spelling.values())}."


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in this package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
