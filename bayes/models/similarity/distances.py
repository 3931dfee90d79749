"""Distances between leaves: from a table of similarities, from embeddings, or along a taxonomy."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from bayes.limits import check_memory
from bayes.messages import listed, suggest
from bayes.netcdf import pack, unpack
from bayes.spaces.embeddings import Embeddings, labelled_vectors
from bayes.spaces.lookup import short_names
from bayes.spaces.similarities import Similarities
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.taxonomy import Taxonomy
from bayes.tables import as_text, fold

Similar: TypeAlias = Similarities | Taxonomy | Embeddings

APART = 1e9  # This stands for −log 0. It is finite, so that the similarity and its gradient are both 0.


class Distances:
    """The distance between any two leaves.

    ``space`` names the leaves, and holds the categories that labels and the coverage rule may use.
    """

    def __init__(self, similar: Similar, taxonomy: HypothesisSpace | None, distance: str | None) -> None:
        self.kind = {Similarities: "similarities", Taxonomy: "taxonomy"}.get(type(similar), "embeddings")
        if distance not in ((None, "linear", "log") if self.kind == "similarities" else (None,)):
            raise ValueError(
                f"distance is {distance!r}. Use 'linear' or 'log' with similarities, and otherwise leave it out."
            )
        if taxonomy is not None and (self.kind == "taxonomy" or not isinstance(taxonomy, HypothesisSpace)):
            raise ValueError("taxonomy= takes a Taxonomy or HypothesisSpace beside similarities or embeddings.")
        self.log, self.taxonomy = distance == "log", similar if isinstance(similar, Taxonomy) else None
        if self.taxonomy is not None:
            self.space: HypothesisSpace = self.taxonomy
            return
        self.table = similar.to_frame() if isinstance(similar, Similarities) else _centres(similar)
        self.space = _flat(self.table.index) if taxonomy is None else taxonomy
        self.row, self.values = _rows(self.table.index, self.space, self.kind), self.table.to_numpy()
        if self.kind == "similarities":
            scaled = (self.values - self.values.min()) / np.ptp(self.values)
            self.values = (
                np.where(scaled > 0, -np.log(np.where(scaled > 0, scaled, 1)), APART) if self.log else 1 - scaled
            )

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The distance of each pair of leaves, given by position. It is quickest if ``first`` has few distinct ones."""
        (rows, row), (columns, column) = (np.unique(leaves, return_inverse=True) for leaves in (first, second))
        width = len(columns) if self.taxonomy is None else len(self.taxonomy)
        check_memory(len(rows) * width, "The distances", "Use fewer items, or a smaller taxonomy.")
        if self.taxonomy is not None:
            node = self.taxonomy.ids.get_indexer(self.taxonomy.leaves)
            paths = csgraph.dijkstra(self.taxonomy.up, directed=False, indices=node[rows], unweighted=True)
            return paths[row, node[second]]
        if self.kind == "similarities":
            return self.values[self.row[first], self.row[second]]
        return cdist(self.values[self.row[rows]], self.values[self.row[columns]])[row, column]

    def typical(self) -> float:
        """The median distance among up to 20 leaves and up to 200 others, evenly spaced."""
        some = [np.linspace(0, len(self.space.leaves) - 1, n).astype(int) for n in (20, 200)]
        found = self.between(*(grid.ravel() for grid in np.meshgrid(*map(np.unique, some))))
        return float(np.median(found[kept])) if (kept := (found > 0) & (found < APART)).any() else 1.0

    def stored(self) -> dict[str, xr.Dataset]:
        if self.taxonomy is not None:
            return {}
        return {
            self.kind: pack(self.table.index.to_frame(name="item")).assign(values=(("row", "place"), self.table.values))
        }


def stored_source(groups: Mapping[str, xr.Dataset]) -> Similar | None:
    """The similarities or embeddings that `Distances.stored` wrote, or None if distances come from a taxonomy."""
    for kind in {"similarities", "embeddings"} & set(groups):
        table = pd.DataFrame(groups[kind]["values"].to_numpy(), unpack(groups[kind])["item"])
        return table if kind == "embeddings" else Similarities(table.set_axis(table.index, axis=1))
    return None


def _centres(embeddings: object) -> pd.DataFrame:
    """One row per label: the mean of its embeddings."""
    if not isinstance(embeddings, pd.DataFrame | xr.DataArray | Mapping):
        raise ValueError(
            f"The first argument is a {type(embeddings).__name__}. Give a Taxonomy, embeddings by label, or what "
            "bayes.read_similarities returns."
        )
    if isinstance(embeddings, pd.DataFrame) and _alike(embeddings.index, embeddings.columns):
        raise ValueError(
            "This table names the same items in its rows and columns, and a plain table is taken for embeddings. "
            "For similarities, pass bayes.read_similarities(table)."
        )
    return labelled_vectors(embeddings).groupby(level=0, sort=False).mean()


def _alike(rows: pd.Index, columns: pd.Index) -> bool:
    """Whether rows and columns name mostly the same items. A few shared names, such as numbers, are chance."""
    common = {*map(as_text, rows)} & {*map(as_text, columns)}
    return not isinstance(columns, pd.RangeIndex) and 2 * len(common) > max(len(rows), len(columns))


def _flat(labels: pd.Index) -> HypothesisSpace:
    return HypothesisSpace.from_sets({"(all)": list(labels)})


def _rows(labels: pd.Index, space: HypothesisSpace, kind: str) -> np.ndarray:
    """Each leaf's position among the labels, found by its id or its name, ignoring letter case if need be."""
    names = space.to_frame()["name"].reindex(space.leaves).fillna("")
    photos = [(fold(name), row) for row, label in enumerate(labels) for name in short_names(label)]
    uses = Counter(name for name, _ in photos)
    row_of = {name: row for name, row in photos if uses[name] == 1}
    row_of |= {fold(label): row for row, label in enumerate(labels)} | {label: row for row, label in enumerate(labels)}
    found = [
        next((row_of[key] for key in (leaf, fold(leaf), name, fold(name)) if key in row_of), -1)
        for leaf, name in names.items()
    ]
    if len(lacking := space.leaves[np.array(found) < 0]):
        raise ValueError(f"The {kind} lack the taxonomy's leaf {listed(lacking)}. {suggest(lacking[0], labels)}")
    return np.array(found)
