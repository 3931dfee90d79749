"""The model in PyMC, against the same in NumPyro."""

import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
import xarray as xr
from numpyro.infer import Predictive
from numpyro.infer.util import log_density, log_likelihood

import bayes
from bayes.core import priors
from bayes.core.bound import BoundModel
from bayes.inference.export import as_arviz
from tests.bayes.enumeration import random_parameters, random_trials, random_world, study

pm = pytest.importorskip("pymc")
pytestmark = pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("photos", "arguments"),
    [
        (False, {"effects": {"sigma": "order + (1 | participant)", "lapse": "(0 + order || participant)"}}),
        (False, {"decision": "sample", "effects": {"exemplar": "order"}}),
        (
            False,
            {
                "lapse": 0,
                "guess": 0.5,
                "sigma": dist.LogUniform(0.5, 50),
                "strength": dist.TruncatedNormal(1, 1, low=0),
            },
        ),
        (True, {"family": "rating", "scale": (0, 4)}),
        (False, {"family": "mean", "scale": (0, 4), "weak": "infer", "strength": 0.8, "prior": "depth", "exponent": 2}),
        (True, {"family": "choice", "guess": 0.5, "decision": "sample"}),
        (False, {"family": "choice", "guess": 0.5, "exponent": "infer"}),
        (True, {"family": "rating", "scale": (0, 4, 0), "decision": "sample"}),
    ],
)
def test_log_density_and_gradient_equal_numpyros(photos, arguments):
    import pytensor

    rng = np.random.default_rng(5)
    world = random_world(rng, photos)
    frame = random_trials(rng, world, 6, (3,), negatives=not photos, values=range(5 if "scale" in arguments else 2))
    if "lapse" in arguments:
        frame["response"] = 1
    if arguments.get("family") == "choice":
        frame["response"] = 1 - frame["trial"].duplicated()
    model = world.model(**dict.fromkeys(random_parameters(rng), "infer") | arguments)
    theirs, ours = (
        pm.model.transform.conditioning.remove_value_transforms(model.to_pymc(frame)),
        model.to_numpyro(frame),
    )
    point = {site.name: rng.uniform(0.55, 0.9, site.shape) for site in BoundModel(model, frame).population.sites}
    logp = theirs.logp()
    mode = pytensor.compile.mode.Mode("py", "fast_compile")
    function = pytensor.function(theirs.value_vars, [logp, *pytensor.grad(logp, theirs.value_vars)], mode=mode)
    with np.errstate(all="ignore"):
        value, *slopes = function(**point)
    with jax.enable_x64(True):
        expected, gradient = jax.jit(jax.value_and_grad(lambda x: log_density(ours, (), {}, x)[0]))(point)
    assert value == pytest.approx(float(expected), rel=1e-6)
    for variable, slope in zip(theirs.value_vars, slopes, strict=True):
        np.testing.assert_allclose(slope, gradient[variable.name], rtol=1e-5, atol=1e-6, err_msg=variable.name)
    if "sigma" in model.effects:
        assert list(theirs.named_vars_to_dims["sigma_participant"]) == ["participant"]


@pytest.mark.slow
def test_every_prior_equals_its_twin():
    from bayes.core.programs.in_pymc import TWINS, _twin

    for name, (_, *arguments) in TWINS.items():
        if name == "Dirichlet":  # Held to NumPyro's with the classes.
            continue
        prior = getattr(dist, name)(*[0.3, 1.7, 2.2][: len(arguments)])
        kind, given = _twin("x", priors.encode(prior))
        found = pm.logp(kind.dist(**given), 0.6).eval(mode="FAST_COMPILE")
        assert found == pytest.approx(float(prior.log_prob(0.6)), rel=1e-4), name


@pytest.mark.slow
@pytest.mark.usefixtures("interpreted")
@pytest.mark.filterwarnings("ignore:.*(disagree|few effective|fork):")
def test_both_backends_give_one_posterior(model, trials, fit):
    theirs, ours = model.fit(trials, backend="pymc", chains=1, draws=250, warmup=100).summary(), fit.summary()
    error = np.sqrt(sum(table.sd**2 / table.ess_bulk for table in (theirs, ours)))
    assert (abs(theirs["mean"] - ours["mean"]) < 4 * error).all()


