import re
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bayes
from experiments.photos.stimuli import photo_trials


@given(seed=st.integers(0, 2**32 - 1), n_classes=st.integers(2, 12), depth=st.integers(0, 2))
def test_shallow_taxonomies_give_trials_on_the_levels_that_they_have(seed, n_classes, depth):
    rng = np.random.default_rng(seed)
    paths = [["all", *(f"g{rng.integers(2)}" for _ in range(depth)), f"c{i}"] for i in range(n_classes)]
    nodes = [["-".join(path[: i + 1]) for i in range(len(path))] for path in paths]
    taxonomy = bayes.Taxonomy.from_edges({edge for path in nodes for edge in zip(path[1:], path, strict=False)})
    photos = {f"{path[-1]}/{i}.jpg": Path() for path in nodes for i in range(8)}
    trials = photo_trials(photos, taxonomy, seed=seed)
    assert trials["trial"].nunique() == 4 * n_classes
    for (_, examples, concept), rows in trials.groupby(["trial", "examples", "concept"]):
        inside = {photo for photo in photos if re.match(f"{concept}[-/]", photo)}
        assert len(inside & {*examples.split("|")}) == 5
        assert len({*examples.split("|"), *rows["query"]}) == 5 + len(rows) <= 25
        assert rows["in_concept"].tolist() == rows["query"].isin(inside).tolist()
        assert set(rows["in_concept"]) == {0, 1}
        assert len(rows) == 20 or n_classes < 4 or depth
