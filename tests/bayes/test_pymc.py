import subprocess
import sys

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.infer.util import log_density

from bayes.model import priors
from tests.bayes.enumeration import random_parameters, random_trials, random_world

pm = pytest.importorskip("pymc")
pytestmark = pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")


@pytest.mark.parametrize(
    ("photos", "arguments"),
    [
        (False, {"effects": {"sigma": "order + (1 | participant)", "lapse": "(0 + order | participant)"}}),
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
    model = world.model(**dict.fromkeys(random_parameters(rng), "infer") | arguments)
    theirs, ours = (
        pm.model.transform.conditioning.remove_value_transforms(model.to_pymc(frame)),
        model.to_numpyro(frame),
    )
    point = {name: rng.uniform(0.55, 0.9, shape) for name, _, shape in model._bind(frame).prior.sites}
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


def test_every_prior_equals_its_twin():
    from bayes.model.pymc import TWINS, _twin

    for name, (_, *arguments) in TWINS.items():
        prior = getattr(dist, name)(*[0.3, 1.7, 2.2][: len(arguments)])
        kind, given = _twin("x", priors.encode(prior))
        found = pm.logp(kind.dist(**given), 0.6).eval(mode="FAST_COMPILE")
        assert found == pytest.approx(float(prior.log_prob(0.6)), rel=1e-4), name


@pytest.mark.filterwarnings("ignore:.*(disagree|few effective|fork):")
def test_both_backends_give_one_posterior(model, trials, fit):
    theirs, ours = model.fit(trials, backend="pymc", chains=2, progress=False).summary(), fit.summary()
    error = np.sqrt(sum(table.sd**2 / table.ess_bulk for table in (theirs, ours)))
    assert (abs(theirs["mean"] - ours["mean"]) < 4 * error).all()


def test_forked_chains_finish_on_grants_data_after_jax_has_started(data):
    code = f"""
import bayes, jax, pymc as pm
jax.numpy.ones((500, 500)).sum().block_until_ready()
free = dict.fromkeys(["sigma", "noise", "lapse", "guess"], "infer")
model = bayes.GeneralizationModel(bayes.Taxonomy.read({str(data / "grant-2019/taxonomy.csv")!r}), **free)
with model.to_pymc({str(data / "grant-2019/trials.csv.gz")!r}):
    result = pm.sample(300, tune=500, chains=2, cores=2, random_seed=0, progressbar=False)
print(result.posterior["lapse"].mean().item())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=900)
    assert float(printed.split()[-1]) == pytest.approx(0.240, abs=0.003)
