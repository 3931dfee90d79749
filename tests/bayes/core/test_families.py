"""The families of responses."""

import numpy as np
import pytest
from scipy import integrate, stats

from bayes.core.arrays import NUMPY
from bayes.core.families import EDGE, Slider


def test_a_sliders_draws_next_to_an_end_are_scored_by_their_mass():
    slider, theta, p = Slider(0, 1), {"precision": np.array(5.0), "ends": np.array(0.2)}, 0.01

    def chance(value):
        return np.exp(slider.log_prob(NUMPY, theta, np.log(p), np.log1p(-p), np.array(value)))

    drawn = slider.draw(np.random.default_rng(0), theta, np.full(20_000, p), None)
    assert chance(EDGE) == pytest.approx(0.8 * stats.beta.cdf(EDGE, 5 * p, 5 * (1 - p)), rel=1e-6)
    assert chance(EDGE) == pytest.approx((drawn == EDGE).mean(), abs=0.01)
    between = integrate.quad(lambda x: chance(np.exp(x)) * np.exp(x), np.log(1.002 * EDGE), -1e-8)[0]
    assert chance(0.0) + chance(1.0) + chance(EDGE) + between == pytest.approx(1, abs=1e-4)
