"""Preconditioners, against JAX's derivatives and distributions that are known."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayes.core.arrays import double_precision
from bayes.inference.samplers.reparameterization import Preconditioner, Warp

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS)
def test_a_warp_has_the_inverse_and_the_derivatives_that_jax_finds(seed):
    rng = np.random.default_rng(seed)
    warp, z = Warp(rng.uniform(-0.97, 0.97, 5), rng.normal(size=5), rng.lognormal(size=5)), 5 * rng.normal(size=5)
    np.testing.assert_allclose(warp.back(warp.forward(z)), z, atol=1e-9)
    with double_precision():
        np.testing.assert_allclose(jax.grad(lambda x: warp.forward(x).sum())(z), warp.derivative(z))
        np.testing.assert_allclose(jax.grad(lambda x: jax.numpy.log(warp.derivative(x)).sum())(z), warp.curvature(z))


@given(SEEDS)
def test_gradients_at_any_points_give_a_normal_distributions_covariance(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(3, 3)) + 3 * np.eye(3)
    covariance, z = root @ root.T, 4 * rng.uniform(-1, 1, (600, 3))
    frame = Preconditioner.normal(np.zeros(3), covariance + np.eye(3)).fitted(z, -np.linalg.solve(covariance, z.T).T)
    axes = frame.axes / frame.warp.derivative(z.mean(axis=0))[:, None]
    np.testing.assert_allclose(axes @ axes.T, covariance, atol=0.1 * covariance.max())


def test_a_ridge_that_logs_have_bent_is_straightened():
    """Two positive numbers whose sum is well known."""
    truth = stats.multivariate_normal([1, 1], 0.06 * np.array([[1, -0.995], [-0.995, 1]]))
    z = np.log(x := truth.rvs(300, np.random.default_rng(0)))
    scores, log_density = 1 - x * np.linalg.solve(truth.cov, (x - 1).T).T, truth.logpdf(x) + z.sum(axis=1)
    straight = Preconditioner.normal(z.mean(axis=0), np.cov(z.T))
    assert np.mean(log_density - straight.log_density(z)) > 1
    assert np.mean(log_density - straight.fitted(z, scores).log_density(z)) == pytest.approx(0, abs=0.05)


def test_points_without_a_gradient_change_nothing():
    frame = Preconditioner.normal(np.zeros(2), np.eye(2))
    assert frame.fitted(np.ones((5, 2)), np.full((5, 2), np.nan)) is frame
