"""Checks of what users pass in: whole numbers, the largest inputs that are accepted, and the free memory."""

import operator
from typing import Any

import numpy as np
import psutil

MAX_ROWS = 10_000_000
MAX_ROW_BYTES = 50_000_000
MAX_COLUMNS = 100_000
MAX_EXAMPLES = 1_000
MAX_CLASSES = 20
MAX_CORRELATED = 20  # Effects before one bar.
MAX_OBJECTS = 5_000
MAX_FEATURES = 100  # Of an object.
MAX_DEPTH = 1_000
MAX_CATEGORIES = 50  # Of a feature in a prior.


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """Return the argument called ``name`` as an int, or raise a ValueError if it is no whole number from ``least`` up.

    R passes every number as a float, so 3.0 is accepted for 3.
    """
    try:
        number = operator.index(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)
    except TypeError:
        number = None
    if number is None or number < least or isinstance(value, bool):
        raise ValueError(f"{name} must be a whole number, {least:,} or more, but is {value!r}.")
    return number


def check_rows(n_rows: int, source: str, what: str = "rows") -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"{source} has over {MAX_ROWS:,} {what}, the limit. Count identical answers with n_answers, or read a part."
        )


def check_columns(n_columns: int, source: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{source} has a row with too many cells; the limit is {MAX_COLUMNS:,}. Is it a table?")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"The taxonomy is over {MAX_DEPTH:,} levels deep, the limit. Remove intermediate nodes.")


def check_memory(n_values: float, what: str, mend: str) -> None:
    """Refuse to build ``n_values`` float64 values, with working copies, where they would not fit."""
    needed, free = 3 * 8 * n_values, _free_memory()
    if needed > free:
        raise MemoryError(f"{what} would need about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {mend}")


def _free_memory() -> int:
    """What the machine has, or less under a cap such as ``ulimit -v``."""
    free, process = psutil.virtual_memory().available, psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        return min(free, max(0, cap - process.memory_info().vms))
    return free
