"""The number needed for 80%, against the textbook formula for a z test."""

import numpy as np
import pytest
from scipy import stats

from bayes.workflow.power.sample_size import in_words, needed

SIZES = np.array([20, 40, 80, 160])


def z_test(sizes, effect):
    return stats.norm.cdf(effect * np.sqrt(sizes) - 1.96)


def test_the_interval_holds_the_true_number_in_about_95_of_100_curves():
    rng, truth = np.random.default_rng(0), ((1.96 + 0.8416) / 0.35) ** 2
    assert needed(SIZES, z_test(SIZES, 0.35), 10_000).participants == pytest.approx(truth, abs=1)
    assert needed(SIZES, z_test(SIZES, 0.35), 10_000, multiple=3).participants == 66
    found = np.array([needed(SIZES, rng.binomial(200, z_test(SIZES, 0.35)) / 200, 200) for _ in range(30)])
    assert ((found[:, 1] <= truth) & (truth <= found[:, 2])).sum() >= 27
    assert np.median(found[:, 2] / found[:, 1]) < 1.35


@pytest.mark.parametrize(
    ("sizes", "power", "advice"),
    [
        (SIZES, z_test(SIZES, 0.1), "add larger sizes"),
        (SIZES, [0.05, 0.04, 0.06, 0.05], "add larger sizes"),
        (SIZES, [0.60, 0.66, 0.69, 0.70], "add larger sizes"),
        (SIZES, [1, 1, 1, 1], "add smaller sizes"),
        ([40], [0.7], "add larger sizes"),
    ],
)
def test_a_number_far_from_the_simulated_sizes_is_refused(sizes, power, advice):
    assert needed(sizes, power, 200) is None
    assert advice in in_words(sizes, power, None)


def test_a_number_just_beyond_the_sizes_says_so():
    power = z_test(SIZES, 0.2)
    assert "outside the sizes that were simulated" in in_words(SIZES, power, needed(SIZES, power, 200))
