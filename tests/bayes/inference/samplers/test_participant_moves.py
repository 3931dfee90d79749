"""The Metropolis moves between NUTS's steps."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest

import bayes
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.posterior import Posterior
from bayes.inference.batches import on_device
from bayes.inference.samplers import density
from bayes.inference.samplers.centring import Centring
from bayes.inference.samplers.nuts import Target
from bayes.inference.samplers.participant_block import Block
from bayes.inference.samplers.participant_moves import Moves, Proposal
from bayes.inference.samplers.people import People
from bayes.inference.samplers.reparameterization import Warp
from bayes.inference.simulation.predictive import prior_draws
from tests.bayes.enumeration import study


@pytest.mark.slow
def test_the_moves_between_nuts_steps_leave_the_posterior_as_it_is(taxonomy):
    """A truth from the prior is a draw from the posterior of its own data, so a valid move keeps it one."""
    effects = {"sigma": "order + (1 | participant) + (1 | trial)", "lapse": "(1 + example_level | participant)"}
    model = bayes.GeneralizationModel(taxonomy, sigma="infer", noise=0.1, lapse="infer", effects=effects)
    bound, rng, n = (
        BoundModel(model, study(4).query("trial < 'three'"), responses=False),
        np.random.default_rng(0),
        1500,
    )
    truths, counts = prior_draws(bound, n, seed=0), []
    for truth in truths:
        yeses = bound.simulate(bound.population.theta(NUMPY, truth), rng)
        likelihood, _ = bound.tables.likelihood(yeses, bound.spec.family, in_logs=False)
        counts.append(likelihood.counts)
    with jax.enable_x64(True):
        problem = on_device(Posterior(bound.population, likelihood))
        stacked = {name: np.array([truth[name] for truth in truths]) for name in truths[0]}
        before = np.asarray(jax.jit(jax.vmap(partial(density.unconstrained, problem.population)))(stacked))
        persons = People.of(
            problem.population, ["sigma_participant", "lapse_participant", "lapse_example_level_participant"]
        )
        centring = on_device(Centring.of(problem, persons, before[:10]))
        moves = on_device(Moves(centring, Proposal.of(rng.normal(size=(30, *persons.own.shape)))))

        def move(z, counts, key):
            own = replace(problem, likelihood=replace(problem.likelihood, counts=counts))
            moved = centring.vector(moves(own, centring.standard(z), key))[0]
            return moved, density.potential(own, moved) - density.potential(own, z)

        after, gain = jax.jit(jax.vmap(move))(before, np.array(counts), jax.random.split(jax.random.key(0), n))
        (z, log_jacobian), jacobian = jax.jit(lambda x: (centring.vector(x), jax.jacfwd(centring.vector)(x)[0]))(
            jax.jit(lambda z: centring.standard(z))(before[0])
        )
    np.testing.assert_allclose(z, before[0], atol=1e-9)
    assert float(log_jacobian) == pytest.approx(np.linalg.slogdet(jacobian)[1])
    assert len(centring.crossed) == 1
    after, before = np.asarray(after)[:, persons.own.ravel()], before[:, persons.own.ravel()]
    assert (abs(after - before) > 1e-6).mean(axis=0).min() > 0.3
    changes = np.column_stack([after - before, after**2 - before**2, gain])
    assert (abs(changes.mean(axis=0)) < 4 * changes.std(axis=0) / n**0.5).all()


@pytest.mark.slow
@pytest.mark.parametrize("crossed", ["", " + (1 | trial)"])
def test_nuts_energy_is_the_posteriors_in_its_own_coordinates(taxonomy, crossed):
    """The Jacobian of the whole change of variables is found by automatic differentiation, under a strong warp."""
    model = bayes.GeneralizationModel(taxonomy, lapse="infer", effects={"sigma": "(1 | participant)" + crossed})
    bound, rng = BoundModel(model, study(4).assign(response=lambda rows: rows.index % 2)), np.random.default_rng(0)
    with jax.enable_x64(True):
        problem = on_device(bound.posterior)
        persons = People.of(problem.population, ["sigma_participant"])
        points = rng.normal(0, 0.5, (8, len(density.roles(problem.population))))
        centring = Centring.of(problem, persons, points)
        block, people = Block.of(centring, points), persons.own.ravel()
        warp = Warp(*np.outer([0.7, 0.1, 1], np.ones(len(block.shared))))
        block = block._replace(preconditioner=block.preconditioner._replace(warp=warp))
        target = Target(problem, block, Moves(centring, Proposal.of(points[:, persons.own])))

        def whole(both):
            held = jax.numpy.zeros_like(both).at[people].set(both[: len(people)])
            return centring.vector(block.vector(both[len(people) :], held))[0], held

        def gap(both):
            (z, held), jacobian = whole(both), jax.jacfwd(whole)(both)[0]
            expected = density.potential(problem, z) - jax.numpy.linalg.slogdet(jacobian)[1]
            return target.energy(held, both[len(people) :]) - expected

        gaps = jax.jit(jax.vmap(gap))(points)
    assert len(centring.crossed) == bool(crossed)
    assert np.ptp(gaps) < 1e-8
