"""The hypotheses of a sum of two spaces, and of a space's unions."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from bayes.limits import check_memory
from bayes.spaces.lookup import spelt_as

MAX_HYPOTHESES = 1_000_000
MAX_MEMBERS = 50_000_000  # of all hypotheses together

# The columns of a space's nodes that are not features.
DESCRIBED = ("name", "synonyms", "size", "weight", "basic")


def check_size(what: str, n_hypotheses: int, n_members: float, mend: str) -> None:
    if n_hypotheses > MAX_HYPOTHESES or n_members > MAX_MEMBERS:
        raise ValueError(
            f"{what} would make too large a space: up to {n_hypotheses:,} hypotheses with {int(n_members):,} members "
            f"in all, where the limits are {MAX_HYPOTHESES:,} and {MAX_MEMBERS:,}. {mend}"
        )


def sets_as_rows(sets: Sequence[Sequence[int]], width: int) -> sparse.csr_array:
    indices, starts = np.fromiter(itertools.chain(*sets), int), np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(indices)), indices, starts), (len(sets), width))


def summed(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """Join two spaces' tables of nodes.

    An id on the right that the left already has is renamed. So is the right's kind, if it has only one.
    """
    right = right.set_axis(pd.Index(spelt_as(right.index, left.index), dtype=object))
    kinds = right["kind"].unique()
    if len(kinds) == 1 and kinds[0] in (taken := set(left["kind"])):
        right = right.assign(kind=next(name for n in itertools.count(2) if (name := f"{kinds[0]} {n}") not in taken))
    while (again := right.index.isin(left.index)).any():
        suffix = np.where(again, " (" + right["kind"].astype(str) + ")", "")
        right = right.assign(name=right["name"] + suffix, synonyms=right["synonyms"].mask(again, ""))
        right = right.set_axis(right.index + suffix)
    return pd.concat([left, right])


def unions(nodes: pd.DataFrame, membership: sparse.csr_array, up_to: int) -> tuple[pd.DataFrame, sparse.csr_array]:
    """Add every new set that is a union of up to ``up_to`` hypotheses, each made of as few as possible."""
    n, n_leaves = membership.shape
    sizes = range(1, min(up_to, n) + 1)
    what, most = f"Unions of up to {up_to} of {n:,} hypotheses", sum(math.comb(n, k) for k in sizes[:40])
    most = min(most, n + 2 ** min(n_leaves, 2000))
    members = min(most * n_leaves, membership.nnz * sum(math.comb(n - 1, k - 1) for k in sizes[:40]))
    check_size(what, most, members, mend := "Lower up_to, or start from a smaller space.")
    check_memory(most * n_leaves / 100, what, mend)
    parts = _fewest_parts(membership, len(sizes))
    joined = sets_as_rows(parts, n)
    added = (joined @ membership).sign()
    nodes = nodes.assign(parts=nodes.get("parts", 1.0)).fillna({"parts": 1.0})
    columns = {name: _feature(column, joined) for name, column in nodes.items() if name not in DESCRIBED}
    columns["size"] = joined @ nodes["size"].to_numpy() * np.diff(added.indptr) / (joined @ np.diff(membership.indptr))
    with np.errstate(divide="ignore"):
        columns["weight"] = np.exp(joined @ np.log(nodes["weight"].to_numpy()))
    ids, names = (
        [" or ".join(labels[at] for at in own) for own in parts] for labels in (list(nodes.index), list(nodes["name"]))
    )
    new = pd.DataFrame(columns | {"name": names}, pd.Index(ids, dtype=object))
    return pd.concat([nodes, new] if parts else [nodes]), sparse.vstack([membership, added]).tocsr()


def _fewest_parts(membership: sparse.csr_array, up_to: int) -> list[tuple[int, ...]]:
    """Find each new union's parts by breadth-first search. A set is held as an integer with one bit per leaf."""
    single: dict[int, tuple[int, ...]] = {}
    for at, leaves in enumerate(np.split(membership.indices, membership.indptr[1:-1])):
        single.setdefault(sum(1 << leaf for leaf in leaves.tolist()), (at,))
    found, newest = dict(single), single
    for _ in range(up_to - 1):
        previous, newest = newest, {}
        for (bits, parts), (more, part) in itertools.product(previous.items(), single.items()):
            if (union := bits | more) not in found:
                found[union] = newest[union] = tuple(sorted(parts + part))
    return list(found.values())[len(single) :]


def _feature(column: pd.Series, joined: sparse.csr_array) -> np.ndarray:
    """A feature of the unions.

    Numbers are summed over the parts, so that their priors multiply. A category is the parts' common one, or "mixed".
    """
    if pd.api.types.is_numeric_dtype(column):
        return joined @ column.to_numpy(float)
    codes, values = pd.factorize(column)
    low, high = (extreme.reduceat(codes[joined.indices], joined.indptr[:-1]) for extreme in (np.minimum, np.maximum))
    return np.array([*values, "mixed", None], object)[np.where((low == high) | (low < 0), low, len(values))]
