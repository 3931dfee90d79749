from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import bayes

THINGS = {"mug": [1, 0.1, 0], "kettle": [1, 0.3, 0], "bread": [1, 0.2, 0.05], "soap": [0, 0, 1], "towel": [0, 0.4, 1]}
EDGES = [("mug", "vessel"), ("kettle", "vessel"), ("vase", "vessel"), ("soap", "toiletry"), ("towel", "toiletry")]
EDGES += [("bread", "food")]


def sets(space):
    return sorted(sorted(space.leaves_of(name)) for name in space.ids)


@given(
    st.integers(2, 8),
    st.sampled_from(["cosine", "euclidean"]),
    st.sampled_from(["average", "single"]),
    st.integers(0, 99),
)
def test_the_clusters_are_those_of_merging_the_nearest_by_hand(count, metric, method, seed):
    vectors = np.random.default_rng(seed).normal(size=(count, 3))
    distance, between = cdist(vectors, vectors, metric), {"average": np.mean, "single": np.min}[method]
    open_sets = [[leaf] for leaf in range(count)]
    expected = list(open_sets)
    while len(open_sets) > 1:
        left, right = min(combinations(open_sets, 2), key=lambda pair: between(distance[np.ix_(*pair)]))
        open_sets = [group for group in open_sets if group not in (left, right)] + [left + right]
        expected.append(left + right)
    space = bayes.cluster_hypotheses(pd.DataFrame(vectors), method=method, metric=metric)
    assert sets(space) == sorted(sorted(map(str, group)) for group in expected)


def test_mug_and_kettle_generalize_to_the_kitchen_which_the_taxonomy_does_not_allow():
    taxonomy = bayes.Taxonomy.from_edges(EDGES)
    joined = bayes.cluster_hypotheses(THINGS, taxonomy)
    alone, both = (
        bayes.GeneralizationModel(space).predict(["mug", "kettle"], ["bread", "soap"]) for space in (taxonomy, joined)
    )
    assert alone[0] == alone[1]
    assert both[0] > both[1] + 0.3


def test_joining_keeps_the_taxonomy_and_repeats_none_of_it():
    edges = pd.DataFrame(EDGES, columns=["child", "parent"]).assign(weight=2, basic=[1, 0, 0, 0, 0, 0])
    taxonomy = bayes.Taxonomy.read(edges.assign(name=edges["child"].str.upper()))
    joined = bayes.cluster_hypotheses(THINGS, taxonomy, weight=0.5)
    assert joined.leaves.equals(taxonomy.leaves)
    pd.testing.assert_frame_equal(joined.to_frame()[: len(taxonomy)], taxonomy.to_frame())
    added = joined.to_frame()[len(taxonomy) :]
    assert added["name"].tolist() == ["KETTLE + BREAD", "MUG + KETTLE + BREAD", "MUG + KETTLE + SOAP + 2 more"]
    assert added[["size", "weight"]].to_numpy().tolist() == [[2, 0.5], [3, 0.5], [5, 0.5]]


def test_rows_of_one_label_are_averaged_whatever_their_length():
    labels, rows = ["a", "a", "b", "c"], [[100, 0], [0, 1], [1, 1.1], [1, 0]]
    for embeddings in (pd.DataFrame(rows, labels), xr.DataArray(rows, {"item": labels}, ("item", "feature"))):
        assert bayes.cluster_hypotheses(embeddings).leaves_of("cluster 1") == ["a", "b"]


def test_ties_make_no_arbitrary_clusters():
    space = bayes.cluster_hypotheses(dict(zip("abcd", np.eye(4), strict=True)))
    assert sets(space) == [["a"], ["a", "b", "c", "d"], ["b"], ["c"], ["d"]]


def test_a_space_with_clusters_can_be_joined_again():
    space = bayes.cluster_hypotheses(THINGS)
    assert len(bayes.cluster_hypotheses(THINGS, space)) == len(space)
    again = bayes.cluster_hypotheses({"mug": [1, 0], "soap": [1, 1]}, space)
    assert again.leaves_of(again.ids[-1]) == ["mug", "soap"]


@pytest.mark.parametrize(
    ("embeddings", "cause"),
    [
        (np.eye(3), "labelled row"),
        ({"mug": [1, 0], "soap": [1]}, "no table of numbers"),
        ({"mug": [1, 0], "soap": [np.nan, 1]}, "'soap' lacks"),
        ({"mug": [1, 0], "soap": [0, 0]}, "'soap' has a zero embedding"),
        ({"mug": [1, 0]}, "at least two"),
        ({"mug": [1, 0], "sopa": [0, 1]}, "Did you mean 'soap'"),
        ({"mug": [1, 0], "toiletry": [0, 1]}, "covers 2 leaves"),
    ],
)
def test_bad_embeddings_are_refused(embeddings, cause):
    with pytest.raises(ValueError, match=cause):
        bayes.cluster_hypotheses(embeddings, bayes.Taxonomy.from_edges(EDGES))
