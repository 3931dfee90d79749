"""A name is the same name whether its accents are joined to their letters or, as macOS writes them, apart."""

import pandas as pd
import pytest

import bayes

Space = bayes.HypothesisSpace
both_ways = pytest.mark.parametrize(("one", "other"), [("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9")])


@both_ways
def test_sets_share_a_member_and_keep_its_first_spelling(one, other):
    space = Space.from_sets({"drinks": [one, "tea"], "places": [other, "park"]})
    assert space.leaves.tolist() == [one, "tea", "park"]
    assert space.leaves_of("places") == [one, "park"]


@both_ways
def test_what_is_given_by_id_finds_its_set(one, other):
    space = Space.from_sets({one: [1, 2], "b": [2]}, names={other: "x"}, size={other: 7}, basic=[other])
    assert space.to_frame().loc[one, ["name", "size", "basic"]].tolist() == ["x", 7, True]
    assert space.with_features(pd.DataFrame({"words": {other: 1, "b": 3}})).features["words"].tolist() == [1, 3]
    with pytest.raises(ValueError, match="each under its own name"):
        Space.from_sets({one: [1], other: [2]})
    with pytest.raises(ValueError, match="twice"):
        space.with_features(pd.DataFrame({"words": {one: 1, other: 3}}))


@both_ways
def test_spaces_add_up_as_if_they_were_spelt_alike(one, other):
    left = Space.from_sets({f"{one}s": [one, "tea"]})
    mixed, alike = (left + Space.from_sets({"b": ["tea"], f"{name}s": [name]}) for name in (other, one))
    assert mixed.ids.tolist() == alike.ids.tolist() == [f"{one}s", "b", f"{one}s (set 2)"]
    assert mixed.membership.toarray().tolist() == [[1, 1], [0, 1], [1, 0]]


@both_ways
def test_embeddings_under_both_forms_are_of_one_leaf(one, other):
    space = bayes.cluster_hypotheses({one: [1, 0], other: [1, 0.1], "tea": [0, 1]})
    assert space.leaves.tolist() == [one, "tea"]
