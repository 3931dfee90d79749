"""Hypotheses from embeddings or similarities, by hierarchical clustering."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from bayes.limits import check_memory
from bayes.messages import listed
from bayes.spaces.combining import sets_as_rows
from bayes.spaces.embeddings import Embeddings, labelled_vectors
from bayes.spaces.lookup import short_names
from bayes.spaces.similarities import Similarities
from bayes.spaces.space import HypothesisSpace

METHODS = ("average", "complete", "single", "ward")
METRICS = ("cosine", "euclidean")


def cluster_hypotheses(
    embeddings: Embeddings | Similarities,
    taxonomy: HypothesisSpace | None = None,
    *,
    method: str = "average",
    metric: str = "cosine",
    weight: float = 1.0,
) -> HypothesisSpace:
    """Make a hypothesis of every cluster in a hierarchical clustering of labelled embeddings, or of similarities.

    Parameters
    ----------
    embeddings
        Vectors by label: a DataFrame's rows, a DataArray's first dimension, or a mapping. Rows that share a label
        are averaged, so photos can be given under their categories. Or what `read_similarities` returns, in which
        a pair's distance is the highest similarity minus its own.
    taxonomy
        Hypotheses to join the clusters to. Each label must then be one of its leaves. A leaf without an embedding
        is in no cluster, and a cluster that the taxonomy already has is not added again. Without a taxonomy, the
        labels are the leaves, and each is a hypothesis too.
    method
        The linkage: "average", "complete", "single" or "ward".
    metric
        "cosine", for which vectors are scaled to length 1 before and after averaging, or "euclidean".
    weight
        The prior weight of each cluster, where a taxonomy's nodes have 1 by default.

    Returns
    -------
    HypothesisSpace
        Clusters have the ids "cluster 1", "cluster 2", ..., tightest first, and are named after their members.
        The feature ``distinctiveness`` is the length of the branch above each, as a share of the tree's height. The
        top cluster, which has no branch, gets the others' median, and a hypothesis that is no cluster gets 0.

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
    similar = isinstance(embeddings, Similarities)
    table = embeddings.to_frame() if isinstance(embeddings, Similarities) else labelled_vectors(embeddings)
    space = (
        HypothesisSpace.from_sets({label: [label] for label in sorted(set(table.index))})
        if taxonomy is None
        else taxonomy
    )
    leaf_of = {label: _leaf(space, label) for label in table.index.unique()}
    if (n_leaves := len(set(leaf_of.values()))) < 2:
        raise ValueError(f"There are embeddings of {n_leaves} leaf only. Give at least two different labels.")
    check_memory(n_leaves**2 / 2, f"Clustering {n_leaves:,} labels", "Label the rows by category.")
    if similar:
        centres = table.groupby(leaf_of).mean().T.groupby(leaf_of).mean()
        distances = squareform(table.to_numpy().max() - centres.to_numpy(), checks=False)
    else:
        scale = _unit if metric == "cosine" else pd.DataFrame
        centres = scale(scale(table).groupby(leaf_of).mean())
        # Ward's method needs Euclidean distance, which between unit vectors rises with the cosine distance.
        distances = pdist(centres.to_numpy(), "euclidean" if method == "ward" else metric)
    branches = _branches(hierarchy.linkage(distances, method), space.leaves.get_indexer(centres.index))
    return _joined(space, branches, weight, "cluster" if taxonomy is None else "taxonomy")


def _leaf(taxonomy: HypothesisSpace, label: str) -> str:
    leaves = taxonomy.leaves_of(next(filter(taxonomy.lookup.knows, (label, *short_names(label))), label))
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


def _branches(merges: np.ndarray, leaves: np.ndarray) -> dict[tuple[int, ...], float]:
    """Each cluster's leaves and branch length. A merge that ties with the next one up is arbitrary, so is left out."""
    members: list[tuple[int, ...]] = [(leaf,) for leaf in leaves.tolist()]
    height = np.r_[np.zeros(len(leaves)), merges[:, 2]] / (merges[-1, 2] or 1)
    branch = np.empty(len(height))
    for left, right in merges[:, :2].astype(int):
        branch[[left, right]] = height[len(members)] - height[[left, right]]
        members.append(tuple(sorted(members[left] + members[right])))
    kept = [node for node in range(len(members) - 1) if node < len(leaves) or branch[node] > 1e-12]
    return {members[node]: branch[node] for node in kept} | {members[-1]: float(np.median(branch[kept]))}


def _joined(
    space: HypothesisSpace, branches: dict[tuple[int, ...], float], weight: float, kind: str
) -> HypothesisSpace:
    """Add the clusters that the space lacks. Its own hypotheses get this ``kind`` if they have none."""
    prefix, known = "cluster ", [tuple(row) for row in space.membership.tolil().rows]
    while space.ids.append(space.leaves).str.startswith(prefix).any():
        prefix = f"new {prefix}"
    new = branches.keys() - known
    clusters = [rows for rows in branches if rows in new and len(rows) > 1]
    nodes = space.nodes.assign(kind=space.features.get("kind", kind))
    leaf_names = nodes["name"].reindex(space.leaves).fillna(space.leaves.to_series()).to_numpy()
    names = [
        " + ".join([*leaf_names[list(rows[:3])], *[f"{len(rows) - 3:,} more"] * (len(rows) > 3)]) for rows in clusters
    ]
    ids = [f"{prefix}{n + 1}" for n in range(len(clusters))]
    added = pd.DataFrame({"name": names, "weight": weight, "kind": "cluster"}, ids)
    nodes = pd.concat([nodes, added] if clusters else [nodes])
    nodes["distinctiveness"] = [branches.get(rows, 0.0) for rows in known + clusters]
    membership = sparse.vstack([space.membership, sets_as_rows(clusters, len(space.leaves))])
    return HypothesisSpace(nodes, space.leaves, membership, space.on_line)
