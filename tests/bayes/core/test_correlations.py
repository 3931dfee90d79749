"""Effects that go together after a single bar, and their LKJ prior."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given, strategies
from numpyro.infer.util import log_density, log_likelihood
from scipy import stats

import bayes
from bayes.core import correlations
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from tests.bayes.enumeration import random_parameters, random_trials, random_world, study

SLOPES = "(1 + odd | participant)"
PAIR = "sigma_participant_cor[Intercept, odd]"


def matrix(pairs):
    lower = np.zeros((k := correlations.n_effects(len(pairs)), k))
    lower[np.tril_indices(k, -1)] = pairs
    return np.eye(k) + lower + lower.T


def design(n):
    return study(n).assign(
        odd=lambda rows: 1 * rows.trial.isin(["one", "three basic"]), x=lambda rows: rows.trial.str.len()
    )


@given(strategies.integers(2, 6), strategies.integers(0, 10**6))
def test_any_logits_give_a_correlation_matrix_with_those_partial_correlations(k, seed):
    logits = np.random.default_rng(seed).normal(0, 2, k * (k - 1) // 2)
    pairs = correlations.constrained(NUMPY, logits)
    for i, j, logit in zip(*np.tril_indices(k, -1), logits, strict=True):
        precision = np.linalg.inv(matrix(pairs)[np.ix_(kept := [i, j, *range(j)], kept)])
        assert -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]) == pytest.approx(np.tanh(logit / 2))
    np.testing.assert_allclose(correlations.unconstrained(NUMPY, pairs), logits, atol=1e-6)
    jacobian = (correlations.constrained(NUMPY, logits + 1e-6 * np.eye(len(logits))) - pairs) / 1e-6
    assert correlations.log_jacobian(NUMPY, logits) == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-3)


@pytest.mark.slow
def test_the_prior_is_numpyros_lkj():
    with jax.enable_x64(True):
        draws = np.asarray((ours := correlations.Correlations(4, 2.5)).sample(jax.random.key(0), (4000,)))
        theirs = jax.jit(dist.LKJ(4, 2.5).log_prob)(np.array([matrix(x) for x in draws[:5]]))
        np.testing.assert_allclose(jax.jit(ours.log_prob)(draws[:5]), theirs)
    assert all(stats.kstest(x, stats.beta(3.5, 3.5, -1, 2).cdf).pvalue > 0.001 for x in draws.T)


@pytest.mark.parametrize(
    ("formula", "pairs"),
    [
        (SLOPES, ["Intercept, odd"]),
        ("(odd + x | participant)", ["Intercept, odd", "Intercept, x", "odd, x"]),
        ("(0 + factor(odd) | participant)", ["factor(odd)[0], factor(odd)[1]"]),
        ("(1 + odd || participant)", []),
        ("(1 + odd || order/participant)", []),
        ("(1 | participant) + (0 + odd | participant)", []),
    ],
)
def test_a_single_bar_correlates_its_effects_and_no_others(model, formula, pairs):
    bound = BoundModel(model.replace(effects={"sigma": formula}), design(4), responses=False)
    assert [x for site in bound.population.sites if site.role == "cor" for x in bound.coords[site.dims[0]]] == pairs


@pytest.mark.slow
def test_both_back_ends_equal_enumeration_with_correlated_effects():
    pm = pytest.importorskip("pymc")
    rng = np.random.default_rng(2)
    world, p = random_world(rng, photos=False), random_parameters(rng)
    frame = random_trials(rng, world, 12).assign(age=lambda rows: rows.trial % 5)
    prior = {"sigma_participant_cor": dist.LKJ(3, 2.0)}
    model = world.model(effects={"sigma": "(order + age | participant)"}, effect_priors=prior, **p)
    z, sd, logits = rng.normal(size=(3, 3)), np.array([0.5, 0.8, 0.2]), np.array([1.0, -0.6, 0.4])
    values = {"sigma_participant_cor": (pairs := correlations.constrained(NUMPY, logits))}
    for at, name in enumerate(["sigma_participant", "sigma_order_participant", "sigma_age_participant"]):
        values |= {f"{name}_sd": sd[[at] if at == 1 else at], f"{name}_z": z[:, [at] if at == 1 else at]}
    effects, trial = z @ np.linalg.cholesky(np.outer(sd, sd) * matrix(pairs)).T, np.arange(12)
    p["sigma"] *= np.exp((effects[trial % 3] * np.column_stack([trial**0, trial % 2, trial % 5])).sum(axis=1))
    with jax.enable_x64(True):
        program = model.to_numpyro(frame)
        found, joint = jax.jit(
            lambda: (log_likelihood(program, values, batch_ndims=0), log_density(program, (), {}, values)[0])
        )()
    assert np.asarray(found["response"]).sum() == pytest.approx(
        world.log_likelihood(frame, "average", **p).sum(), rel=1e-9
    )

    theirs, share = (
        pm.model.transform.conditioning.remove_value_transforms(model.to_pymc(frame)),
        1 / (1 + np.exp(-logits)),
    )
    point = {name: x for name, x in values.items() if "_cor" not in name} | {"sigma_participant_cor_partial": share}
    jacobian = correlations.log_jacobian(NUMPY, logits) - np.log(share * (1 - share)).sum()
    assert theirs.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(float(joint) + jacobian, rel=1e-6)


@pytest.mark.slow
def test_a_correlation_is_recovered_saved_and_reported(taxonomy, tmp_path):
    model = bayes.GeneralizationModel(taxonomy, sigma=2, strength=0, lapse=0.02, effects={"sigma": SLOPES})
    values = {"sigma_participant_sd": 1, "sigma_odd_participant_sd": 1, "sigma_participant_cor": -0.7}
    fit = model.fit(model.simulate(design(100).assign(n_answers=20), values=values), draws=800, chains=2)
    row = fit.summary(0.99).loc[PAIR]
    assert row.lower < -0.7 < row.upper < -0.3
    fit.save(tmp_path / "fit.nc")
    again = bayes.load_fit(tmp_path / "fit.nc")
    assert again.summary().equals(fit.summary())
    assert "LKJ(2, 1)" in again.methods()
    mixed = again.draws.bound.population.varying_effects(NUMPY, again.reported.rows([7])[0])
    np.testing.assert_allclose(mixed["sigma_odd_participant"], again.posterior.sigma_odd_participant[0, 7])


def test_impossible_correlations_and_other_priors_are_refused(model):
    three = model.replace(sigma=3, lapse=0.1, effects={"sigma": "(odd + x | participant)"})
    sds = {f"sigma_{name}participant_sd": 1 for name in ("", "odd_", "x_")}
    with pytest.raises(ValueError, match="no effects can have the correlations"):
        three.simulate(design(4), values=sds | {"sigma_participant_cor": -0.9})
    with pytest.raises(ValueError, match=r"such as dist.LKJ\(3, 2.0\)"):
        three.replace(effect_priors={"sigma_participant_cor": dist.LKJ(2)}).to_numpyro(design(4), observed=False)
