"""Trials at four levels of abstraction, as in section 3.2 of Jia et al. (2013)."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, lru_cache
from itertools import combinations, cycle, islice, pairwise
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes import Taxonomy
from bayes.limits import whole_number
from bayes.trials.trials import join_labels

__all__ = ["concept_levels", "generate_trials"]

EXAMPLE_LEVELS = ("L0", "L1", "L2", "L3")
QUERIES_PER_LEVEL = {"L0": 3, "L1": 3, "L2": 3, "L3": 3, "L4": 8}
N_EXAMPLES = 5
MAX_TRIALS = 500_000

Leaves = NDArray[np.int32]  # positions in `taxonomy.leaves`


def concept_levels(taxonomy: Taxonomy) -> pd.DataFrame:
    """Choose three nested concepts above each leaf, by Equation 1 of Jia et al. (2013).

    L0 is the leaf and L4 the whole taxonomy. L1, L2 and L3 are the nodes on the path between them that maximize
    the sum over i of ``log(|L(i+1)| - |L(i)|) - log |L(i+1)|``, where ``|L|`` counts leaves.

    - Where a node has several parents, the path goes through the one with the fewest leaves, then the first by id.
    - Of nodes with the same leaves, the lowest stands for them. Equal scores go to the smaller L1, then L2, then L3.
    - A leaf whose path has fewer than three sizes between one leaf and all leaves has no levels, and no row.

    Parameters
    ----------
    taxonomy : bayes.Taxonomy

    Returns
    -------
    pandas.DataFrame
        Node ids in the columns ``L0`` to ``L3``, one row per leaf, in the order of ``taxonomy.leaves``.
    """
    size = taxonomy.to_frame()["n_leaves"].to_dict()
    n_leaves = len(taxonomy.leaves)
    narrowest: dict[str, str] = {}
    edges = taxonomy.edges()
    for child, parent in zip(edges["child"], edges["parent"], strict=True):
        if parent in size:
            narrowest[child] = min(parent, narrowest.get(child, parent), key=lambda node: (size[node], node))

    rows = []
    for leaf in taxonomy.leaves:
        lowest: dict[int, str] = {}
        node = leaf
        while size[node] < n_leaves:
            lowest.setdefault(size[node], node)
            node = narrowest[node]
        if len(lowest) >= len(EXAMPLE_LEVELS):
            rows.append([leaf, *(lowest[n] for n in _most_even(tuple(lowest)[1:], n_leaves))])
    return pd.DataFrame(rows, columns=list(EXAMPLE_LEVELS), dtype=str)


def generate_trials(
    taxonomy: Taxonomy, *, n_trials: int | None = None, anchor: bool = True, seed: int = 0
) -> pd.DataFrame:
    """Generate trials of five examples and twenty queries, as leaf labels.

    Each leaf that has levels (see `concept_levels`) is the anchor of four trials, whose examples come from its L0,
    L1, L2 and L3. The queries are the anchor three times, three leaves each from what L1, L2 and L3 add to the level
    below, and eight from outside L3. They avoid the examples' leaves wherever another leaf is left. Where a set has too
    few leaves, each is taken once and the rest are drawn with replacement.

    Parameters
    ----------
    taxonomy : bayes.Taxonomy
    n_trials : int, optional
        By default four for each leaf that has levels. Otherwise anchors are taken in random order, four trials each,
        and are used again only when all have had their turn.
    anchor : bool
        Whether the anchor is always one of the examples. The paper does not say so, but people's answers suggest it.
    seed : int

    Returns
    -------
    pandas.DataFrame
        One row per answer, without responses: ``trial`` (from 1), ``examples`` (joined by ``|``), ``query``,
        ``example_level``, ``query_level``, ``concept`` (the node that the examples were drawn from), ``anchor`` and
        ``in_concept`` (whether the query lies under ``concept``).

    Examples
    --------
    >>> generate_trials(Taxonomy.imagenet(), n_trials=8).shape
    (160, 8)
    """
    seed = whole_number("seed", seed)
    if n_trials is not None and (n_trials := whole_number("n_trials", n_trials, 1)) > MAX_TRIALS:
        raise ValueError(f"The number of trials must be from 1 to {MAX_TRIALS:,}, not {n_trials:,}.")
    labels = taxonomy.leaves.to_numpy(dtype=object)
    levels = concept_levels(taxonomy).to_numpy()
    if not len(levels):
        raise ValueError(
            "No leaf of this taxonomy has three ever larger concepts between itself and the root, which the levels "
            "L1 to L3 need. Use a deeper taxonomy."
        )

    rng = np.random.default_rng(seed)
    if n_trials is None:
        n_trials = len(levels) * len(EXAMPLE_LEVELS)
    else:
        levels = rng.permutation(levels)
    concepts, anchors, examples, queries = zip(*islice(_trials(taxonomy, levels, anchor, rng), n_trials), strict=True)

    query_level = np.repeat(list(QUERIES_PER_LEVEL), list(QUERIES_PER_LEVEL.values()))
    per_trial = len(query_level)
    joined = [join_labels(tuple(labels[drawn])) for drawn in examples]
    frame = pd.DataFrame(
        {
            "trial": np.arange(1, n_trials + 1).repeat(per_trial),
            "examples": np.array(joined, dtype=object).repeat(per_trial),
            "query": labels[np.concatenate(queries)],
            "example_level": np.resize(EXAMPLE_LEVELS, n_trials).repeat(per_trial),
            "query_level": np.tile(query_level, n_trials),
            "concept": np.array(concepts, dtype=object).repeat(per_trial),
            "anchor": np.array(anchors, dtype=object).repeat(per_trial),
        }
    )
    return frame.assign(in_concept=frame["query_level"] <= frame["example_level"])


@lru_cache(maxsize=1024)
def _most_even(sizes: tuple[int, ...], n_leaves: int) -> tuple[int, ...]:
    """Return the three of these increasing sizes that maximize Equation 1, in fractions so that ties are exact."""

    def gain(chosen: tuple[int, ...]) -> Fraction:
        chain = (1, *chosen, n_leaves)
        return Fraction(prod(outer - inner for inner, outer in pairwise(chain)), prod(chain))

    return max(combinations(sizes, 3), key=gain)


def _trials(
    taxonomy: Taxonomy, levels: NDArray[np.object_], anchor: bool, rng: np.random.Generator
) -> Iterator[tuple[str, str, Leaves, Leaves]]:
    """Yield the concept, anchor, examples and queries of one trial after another, without end."""
    membership = taxonomy.membership
    row = {node: position for position, node in enumerate(taxonomy.ids)}

    def under(node: str) -> Leaves:
        return membership.indices[membership.indptr[row[node]] : membership.indptr[row[node] + 1]]

    @cache
    def added(inner: str, outer: str) -> Leaves:
        return np.setdiff1d(under(outer), under(inner))

    for chain in cycle(levels):
        leaf = under(chain[0])
        rings = [leaf, *(added(inner, outer) for inner, outer in pairwise([*chain, taxonomy.root]))]
        for concept in chain:
            examples = _examples(under(concept), leaf[: int(anchor)], rng)
            queries = [
                _queries(ring, n, examples, rng) for ring, n in zip(rings, QUERIES_PER_LEVEL.values(), strict=True)
            ]
            yield concept, chain[0], examples, np.concatenate(queries)


def _examples(concept: Leaves, required: Leaves, rng: np.random.Generator) -> Leaves:
    distinct = np.concatenate([required, _distinct(concept, N_EXAMPLES - len(required), required, rng)])
    return rng.permutation(_fill(distinct, N_EXAMPLES, rng))


def _queries(ring: Leaves, n: int, examples: Leaves, rng: np.random.Generator) -> Leaves:
    unseen = _distinct(ring, n, examples, rng)
    return _fill(unseen if len(unseen) else rng.permutation(ring)[:n], n, rng)


def _distinct(pool: Leaves, n: int, avoid: Leaves, rng: np.random.Generator) -> Leaves:
    """Draw up to n different leaves outside `avoid`, in a time that does not grow with the pool."""
    drawn = rng.choice(pool, min(len(pool), n + len(avoid)), replace=False)
    return drawn[(drawn[:, None] != avoid).all(axis=1)][:n]


def _fill(distinct: Leaves, n: int, rng: np.random.Generator) -> Leaves:
    return distinct if len(distinct) == n else np.concatenate([distinct, rng.choice(distinct, n - len(distinct))])
