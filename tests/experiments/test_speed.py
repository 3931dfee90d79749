"""The benchmarks compare equal things. Nothing here depends on a time."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer.util import log_density
from scipy import special

import bayes
from experiments.run import main
from experiments.speed import contenders, peers, samplers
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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")
@pytest.mark.parametrize("job", ["shared", "people"])
def test_the_peers_sample_blickets_posterior(data, job):
    """Their log densities differ from ours only by the binomial coefficients."""
    pm = pytest.importorskip("pymc")
    model, trials = samplers.study(job, None, 0)
    counts, rng = samplers.counted(job, model, trials), np.random.default_rng(0)
    shared = {"sigma": 4.0, "noise": 0.01, "lapse": 0.1, "guess": 0.3}
    people, order = (
        {},
        pd.Index(sorted(set(trials.table["participant"]))).get_indexer(trials.table["participant"].unique()),
    )
    theirs = dict(shared)
    for name in ("sigma", "lapse") if job == "people" else ():
        theirs |= {f"{name}_participant_sd": 1.2, f"{name}_z": (z := rng.normal(size=len(counts.yeses)))}
        people |= {f"{name}_participant_sd": 1.2, f"{name}_participant_z": z[order]}
    columns = {name: np.reshape(x, (-1, 1)) if name.endswith("_z") else x for name, x in theirs.items()}
    with jax.enable_x64(True):
        ours = log_density(model.to_numpyro(trials, pointwise=False), (), {}, shared | people)[0]
        found = log_density(peers.numpyro_model, (job, counts), {}, columns)[0]
    n, k = counts.answers, counts.yeses
    expected = float(ours) - (np.log(n + 1) + special.betaln(k + 1, n - k + 1)).sum()
    plain = pm.model.transform.conditioning.remove_value_transforms(peers.pymc_model(job, counts))
    assert float(found) == pytest.approx(expected, abs=1e-3)
    assert plain.compile_logp(mode="FAST_COMPILE")(theirs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_a_whole_job_runs_in_a_new_process(tmp_path):
    assert main(f"speed --parts reading --n-trials 2 --out {tmp_path}".split()) == 0
    (row,) = json.loads((tmp_path / "summary.json").read_text())["reading"]
    assert row["answers"] == 864
