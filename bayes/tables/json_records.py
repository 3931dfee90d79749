"""JSON as a table: jsPsych's list of trials, one record per line, or JATOS's results one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bayes.limits import check_rows

_BETWEEN = re.compile(r"[\s,\ufeff]*")


def read_records(text: str, name: str) -> tuple[pd.DataFrame, list[int]]:
    """Return one row per record, and the positions at which results begin. JATOS puts one result on each line."""
    records, lines = [], []
    try:
        for line, value in _values(text):
            found = _records(value, f"{name}, line {line}")
            records += found
            lines += [line] * len(found)
            check_rows(len(records), name)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{name}, line {error.lineno} is not JSON at character {error.colno:,} ({error.msg}). "
            "If it was cut short, export it again."
        ) from None
    except RecursionError:
        raise ValueError(f"{name} nests too deeply to be a list of trials.") from None
    starts = [at for at, line in enumerate(lines) if at == 0 or line != lines[at - 1]]
    return pd.DataFrame(records, dtype=object), starts if len(starts) < len(records) else starts[:1]


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value with the line that it starts on."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        value, end = decoder.raw_decode(text, start)
        yield line, value


def _records(value: Any, place: str) -> list[dict[str, Any]]:
    """A record that wraps its trials in ``data`` or ``trials`` gives each of them its other fields."""
    if isinstance(value, list):
        return [record for part in value for record in _records(part, place)]
    if not isinstance(value, dict):
        raise ValueError(f"{place} holds a plain value where a record, {{...}}, belongs. Give one record per trial.")
    for key in ("trials", "data"):
        inner = value.get(key)
        if "trial_type" not in value and isinstance(inner, list) and inner and isinstance(inner[0], dict):
            outer = {name: cell for name, cell in value.items() if name != key}
            return [outer | record for record in _records(inner, place)]
    return [value]
