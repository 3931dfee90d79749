from collections import Counter
from itertools import combinations, pairwise
from math import log

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import bayes
from experiments.jia.generator import concept_levels, generate_trials


def nested(*sizes):
    """A chain of concepts c0 < c1 < ..., of these sizes, above the leaves 0, 1, ..."""
    edges = [(f"c{i}", f"c{i + 1}") for i in range(len(sizes) - 1)]
    for i, (inner, outer) in enumerate(pairwise([0, *sizes])):
        edges += [(str(leaf), f"c{i}") for leaf in range(inner, outer)]
    return edges


def levels_of(edges, leaf="0"):
    return concept_levels(bayes.Taxonomy.from_edges(edges)).set_index("L0").loc[leaf].tolist()


@st.composite
def dags(draw):
    """Edges of a deep DAG with the root n0, and each node's leaves by plain recursion."""
    n = draw(st.integers(5, 10))
    edges = {(f"n{i}", f"n{draw(st.integers(max(0, i - 2), i - 1))}") for i in range(1, n)}
    edges |= {
        (f"n{i}", f"n{j}") for i, j in draw(st.sets(st.tuples(*[st.integers(0, n - 1)] * 2), max_size=3)) if j < i
    }
    edges |= {(f"x{i}.{k}", f"n{i}") for i in range(n) for k in range(draw(st.sampled_from([1, 2, 7, 0])))}

    def under(node):
        return set().union(*(under(child) for child, parent in edges if parent == node)) or {node}

    return sorted(edges), {node: under(node) for edge in edges for node in edge}


@given(dags())
def test_levels_maximize_equation_1_along_the_narrowest_path(dag):
    edges, under = dag
    levels = concept_levels(bayes.Taxonomy.from_edges(edges)).set_index("L0", drop=False)

    def score(chain):
        sizes = [len(under[node]) for node in [*chain, "n0"]]
        return sum(log(b - a) - log(b) if b > a else float("-inf") for a, b in pairwise(sizes))

    for leaf in under["n0"]:
        path = [leaf]
        while path[-1] != "n0":
            path.append(min((len(under[parent]), parent) for child, parent in edges if child == path[-1])[1])
        best = max((score([leaf, *three]) for three in combinations(path[1:], 3)), default=float("-inf"))
        assert (leaf in levels.index) == (best > float("-inf"))
        if leaf in levels.index:
            assert set(levels.loc[leaf]) <= set(path)
            assert score(levels.loc[leaf]) == pytest.approx(best)


def test_the_papers_levels_for_dalmatian_and_blueberry(data):
    taxonomy = bayes.Taxonomy.read(data / "ilsvrc2010" / "taxonomy.csv")
    named = concept_levels(taxonomy).map(taxonomy.to_frame()["name"].get).to_numpy().tolist()
    assert ["dalmatian", "dog", "animal", "organism"] in named
    assert ["blueberry", "berry", "edible fruit", "natural object"] in named


def test_the_lowest_node_stands_for_those_with_the_same_leaves():
    assert levels_of(nested(1, 3, 3, 9, 9, 27, 81, 81)) == ["c1", "c3", "c5"]


def test_equal_scores_go_to_the_smaller_concepts():
    # 1 < 2 < 4 < 8 < 32 and 1 < 4 < 8 < 16 < 32 have the same ratios in another order, as do two more chains.
    assert levels_of(nested(2, 4, 8, 16, 32)) == ["c0", "c1", "c2"]


def test_the_path_takes_the_narrower_parent_in_any_order_of_edges():
    edges = [*nested(2, 4, 30, 31), ("c0", "a wide"), ("a wide", "c2"), *((str(i), "a wide") for i in range(4, 12))]
    assert levels_of(edges) == levels_of(edges[::-1]) == ["c0", "c1", "c2"]


