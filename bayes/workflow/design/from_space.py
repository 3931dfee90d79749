"""Candidate trials from a hypothesis space: examples of narrow and broad concepts, with queries near and far."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from bayes.core.numbering import distinct, members
from bayes.spaces.items import Items
from bayes.spaces.space import extension
from bayes.trials.trials import join_labels

SIZES = (1, 2, 3, 5)  # numbers of examples
TRIES = 5  # for each set of examples that is wanted, since a small space gives the same sets again
QUERY_LEVELS = ("same", "inside", "near", "far")


class Stimuli:
    """What a trial can show: the items if there are any, and otherwise the leaves. Every model must know each one."""

    def __init__(self, items: Items, others: Sequence[Items]) -> None:
        self.space, known = items.space, [items, *others]
        if items.percepts is not None:  # A photo stands for its most probable leaf.
            names = items.percepts["item"].to_numpy()
            numbers = len(self.space) + items.percepts.to_numpy().argmax(axis=1)
        elif items.labelled:
            names, numbers = np.array(list(items.labelled), object), np.array(list(items.labelled.values()))
        else:
            numbers = len(self.space) + np.arange(len(self.space.leaves))
            names = np.array(_leaf_names(items, known), object)
        usable = np.array([all(one.lookup.knows(name) for one in known) for name in names])
        if usable.sum() < 2:
            raise ValueError("The models have under two stimuli in common. Give them the same space and items.")
        self.names, self.label = names[usable], numbers[usable]
        self.inside = items.label_mass(self.label)  # (stimulus, hypothesis)
        self.holders = sparse.csr_array(self.inside.T)
        # In a taxonomy, "pug|pug" means two pugs. An item or a number is one thing, and is shown once in a trial.
        self.repeats = self.space.up is not None and items.percepts is None and not items.labelled

    def examples(self, hypothesis: int, size: int, rng: np.random.Generator) -> tuple[int, ...]:
        """Draw examples from a hypothesis. In half the sets, all but the last come from a narrower one within it."""
        held = self.holders[[hypothesis]].indices
        chosen = [int(rng.choice(held))]
        around = self.inside[chosen].indices
        narrower = rng.choice(around[self.space.n_leaves[around] <= self.space.n_leaves[hypothesis]])
        close = np.intersect1d(held, self.holders[[narrower]].indices) if rng.random() < 0.5 else held
        for pool in [*[close] * (size - 2), held][: size - 1]:
            if len(free := pool if self.repeats else np.setdiff1d(pool, chosen)):
                chosen.append(int(rng.choice(free)))
        return tuple(sorted(chosen))

    def trial(self, examples: tuple[int, ...], n_queries: int, rng: np.random.Generator) -> pd.DataFrame:
        """A candidate's rows. Its queries lie at as many distances as can be from the set and its nearest example."""
        own = [self.inside[[example]].indices for example in set(examples)]
        shared = np.flatnonzero(np.bincount(np.concatenate(own)) == len(own))
        concept = shared[self.space.n_leaves[shared].argmin()]
        together, nearest = self._smallest(shared), self._smallest(np.unique(np.concatenate(own)))
        same, inside = np.isin(self.label, self.label[list(examples)]), self.holders[[concept]].toarray()[0] > 0
        near = together == together[~inside].min(initial=np.inf)
        level = np.select([same, inside, near], [0, 1, 2], 3)

        free = np.setdiff1d(np.arange(len(self.names)), [] if self.repeats else examples)
        kinds = members(distinct(level[free], together[free], nearest[free])[1]) if len(free) else []
        # Every level gets a query first, then every distance, and only then does a distance get a second one.
        kinds = [free[rng.permutation(kinds[at])[:n_queries]] for at in rng.permutation(len(kinds))]
        first = np.unique([level[kind[0]] for kind in kinds], return_index=True)[1].tolist()
        kinds = [kinds[at] for at in dict.fromkeys([*first, *range(len(kinds))])]
        asked = [query for turn in itertools.zip_longest(*kinds) for query in turn if query is not None][:n_queries]
        asked.sort(key=lambda query: (level[query], together[query], nearest[query]))
        n_leaves = self.space.n_leaves[concept]
        return pd.DataFrame(
            {
                "examples": join_labels(tuple(self.names[list(examples)])),
                "query": self.names[asked],
                "concept": self.space.names[concept],
                "example_level": f"{len(examples)} from {n_leaves} {'leaf' if n_leaves == 1 else 'leaves'}",
                "query_level": np.array(QUERY_LEVELS)[level[asked]],
            }
        )

    def _smallest(self, hypotheses: np.ndarray) -> np.ndarray:
        """For each stimulus, the number of leaves in the smallest of these hypotheses that holds it, or infinity."""
        held, smallest = self.holders[hypotheses].tocoo(), np.full(len(self.names), np.inf)
        np.minimum.at(smallest, held.col, self.space.n_leaves[hypotheses][held.row].astype(float))
        return smallest


def _leaf_names(items: Items, known: Sequence[Items]) -> list[str]:
    """Each leaf's name, or its id where the name is ambiguous or unknown to some model."""
    space = items.space

    def means(name: str, leaf: int) -> bool:
        everywhere = all(one.lookup.knows(name) for one in known)
        return everywhere and extension(space, space.lookup.find(name)).tolist() == [leaf]

    names = pd.Series(space.names, space.ids).reindex(space.leaves).fillna("")
    return [name if name and means(name, leaf) else id_ for leaf, (id_, name) in enumerate(names.items())]


def from_space(stimuli: Stimuli, n_sets: int, n_queries: int, rng: np.random.Generator) -> pd.DataFrame:
    """Up to ``n_sets`` candidates, one row per query. Hypotheses of each kind and order of size take turns."""
    space, held = stimuli.space, np.flatnonzero(np.diff(stimuli.holders.indptr))
    kind = pd.factorize(space.features["kind"])[0] if "kind" in space.features else np.zeros(len(space))
    levels = members(distinct(np.log2(space.n_leaves[held]).round(), kind[held])[1])
    # One example looks the same whichever hypothesis it came from, so it needs only one turn.
    turns = [(level, size) for at, level in enumerate(levels) for size in SIZES if size > 1 or at == 0]
    sets: dict[tuple[int, ...], None] = {}
    for level, size in itertools.islice(itertools.cycle(turns), TRIES * n_sets):
        sets[stimuli.examples(held[rng.choice(level)], size, rng)] = None
        if len(sets) == n_sets:
            break
    trials = (stimuli.trial(examples, n_queries, rng).assign(trial=at + 1) for at, examples in enumerate(sets))
    return pd.concat(trials, ignore_index=True)
