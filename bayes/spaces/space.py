"""A hypothesis space: named sets over leaves."""

import copy
import html
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from bayes.limits import check_memory, whole_number
from bayes.messages import listed
from bayes.spaces import combining, lines, number_rules
from bayes.spaces.lookup import Lookup, Spellings, short_names, spelt_as
from bayes.spaces.objects import read_objects
from bayes.spaces.rules import boolean_rules
from bayes.tables import Source, as_text
from bayes.tables.cells import composed, spelt_alike


class HypothesisSpace:
    """Named sets over leaves, which may overlap. Build one by `from_sets`, `intervals`, `numbers` or `rules`.

    ``space + other`` has the hypotheses of two spaces over the same leaves, told apart by the feature ``kind``.

    Attributes
    ----------
    ids, names
        One for each hypothesis. Ids are unique; names need not be.
    leaves
        The ids of the leaves.
    membership
        Sparse (hypothesis, leaf), 1 where the hypothesis holds the leaf.
    features
        A DataFrame by id, of what is known about the hypotheses for a model's ``prior``.

    Examples
    --------
    >>> import bayes
    >>> space = bayes.HypothesisSpace.from_sets({"even": [2, 4, 6], "small": [1, 2]})
    >>> len(space), len(space.leaves)
    (2, 4)
    """

    up: Any = None  # Sparse (child, parent), in a taxonomy.

    def __init__(
        self, nodes: pd.DataFrame, leaves: Iterable[str], membership: sparse.csr_array, on_line: bool = False
    ) -> None:
        """``nodes`` is indexed by id, and may have the columns name, synonyms, size, weight, basic and any features.

        With ``on_line`` the leaves are numbers, and a label may lie between two of them.
        """
        self.ids, self.on_line = pd.Index(nodes.index, dtype=object, name="hypothesis"), on_line
        self.features = nodes.drop(columns=[*combining.DESCRIBED, "parent"], errors="ignore").set_axis(self.ids)
        nodes = nodes.reindex(columns=combining.DESCRIBED)
        names = nodes["name"].to_numpy(object)
        self.names = pd.Index(np.where(pd.isna(names) | (names == ""), self.ids, names), dtype=object, name="name")
        self.leaves = pd.Index(list(leaves), dtype=object, name="leaf")
        self.membership = sparse.csr_array(membership, dtype=np.float64)
        self.membership.sort_indices()
        self.synonyms = nodes["synonyms"].to_numpy(object, na_value="")
        self.n_leaves = np.diff(self.membership.indptr).astype(np.int64)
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
        ids = pd.Index(spelt_alike(as_text(name) for name in sets), dtype=object)
        if ids.empty or ids.has_duplicates:
            raise ValueError(f"Give one or more sets, each under its own name. Found: {listed(ids) or 'none'}.")
        leaves: dict[str, tuple[int, str]] = {}  # By composed Unicode form: the position and the first spelling.
        rows = []
        for name, members in sets.items():
            if isinstance(members, str):
                raise ValueError(f"The set {name!r} is one string. Give a list of members, such as [{members!r}].")
            # Python's sets have no stable order, and the order of the leaves should not differ between runs.
            texts = [as_text(member) for member in members]
            texts = sorted(texts) if isinstance(members, set | frozenset) else texts
            if not texts or "" in texts:
                raise ValueError(f"The set {name!r} is empty or has an empty member. Fill it or leave it out.")
            rows.append(sorted({leaves.setdefault(composed(text), (len(leaves), text))[0] for text in texts}))
        marks = basic if isinstance(basic, Mapping) else dict.fromkeys([basic] if isinstance(basic, str) else basic, 1)
        nodes = pd.DataFrame(index=ids)
        for column, values in {"name": names, "size": size, "weight": weight, "basic": marks}.items():
            given = {} if values is None else {as_text(key): value for key, value in values.items()}
            by_id = dict(zip(spelt_as(given, ids), given.values(), strict=True))
            if unknown := [key for key in by_id if key not in ids]:
                raise ValueError(f"{column} is given for {listed(unknown)}, which is not among the sets.")
            nodes[column] = pd.Series(by_id, dtype=object if column == "name" else float)
        return HypothesisSpace(nodes, [text for _, text in leaves.values()], combining.sets_as_rows(rows, len(leaves)))

    @staticmethod
    def intervals(values: Iterable[float]) -> "HypothesisSpace":
        """Every interval between two points of a grid, and each point alone.

        An example or a query is any number in the grid's range. One between two points lies in the intervals that hold
        both. A size is a length in mean steps, which on an even grid is the number of points.

        Parameters
        ----------
        values
            The grid's points.

        Returns
        -------
        HypothesisSpace

        Examples
        --------
        >>> import bayes
        >>> bayes.HypothesisSpace.intervals([0, 0.5, 1]).leaves_of(0.7)
        ['0.5', '1']
        """
        return HypothesisSpace(*lines.intervals(lines.grid(values)), on_line=True)

    @staticmethod
    def numbers(highest: int = 100, rules: Literal["tenenbaum", "extended"] = "tenenbaum") -> "HypothesisSpace":
        """The hypotheses of Tenenbaum's number game. The feature ``kind`` is "rule" or "interval".

        The rules are even, odd, square, cube and prime numbers, the multiples of 3 to 12, the powers of 2 to 10, and
        the numbers that end in each digit.

        Parameters
        ----------
        highest
            The numbers run from 1 to this.
        rules
            ``"extended"`` adds rules about digits, sequences that are scaled or shifted, such as "squares × 2 + 1",
            and rules within a range, such as "even numbers in 21 to 40". The features ``scaled``, ``shifted`` and
            ``ranged`` mark those, ``operations`` is their sum, and ``family`` says which sort of rule they start from.

        Returns
        -------
        HypothesisSpace

        Examples
        --------
        >>> import bayes
        >>> bayes.HypothesisSpace.numbers(100).leaves_of("powers of 3")
        ['3', '9', '27', '81']
        >>> bayes.HypothesisSpace.numbers(100, rules="extended").leaves_of("powers of 3 + 1")
        ['4', '10', '28', '82']
        """
        if rules not in ("tenenbaum", "extended"):
            raise ValueError(f"rules is {rules!r}. Use 'tenenbaum' or 'extended'.")
        lines.check_intervals(highest := whole_number("highest", highest, 2))
        nodes, leaves, membership = lines.intervals(np.arange(1.0, highest + 1))
        named, ruled = (number_rules.extended if rules == "extended" else number_rules.tenenbaum)(highest)
        nodes = pd.concat([named, nodes]).fillna(number_rules.OF_AN_INTERVAL)
        return HypothesisSpace(nodes, leaves, sparse.vstack([ruled, membership]))

    @staticmethod
    def rules(objects: Source, up_to: int | None = None) -> "HypothesisSpace":
        """Boolean rules over the objects' features, such as "blue and not large".

        Each set of objects is there once, named by its shortest formula. The features ``literals``, ``ands``, ``ors``,
        ``nots`` and ``dimensions`` count that formula's parts, and the objects' features that it mentions. ``trivial``
        marks "everything" and "nothing", and a feature such as ``mentions_colour`` the rules about colour.

        Parameters
        ----------
        objects
            A file or a DataFrame with a column ``item``, and one for each feature. Every value, a number too, is a
            category. The limits are 5,000 objects and 100 features.
        up_to
            The most literals in a formula, of which "blue" and "not large" are one each. A length that takes over a
            million formulas is refused. By default all rules of two literals are kept, and then longer ones while there
            are at most 5,000 rules, at each length those about the fewest features first.

        Returns
        -------
        HypothesisSpace

        Examples
        --------
        >>> import bayes
        >>> import pandas as pd
        >>> objects = pd.DataFrame({"item": list("abcd"), "colour": ["red", "blue"] * 2})
        >>> objects["shape"] = ["round", "round", "square", "square"]
        >>> space = bayes.HypothesisSpace.rules(objects)
        >>> len(space), space.leaves_of("blue or square")
        (16, ['b', 'c', 'd'])
        """
        table = read_objects(objects)
        nodes, membership = boolean_rules(table, None if up_to is None else whole_number("up_to", up_to, 1))
        return HypothesisSpace(nodes, table.index, membership)

    def with_features(self, table: pd.DataFrame) -> Self:
        """A copy that knows more about its hypotheses, for a model's ``prior``.

        Parameters
        ----------
        table
            Numbers or categories, indexed by hypothesis id, or with the ids in a column ``hypothesis``. A column
            replaces a feature of the same name.

        Returns
        -------
        HypothesisSpace
            Of the same class.

        Examples
        --------
        >>> import bayes
        >>> import pandas as pd
        >>> space = bayes.HypothesisSpace.from_sets({"even": [2, 4, 6], "small": [1, 2]})
        >>> space.with_features(pd.DataFrame({"words": {"even": 1, "small": 3}})).features["words"].tolist()
        [1, 3]
        """
        table = pd.DataFrame(table).rename(columns=as_text)
        table = table.set_index("hypothesis") if "hypothesis" in table else table
        ids = pd.Index(spelt_as(map(as_text, table.index), self.ids), dtype=object)
        if len(twice := ids[ids.duplicated()].append(table.columns[table.columns.duplicated()])):
            raise ValueError(f"The features name {listed(twice)} twice. Keep one.")
        if len(unknown := ids.difference(self.ids)):
            raise ValueError(
                f"The features are of {listed(unknown, 5)}, which is no hypothesis's id. Index the table by "
                f"space.ids: {listed(self.ids, 3)}."
            )
        if taken := [name for name in table if name in (*combining.DESCRIBED, "child", "parent")]:
            raise ValueError(f"{listed(taken)} already has a meaning for a hypothesis. Rename that column.")
        other = copy.copy(self)
        other.features = self.features.assign(**dict(table.set_axis(ids).reindex(self.ids).infer_objects().items()))
        return other

    def unions(self, up_to: int = 2) -> "HypothesisSpace":
        """These hypotheses, and every other set that is a union of a few of them.

        A union is made of as few as will do, and the feature ``parts`` counts them. Its weight is the product of
        theirs. A feature that is a number is the sum of theirs, and a category is theirs or else "mixed".

        Parameters
        ----------
        up_to
            The most hypotheses that a union joins.

        Returns
        -------
        HypothesisSpace

        Examples
        --------
        >>> import bayes
        >>> bayes.HypothesisSpace.from_sets({"even": [2, 4], "small": [1, 2]}).unions().leaves_of("even or small")
        ['2', '4', '1']
        """
        nodes, membership = combining.unions(self._as_part(), self.membership, whole_number("up_to", up_to, 1))
        return HypothesisSpace(nodes, self.leaves, membership, self.on_line)

    def __add__(self, other: "HypothesisSpace") -> "HypothesisSpace":
        if not isinstance(other, HypothesisSpace):
            return NotImplemented
        theirs = pd.Index(spelt_as(other.leaves, self.leaves), dtype=object)
        if len(odd := self.leaves.symmetric_difference(theirs)):
            raise ValueError(f"Spaces add up only over the same leaves, and only one of these has {listed(odd, 5)}.")
        n_members = self.membership.nnz + other.membership.nnz
        combining.check_size("This sum", len(self) + len(other), n_members, "Add smaller spaces.")
        left, right = (HypothesisSpace._as_part(space) for space in (self, other))
        membership = sparse.vstack([self.membership, other.membership[:, theirs.get_indexer(self.leaves)]])
        return HypothesisSpace(combining.summed(left, right), self.leaves, membership, self.on_line or other.on_line)

    @property
    def nodes(self) -> pd.DataFrame:
        """The table that the constructor takes."""
        own = (self.names.to_numpy(), self.synonyms, self.sizes, self.weights, self.basic)
        return pd.DataFrame(dict(zip(combining.DESCRIBED, own, strict=True)), self.ids).join(self.features)

    def _as_part(self) -> pd.DataFrame:
        """The nodes, with kind and depth written out, since a sum or a union could not work them out afterwards."""
        built_in = {"kind": "set"} if self.up is None else {"kind": "taxonomy", "depth": depth_of(self)}
        return self.nodes.assign(**{name: x for name, x in built_in.items() if name not in self.features})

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
        """One row per hypothesis, by id: name, n_leaves, size, weight, basic.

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

    # A label resolves to a number. The hypotheses are numbered first, and the leaves after them.

    @cached_property
    def lookup(self) -> Lookup:
        own = self._spellings()

        def photos() -> Iterator[tuple[str, int]]:
            return ((name, number) for id_, number in own[0]() for name in short_names(id_))

        return Lookup([*own, photos], self._describe, self._on_the_line if self.on_line else None)

    def _on_the_line(self, label: str) -> int | None:
        """Resolve a number to the leaf that it equals, or else to the interval between its two neighbours."""
        try:
            x = float(f"{float(label):.12g}")
        except ValueError:
            return None
        points = self.leaves.to_numpy().astype(float)
        if not points.min() <= x <= points.max():
            raise ValueError(
                f"The item {label} is outside the line's range, {points.min():g} to {points.max():g}. Give "
                "HypothesisSpace.intervals a grid that reaches it."
            )
        below, above = (
            np.where(points <= x, points, -math.inf).argmax(),
            np.where(points >= x, points, math.inf).argmin(),
        )
        if below == above:
            return len(self) + int(below)
        return int(np.flatnonzero((self.holders[[below, above]].sum(axis=0) == 2) & (self.n_leaves == 2))[0])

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
        """The transpose of ``membership``, which gives the hypotheses that hold each leaf."""
        return self.membership.T.tocsr()


def depth_of(space: HypothesisSpace) -> np.ndarray:
    """Each hypothesis's depth: its fewest steps from the root, or outside a taxonomy its number of strict supersets."""
    if space.up is None:
        check_memory(len(space) ** 2 / 2, f"The depths of {len(space):,} hypotheses", "Use another feature.")
        within = label_mass(space, np.arange(len(space))).tocoo()
        return np.bincount(within.row, space.n_leaves[within.col] > space.n_leaves[within.row], len(space))
    return csgraph.dijkstra(space.up.T, indices=int(np.diff(space.up.indptr).argmin()), unweighted=True)


def extension(space: HypothesisSpace, number: int) -> np.ndarray:
    """The positions of the leaves that a label covers."""
    if number >= len(space):
        return np.array([number - len(space)])
    return space.membership.indices[space.membership.indptr[number] : space.membership.indptr[number + 1]]


def label_mass(space: HypothesisSpace, numbers: np.ndarray) -> sparse.csr_array:
    """A sparse (label, hypothesis) array that is 1 where all the label's leaves are in the hypothesis."""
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
