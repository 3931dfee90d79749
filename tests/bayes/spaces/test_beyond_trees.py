"""Unions, sums, lines, the number game and clusters of similarities, against Python's sets."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes
from tests.bayes.enumeration import random_world

seeds = st.integers(0, 2**32 - 1)
Space = bayes.HypothesisSpace


def sets_of(space):
    return [frozenset(space.leaves[row]) for row in space.membership.tolil().rows]


@settings(max_examples=12)
@given(seeds, st.integers(1, 3))
def test_unions_are_every_other_set_once_with_its_fewest_parts(seed, up_to):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos=False, n_leaves=rng.integers(3, 8))
    base = bayes.Taxonomy.read(world.edges.drop(columns="size"))
    base = base.with_features(pd.DataFrame({"cost": rng.random(len(base))}, base.ids))
    fewest = {}
    for n in range(1, up_to + 1):
        for parts in itertools.combinations(world.sets.values(), n):
            fewest.setdefault(frozenset().union(*parts), n)
    space = base.unions(up_to)
    found = sets_of(space)
    assert found[: len(base)] == sets_of(base)
    assert sorted(map(sorted, found[len(base) :])) == sorted(sorted(one) for one, n in fewest.items() if n > 1)
    assert space.features["parts"].tolist() == [fewest[one] for one in found]
    np.testing.assert_allclose(space.sizes, [len(one) for one in found])
    for id_, row in space.nodes[::5].iterrows():
        parts = base.nodes.loc[id_.split(" or ")]
        assert (row.weight, row.cost) == pytest.approx((parts.weight.prod(), parts.cost.sum()))


@pytest.mark.slow
@given(seeds)
def test_a_sum_is_the_mixture_of_its_spaces(seed):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos=False, n_leaves=6)
    tree = bayes.Taxonomy.read(world.edges.drop(columns="size"))
    other = Space.from_sets({"top": rng.permutation(world.leaves), "some": rng.choice(world.leaves, 3)})
    weight = rng.normal()
    model = bayes.GeneralizationModel(tree + other, sigma=None, prior="kind", weight_kind_taxonomy=weight)
    masses = [*zip(sets_of(tree), tree.weights * np.exp(weight), strict=True), *((one, 1) for one in sets_of(other))]
    posterior = [(one, mass / len(one) ** 2) for one, mass in masses if {"leaf0", "leaf1"} <= one]
    expected = [sum(x for one, x in posterior if leaf in one) / sum(x for _, x in posterior) for leaf in world.leaves]
    np.testing.assert_allclose(model.predict(["leaf0", "leaf1"], world.leaves), expected)
    assert (tree + tree + tree).features["kind"].unique().tolist() == ["taxonomy", "taxonomy 2", "taxonomy 3"]
    assert (tree + tree).ids.is_unique


@given(seeds, st.sampled_from(["average", "sample"]))
def test_items_anywhere_on_a_line_equal_enumeration(seed, decision):
    rng = np.random.default_rng(seed)
    grid = np.arange(-3, rng.integers(3, 12)) * 0.1
    examples, queries = rng.uniform(grid[0], grid[-1], 2).round(2), np.r_[rng.uniform(grid[0], grid[-1], 3), grid[:2]]
    sigma, weak = rng.uniform(1, 9), rng.random()
    low, high = np.array(list(itertools.combinations_with_replacement(grid, 2))).T
    size = (high - low) / 0.1 + 1

    def holds(x):
        return (low - 1e-9 <= x) & (x <= high + 1e-9)

    posterior = size * np.exp(-size / sigma) * ((1 - weak) / size + weak / len(grid)) ** 2
    posterior *= holds(examples[0]) & holds(examples[1])
    posterior, yes = posterior / posterior.sum(), 0.05 + 0.9 * np.array([holds(x) for x in queries])
    expected = np.log(yes.prod(axis=0) @ posterior) if decision == "sample" else np.log(yes @ posterior).sum()
    model = bayes.GeneralizationModel(Space.intervals(grid[::-1]), sigma=sigma, weak=weak, lapse=0.1, decision=decision)
    np.testing.assert_allclose(model.predict(examples, queries), yes @ posterior)
    frame = pd.DataFrame({"examples": "|".join(map(str, examples)), "query": queries, "response": 1})
    assert model.log_likelihood(frame).item() == pytest.approx(expected)


def test_on_an_uneven_grid_a_size_is_a_length():
    sizes = Space.intervals([0, 1, 2, 6]).to_frame()["size"]
    assert sizes[["0 to 1", "1 to 2", "2 to 6"]].tolist() == pytest.approx([1, 1.75, 3.25])


def test_a_line_stays_one_through_items_unions_and_a_file(tmp_path):
    space = Space.intervals(range(6)).unions(2)
    model = bayes.GeneralizationModel(space, {"short": 1.5}, sigma=3, lapse=0.1, prior="parts", weight_parts=-1)
    model.fit(pd.DataFrame({"examples": "short", "query": [2.5, 4], "response": 1})).save(tmp_path / "fit.nc")
    again = bayes.load_fit(tmp_path / "fit.nc")
    np.testing.assert_allclose(again.predict("short", [0.2, "4.0"]), model.predict(1.5, [0.2, 4]))
    with pytest.raises(ValueError, match=r"5\.5 is outside the line's range, 0 to 5"):
        again.predict(5.5, [1])


def test_the_number_games_hypotheses():
    space = Space.numbers(100)
    kinds = dict(zip(space.ids, space.features["kind"], strict=True))
    members = {id_: sorted(map(int, one)) for id_, one in zip(space.ids, sets_of(space), strict=True)}
    intervals = [one for id_, one in members.items() if kinds[id_] == "interval"]
    assert sorted(intervals) == sorted(list(range(a, b + 1)) for a in range(1, 101) for b in range(a, 101))
    assert members["primes"] == [n for n in range(2, 101) if all(n % d for d in range(2, n))]
    assert members["powers of 2"] == [2, 4, 8, 16, 32, 64]
    assert len({tuple(one) for id_, one in members.items() if kinds[id_] == "rule"}) == len(space) - 5050 == 33
    model = bayes.GeneralizationModel(space, sigma=10, prior="kind", weight_kind_rule=5)
    assert model.hypotheses([16, 8, 2, 64])["name"][0] == "powers of 2"
    assert model.hypotheses([16, 23, 19, 20])["name"][0] == "16 to 23"


def test_clusters_of_similarities_and_their_branches():
    pairs = [("a", "b", 9), ("c", "d", 7), ("a", "c", 3), ("a", "d", 1), ("b", "c", 2), ("b", "d", 2)]
    similar = bayes.read_similarities(
        pd.DataFrame([*pairs, *((x, x, 10) for x in "abcd")], columns=["item", "other", "similarity"])
    )
    space = bayes.cluster_hypotheses(similar)
    found = {
        "".join(sorted(one)): 8 * x for one, x in zip(sets_of(space), space.features["distinctiveness"], strict=True)
    }
    assert found == pytest.approx({"a": 1, "b": 1, "c": 3, "d": 3, "ab": 7, "cd": 5, "abcd": 3})
    depth = bayes.GeneralizationModel(space, sigma=None, strength=0, prior="depth", weight_depth=np.log(2))
    assert depth.hypotheses("a").values[:3] == pytest.approx(np.array([4, 2, 1]) / 7)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Space.intervals(range(5000)), f"{math.comb(5001, 2):,} hypotheses"),
        (lambda: Space.numbers(10**9), "too large"),
        (lambda: Space.numbers(100).unions(2), f"{5083 + math.comb(5083, 2):,} hypotheses"),
        (lambda: Space.numbers(10).unions(0), "up_to must be a whole number, 1 or more"),
        (lambda: Space.numbers(10).unions(1.5), "up_to must be a whole number"),
        (lambda: Space.numbers(10.5), "highest must be a whole number, 2 or more"),
        (lambda: Space.intervals([1, np.nan]), "finite"),
        (lambda: Space.intervals("abc"), "must be numbers"),
        (lambda: Space.numbers(4) + Space.numbers(5), "only one of these has '5'"),
        (lambda: Space.numbers(4).with_features(pd.DataFrame({"x": [1]})), "no hypothesis's id"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_whole_numbers_may_be_floats_as_r_passes_them():
    pd.testing.assert_frame_equal(Space.numbers(6.0).unions(2.0).to_frame(), Space.numbers(6).unions(2).to_frame())
