import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayes
from experiments.aubret import context_generalization
from experiments.aubret.intervals import over_seeds

CONTEXTS = dict(zip("abcdefgh", "XXXXYYYY", strict=True))
FLAT = bayes.Taxonomy.from_edges([(category, "thing") for category in CONTEXTS])


def test_a_taxonomy_that_ties_all_queries_scores_the_base_rate():
    assert context_generalization(FLAT, CONTEXTS) == pytest.approx(2 / 6)


def test_clusters_help_only_if_they_are_the_contexts():
    def joined(groups):
        return bayes.cluster_hypotheses(dict(zip(CONTEXTS, np.eye(2)[groups], strict=True)), FLAT)

    assert context_generalization(joined([0, 0, 0, 0, 1, 1, 1, 1]), CONTEXTS) == 1
    assert context_generalization(joined([0, 1, 0, 1, 0, 1, 0, 1]), CONTEXTS) == pytest.approx(2 / 6)


def test_contexts_of_two_leave_nothing_to_find():
    with pytest.raises(ValueError, match="three categories"):
        context_generalization(FLAT, dict(zip("abcd", "XXYY", strict=True)))


def test_intervals_are_students_over_the_seeds_that_ran():
    values = xr.DataArray([[0.5, 0.6, 0.9], [0.2, np.nan, np.nan], [np.nan] * 3], dims=("layer", "seed"))
    table = over_seeds(values)
    expected = stats.ttest_1samp([0.5, 0.6, 0.9], 0).confidence_interval()
    np.testing.assert_allclose(table[["low", "high"]], [expected, [np.nan, np.nan]])
    assert table["n_seeds"].tolist() == [3, 1]
