"""Hypotheses from embeddings, by hierarchical clustering."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy

from bayes.limits import check_memory
from bayes.messages import listed
from bayes.spaces.embeddings import Embeddings, labelled_vectors
from bayes.spaces.space import HypothesisSpace

METHODS = ("average", "complete", "single", "ward")
METRICS = ("cosine", "euclidean")


def cluster_hypotheses(
    embeddings: Embeddings,
    taxonomy: HypothesisSpace | None = None,
    *,
    method: str = "average",
    metric: str = "cosine",
    weight: float = 1.0,
) -> HypothesisSpace:
    """Make a hypothesis of every cluster in a hierarchical clustering of labelled embeddings.

    Parameters
    ----------
    embeddings
        Vectors by label: a DataFrame's rows, a DataArray's first dimension, or a mapping. Rows that share a label
        are averaged, so photos can be given under their categories.
    taxonomy
        Hypotheses to join the clusters to. Each label must then be one of its leaves. A leaf without an embedding
        is in no cluster, and a cluster that the taxonomy already has is not added again. Without a taxonomy, the
        labels are the leaves, and each is a hypothesis too.
    method
        The linkage: "average", "complete", "single" or "ward".
    metric
        "cosine", for which vectors are scaled to length 1 before and after averaging, or "euclidean".
    weight
        The prior weight of each cluster, where a taxonomy's nodes have 1 unless told.

    Returns
    -------
    HypothesisSpace
        Clusters have the ids "cluster 1", "cluster 2", ..., tightest first, and are named after their members.

    Examples
    --------
    >>> import bayes
    >>> space = bayes.cluster_hypotheses({"mug": [1, 0.1], "kettle": [1, 0.2], "soap": [0, 1]})
    >>> space.leaves_of("cluster 1")
    ['kettle', 'mug']
    """
    if method not in METHODS or metric not in METRICS:
        raise ValueError(
            f"The method is {method!r} and the metric {metric!r}. "
            f"Choose a method from {listed(METHODS)} and a metric from {listed(METRICS)}."
        )
    if not 0 <= weight < np.inf:
        raise ValueError(f"The weight is {weight}. Give a finite number, 0 or more.")
    vectors = labelled_vectors(embeddings)
    if taxonomy is None:
        taxonomy = HypothesisSpace.from_sets({label: [label] for label in sorted(set(vectors.index))})
    leaf_of = {label: _leaf(taxonomy, label) for label in vectors.index.unique()}
    scale = _unit if metric == "cosine" else pd.DataFrame
    centres = scale(scale(vectors).groupby(leaf_of).mean())
    if len(centres) < 2:
        raise ValueError(f"There are embeddings of {len(centres)} leaf only. Give at least two different labels.")
    check_memory(len(centres) ** 2 / 2, f"Clustering {len(centres):,} labels", "Label the rows by category.")

    # Ward's method needs Euclidean distance, which between unit vectors rises with the cosine distance.
    merges = hierarchy.linkage(centres.to_numpy(), method, "euclidean" if method == "ward" else metric)
    known = {tuple(row) for row in taxonomy.membership.tolil().rows}
    clusters = [rows for rows in _clusters(merges, taxonomy.leaves.get_indexer(centres.index)) if rows not in known]
    return _joined(taxonomy, clusters, weight)


def _leaf(taxonomy: HypothesisSpace, label: str) -> str:
    leaves = taxonomy.leaves_of(label)
    if len(leaves) != 1:
        raise ValueError(
            f"{label!r} covers {len(leaves):,} leaves, and an embedding must be of one. Give a taxonomy whose "
            "leaves are the labels, such as Taxonomy.wordnet(leaves=labels)."
        )
    return leaves[0]


def _unit(vectors: pd.DataFrame) -> pd.DataFrame:
    length = np.linalg.norm(vectors, axis=1)
    if blank := sorted(set(vectors.index[length == 0]) - set(vectors.index[length > 0])):
        raise ValueError(f"{listed(blank)} has a zero embedding, with no direction. Use metric='euclidean'.")
    return vectors.div(np.where(length > 0, length, 1), axis=0)


def _clusters(merges: np.ndarray, leaves: np.ndarray) -> list[tuple[int, ...]]:
    """The leaves under each merge, but for merges that tie with the next one up, whose members are arbitrary."""
    members: list[tuple[int, ...]] = [(leaf,) for leaf in leaves.tolist()]
    height, tied = np.r_[np.zeros(len(leaves)), merges[:, 2]], set()
    for left, right in merges[:, :2].astype(int):
        tied |= {child for child in (left, right) if height[len(members)] - height[child] <= 1e-12 * height[-1]}
        members.append(tuple(sorted(members[left] + members[right])))
    return [members[node] for node in range(len(leaves), len(members)) if node not in tied]


def _joined(taxonomy: HypothesisSpace, clusters: list[tuple[int, ...]], weight: float) -> HypothesisSpace:
    prefix = "cluster "
    while taxonomy.ids.append(taxonomy.leaves).str.startswith(prefix).any():
        prefix = f"new {prefix}"
    nodes = taxonomy.to_frame().assign(synonyms=taxonomy.synonyms, basic=taxonomy.basic)
    leaf_names = nodes["name"].reindex(taxonomy.leaves).fillna(taxonomy.leaves.to_series()).to_numpy()
    names = [
        " + ".join([*leaf_names[list(rows[:3])], *[f"{len(rows) - 3:,} more"] * (len(rows) > 3)]) for rows in clusters
    ]
    added = pd.DataFrame({"name": names, "weight": weight}, index=[f"{prefix}{n + 1}" for n in range(len(clusters))])
    indices = np.array([leaf for rows in clusters for leaf in rows], dtype=int)
    starts, shape = np.cumsum([0, *map(len, clusters)]), (len(clusters), len(taxonomy.leaves))
    membership = sparse.vstack([taxonomy.membership, sparse.csr_array((np.ones(len(indices)), indices, starts), shape)])
    return HypothesisSpace(pd.concat([nodes, added] if clusters else [nodes]), taxonomy.leaves, membership)
