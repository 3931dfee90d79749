"""Photos for trials that are already designed, such as those that ``blicket design`` chose."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from bayes import Taxonomy, Trials
from bayes.messages import listed, quoted
from bayes.spaces.lookup import Lookup
from bayes.trials.trials import join_labels, row_named, split_labels

COLUMNS = ("trial", "examples", "query", "example_level", "query_level", "concept", "in_concept")


class _Album:
    """The photos, each with its node in ``labels``, and how often each has been shown."""

    def __init__(self, labels: Mapping[str, str], taxonomy: Taxonomy, rng: np.random.Generator) -> None:
        self.labels, self.taxonomy, self.shown = labels, taxonomy, Counter[str]()
        self.photos: list[str] = rng.permutation(list(labels)).tolist()
        self.leaves = {node: set(taxonomy.leaves_of(node)) for node in set(labels.values())}

    @cached_property
    def by_file(self) -> Lookup:
        paths = list(enumerate(map(PurePosixPath, self.photos)))
        tiers = [lambda: ((x.name, at) for at, x in paths), lambda: ((x.stem, at) for at, x in paths)]
        return Lookup(tiers, self.photos.__getitem__)

    def of(self, label: str) -> list[str]:
        """The photos that a label can stand for: the one that it names, or all of its class."""
        if label in self.labels:
            return [label]
        if not self.taxonomy.lookup.knows(label) and self.by_file.knows(label):
            return [self.photos[self.by_file.find(label)]]
        covered = set(self.taxonomy.leaves_of(label))
        return [photo for photo in self.photos if self.leaves[self.labels[photo]] <= covered]

    def picked(self, labels: Sequence[str]) -> list[str]:
        """A different photo for each of a trial's labels, the least used first. Narrow labels get the first pick."""
        pools, picks = [self.of(label) for label in labels], dict[int, str]()
        for at in sorted(range(len(labels)), key=lambda at: len(pools[at])):
            if not (free := [photo for photo in pools[at] if photo not in picks.values()]):
                raise ValueError(
                    f"This trial needs more photos of {quoted(labels[at])} than the {len(pools[at])} that there are. "
                    "Add photos, or choose trials for the photos that you have, with blicket design --items."
                )
            picks[at] = min(free, key=self.shown.__getitem__)
        self.shown.update(picks.values())
        return [picks[at] for at in range(len(labels))]

    def concept(self, photos: Sequence[str]) -> str:
        """The smallest node that holds all these photos."""
        leaves = self.taxonomy.leaves.get_indexer(sorted(set().union(*(self.leaves[self.labels[x]] for x in photos))))
        nodes = np.flatnonzero(self.taxonomy.holders[leaves].sum(axis=0) == len(leaves))
        return str(self.taxonomy.ids[nodes[self.taxonomy.n_leaves[nodes].argmin()]])


def with_photos(
    design: Trials, labels: Mapping[str, str], taxonomy: Taxonomy, rng: np.random.Generator
) -> pd.DataFrame:
    """The design's trials, numbered from 1, with photo ids for labels. ``labels`` gives each photo's node."""
    rows, album, trials, met = design.to_frame(), _Album(labels, taxonomy, rng), [], Counter[str]()
    if "negatives" in rows and (rows["negatives"] != "").any():
        raise ValueError("The design has negative examples, which the page cannot show. Remove that column.")
    if "participant" in rows and rows["participant"].nunique() > 1:
        raise ValueError("The design lists several participants, and everyone gets all of it. Keep one person's rows.")
    if others := [name for name in rows if name not in (*COLUMNS, "participant", "negatives", "anchor")]:
        warnings.warn(
            f"The page neither shows nor saves the design's {listed(others)}. To use such a column, join it to the "
            "answers by trial, which counts the design's trials from 1.",
            stacklevel=3,
        )
    for number, places in enumerate(rows.groupby(design.row_trial).indices.values(), start=1):
        own = rows.iloc[places]
        n_examples = len(shown := split_labels(own["examples"].iloc[0]))
        try:
            photos = album.picked([*shown, *own["query"]])
        except ValueError as error:
            raise ValueError(f"{row_named(design, places[0])}: {error}") from None
        concept = album.concept(photos[:n_examples])
        inside = [int(album.leaves[labels[x]] <= set(taxonomy.leaves_of(concept))) for x in photos[n_examples:]]
        met[concept] += 1
        columns = (
            number,
            join_labels(tuple(photos[:n_examples])),
            photos[n_examples:],
            str(own["example_level"].iloc[0]) if "example_level" in own else str(n_examples),
            own["query_level"].tolist() if "query_level" in own else np.where(inside, "inside", "outside"),
            # The page shows no one a concept twice, and a design is meant to be shown whole.
            concept + f" ({met[concept]})" * (met[concept] > 1),
            inside,
        )
        trials.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
    return pd.concat(trials, ignore_index=True)
