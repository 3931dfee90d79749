import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.metrics.pairwise import additive_chi2_kernel, cosine_similarity, euclidean_distances

from bayes import Taxonomy
from experiments.photos.benchmark import baselines, measures

COUNTS = st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12)


@given(COUNTS)
def test_counts_with_ties_score_as_scikit_learn_scores_the_single_answers(rows):
    scores, yeses, noes = np.array(rows).T
    assume(yeses.sum())
    truth, each = np.repeat([1, 0], [yeses.sum(), noes.sum()]), np.r_[scores.repeat(yeses), scores.repeat(noes)]
    assert measures.average_precision(scores, yeses, yeses + noes) == pytest.approx(
        metrics.average_precision_score(truth, each)
    )
    precision, recall, _ = metrics.precision_recall_curve(truth, each)
    curve = measures.precision_recall(scores, yeses, yeses + noes).drop_duplicates()
    assert np.allclose(curve, np.c_[precision, recall][-2::-1])


def test_rounding_does_not_order_ties_but_small_scores_keep_their_order():
    yeses, answers = np.array([1, 0]), np.ones(2)
    assert measures.average_precision(np.array([0.1 + 0.2, 0.3]), yeses, answers) == 0.5
    assert measures.average_precision(np.array([2e-30, 1e-30]), yeses, answers) == 1


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=5))
def test_break_even_is_the_mean_over_all_ways_to_break_ties(rows):
    scores, truth = np.array(rows).T
    assume(truth.any())
    orders = [sorted(order, key=lambda row: -scores[row]) for order in itertools.permutations(range(len(rows)))]
    expected = np.mean([truth[order[: truth.sum()]].mean() for order in orders])
    assert measures.break_even_f1(scores, truth, np.ones(len(rows))) == pytest.approx(expected)
    assert measures.break_even(scores, truth, np.ones(len(rows))).sum() == pytest.approx(truth.sum())


def test_one_against_others_is_the_mean_over_who_is_drawn():
    said = np.random.default_rng(0).integers(2, size=(6, 5))
    pairs = [(row[other], row[one]) for row in said for one, other in itertools.permutations(range(5), 2)]
    expected = metrics.precision_recall_fscore_support(*zip(*pairs, strict=True), average="binary")[:3]
    cell, person = np.indices(said.shape).reshape(2, -1)
    singly = measures.one_against_others(cell, person, said.ravel(), np.ones(30))
    counted = measures.one_against_others(np.arange(6), None, said.sum(axis=1), np.full(6, 5))
    assert np.allclose([list(singly.values()), list(counted.values())], expected)


def test_a_person_is_never_compared_with_themselves():
    cell, yeses, answers = np.zeros(3, int), np.array([1, 1, 0]), np.ones(3)
    assert measures.one_against_others(cell, np.array([0, 0, 1]), yeses, answers)["f1"] == 0
    assert measures.one_against_others(cell, np.zeros(3, int), yeses, answers) is None


def test_distances_are_scikit_learns():
    examples, queries = np.split(np.random.default_rng(0).dirichlet(np.ones(6), 10), [3])
    examples[0], queries[0] = np.eye(6)[:2]
    mean = examples.mean(axis=0, keepdims=True)
    assert np.allclose(baselines.prototype(examples, queries), 1 + additive_chi2_kernel(queries, examples).max(1) / 2)
    assert np.allclose(baselines.histogram(examples, queries), 1 + additive_chi2_kernel(queries, mean)[:, 0] / 2)
    assert np.allclose(baselines.naive_vision(examples, queries), -euclidean_distances(queries, examples).min(1))
    assert np.allclose(baselines.nearest_neighbour(examples, queries), cosine_similarity(queries, examples).max(1))


def test_hedging_climbs_as_the_threshold_rises():
    taxonomy = Taxonomy.from_edges([("pug", "dog"), ("collie", "dog"), ("cat", "pet"), ("dog", "pet")])
    assert list(taxonomy.leaves) == ["pug", "collie", "cat"]
    examples = np.array([[0.9, 0.1, 0], [0.2, 0.5, 0.3]])  # pug 0.55, dog 0.85
    scores = baselines.hedging(taxonomy.membership, examples, np.array([[0.1, 0.2, 0.7]]))[0]
    thresholds = np.array(baselines.HEDGING_THRESHOLDS)
    assert np.allclose(scores, np.select([thresholds < 0.55, thresholds < 0.85], [0.1, 0.3], 1))
