"""Results in forms that other programs read safely: strict JSON, and CSV that a spreadsheet will not execute."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd


def plain(value: Any) -> Any:
    """The value in JSON's own types. JSON has no NaN or infinity, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return str(value) if isinstance(value, Path) else value


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its labels as columns; a bare row count is dropped."""
    counter = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    return frame.reset_index(drop=counter)


def write_csv(frame: pd.DataFrame, path: Path | BinaryIO) -> None:
    """Write a table, with an apostrophe before any text that a spreadsheet would take for a formula."""
    frame.map(_inert).rename(columns=_inert).to_csv(path, index=False)


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell
