"""Effects of conditions and of participants."""

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpyro.infer.util import log_likelihood
from scipy import special, stats

import bayes
from bayes.core.bound import BoundModel
from bayes.inference.intervals.marginal import marginal_log_likelihood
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

    draws = fit.model_posterior.isel(draw=slice(None, None, 10)).stack(sample=("chain", "draw"))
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
def test_a_persons_marginal_likelihood_equals_quadrature(fit):
    draws, rows = fit.draws, np.array([3, 900])
    found = marginal_log_likelihood(draws, rows)
    z = np.linspace(-6, 6, 241)
    for row, own in zip(rows, found, strict=True):
        values = {name: x[[row] * len(z)] for name, x in draws.values.items()}
        logs, which = draws.marginal(
            draws.bound.scores_taken("participant"), values | {"lapse_participant_z": np.tile(z, (16, 1)).T}
        )
        expected = special.logsumexp(logs[:, which] + stats.norm.logpdf(z)[:, None], axis=0) + np.log(z[1] - z[0])
        np.testing.assert_allclose(own, expected, atol=0.05)


@pytest.mark.slow
def test_robust_draws_keep_each_persons_effect_and_its_parts_consistent(fit):
    robust, own = fit.posterior, fit.model_posterior
    xr.testing.assert_allclose(
        robust.lapse_participant.median(("chain", "draw")), own.lapse_participant.median(("chain", "draw"))
    )
    np.testing.assert_allclose(robust.lapse_participant_sd * robust.lapse_participant_z, robust.lapse_participant)
    assert 1 <= (robust.lapse_participant.std() / own.lapse_participant.std()).round(6) < 1.3
