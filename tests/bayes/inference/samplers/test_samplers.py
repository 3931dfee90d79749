"""NUTS, importance sampling and the choice between them, against quadrature."""

import arviz as az
import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpyro.infer.util import log_density
from scipy import special, stats

import bayes
from bayes.core.arrays import double_precision
from bayes.core.bound import BoundModel
from bayes.inference import diagnostics
from bayes.inference.batches import on_device
from bayes.inference.samplers import density, importance, modes, nuts, optimization
from bayes.inference.samplers.reparameterization import Warp
from tests.bayes.enumeration import QUICK


@pytest.fixture(scope="module")
def by_nuts(model, trials):
    return model.fit(trials, method="nuts", intervals="model")


@pytest.fixture(scope="module")
def quadrature(model, trials):
    """Posterior means, standard deviations and the marginal likelihood, on a grid."""
    sigma, lapse = np.geomspace(0.8, 15, 70), np.linspace(0.001, 0.35, 70)
    log_prior = stats.lognorm.logpdf(sigma, 1.5, scale=12**0.5)[:, None] + stats.beta.logpdf(lapse, 1, 9)
    log_mass = bayes.sweep(model, trials, {"sigma": sigma, "lapse": lapse}) + log_prior
    log_mass += np.log(np.outer(np.gradient(sigma), np.gradient(lapse)))
    weights = log_mass.copy(data=special.softmax(log_mass))
    moments = {
        name: [weights[name].weighted(weights.sum(other)).mean(), weights[name].weighted(weights.sum(other)).std()]
        for name, other in (("sigma", "lapse"), ("lapse", "sigma"))
    }
    return pd.DataFrame(moments, ["mean", "sd"]).astype(float).T, special.logsumexp(log_mass)


@pytest.mark.slow
def test_nuts_and_importance_sampling_equal_quadrature(model, trials, by_nuts, quadrature):
    expected, evidence = quadrature
    quick = model.fit(trials, intervals="model", **QUICK)
    for table in (by_nuts.summary(), quick.summary()):
        assert (abs(table["mean"] - expected["mean"]) < 0.12 * expected["sd"]).all()
        np.testing.assert_allclose(table["sd"], expected["sd"], rtol=0.1)
    assert quick.info["log_marginal_likelihood"] == pytest.approx(evidence, abs=0.05)


def test_lapse_and_guess_together_equal_quadrature(model, trials):
    """Their posterior is a thin arc."""
    both = model.replace(sigma=3, guess="infer")
    grid = {"lapse": np.linspace(0.002, 0.4, 100), "guess": np.linspace(0.005, 0.995, 100)}
    log_prior = stats.beta.logpdf(grid["lapse"], 1, 9)[:, None] + stats.beta.logpdf(grid["guess"], 2, 2)
    log_mass = bayes.sweep(both, trials, grid).values + log_prior + sum(np.log(x[1] - x[0]) for x in grid.values())
    quick, weights = both.fit(trials, intervals="model", **QUICK), special.softmax(log_mass)
    assert quick.info["log_marginal_likelihood"] == pytest.approx(special.logsumexp(log_mass), abs=0.05)
    for name, other in (("lapse", 1), ("guess", 0)):
        found = quick.summary().loc[name]
        assert found["mean"] == pytest.approx(weights.sum(other) @ grid[name], abs=0.12 * found["sd"])


def test_a_search_that_ends_on_a_slope_adds_no_mode(model, trials, monkeypatch):
    monkeypatch.setitem(optimization.PRECISE, "maxiter", 4)
    monkeypatch.setattr(optimization, "WITHIN", 1e9)
    with double_precision():
        problem = on_device(BoundModel(model.replace(guess="infer"), trials).posterior)
        assert len(modes.find_modes(problem, np.random.default_rng(0))) == 1


@pytest.mark.slow
def test_a_refit_compiles_nothing_and_a_seed_repeats(model, trials, by_nuts):
    compiled = nuts._advance._cache_size()
    xr.testing.assert_identical(model.fit(trials, method="nuts").model_posterior, by_nuts.posterior)
    other = model.fit(model.replace(sigma=9, lapse=0.2).simulate(trials), seed=1, method="nuts")
    assert other.summary()["mean"]["sigma"] > by_nuts.summary()["upper"]["sigma"]
    assert nuts._advance._cache_size() == compiled
    assert not jax.config.jax_enable_x64


def test_a_proposal_that_misses_the_tails_is_mended(model, trials, quadrature, monkeypatch):
    adapted = importance._adapted

    def narrow(*arguments):
        part = adapted(*arguments).parts[0]
        student = stats.multivariate_t(part.student.loc, part.student.shape / 25, 500)
        return importance._Mixture([part._replace(student=student)], np.ones(1))

    monkeypatch.setattr(importance, "_adapted", narrow)
    fit, (expected, evidence) = model.fit(trials, intervals="model", **QUICK), quadrature
    assert fit.info["pareto_k"] < 0.7
    np.testing.assert_allclose(fit.summary()["sd"], expected["sd"], rtol=0.15)
    assert fit.info["log_marginal_likelihood"] == pytest.approx(evidence, abs=0.1)


