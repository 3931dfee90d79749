"""Contexts from a table of which categories occur together."""

import os
import unicodedata
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse import csgraph

from sequences.contexts import read_cells

COLUMNS = ("scene", "category", "other", "count")


def derive_contexts(
    source: str | os.PathLike[str] | pd.DataFrame,
    n_contexts: int | None = None,
    *,
    categories: Iterable[str] | None = None,
) -> dict[str, str]:
    """Group categories that occur together, by spectral clustering of how often they do.

    Parameters
    ----------
    source
        A CSV file or a table. With the columns ``scene`` and ``category``, a row says that a category was seen in a
        scene. With ``category``, ``other`` and optionally ``count``, it says that two were seen together so often.
        Letter case does not matter in a category's name.
    n_contexts
        By default, the number after which the eigenvalues fall most.
    categories
        Group these alone, such as those that there are clips of.

    Returns
    -------
    dict
        Context by category. A warning names those that occur with no other, which are left out.

    Examples
    --------
    >>> import pandas as pd
    >>> import sequences
    >>> seen = pd.DataFrame({"scene": [1, 1, 2, 2], "category": ["mug", "kettle", "soap", "towel"]})
    >>> sequences.derive_contexts(seen)
    {'kettle': 'context 1', 'mug': 'context 1', 'soap': 'context 2', 'towel': 'context 2'}
    """
    table, where = read_cells(source)
    known = None if categories is None else sorted(set(map(str, categories)))
    together = _counts(table, where, known or [])
    wanted = together.index if known is None else pd.Index(known)
    named, together = together.index, together.reindex(index=wanted, columns=wanted, fill_value=0)
    linked = together.sum() > 0
    if linked.sum() < 4:
        raise ValueError(
            f"In {where}, {linked.sum()} of the categories ({_some(wanted)}) occur with another, and two contexts "
            f"need four. It names {_some(named)}. Name the categories as their folders are named, or add rows."
        )
    if not linked.all():
        warnings.warn(
            f"Left out {(~linked).sum()} of the categories, which occur with no other in {where}: "
            f"{_some(wanted[~linked])}.",
            stacklevel=2,
        )
    together = together.loc[linked, linked]
    groups = _spectral_groups(together.to_numpy(float), n_contexts, where)
    return {category: f"context {group + 1}" for category, group in zip(together.index, groups, strict=True)}


def _counts(table: pd.DataFrame, where: str, known: list[str]) -> pd.DataFrame:
    """How often each two categories occur together: square, symmetric, sorted, and 0 along the diagonal."""
    found = [name for name in table.columns if name in COLUMNS]
    if len(set(found)) < len(found) or "category" not in found or ("scene" in found) == ("other" in found):
        raise ValueError(
            f"{where} has the columns {list(table.columns)}. Its first row must name 'category' and either 'scene' "
            "or 'other', once each."
        )
    table = table.loc[(table[found] != "").any(axis=1), found]
    keys = [name for name in found if name != "count"]
    if (blank := (table[keys] == "").any(axis=1)).any():
        raise ValueError(f"{where} has the row {table[blank].iloc[0].to_dict()}. Fill in {' and '.join(keys)}.")
    count = pd.to_numeric(table.get("count", pd.Series(1, table.index)), errors="coerce").to_numpy(float)
    if (bad := ~(np.isfinite(count) & (count >= 0))).any():
        raise ValueError(f"{where} has the count {table['count'][bad].iloc[0]!r}. Give numbers of 0 or more.")
    spelt = _one_spelling([*table["category"], *table.get("other", [])], known)
    table = table.assign(**{name: table[name].map(spelt) for name in keys if name != "scene"})
    names = pd.Index(sorted(set(spelt.values())))
    own, size = names.get_indexer(table["category"]), len(names)
    if "scene" in found:
        scene, scenes = pd.factorize(table["scene"])
        present = sparse.csr_array((count, (scene, own)), (len(scenes), size)).sign()
        together = (present.T @ present).toarray()
    else:
        given = sparse.csr_array((count, (own, names.get_indexer(table["other"]))), (size, size)).toarray()
        # A table that gives a pair both ways with one count has said the same thing twice.
        together = np.where((given == given.T) & ("count" in found), given, given + given.T)
    np.fill_diagonal(together, 0)
    return pd.DataFrame(together, names, names)


def _one_spelling(names: list[str], known: list[str]) -> dict[str, str]:
    """Names that differ in letter case or Unicode form are one, spelt as it is known or else as it first came."""
    folded = {name: unicodedata.normalize("NFKC", name).casefold() for name in [*known, *names]}
    first = {key: name for name, key in reversed(folded.items())}
    return {name: name if name in known else first[folded[name]] for name in set(names)}


def _spectral_groups(together: np.ndarray, n_groups: int | None, where: str) -> np.ndarray:
    """The embedding of Ng, Jordan and Weiss (2002), cut by Ward's method, which needs no seed."""
    n_apart, most = csgraph.connected_components(together > 0)[0], len(together) // 2
    fewest = max(2, n_apart)
    degree = together.sum(axis=1)
    values, vectors = np.linalg.eigh(together / np.sqrt(np.outer(degree, degree)))
    values, vectors = values[::-1], vectors[:, ::-1]
    falls = -np.diff(values.clip(0))  # Negative eigenvalues reflect avoidance, and not groups.
    if n_groups is None:
        n_groups = fewest + int(falls[fewest - 1 : most].argmax())
    if not fewest <= n_groups <= most:
        apart = f", in {n_apart} groups that never meet" * (n_apart > 2)
        raise ValueError(
            f"{where} has {len(together)} categories{apart}. Ask for {fewest} to {most} contexts, not {n_groups}."
        )
    if values[1] < 1e-9:
        raise ValueError(
            f"In {where}, no group of categories occurs together more than chance would have it. Add scenes, or "
            "give the contexts yourself."
        )
    points = vectors[:, :n_groups] / np.linalg.norm(vectors[:, :n_groups], axis=1, keepdims=True)
    return pd.factorize(hierarchy.cut_tree(hierarchy.linkage(points, "ward"), n_groups)[:, 0])[0]


def _some(names: pd.Index) -> str:
    return ", ".join(names[:6]) + ", ..." * (len(names) > 6)
