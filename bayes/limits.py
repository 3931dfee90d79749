"""The largest inputs that are accepted, each far above real use, and the check against free memory."""

import psutil

MAX_ROWS = 10_000_000
MAX_EXAMPLES = 1_000
MAX_CLASSES = 20
MAX_DEPTH = 1_000


def check_memory(n_values: float, what: str, mend: str) -> None:
    """Refuse to build ``n_values`` float64 values, with working copies, where they would not fit."""
    needed, free = 3 * 8 * n_values, psutil.virtual_memory().available
    if needed > free:
        raise MemoryError(f"{what} would need about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {mend}")
