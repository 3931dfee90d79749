"""Bridge sampling, against known integrals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayes.inference.mixtures.mode_weights import bridged


@given(st.integers(0, 2**32 - 1), st.floats(-9000, 9000))
def test_it_finds_the_integral_of_a_skewed_density(seed, log_mass):
    rng, density, normal = np.random.default_rng(seed), stats.gumbel_r(), stats.norm(0.3, 1.5)
    points = density.rvs(2000, rng), normal.rvs(5000, rng)
    assert bridged(*(log_mass + density.logpdf(x) - normal.logpdf(x) for x in points)) == pytest.approx(
        log_mass, abs=0.04
    )
