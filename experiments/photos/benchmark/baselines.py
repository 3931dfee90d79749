"""The baselines of Jia et al. (2013), section 5. Each maps rows of examples and queries to one score per query."""

import numpy as np
from scipy import sparse
from scipy.spatial import distance

HEDGING_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def naive_vision(examples: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """NV: minus the Euclidean distance to the closest example."""
    return -distance.cdist(queries, examples).min(axis=1)


def nearest_neighbour(examples: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """NN: the cosine with the closest example. Features that are all zero are like nothing."""
    return np.nan_to_num(1 - distance.cdist(queries, examples, "cosine")).max(axis=1)


def prototype(examples: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """PM: closeness in χ² of class probabilities to the closest example's."""
    return np.max([_chi_square_closeness(example, queries) for example in examples], axis=0)


def histogram(examples: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """HC: closeness in χ² of class probabilities to the examples' mean."""
    return _chi_square_closeness(examples.mean(axis=0), queries)


def hedging(membership: sparse.csr_array, examples: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """HB, as ``(query, threshold)``: the chance that the query lies in the hedged node.

    That is the node with the fewest leaves, and so the most information, whose mean chance of holding an example
    reaches the threshold.
    """
    accuracy = membership @ examples.mean(axis=0)
    order = np.lexsort((-accuracy, np.diff(membership.indptr)))
    nodes = order[(accuracy[order, None] >= HEDGING_THRESHOLDS).argmax(axis=0)]
    return (membership[nodes] @ queries.T).T


def _chi_square_closeness(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """1 − ½ Σ (p − q)² / (p + q), in the form Σ 2pq / (p + q), which still orders distant photos."""
    return (2 * one * others / np.maximum(one + others, np.finfo(float).tiny)).sum(axis=1)
