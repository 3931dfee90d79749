"""Large tables, which are gathered and applied in pieces or kept in single precision, against enumeration."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes.core.arrays import JAX, NUMPY
from bayes.core.bound import BoundModel
from bayes.inference.batches import on_device
from bayes.models.generalization.fast import chunks, factoring, hypothesis_sampling, photos
from tests.bayes.enumeration import random_parameters, random_trials, random_world
from tests.bayes.models.generalization.test_fast_path import many_sizes


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(chunks, "WHOLE", 0)
    monkeypatch.setattr(chunks, "CHUNK", 150)
    monkeypatch.setattr(photos, "CHUNK", 1)
    yield
    jax.clear_caches()


@pytest.mark.slow
@given(st.integers(1, 40), st.integers(1, 200))
@settings(max_examples=8)
def test_every_row_is_taken_once_and_in_order(n_rows, width):
    table, index = np.arange(7.0 * width).reshape(7, width), np.arange(2 * n_rows).reshape(n_rows, 2) % 7
    for ops in (NUMPY, JAX):
        found = chunks.in_chunks(
            ops, lambda x, y: (x * y).sum(axis=1), chunks.Gathered(table, index), np.ones((1, 1, 1))
        )
        np.testing.assert_array_equal(found, table[index].sum(axis=1))


@pytest.mark.slow
@given(st.integers(0, 2**32 - 1), st.booleans(), st.sampled_from(["average", "sample"]), st.sampled_from([2, 25]))
def test_the_likelihood_equals_enumeration(seed, with_photos, decision, n_examples):
    rng = np.random.default_rng(seed)
    world, p = random_world(rng, with_photos), random_parameters(rng)
    frame = random_trials(rng, world, 7, (1, n_examples))
    found = world.model(decision=decision, **p).log_likelihood(frame)
    np.testing.assert_allclose(found, world.log_likelihood(frame, decision, **p), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("decision", "n_examples"), [("average", 25), ("sample", 2)])
def test_gradients_equal_enumeration(monkeypatch, decision, n_examples):
    rng = np.random.default_rng(2)
    world, p = random_world(rng, photos=True, n_leaves=6), random_parameters(rng)
    frame = random_trials(rng, world, 30, (1, n_examples))
    model = world.model(decision=decision, **p | {"noise": "infer", "sigma": "infer"})
    if decision == "sample":
        shape = BoundModel(model, frame).likelihood.table.mass.shape
        monkeypatch.setattr(hypothesis_sampling, "WHOLE", np.prod(shape) // 2 - 1)
        assert BoundModel(model, frame).likelihood.table.recurring is not None
    point = {name: p[name] for name in ("noise", "sigma")}
    with jax.enable_x64(True):
        value, gradient = jax.value_and_grad(lambda x: model.compile(frame).log_prob(**x))(point)
    assert float(value) == pytest.approx(world.log_likelihood(frame, decision, **p).sum(), rel=1e-9)
    for name, x in point.items():
        up, down = (world.log_likelihood(frame, decision, **p | {name: x + step}).sum() for step in (1e-6, -1e-6))
        assert float(gradient[name]) == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-6)


def test_a_huge_table_is_kept_once_and_serves_on_both_sides_of_the_least_sigma(monkeypatch):
    for module, name in ((factoring, "WORTHWHILE"), (factoring, "HUGE"), (photos, "HUGE")):
        monkeypatch.setattr(module, name, 0)
    rng = np.random.default_rng(1)
    world = many_sizes(rng)
    frame, p = random_trials(rng, world, 4, (3,), negatives=False), {"noise": 0.1, "lapse": 0.1}
    model = world.model(sigma="infer", **p)
    cells = BoundModel(model, frame).likelihood.beliefs.joint[0]
    assert (cells.mass.dtype, cells.factored.table) == (np.float32, None)

    def expected(sigma):
        return world.log_likelihood(frame, sigma=sigma, **p).sum()

    with jax.enable_x64(True):
        compiled = model.compile(frame)
        function = jax.jit(jax.value_and_grad(lambda sigma: compiled.log_prob(sigma=sigma)))
        for sigma in (4.0, 200.0):
            value, slope = function(sigma)
            assert float(value) == pytest.approx(expected(sigma), rel=1e-6)
            assert float(slope) == pytest.approx((expected(sigma + 1e-4) - expected(sigma - 1e-4)) / 2e-4, rel=1e-3)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU has memory of its own")
def test_jax_uses_a_large_table_where_it_lies():
    table = chunks.empty((11_000_000,), np.float32)
    with jax.enable_x64(True):
        assert on_device(table).unsafe_buffer_pointer() == table.ctypes.data