def test_importance_sampling_says_when_it_fails(model, trials, monkeypatch):
    """A proposal far narrower than the posterior, and never adapted."""
    monkeypatch.setattr("bayes.inference.samplers.importance.ROUNDS", 0)
    narrow = stats.multivariate_t
    monkeypatch.setattr(stats, "multivariate_t", lambda centre, shape, _: narrow(centre, shape / 500, 500))
    with pytest.warns(UserWarning) as caught:
        model.fit(trials, **QUICK)
    assert "method='nuts'" in str(caught[0].message)


@pytest.mark.parametrize("k", [0.3, 1.0])
def test_pareto_k_is_the_tail_index_of_the_weights(k, fit):
    found = importance.smoothed(k * np.random.default_rng(0).exponential(size=100_000))[1]
    assert found == pytest.approx(k, abs=0.15)
    problems = diagnostics.problems(fit.summary(), xr.Dataset(), fit.info | {"pareto_k": found})
    assert ["cannot be trusted" in problem for problem in problems] == [True] * (k > 0.7)


def test_a_proposal_can_follow_the_thinnest_ridge():
    part = importance._Component.of(Warp(0, 0, 1), np.zeros(2), np.array([[20, 20], [20, 20 + 1e-12]]))
    assert np.isfinite(part.log_density(np.ones((1, 2))))


def test_the_limits_are_arvizs():
    assert [diagnostics.pareto_limit(n) for n in (100, 1000, 10_000)] == pytest.approx([0.5, 2 / 3, 0.7])
    table = pd.DataFrame({"r_hat": 1.0, "ess_bulk": 900, "ess_tail": 90}, ["sigma"])
    assert "down to 90" in diagnostics.problems(table, xr.Dataset(), {"draws": 1000, "chains": 4})[0]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_a_far_second_mode_gets_its_weight(taxonomy, method):
    peaks = dist.MixtureSameFamily(
        dist.Categorical(np.array([0.5, 0.5])), dist.LogNormal(np.array([1.2, 8.0]), np.array([0.1, 0.3]))
    )
    model = bayes.GeneralizationModel(taxonomy, sigma=peaks, lapse=0.2)
    frame = pd.DataFrame({"examples": "dog1", "query": "dog2", "response": [5], "n_answers": 10})
    grid = np.geomspace(1, 30_000, 800)
    weights = special.softmax(
        bayes.sweep(model, frame, {"sigma": grid}).values + np.asarray(peaks.log_prob(grid)) + np.log(grid)
    )
    assert 0.2 < weights[grid > 100].sum() < 0.8
    found = model.fit(frame, method=method).model_posterior.sigma
    assert (found > 100).mean() == pytest.approx(weights[grid > 100].sum(), abs=0.03)


def test_by_default_importance_sampling_is_chosen_and_arviz_finds_its_true_ess(fit):
    assert (fit.info["method"], fit.posterior.sizes["chain"]) == ("importance", 4)
    assert "by importance sampling" in repr(fit)
    found = az.ess(fit.model_posterior["sigma"].to_numpy(), method="mean")
    assert found == pytest.approx(fit.info["importance_ess"], rel=0.2)
    assert found < 0.9 * fit.posterior["sigma"].size


@pytest.mark.slow
def test_nuts_takes_over_where_importance_sampling_fails_and_says_so(model, trials, by_nuts, monkeypatch, capsys):
    monkeypatch.setattr(diagnostics, "pareto_limit", lambda n: -9)
    fit = model.fit(trials, intervals="model")
    assert (fit.info["method"], fit.problems()) == ("nuts", [])
    assert "so NUTS takes over" in capsys.readouterr().err
    np.testing.assert_allclose(fit.summary()["mean"], by_nuts.summary()["mean"], rtol=0.03)
    assert model.fit(trials, target_accept=0.95).info["method"] == "nuts"


@pytest.mark.slow
def test_the_samplers_density_is_that_of_the_program_that_users_get(model, trials):
    values = {"sigma": 2.0, "lapse": 0.2}
    with double_precision():
        found = density.potential(on_device(BoundModel(model, trials).posterior), np.log([2, 0.2 / 0.8]))
        for pointwise in (True, False):
            program = model.to_numpyro(trials, pointwise=pointwise)
            expected = jax.jit(lambda x, program=program: log_density(program, (), {}, x)[0])
            assert -found == pytest.approx(expected(values) + np.log(2 * 0.2 * 0.8))