@pytest.mark.slow
def test_forked_chains_finish_on_grants_data_after_jax_has_started(data):
    code = f"""
import bayes, jax, pymc as pm
jax.numpy.ones((500, 500)).sum().block_until_ready()
free = dict.fromkeys(["sigma", "noise", "lapse", "guess"], "infer")
model = bayes.GeneralizationModel(bayes.Taxonomy.read({str(data / "grant-2019/taxonomy.csv")!r}), **free)
with model.to_pymc({str(data / "grant-2019/trials.csv.gz")!r}):
    step = pm.NUTS(max_treedepth=3, early_max_treedepth=3)
    result = pm.sample(10, tune=20, step=step, chains=2, cores=2, random_seed=0, progressbar=False)
print(result.posterior["lapse"].size)
"""
    uncompiled = os.environ | {"PYTENSOR_FLAGS": "mode=FAST_COMPILE,cxx="}
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, timeout=900, env=uncompiled).split()[-1]
        == "20"
    )


@pytest.fixture
def interpreted():
    import pytensor

    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), np.errstate(all="ignore"):
        yield


@pytest.mark.slow
@pytest.mark.usefixtures("interpreted")
@pytest.mark.filterwarnings("ignore:Numba will use object mode")
@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        {"effects": {"sigma": "order"}, "classes": 2},
        {"decision": "sample", "family": "rating", "scale": (0, 4), "precision": 5},
    ],
)
def test_pymcs_own_tools_draw_and_score_the_responses(model, arguments, explicit):
    model = model.replace(exemplar=0.3, **arguments)
    truth = model.replace(sigma=3, lapse=0.1, effects={}, classes=1)
    trials = truth.simulate(study(6))
    with model.to_pymc(trials, explicit=explicit) as theirs:
        prior = pm.sample_prior_predictive(200, random_seed=0)
        draws = xr.Dataset(dict(prior["prior"].data_vars))
        result = as_arviz({"posterior": draws})
        again = pm.sample_posterior_predictive(result, random_seed=0, progressbar=False)
        scores = pm.compute_log_likelihood(result, progressbar=False)["log_likelihood"]["response"].values[0]
    assert ("hypothesis" in draws) == (explicit and model.decision == "sample")
    values = {name: x.values[0] for name, x in draws.items()}
    with jax.enable_x64(True):
        expected = log_likelihood(model.to_numpyro(trials, explicit=explicit), values)["response"]
        ours = Predictive(model.to_numpyro(trials, observed=False), values)(jax.random.key(0))["response"]
    np.testing.assert_allclose(scores, expected, rtol=1e-6)
    for drawn in (prior["prior_predictive"], again["posterior_predictive"]):
        by_cell = [
            np.reshape(x, (-1, 24)) / (4 if model.scale else 1) for x in (drawn["response"].values, np.asarray(ours))
        ]
        np.testing.assert_allclose(by_cell[0].mean(axis=0), by_cell[1].mean(axis=0), atol=0.06)
    pytest.importorskip("graphviz")
    assert "lapse -> response" in pm.model_to_graphviz(theirs).source


@pytest.mark.parametrize("decision", ["average", "sample"])
def test_pymc_scores_other_responses_than_the_observed(taxonomy, decision):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.2, exemplar=0.3, decision=decision)
    other = model.simulate(study(2), seed=5)
    found = pm.logp(model.to_pymc(study(2), observed=False)["response"], other.to_frame().response.to_numpy())
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found.eval(mode="FAST_COMPILE"), model.log_likelihood(other))


@pytest.mark.parametrize("rule", ["max", "sum", "prototype", "coverage"])
def test_similarity_models_go_to_pymc(taxonomy, trials, rule):
    model = bayes.SimilarityModel(taxonomy, rule=rule, sensitivity="infer", exponent=1.5, lapse=0.1)
    theirs = model.to_pymc(trials)
    with np.errstate(all="ignore"):
        found = theirs.logp(theirs.observed_RVs).eval({theirs.value_vars[0]: np.log(0.4)}, mode="FAST_COMPILE")
    assert found == pytest.approx(model.replace(sensitivity=0.4).log_likelihood(trials).sum().item())


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_without_fork_the_chains_run_in_turn_so_that_a_script_is_not_run_again(model, trials, system, monkeypatch):
    from bayes.inference.samplers import with_pymc

    def stop(*_, **arguments):
        raise InterruptedError(f"cores={arguments.get('cores')}")

    monkeypatch.setattr(with_pymc, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(pm, "sample", stop)
    with pytest.raises(InterruptedError, match="cores=1"):
        model.fit(trials, backend="pymc")