@given(dags(), st.booleans(), st.integers(0, 2**32))
def test_every_trial_follows_the_protocol(dag, anchor, seed):
    edges, under = dag
    taxonomy = bayes.Taxonomy.from_edges(edges)
    levels = concept_levels(taxonomy).set_index("L0", drop=False)
    assume(len(levels))
    frame = generate_trials(taxonomy, n_trials=8, anchor=anchor, seed=seed)
    assert frame["in_concept"].tolist() == [row.query in under[row.concept] for row in frame.itertuples()]
    for _, trial in frame.groupby("trial"):
        first = trial.iloc[0]
        examples, chain = first["examples"].split("|"), levels.loc[first["anchor"]]
        assert first["concept"] == chain[first["example_level"]]
        assert len(examples) == 5
        assert set(examples) <= under[first["concept"]]
        assert len(set(examples)) == min(5, len(under[first["concept"]]))
        assert first["anchor"] in examples or not anchor
        sets = [set(), *(under[node] for node in chain), under["n0"]]
        for i, (n, (inner, outer)) in enumerate(zip([3, 3, 3, 3, 8], pairwise(sets), strict=True)):
            queries = trial["query"][trial["query_level"] == f"L{i}"]
            pool = outer - inner - set(examples) or outer - inner
            assert len(queries) == n
            assert set(queries) <= pool
            assert queries.nunique() == min(n, len(pool))


@pytest.mark.parametrize(("anchor", "expected"), [(True, 1), (False, 5 / 20)])
def test_examples_are_drawn_evenly(anchor, expected):
    taxonomy = bayes.Taxonomy.from_edges(nested(2, 8, 20, 40))  # only the leaves 0 and 1 have levels
    trials = generate_trials(taxonomy, n_trials=2000, anchor=anchor).drop_duplicates("trial")
    broad = trials[trials["example_level"] == "L3"]
    assert sum(row.anchor in row.examples.split("|") for row in broad.itertuples()) / 500 == pytest.approx(
        expected, abs=0.07
    )
    seen = Counter(leaf for examples in broad["examples"] for leaf in examples.split("|"))
    assert [seen[str(leaf)] / 500 for leaf in range(2, 20)] == pytest.approx([(5 - expected) / 19] * 18, abs=0.07)


def test_each_leaf_with_levels_anchors_four_trials_and_the_seed_decides():
    taxonomy = bayes.Taxonomy.from_edges(nested(3, 8, 20, 40))
    frame = generate_trials(taxonomy, seed=1)
    trials = frame.drop_duplicates("trial")
    assert sorted(zip(trials["anchor"], trials["example_level"], strict=True)) == [
        (leaf, level) for leaf in "012" for level in ("L0", "L1", "L2", "L3")
    ]
    pd.testing.assert_frame_equal(frame, generate_trials(taxonomy, seed=1))
    assert not frame.equals(generate_trials(taxonomy, seed=2))
    assert len(bayes.read_trials(frame, responses=False).table) == 12


def test_anchors_are_used_again_only_after_all_others():
    trials = generate_trials(bayes.Taxonomy.from_edges(nested(3, 8, 20, 40)), n_trials=14).drop_duplicates("trial")
    assert sorted(trials["anchor"].value_counts()) == [4, 4, 6]


@pytest.mark.parametrize(
    ("edges", "n_trials", "message"),
    [
        (nested(3, 8, 20), None, "deeper taxonomy"),
        (nested(3, 8, 20, 40), 0, "n_trials must be a whole number, 1 or more"),
        (nested(3, 8, 20, 40), 10**9, "from 1 to 500,000"),
    ],
)
def test_refusals(edges, n_trials, message):
    with pytest.raises(ValueError, match=message):
        generate_trials(bayes.Taxonomy.from_edges(edges), n_trials=n_trials)


def test_whole_numbers_may_be_floats_as_r_passes_them():
    taxonomy = bayes.Taxonomy.from_edges([(n, n // 2) for n in range(2, 64)])
    expected = generate_trials(taxonomy, n_trials=8, seed=3)
    pd.testing.assert_frame_equal(generate_trials(taxonomy, n_trials=8.0, seed=3.0), expected)
    for name in ("n_trials", "seed"):
        with pytest.raises(ValueError, match=f"{name} must be a whole number"):
            generate_trials(taxonomy, **{name: 8.5})
