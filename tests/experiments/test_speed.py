"""The benchmarks compare equal things. Nothing here depends on a time."""

import numpy as np
import pytest

import bayes
from experiments.speed import contenders
from experiments.speed.workload import simulated


@pytest.fixture(scope="module")
def workload():
    edges = [(f"n{child}", f"n{(child - 1) // 3}") for child in range(1, 121)] + [("n0", "top")]
    return simulated(bayes.Taxonomy.from_edges(edges), 12, seed=0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")
@pytest.mark.parametrize("name", contenders.available())
def test_every_contender_gives_the_models_value_and_gradient(workload, name):
    def expected(sigma=20, noise=0.2):
        return workload.model(sigma=sigma, noise=noise).log_likelihood(workload.trials).sum().item()

    value, slopes = contenders.available()[name](workload, ["noise", "sigma"])(
        {"noise": np.float32(0.2), "sigma": np.float32(20)}
    )
    assert value == pytest.approx(expected(), rel=1e-5)
    assert slopes["sigma"] == pytest.approx((expected(sigma=20.01) - expected(sigma=19.99)) / 0.02, rel=1e-3)
    assert slopes["noise"] == pytest.approx((expected(noise=0.2001) - expected(noise=0.1999)) / 2e-4, rel=1e-3)
