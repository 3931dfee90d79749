"""One threshold for a whole trial, in similarity models and custom ones."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given, settings, strategies
from numpyro import handlers
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import stats

import bayes
from tests.bayes.enumeration import study

LINE = {str(x): [float(x)] for x in range(8)}


def closeness(rows):
    gap = (rows["query"].astype(float) - rows["examples"].astype(float)).abs().to_numpy()
    return lambda sensitivity: jnp.exp(-sensitivity * gap)


def by_integration(beliefs, chance):
    """``chance(covered)`` is each response's probability. It is constant between two beliefs."""
    edges = np.unique([0, 1, *beliefs])
    return sum((b - a) * chance(1.0 * (beliefs > (a + b) / 2)).prod() for a, b in itertools.pairwise(edges))


@settings(max_examples=12)
@given(strategies.integers(0, 10**6), strategies.booleans(), strategies.booleans())
def test_a_trials_score_equals_the_integral_over_its_threshold(seed, custom, rated):
    rng = np.random.default_rng(seed)
    trial = np.sort(rng.integers(4, size=14))
    frame = pd.DataFrame(
        {"trial": trial, "examples": rng.integers(8, size=4)[trial], "query": rng.integers(8, size=14)}
    )
    frame["response"] = rng.integers(4 if rated else 2, size=14)
    p = {
        "sensitivity": rng.uniform(0.1, 1),
        "lapse": rng.uniform(0.01, 0.5),
        "guess": 0.3,
        "exponent": rng.choice([1, 2.5]),
    }
    more = {"decision": "sample"} | ({"family": "rating", "scale": (0, 3), "precision": 4} if rated else {})
    model = bayes.CustomModel(closeness, **p, **more) if custom else bayes.SimilarityModel(LINE, **p, **more)
    for (_, rows), found in zip(frame.groupby("trial"), model.log_likelihood(frame).values, strict=True):
        b = np.exp(-p["sensitivity"] * abs(rows["query"] - rows.examples).to_numpy())

        def chance(covered, y=rows.response):
            yes = (1 - p["lapse"]) * covered + p["lapse"] * 0.3
            return stats.betabinom.pmf(y, 3, 4 * yes, 4 * (1 - yes)) if rated else stats.bernoulli.pmf(y, yes)

        sharpened = b ** p["exponent"] / (b ** p["exponent"] + (1 - b) ** p["exponent"])
        assert found == pytest.approx(np.log(by_integration(sharpened, chance)))


@pytest.mark.slow
def test_every_way_of_drawing_gives_the_patterns_that_the_likelihood_expects():
    model, n = bayes.CustomModel(closeness, sensitivity=0.4, lapse=0.1, decision="sample"), 3000
    design = pd.DataFrame({"trial": np.repeat(range(n), 3), "examples": 0, "query": [1, 2, 4] * n})
    patterns = design[:24].assign(response=np.ravel(list(itertools.product([0, 1], repeat=3))))
    expected = np.exp(model.log_likelihood(patterns).values)
    assert expected.sum() == pytest.approx(1)
    drawn = [model.simulate(design).to_frame().response.to_numpy()]
    for explicit in (False, True):
        program = model.to_numpyro(design, observed=False, explicit=explicit)
        drawn.append(np.asarray(jax.jit(Predictive(program, num_samples=1))(jax.random.key(0))["response"]))
    for responses in drawn:
        assert stats.chisquare(np.bincount(responses.reshape(n, 3) @ [4, 2, 1]), n * expected).pvalue > 0.001
    with jax.enable_x64(True):
        program = model.to_numpyro(patterns.drop(columns="response"), observed=False)
        site = handlers.trace(handlers.seed(program, 0)).get_trace()["response"]
        np.testing.assert_allclose(np.exp(site["fn"].log_prob(patterns.response.to_numpy())), expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")
def test_pymc_gives_the_same_density_and_gradient(taxonomy):
    pm = pytest.importorskip("pymc")
    fixed = bayes.SimilarityModel(taxonomy, rule="coverage", sensitivity=0.4, lapse=0.1, decision="sample")
    model, trials = fixed.replace(sensitivity="infer", alpha="infer"), fixed.simulate(study(3))
    point, theirs = (
        {"sensitivity": 0.5, "alpha": 0.7},
        pm.model.transform.conditioning.remove_value_transforms(model.to_pymc(trials)),
    )
    with jax.enable_x64(True):
        program = model.to_numpyro(trials)
        value, gradient = jax.jit(jax.value_and_grad(lambda x: log_density(program, (), {}, x)[0]))(point)
    assert theirs.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(float(value))
    np.testing.assert_allclose(
        theirs.compile_dlogp(mode="FAST_COMPILE")(point), [gradient[x] for x in ("alpha", "sensitivity")], rtol=1e-5
    )


@pytest.mark.slow
def test_the_rule_is_recovered_and_saved(taxonomy, tmp_path):
    truth = bayes.SimilarityModel(taxonomy, sensitivity=0.3, lapse=0.1, decision="sample")
    fit = truth.replace(sensitivity="infer", lapse="infer").fit(truth.simulate(study(40)))
    assert fit.summary(0.99).lower["sensitivity"] < 0.3 < fit.summary(0.99).upper["sensitivity"]
    fit.save(tmp_path / "fit.nc")
    again = bayes.load_fit(tmp_path / "fit.nc")
    assert "One threshold" in again.methods()
    table = bayes.compare({"together": again, "apart": fit.model.replace(decision="average")}, fit.trials)
    assert table.clearly_behind.to_dict() == {"together": False, "apart": True}


def test_what_has_no_whole_trials_is_refused():
    with pytest.raises(ValueError, match="nothing goes together"):
        bayes.SimilarityModel(LINE, decision="sample", family="choice")
    with pytest.raises(ValueError, match="Rename your parameter"):
        bayes.CustomModel(closeness, threshold=dist.Normal(0, 1), decision="sample")
    counts = pd.DataFrame({"examples": [0], "query": 1, "response": 3, "n_answers": 5})
    with pytest.raises(ValueError, match="hold counts"):
        bayes.SimilarityModel(LINE, decision="sample").log_likelihood(counts)
