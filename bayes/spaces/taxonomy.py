"""A taxonomy: a DAG in which every node is the hypothesis made of the leaves under it."""

import graphlib
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from bayes.limits import check_depth, check_memory
from bayes.messages import shortened
from bayes.spaces import sources
from bayes.spaces.lookup import Spellings
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.typos import warn_of_typos
from bayes.tables import Source, as_text
from bayes.tables.cells import spelt_alike


class Taxonomy(HypothesisSpace):
    """A DAG whose every node is a hypothesis. Several roots get one added above them.

    Build one with `imagenet`, `wordnet`, `read`, `from_edges` or `from_folders`.

    Attributes
    ----------
    root
        The id of the node above all others.

    Examples
    --------
    >>> import bayes
    >>> taxonomy = bayes.Taxonomy.from_edges([("pug", "dog"), ("collie", "dog"), ("dog", "animal")])
    >>> taxonomy.root
    'animal'
    """

    def __init__(self, edges: pd.DataFrame) -> None:
        """``edges`` has the text columns child and parent (empty for a root), and any that describe the child."""
        linked = edges[has_parent := (edges["parent"] != "").to_numpy()]
        codes, named = pd.factorize(
            np.concatenate([edges["child"].to_numpy(object), linked["parent"].to_numpy(object)])
        )
        ids, child, parent = pd.Index(named, dtype=object), codes[: len(edges)][has_parent], codes[len(edges) :]
        _refuse_cycles(ids, child, parent)
        roots = np.flatnonzero(np.bincount(child, minlength=len(ids)) == 0)
        if len(roots) > 1:
            added = "root"
            while added in ids:
                added = f"({added})"
            child, parent = np.r_[child, roots], np.r_[parent, np.full(len(roots), len(ids))]
            ids, roots = ids.append(pd.Index([added], dtype=object)), np.array([len(ids)])
        self.root: str = ids[roots[0]]
        self._down = sparse.csr_array((np.ones(len(child), bool), (parent, child)), shape=(len(ids), len(ids)))
        self.up = self._down.T.tocsr()
        leaves = np.flatnonzero(np.diff(self._down.indptr) == 0)
        nodes = edges.drop_duplicates("child").set_index("child").reindex(ids)
        super().__init__(nodes, ids[leaves].tolist(), _leaves_under(self._down, self.up, leaves))

    @classmethod
    def imagenet(cls) -> "Taxonomy":
        """The 1,000 ILSVRC-2012 classes and their WordNet ancestors. Ids are WordNet's, such as ``n02110341``.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> import bayes
        >>> len(bayes.Taxonomy.imagenet().leaves_of("dog"))
        118
        """
        return cls(sources.wordnet_edges(sources.built_in_leaves("imagenet")))

    @classmethod
    def everyday(cls) -> "Taxonomy":
        """3,077 everyday things that can be pictured, and their WordNet ancestors, for zero-shot percepts.

        They are ImageNet's classes, and the animals, plants, foods and artifacts whose names WordNet's own definitions
        use at least three times.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> import bayes
        >>> len(bayes.Taxonomy.everyday().leaves)
        3077
        """
        return cls(sources.wordnet_edges(sources.built_in_leaves("everyday")))

    @classmethod
    def wordnet(cls, leaves: Iterable[str] | None = None) -> "Taxonomy":
        """All WordNet 3.0 nouns, or the part above some of them.

        Parameters
        ----------
        leaves
            Ids or names. With them, only they and their ancestors are kept.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> import bayes
        >>> bayes.Taxonomy.wordnet(["n02110341", "n02123045"]).leaves_of("n02084071")
        ['n02110341']
        """
        if leaves is None:
            return cls(sources.wordnet_edges())
        whole = cls.wordnet()
        labels = [leaves] if isinstance(leaves, str) else leaves
        return cls(sources.wordnet_edges([whole.ids[whole.lookup.find(as_text(label))] for label in labels]))

    @classmethod
    def read(cls, path: Source) -> "Taxonomy":
        """Read a table of edges, or of ranks.

        Parameters
        ----------
        path
            A file or a DataFrame with the columns child and parent, and optionally name, basic, size and weight.
            Any other column is a feature of the child. A table without child and parent is read as one row per leaf
            and one column per rank, such as kingdom, family and species.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> import bayes
        >>> import pandas as pd
        >>> bayes.Taxonomy.read(pd.DataFrame({"child": ["pug", "collie"], "parent": "dog"})).root
        'dog'
        """
        edges = sources.table_edges(path)
        try:
            taxonomy = cls(edges)
        except ValueError as error:
            raise ValueError(f"{edges.attrs['source']}: {error}") from None
        warn_of_typos(edges)
        return taxonomy

    @classmethod
    def from_edges(cls, edges: Iterable[tuple[Hashable, Hashable | None]]) -> "Taxonomy":
        """Build from pairs of ids.

        Parameters
        ----------
        edges
            (child, parent) pairs. A root needs no pair of its own, or has the parent None.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> import bayes
        >>> bayes.Taxonomy.from_edges([("pug", "dog"), ("collie", "dog"), ("dog", "animal")]).leaves_of("animal")
        ['pug', 'collie']
        """
        if isinstance(edges, pd.DataFrame):
            return cls.read(edges)
        pairs = list(edges)
        if not pairs or any(isinstance(pair, str) or len(pair) != 2 or not as_text(pair[0]) for pair in pairs):
            raise ValueError("Give one or more (child, parent) pairs, such as [('pug', 'dog'), ('dog', 'animal')].")
        ids = spelt_alike(as_text(node) for pair in pairs for node in pair)
        return cls(pd.DataFrame({"child": ids[::2], "parent": ids[1::2]}, dtype=object))

    @classmethod
    def from_folders(cls, path: str | Path) -> "Taxonomy":
        """Build from nested folders; files and hidden folders are ignored.

        A folder's id is its name, or its path under ``path`` where several folders share the name.

        Parameters
        ----------
        path
            The folder that holds the top categories.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import bayes
        >>> with tempfile.TemporaryDirectory() as top:
        ...     pathlib.Path(top, "dog", "pug").mkdir(parents=True)
        ...     bayes.Taxonomy.from_folders(top).parents("pug")
        ['dog']
        """
        return cls(sources.folder_edges(Path(path).expanduser()))

    def parents(self, label: Hashable) -> list[str]:
        """The ids of the nodes directly above a label.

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
        >>> taxonomy = bayes.Taxonomy.from_edges([("pug", "dog"), ("collie", "dog"), ("dog", "animal")])
        >>> taxonomy.parents("pug")
        ['dog']
        """
        return self.ids[_row(self.up, self._node(label))].tolist()

    def children(self, label: Hashable) -> list[str]:
        """The ids of the nodes directly below a label.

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
        >>> taxonomy = bayes.Taxonomy.from_edges([("pug", "dog"), ("collie", "dog"), ("dog", "animal")])
        >>> taxonomy.children("dog")
        ['pug', 'collie']
        """
        return self.ids[_row(self._down, self._node(label))].tolist()

    def edges(self) -> pd.DataFrame:
        """The table that `read` takes: one row for each child and parent, and one for the root, with any features.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import bayes
        >>> taxonomy = bayes.Taxonomy.from_edges([("pug", "dog"), ("collie", "dog"), ("dog", "animal")])
        >>> taxonomy.edges()["parent"].tolist()
        ['dog', 'dog', 'animal', '']
        """
        child, parent = self.up.nonzero()
        child, parents = np.r_[child, self.ids.get_loc(self.root)], np.r_[self.ids[parent], [""]]
        order = np.argsort(child, kind="stable")
        nodes = self.to_frame()
        # A size that is only the leaf count stays empty, so that it follows when the table is edited.
        nodes = nodes.assign(size=nodes["size"].mask(nodes["size"] == nodes["n_leaves"]), basic=self.basic.astype(int))
        table = nodes.iloc[child[order]].rename_axis("child").reset_index().assign(parent=parents[order])
        table = table[["child", "parent", "name", "basic", "size", "weight"]]
        return table.join(self.features.iloc[child[order]].reset_index(drop=True))

    def _node(self, label: Hashable) -> int:
        return self.lookup.find(as_text(label))

    def _spellings(self) -> list[Spellings]:
        return self._named()

    def _describe(self, number: int) -> str:
        above = self.names[_row(self.up, number)]
        return f"{self.ids[number]} ({self.names[number]}{''.join(f', under {name}' for name in above[:1])})"

    def _outline(self) -> str:
        def lines(node: int, depth: int) -> Iterator[str]:
            below = sorted(_row(self._down, node), key=lambda child: -self.n_leaves[child])
            yield "  " * depth + self.names[node] + (f" ({self.n_leaves[node]:,} leaves)" if below else "")
            if depth < 3:
                for child in below[:4]:
                    yield from lines(child, depth + 1)
                if len(below) > 4:
                    yield "  " * (depth + 1) + f"... {len(below) - 4:,} more"

        return "\n".join(lines(self.ids.get_loc(self.root), 1))


