"""Trials for a taxonomy that lacks the paper's four levels, down to a flat list of classes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, cycle, islice, zip_longest

import numpy as np
import pandas as pd

from bayes import Taxonomy
from bayes.trials.trials import join_labels
from experiments.jia.generator import MAX_TRIALS, N_EXAMPLES, QUERIES_PER_LEVEL

OUTSIDE = "L4"
TRIALS_PER_CLASS = 4


def shallow_trials(
    photos: Mapping[str, Sequence[str]], taxonomy: Taxonomy, n_trials: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Generate the trials of Jia et al. (2013) from each leaf's photos, on the levels that the taxonomy has.

    L0 is a leaf, and L1 and L2 the ever larger nodes above it, short of the root. Each gives three queries. The rest
    of the twenty, as far as the photos last, come from outside them all, which is L4 as in the paper.
    """
    if len(photos) < 2:
        raise ValueError("The photos are all of one class, and a trial needs others to choose from. Add class folders.")
    if n_trials is not None and not 1 <= n_trials <= MAX_TRIALS:
        raise ValueError(f"The number of trials must be from 1 to {MAX_TRIALS:,}, not {n_trials:,}.")

    def spread(leaves: Sequence[str], n: int, taken: Sequence[str]) -> list[str]:
        """Draw up to n photos that are not taken. The leaves take turns, in their order, to give one each."""
        piles = [
            [photo for photo in rng.permutation(photos[leaf]).tolist() if photo not in taken] for leaf in leaves[:n]
        ]
        return list(islice(filter(None, chain(*zip_longest(*piles))), n))

    def shuffled(leaves: set[str]) -> list[str]:
        return rng.permutation(sorted(leaves)).tolist()

    nested = {leaf: dict(_nested(taxonomy, leaf)) for leaf in shuffled(set(photos))}
    turns = cycle((leaf, level, node) for leaf, nodes in nested.items() for level, node in enumerate(nodes))
    rows = []
    for number, (leaf, level, concept) in enumerate(islice(turns, n_trials or TRIALS_PER_CLASS * len(photos)), start=1):
        examples = spread([leaf, *shuffled(nested[leaf][concept] - {leaf})], N_EXAMPLES, ())
        queries: dict[str, str] = {}
        inner: set[str] = set()
        for name, outer in zip(QUERIES_PER_LEVEL, nested[leaf].values(), strict=False):
            queries |= dict.fromkeys(spread(shuffled(outer - inner), QUERIES_PER_LEVEL[name], examples), name)
            inner = outer
        rest = sum(QUERIES_PER_LEVEL.values()) - len(queries)
        queries |= dict.fromkeys(spread(shuffled(set(photos) - inner), rest, examples), OUTSIDE)
        shown = join_labels(tuple(rng.permutation(examples).tolist()))
        for query in shuffled(set(queries)):
            inside = int(queries[query] <= f"L{level}")
            rows.append((number, shown, query, f"L{level}", queries[query], concept, leaf, inside))
    columns = ["trial", "examples", "query", "example_level", "query_level", "concept", "anchor", "in_concept"]
    return pd.DataFrame(rows, columns=columns)


def _nested(taxonomy: Taxonomy, node: str) -> Iterator[tuple[str, set[str]]]:
    """The ever larger nodes from a leaf upwards, through the narrowest parents, each with its leaves."""
    size = 0
    while len(leaves := set(taxonomy.leaves_of(node))) < len(taxonomy.leaves):
        if len(leaves) > size:
            yield node, leaves
        size = len(leaves)
        node = min(taxonomy.parents(node), key=lambda parent: (len(taxonomy.leaves_of(parent)), parent))
