"""Find the photos that a table of similarities names."""

import unicodedata
import warnings
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

MIN_PHOTOS = 15  # three in each fold


def by_photo(similarities: Any, items: list[str]) -> pd.DataFrame:
    """Return the square table with photo ids for its names. A name is a photo's id, file name or stem."""
    table = _square(similarities)
    tiers: list[dict[str, list[str]]] = [{}, {}, {}, {}]
    for item in items:
        path = PurePosixPath(_folded(item))
        for tier, spelling in zip(tiers, (item, str(path), path.name, path.stem), strict=True):
            tier.setdefault(spelling, []).append(item)
    found = {}
    for name in table.index:
        folded = _folded(name.replace("\\", "/"))
        found[name] = tiers[0].get(name) or next((tier[folded] for tier in tiers[1:] if folded in tier), [])
    used = [photos[0] for photos in found.values() if photos]
    spare = sorted(set(items).difference(used))
    if unknown := [name for name, photos in found.items() if not photos]:
        raise ValueError(
            f"{len(unknown):,} of the {len(table):,} names in the similarities match no photo: {_some(unknown)}. "
            + (f"The photos without a name are {_some(spare)}. " if spare else "")
            + "Name each by its photo's file name, with or without the ending, or leave it out of the table."
        )
    if several := [name for name, photos in found.items() if len(photos) > 1]:
        raise ValueError(f"The name {several[0]!r} could be {_some(found[several[0]])}. Give the photo's whole path.")
    if twice := [name for name, again in zip(found, pd.Index(used).duplicated(keep=False), strict=True) if again]:
        raise ValueError(f"The similarities name one photo in two ways, among {_some(twice)}. Keep one.")
    if len(used) < MIN_PHOTOS:
        raise ValueError(f"{len(used)} photos are too few to hold some out. Give similarities of {MIN_PHOTOS} or more.")
    if spare:
        warnings.warn(f"Left out {len(spare):,} photo(s) without similarities: {_some(spare)}.", stacklevel=3)
    return pd.DataFrame(table.to_numpy(), used, used)


def _folded(name: str) -> str:
    """Ignore letter case and Unicode form, since macOS stores the accents of a file's name apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def _square(similarities: Any) -> pd.DataFrame:
    mend = "Give what bayes.read_similarities returns."
    table = similarities.to_frame() if hasattr(similarities, "to_frame") else similarities
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"The similarities are a {type(table).__name__}, not a table. {mend}")
    table = table.rename(index=str, columns=str)
    if table.index.has_duplicates or sorted(table.index) != sorted(table.columns):
        raise ValueError(f"The similarities do not name the same photos along their top and their side. {mend}")
    values = table[table.index].to_numpy(float)
    apart = ~np.eye(len(table), dtype=bool)
    if not np.isfinite(values[apart]).all() or not np.allclose(values[apart], values.T[apart]):
        raise ValueError(f"The similarities have gaps, or are not symmetric. {mend}")
    if len(table) > 2 and not np.ptp(values[apart]):
        raise ValueError("All pairs are equally similar, so there is nothing to align with. Check the table.")
    return pd.DataFrame(values, table.index, table.index)


def _some(names: Iterable[str]) -> str:
    quoted = list(map(repr, names))
    return ", ".join(quoted[:4]) + (f" and {len(quoted) - 4:,} more" if len(quoted) > 4 else "")