def _row(matrix: sparse.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _refuse_cycles(ids: pd.Index, child: np.ndarray, parent: np.ndarray) -> None:
    graph = sparse.csr_array((np.ones(len(child)), (child, parent)), shape=(len(ids), len(ids)))
    _, component = csgraph.connected_components(graph, connection="strong")
    looped = component[child] == component[parent]
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for below, above in zip(ids[child[looped]], ids[parent[looped]], strict=True):
        sorter.add(above, below)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        steps = [shortened(step) for step in error.args[1]]
        cycle = " -> ".join(steps if len(steps) < 12 else [*steps[:5], "…", *steps[-5:]])
        raise ValueError(f"The taxonomy has a cycle (child -> parent): {cycle}. Remove one of these edges.") from None


def _from_below(down: sparse.csr_array, up: sparse.csr_array, leaves: np.ndarray) -> list[int]:
    """The inner nodes, each after all its children."""
    waiting, level, order = np.diff(down.indptr), leaves, list[int]()
    depth = 0
    while len(level):
        check_depth(depth)
        above, n_children = np.unique(up[level].indices, return_counts=True)
        waiting[above] -= n_children
        level, depth = above[waiting[above] == 0], depth + 1
        order += level.tolist()
    return order


def _leaves_under(down: sparse.csr_array, up: sparse.csr_array, leaves: np.ndarray) -> sparse.csr_array:
    """(node, leaf). A node's row is the union of its children's, so the cost is that of the result."""
    rows = dict(zip(leaves.tolist(), np.arange(len(leaves), dtype=np.int32)[:, None], strict=True))
    total, checked = len(leaves), 1_000_000
    for node in _from_below(down, up, leaves):
        # A stable sort merges runs that are sorted already.
        held = np.sort(np.concatenate([rows[child] for child in _row(down, node).tolist()]), kind="stable")
        rows[node] = held[np.concatenate([[True], held[1:] != held[:-1]])]
        if (total := total + len(rows[node])) > 1.1 * checked:
            check_memory((checked := total) / 2, "The leaves under each node", "Remove intermediate nodes.")
    ordered = [rows.pop(node) for node in range(down.shape[0])]
    starts = np.cumsum([0, *map(len, ordered)], dtype=np.int32 if total < 2**31 else np.int64)
    members = np.concatenate(ordered)
    ordered.clear()
    return sparse.csr_array((np.ones(total), members, starts), shape=(down.shape[0], len(leaves)))
