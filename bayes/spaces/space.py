"""A hypothesis space: named sets over leaves."""

import html
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayes.messages import listed
from bayes.spaces.lookup import Lookup, Spellings
from bayes.tables import as_text


class HypothesisSpace:
    """Named sets over leaves, which may overlap in any way. Build one with `from_sets`.

    Attributes
    ----------
    ids, names
        One for each hypothesis. Ids are unique; names need not be.
    leaves
        The ids of the leaves.
    membership
        Sparse (hypothesis, leaf), 1 where the hypothesis holds the leaf.

    Examples
    --------
    >>> import bayes
    >>> space = bayes.HypothesisSpace.from_sets({"even": [2, 4, 6], "small": [1, 2]})
    >>> len(space), len(space.leaves)
    (2, 4)
    """

    def __init__(self, nodes: pd.DataFrame, leaves: Iterable[str], membership: sparse.csr_array) -> None:
        """``nodes`` is indexed by id, and may have the columns name, synonyms, size, weight and basic."""
        nodes = nodes.reindex(columns=["name", "synonyms", "size", "weight", "basic"])
        self.ids = pd.Index(nodes.index, dtype=object, name="hypothesis")
        names = nodes["name"].to_numpy(object)
        self.names = pd.Index(np.where(pd.isna(names) | (names == ""), self.ids, names), dtype=object, name="name")
        self.leaves = pd.Index(list(leaves), dtype=object, name="leaf")
        self.membership = sparse.csr_array(membership, dtype=np.float64)
        self.membership.sort_indices()
        self.synonyms = nodes["synonyms"].to_numpy(object, na_value="")
        self.n_leaves = np.diff(self.membership.indptr)
        size = nodes["size"].to_numpy(float)
        self.sizes = np.where(np.isnan(size), self.n_leaves, size)
        self.weights = nodes["weight"].to_numpy(float, na_value=1.0)
        self.basic = nodes["basic"].to_numpy(float, na_value=0.0)
        self._check("size", ~(np.isfinite(self.sizes) & (self.sizes > 0)), "above 0")
        self._check("weight", ~(np.isfinite(self.weights) & (self.weights >= 0)), "0 or more")
        if not self.weights.any():
            raise ValueError("Every hypothesis has weight 0. Give at least one a weight above 0.")

    def _check(self, column: str, bad: np.ndarray, allowed: str) -> None:
        if bad.any():
            raise ValueError(f"The {column} of {listed(self.ids[bad])} must be a finite number, {allowed}.")

    @staticmethod
    def from_sets(
        sets: Mapping[Any, Iterable[Hashable]],
        *,
        names: Mapping[Any, str] | None = None,
        size: Mapping[Any, float] | None = None,
        weight: Mapping[Any, float] | None = None,
        basic: Iterable[Hashable] = (),
    ) -> "HypothesisSpace":
        """A space of exactly these sets. Their members, as text, are the leaves.

        Parameters
        ----------
        sets
            Each hypothesis's id and members.
        names, size, weight
            By id. The defaults are the id, the number of members, and 1.
        basic
            The ids of the basic-level hypotheses.

        Returns
        -------
        HypothesisSpace

        Examples
        --------
        >>> import bayes
        >>> space = bayes.HypothesisSpace.from_sets({"even": [2, 4, 6], "small": [1, 2, 3]})
        >>> space.leaves_of("small")
        ['2', '1', '3']
        """
        ids = pd.Index([as_text(name) for name in sets], dtype=object)
        if ids.empty or ids.has_duplicates:
            raise ValueError(f"Give one or more sets, each under its own name. Found: {listed(ids) or 'none'}.")
        leaves: dict[str, int] = {}
        rows = []
        for name, members in sets.items():
            if isinstance(members, str):
                raise ValueError(f"The set {name!r} is one string. Give a list of members, such as [{members!r}].")
            # Python's sets have no stable order, and the order of the leaves should not differ between runs.
            texts = [as_text(member) for member in members]
            texts = sorted(texts) if isinstance(members, set | frozenset) else texts
            if not texts or "" in texts:
                raise ValueError(f"The set {name!r} is empty or has an empty member. Fill it or leave it out.")
            rows.append(sorted({leaves.setdefault(text, len(leaves)) for text in texts}))
        marks = basic if isinstance(basic, Mapping) else dict.fromkeys([basic] if isinstance(basic, str) else basic, 1)
        nodes = pd.DataFrame(index=ids)
        for column, values in {"name": names, "size": size, "weight": weight, "basic": marks}.items():
            by_id = {} if values is None else {as_text(key): value for key, value in values.items()}
            if unknown := [key for key in by_id if key not in ids]:
                raise ValueError(f"{column} is given for {listed(unknown)}, which is not among the sets.")
            nodes[column] = pd.Series(by_id, dtype=object if column == "name" else float)
        indices, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        return HypothesisSpace(nodes, leaves, sparse.csr_array((np.ones(len(indices)), indices, starts)))

    def leaves_of(self, label: Hashable) -> list[str]:
        """The ids of the leaves that a label covers.

        Parameters
        ----------
        label
            An id or a name.

        Returns
        -------
        list of str

        Examples
        --------
        >>> import bayes
        >>> space = bayes.HypothesisSpace.from_sets({"even": [2, 4, 6], "small": [1, 2]})
        >>> space.leaves_of("even")
        ['2', '4', '6']
        """
        return self.leaves[extension(self, self.lookup.find(as_text(label)))].tolist()

    def to_frame(self) -> pd.DataFrame:
        """One row a hypothesis, by id: name, n_leaves, size, weight, basic.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import bayes
        >>> space = bayes.HypothesisSpace.from_sets({"even": [2, 4, 6], "small": [1, 2]})
        >>> space.to_frame()["n_leaves"].to_dict()
        {'even': 3, 'small': 2}
        """
        columns = {"n_leaves": self.n_leaves, "size": self.sizes, "weight": self.weights, "basic": self.basic > 0}
        return pd.DataFrame({"name": self.names.to_numpy(), **columns}, index=self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self._outline()}"

    def _repr_html_(self) -> str:
        return f"<b>{html.escape(self._headline())}</b><pre>{html.escape(self._outline())}</pre>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lookup"}

    def _headline(self) -> str:
        return f"{type(self).__name__}: {len(self):,} hypotheses over {len(self.leaves):,} leaves"

    def _outline(self) -> str:
        shown = range(min(len(self), 10))
        lines = [f"  {self.names[h]}: {listed(self.leaves[extension(self, h)], 6)}" for h in shown]
        return "\n".join(lines + ["  ..."] * (len(self) > 10))

    # A label resolves to a number: a hypothesis's position, or, counting on past those, a leaf's.

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self._spellings(), self._describe)

    def _spellings(self) -> list[Spellings]:
        return [lambda: zip(self.leaves, range(len(self), len(self) + len(self.leaves)), strict=True), *self._named()]

    def _named(self) -> list[Spellings]:
        def synonyms() -> Iterator[tuple[str, int]]:
            return ((word, h) for h, words in enumerate(self.synonyms) if words for word in words.split("|"))

        positions = range(len(self))
        return [
            lambda: zip(self.ids.tolist(), positions, strict=True),
            lambda: zip(self.names.tolist(), positions, strict=True),
            synonyms,
        ]

    def _describe(self, number: int) -> str:
        if number >= len(self):
            return self.leaves[number - len(self)]
        return f"{self.ids[number]} ({self.names[number]}, {self.n_leaves[number]:,} leaves)"

    @cached_property
    def holders(self) -> sparse.csr_array:
        """(leaf, hypothesis)."""
        return self.membership.T.tocsr()


def extension(space: HypothesisSpace, number: int) -> np.ndarray:
    """The positions of the leaves that a label covers."""
    if number >= len(space):
        return np.array([number - len(space)])
    return space.membership.indices[space.membership.indptr[number] : space.membership.indptr[number + 1]]


def label_mass(space: HypothesisSpace, numbers: np.ndarray) -> sparse.csr_array:
    """(label, hypothesis): 1 where all the label's leaves are in the hypothesis."""
    extensions = [extension(space, number) for number in numbers]
    lengths = np.array([len(leaves) for leaves in extensions], dtype=int)
    labels = sparse.csr_array(
        (np.ones(lengths.sum()), np.concatenate([np.zeros(0, int), *extensions]), np.r_[0, lengths.cumsum()]),
        shape=(len(numbers), len(space.leaves)),
    )
    mass = labels @ space.holders
    mass.data = (mass.data == np.repeat(lengths, np.diff(mass.indptr))).astype(float)
    mass.eliminate_zeros()
    return mass
