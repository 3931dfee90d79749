"""The benchmarks compare equal things. Nothing here depends on a time."""

import json

import numpy as np
import pytest

import bayes
from experiments import datasets
from experiments.run import main
from experiments.speed import contenders, samplers
from experiments.speed.workload import FREE, simulated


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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")
def test_the_model_written_directly_in_pymc_is_the_same_posterior(data):
    pytest.importorskip("pymc")
    study = datasets.load("lewis-frank-2018")
    model = bayes.GeneralizationModel(study.taxonomy, study.items, **FREE)
    density = samplers.direct_pymc(study).compile_logp(jacobian=False)

    def gap(**values):  # The binomial coefficients, which no parameter changes.
        point = {f"{name}_logodds__": np.log(x / (1 - x)) for name, x in values.items() if name != "sigma"}
        ours = model.replace(**values).log_likelihood(study.trials).sum().item()
        prior = sum(float(model.spec.free[name].log_prob(x)) for name, x in values.items())
        return density(point | {"sigma_log__": np.log(values["sigma"])}) - ours - prior

    first = gap(sigma=4.0, noise=0.01, lapse=0.1, guess=0.1)
    assert gap(sigma=30.0, noise=0.3, lapse=0.02, guess=0.7) == pytest.approx(first, abs=1e-3)


@pytest.mark.slow
def test_a_whole_job_runs_in_a_new_process(tmp_path):
    assert main(f"speed --parts reading --n-trials 2 --out {tmp_path}".split()) == 0
    (row,) = json.loads((tmp_path / "summary.json").read_text())["reading"]
    assert row["answers"] == 864
