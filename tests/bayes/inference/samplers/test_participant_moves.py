"""The Metropolis moves between NUTS's steps."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from numpyro.distributions import biject_to

import bayes
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.posterior import Posterior
from bayes.inference.batches import on_device
from bayes.inference.samplers import density, participant_moves
from bayes.inference.simulation.predictive import prior_draws
from tests.bayes.enumeration import study


@pytest.mark.slow
def test_the_moves_between_nuts_steps_leave_the_posterior_as_it_is(taxonomy):
    """A truth from the prior is a draw from the posterior of its own data, so a valid move keeps it one."""
    effects = {"sigma": "order + (1 | participant)", "lapse": "(1 + example_level | participant)"}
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
        sites = {name: np.array([truth[name] for truth in truths]) for name in truths[0]}
        before = np.hstack(
            [biject_to(problem.population.priors[name].support).inv(x).reshape(n, -1) for name, x in sites.items()]
        )

        moves = participant_moves.Moves.of(problem.population, rng.normal(size=(30, before.shape[1])))

        def move(z, counts, key):
            own = replace(problem, likelihood=replace(problem.likelihood, counts=counts))
            moved = moves(own, z, key)
            return moved, density.potential(own, moved) - density.potential(own, z)

        after, gain = jax.jit(jax.vmap(move))(before, np.array(counts), jax.random.split(jax.random.key(0), n))
    assert [trade.site for trade in moves.trades] == ["sigma_order", "sigma", "lapse"]
    assert (np.asarray(after) != before).mean(axis=0).min() > 0.5
    changes = np.column_stack([np.asarray(after) - before, np.asarray(after) ** 2 - before**2, gain])
    assert (abs(changes.mean(axis=0)) < 4 * changes.std(axis=0) / n**0.5).all()
