from dataclasses import replace

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpyro.distributions import biject_to
from numpyro.infer.util import log_likelihood
from scipy import special

import bayes
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.posterior import Posterior
from bayes.inference.samplers import participant_moves
from bayes.inference.batches import on_device
from bayes.inference.samplers import density
from bayes.inference.simulation.predictive import prior_draws
from tests.bayes.enumeration import random_parameters, random_trials, random_world, study


@pytest.mark.parametrize(("photos", "decision"), [(False, "average"), (False, "sample"), (True, "average")])
def test_effects_add_up_on_the_links_scale(photos, decision):
    rng = np.random.default_rng(1)
    world = random_world(rng, photos)
    frame, p = random_trials(rng, world, 12), random_parameters(rng)
    frame["age"] = frame.trial % 5
    effects = {"sigma": "order + (1 | participant)", "strength": "age", "noise": "(0 + age | participant)"}
    effects["lapse"] = "C(age)"
    values = {
        "sigma_order": np.array([0.7]),
        "sigma_participant_sd": 0.5,
        "sigma_participant_z": rng.normal(size=3),
        "strength_age": 0.2,
        "noise_age_participant_sd": 0.3,
        "noise_age_participant_z": rng.normal(size=3),
        "lapse_age": rng.normal(size=4),
    }
    numpyro_model = world.model(decision=decision, effects=effects, **p).to_numpyro(frame)
    with jax.enable_x64(True):
        found = jax.jit(lambda: log_likelihood(numpyro_model, values, batch_ndims=0)["response"].sum())()
    trial = np.arange(12)
    person, age = trial % 3, trial % 5
    p["sigma"] *= np.exp(0.7 * (trial % 2) + 0.5 * values["sigma_participant_z"][person])
    p["strength"] += 0.2 * age
    p["noise"] = special.expit(special.logit(p["noise"]) + 0.3 * values["noise_age_participant_z"][person] * age)
    p["lapse"] = special.expit(special.logit(p["lapse"]) + np.r_[0, values["lapse_age"]][age])
    assert float(found) == pytest.approx(world.log_likelihood(frame, decision, **p).sum(), rel=1e-9)


@pytest.fixture(scope="module")
def fit(taxonomy):
    """Simulated: sigma is 1 in order a and 4 in order b, and p1 answers at random."""
    people = []
    for number, (name, design) in enumerate(study(16).groupby("participant", sort=False)):
        own = {"sigma": {"a": 1, "b": 4}[design.order.iloc[0]], "lapse": 0.9 if name == "p1" else 0.03}
        repeated = pd.concat([design.assign(trial=design.trial + str(again)) for again in range(4)])
        people.append(bayes.GeneralizationModel(taxonomy, noise=0.1, **own).simulate(repeated, seed=number).to_frame())
    effects = {"sigma": "order", "lapse": "(1 | participant)"}
    model = bayes.GeneralizationModel(taxonomy, sigma="infer", noise=0.1, lapse="infer", effects=effects)
    return model.fit(pd.concat(people), target_accept=0.95)


@pytest.mark.slow
def test_effects_are_recovered_under_their_names(fit):
    table = fit.summary(0.99)
    assert table.index.tolist() == ["sigma", "lapse", "sigma_order[b]", "lapse_participant_sd"]
    assert table.lower["sigma_order[b]"] < np.log(4) < table.upper["sigma_order[b]"]
    assert table.lower["sigma_order[b]"] > 0.5
    assert fit.posterior.lapse_participant.mean(("chain", "draw")).idxmax().item() == "p1"


@pytest.mark.slow
def test_predictions_for_conditions_and_participants(fit, tmp_path):
    def predicted(one, **whom):
        return one.predict("dog1", ["dog2", "bus1"], **{"conditions": {"order": "b"}} | whom)

    draws = fit.posterior.isel(draw=slice(None, None, 20)).stack(sample=("chain", "draw"))
    sigmas = draws.sigma * np.exp(draws.sigma_order[0])
    lapses = special.expit(special.logit(draws.lapse) + draws.lapse_participant.sel(participant="p1"))
    singly = [
        fit.model.replace(sigma=sigma, lapse=lapse, effects={}).predict("dog1", ["dog2", "bus1"])
        for sigma, lapse in zip(sigmas.values, lapses.values, strict=True)
    ]
    np.testing.assert_allclose(predicted(fit, participant="p1"), np.mean(singly, axis=0), atol=0.01)
    known, new = predicted(fit, participant="p3"), predicted(fit)
    assert (new.upper - new.lower)[1] > 2 * (known.upper - known.lower)[1]
    assert predicted(fit, conditions={"order": "a"})[0] < new[0] - 0.1
    with pytest.warns(UserWarning, match="no participant 'p99'"):
        xr.testing.assert_equal(predicted(fit, participant="p99"), new)
    fit.save(tmp_path / "fit.nc")
    xr.testing.assert_allclose(predicted(bayes.load_fit(tmp_path / "fit.nc"), participant="p3"), known)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (None, "depends on order"),
        ({"order": "c"}, "no order 'c'"),
        ({"order": "a", "x": 1}, "No effect depends on 'x'"),
    ],
)
def test_bad_conditions(fit, conditions, message):
    with pytest.raises(ValueError, match=message):
        fit.predict("dog1", "dog2", conditions=conditions)


def test_the_reference_level_and_effect_priors_are_the_users(model, trials):
    frame = trials.to_frame()
    ordered = frame.assign(order=pd.Categorical(frame.order, ["b", "a"]))
    for formula, source in (("order", ordered), ("T(order, ref='b')", frame)):
        bound = BoundModel(
            model.replace(effects={"sigma": formula}, effect_priors={"sigma_order": dist.Normal(3, 1)}), source
        )
        assert bound.effects.coords == {"sigma_order_contrast": ["a"]}
        assert bound.population.priors["sigma_order"].mean == 3


def test_a_stray_word_among_numbers_is_pointed_out(model, trials):
    frame = trials.to_frame()
    frame["age"] = frame.participant.str[1:].replace("7", "adult")
    with pytest.warns(UserWarning, match="taken as a factor because of 'adult'"):
        model.replace(effects={"sigma": "age"}).to_numpyro(frame)


def test_a_missing_condition_drops_no_trial_in_silence(model, trials):
    frame = trials.to_frame()
    with pytest.raises(ValueError, match="order is missing in 4 trials"):
        model.replace(effects={"sigma": "order"}).fit(frame.assign(order=frame.order.mask(frame.participant == "p2")))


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

        moves = participant_moves.Moves.of(problem.population, rng.normal(size=(30, before.shape[1])), rng)

        def move(z, counts, key):
            own = replace(problem, likelihood=replace(problem.likelihood, counts=counts))
            moved = participant_moves.move(own, moves, z, key)
            return moved, density.potential(own, moved) - density.potential(own, z)

        after, gain = jax.jit(jax.vmap(move))(before, np.array(counts), jax.random.split(jax.random.key(0), n))
    assert [trade.site for trade in moves.trades] == ["sigma_order", "sigma", "lapse"]
    assert (np.asarray(after) != before).mean(axis=0).min() > 0.5
    changes = np.column_stack([np.asarray(after) - before, np.asarray(after) ** 2 - before**2, gain])
    assert (abs(changes.mean(axis=0)) < 4 * changes.std(axis=0) / n**0.5).all()
