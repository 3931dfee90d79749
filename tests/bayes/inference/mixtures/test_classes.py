"""Kinds of people, against their equation written out."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer import Predictive, log_likelihood
from scipy import special

import bayes
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.inference.batches import on_device
from bayes.inference.mixtures import label_switching, partition
from bayes.inference.samplers import density, nuts
from bayes.inference.samplers.reparameterization import Preconditioner
from experiments.study.reports import report_fit
from tests.bayes.enumeration import random_parameters, random_trials, random_world, study

LAPSES = {"careful": 0.02, "careless": 0.7}


@pytest.mark.slow
@pytest.mark.parametrize("decision", ["average", "sample"])
@settings(max_examples=2)
@given(seed=st.integers(0, 2**32 - 1), photos=st.booleans())
def test_classes_are_summed_out_with_shared_effects(decision, seed, photos):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos)
    frame, p = random_trials(rng, world, 9), random_parameters(rng)
    free = {"sigma": "infer", "lapse": "infer", "noise": "infer", "effects": {"sigma": "order"}}
    model = world.model(decision=decision, classes=3, by_class=["sigma", "lapse"], **p | free)
    values = {"sigma": rng.uniform(1, 9, 3), "lapse": rng.uniform(0.1, 0.5, 3), "noise": np.array(p["noise"])}
    values |= {"class_share": rng.dirichlet(np.ones(3)), "sigma_order": np.array([0.6])}
    by_class = [
        world.log_likelihood(frame, decision, **p | {"sigma": sigma * np.exp(0.6 * (np.arange(9) % 2)), "lapse": lapse})
        for sigma, lapse in zip(values["sigma"], values["lapse"], strict=True)
    ]
    expected = special.logsumexp(np.reshape(by_class, (3, 3, 3)).sum(axis=1), 0, values["class_share"][:, None])
    with jax.enable_x64(True):
        for given_here in ({}, {"response": frame.response.to_numpy()}):
            program = handlers.condition(model.to_numpyro(frame, observed=not given_here), given_here)
            found = jax.jit(lambda x, program=program: log_likelihood(program, x, batch_ndims=0)["response"])(values)
            np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.fixture(scope="module")
def mixed(taxonomy):
    """Simulated: every third of 60 people is careless."""
    design = study(60)
    careless = design.participant.str[1:].astype(int) % 3 == 0
    model = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1)
    careful, other = (model.replace(lapse=x).simulate(design).to_frame().response for x in LAPSES.values())
    return bayes.read_trials(design.assign(response=np.where(careless, other, careful)))


@pytest.fixture(scope="module")
def fit(taxonomy, mixed):
    return bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse="infer", classes=2).fit(mixed)


@pytest.fixture(scope="module")
def grid(fit, mixed):
    """The lapses and share of a grid with the careful class first, and (grid, class, person, trial) log likelihoods."""
    belief = np.exp(fit.model.replace(lapse=0, classes=1).log_likelihood(mixed, "answer").values)
    axes = np.linspace(0.002, 0.14, 24), np.linspace(0.4, 0.9, 24), np.linspace(0.35, 0.92, 24)
    low, high, share = (x.ravel() for x in np.meshgrid(*axes))
    by_lapse = {x: np.log((1 - x) * belief + x / 2).reshape(60, 4, 6).sum(axis=2) for x in (*axes[0], *axes[1])}
    logs = np.array([[by_lapse[a], by_lapse[b]] for a, b in zip(low, high, strict=True)])
    log_prior = 8 * np.log((1 - low) * (1 - high)) + np.log(share * (1 - share))
    return np.column_stack([low, high, share]), np.log([share, 1 - share]).T[..., None], logs, log_prior


@pytest.mark.slow
def test_the_posterior_memberships_and_loo_equal_quadrature(fit, grid):
    points, log_share, logs, log_prior = grid
    joint = log_share + logs.sum(axis=3)
    weights = special.softmax(log_prior + special.logsumexp(joint, axis=1).sum(axis=1))
    table = bayes.Fit(fit.draws, fit.draws).summary().loc[["lapse[1]", "lapse[2]", "class_share[1]"]]
    assert (abs(table["mean"] - weights @ points) < 0.15 * table["sd"]).all()
    np.testing.assert_allclose(fit.classes().T, np.tensordot(weights, special.softmax(joint, axis=1), 1), atol=0.01)
    given_the_rest = special.logsumexp(joint, axis=1)[..., None] - special.logsumexp(joint[..., None] - logs, axis=1)
    exact = -np.log(np.tensordot(weights, np.exp(-given_the_rest), 1)).sum()
    assert bayes.compare({"two": fit}).elpd["two"] == pytest.approx(exact, abs=0.3)


@pytest.mark.slow
def test_both_held_out_scores_equal_quadrature(fit, grid):
    _, log_share, logs, log_prior = grid
    fold, person = np.arange(1, 61) % 2, special.logsumexp(log_share + logs.sum(axis=3), axis=1)
    trial, expected = special.logsumexp(log_share[..., None] + logs, axis=1), np.zeros(2)
    for test in (fold == 0, fold == 1):
        weights = special.softmax(log_prior + person[:, ~test].sum(axis=1))
        expected += [np.log(np.tensordot(weights, np.exp(x[:, test]), 1)).sum() / 240 for x in (trial, person)]
    table = bayes.compare({"two": fit, "one": fit.model.replace(classes=1)}, fit.trials, method="kfold", folds=2)
    np.testing.assert_allclose(table.loc["two", ["per_trial", "per_trial_joint"]].astype(float), expected, atol=0.006)
    assert table.joint_behind.to_dict() == {"two": False, "one": True}


@pytest.mark.slow
def test_predictions_saving_and_the_report(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, fixed = bayes.load_fit(tmp_path / "fit.nc"), fit.model.replace(classes=1)
    xr.testing.assert_allclose(loaded.classes(), fit.classes())
    means = fit.posterior.mean(("chain", "draw"))
    own = np.array([fixed.replace(lapse=x).predict("dog1", "bus1").item() for x in means.lapse.values])
    for who, weights in (
        ("p3", fit.classes().sel(participant="p3")),
        ("p4", fit.classes().sel(participant="p4")),
        (None, means.class_share),
    ):
        assert loaded.predict("dog1", "bus1", participant=who).item() == pytest.approx(own @ weights.values, abs=0.01)
    report_fit(loaded).write(tmp_path / "report")
    assert pd.read_csv(tmp_path / "report/membership.csv").shape == (60, 3)
    assert (tmp_path / "report/classes.svg").exists()


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [{"explicit": True}, {}, {"decision": "sample"}])
def test_a_person_is_drawn_in_one_class_throughout(taxonomy, arguments):
    model = bayes.GeneralizationModel(
        taxonomy, guess="infer", lapse=1, classes=2, decision=arguments.get("decision", "average")
    )
    program = model.to_numpyro(study(200).query("trial != 'odd'"), observed=False, explicit="explicit" in arguments)
    values = {"guess": np.array([[1e-6, 1 - 1e-6]]), "class_share": np.array([[0.75, 0.25]])}
    by_person = np.reshape(Predictive(program, values)(jax.random.key(0))["response"], (200, -1)).mean(axis=1)
    assert set(by_person.tolist()) == {0, 1}
    assert by_person.mean() == pytest.approx(0.25, abs=0.1)


@pytest.mark.slow
def test_swapped_labels_are_undone(fit):
    swaps = np.random.default_rng(0).permuted(np.tile([0, 1], (4000, 1)), axis=1)
    swaps[:200] = [1, 0]
    population, values = fit.draws.bound.population, fit.draws.values
    restored = label_switching.relabelled(population, label_switching.permuted(population, values, swaps))
    np.testing.assert_array_equal(restored["lapse"], values["lapse"])


@pytest.fixture(scope="module")
def three(taxonomy, mixed):
    """The population of a model with three classes, and every way to label them."""
    free = dict.fromkeys(["sigma", "noise", "lapse", "guess"], "infer")
    model = bayes.GeneralizationModel(taxonomy, classes=3, by_class=["sigma", "lapse", "guess"], **free)
    return BoundModel(model, mixed).population, np.array(list(itertools.permutations(range(3))))


@given(seed=st.integers(0, 2**32 - 1))
def test_the_samplers_vector_takes_other_labels_as_its_values_do(three, seed):
    (population, orders), z = three, np.random.default_rng(seed).normal(size=12)
    with jax.enable_x64(True):
        own, swapped = (
            jax.device_get(density.variables(population, x))
            for x in (np.tile(z, (6, 1)), label_switching.Relabelling.by(population, orders).of(z))
        )
    for name, expected in label_switching.permuted(population, own, orders).items():
        np.testing.assert_allclose(swapped[name], expected)


@given(seed=st.integers(0, 2**32 - 1))
def test_a_point_counts_once_over_all_regions_and_all_its_labellings(three, seed):
    (population, orders), rng = three, np.random.default_rng(seed)
    modes = [Preconditioner.normal(rng.normal(size=12), np.diag(rng.lognormal(size=12))) for _ in range(2)]
    copies = label_switching.Relabelling.by(population, orders).of(rng.normal(size=12))
    regions = partition.shared_out(population, modes, rng.normal(size=2))
    assert sum(np.exp(region.log_weight(copies, NUMPY)).sum() for region in regions) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "sizes"), [(0, [400]), (8, [100, 300])])
def test_chains_that_keep_to_two_places_become_two_regions(fit, gap, sizes):
    chains = np.random.default_rng(0).normal(size=(4, 100, 3)) / 10
    chains[1, :, 0] += gap / 10
    with jax.enable_x64(True):
        posterior = on_device(fit.draws.bound.posterior)
        whole = partition.shared_out(
            posterior.population, [Preconditioner.normal(np.zeros(3), np.eye(3))], [np.log(400)]
        )
        targets, starts = partition.refit([nuts.Target(posterior, whole[0])], [chains])
    assert sorted(np.exp(region.log_mass) for region in partition.regions_of(targets)) == pytest.approx(sizes)
    assert len(starts) == 4 * len(sizes)


def test_bad_classes(model, trials):
    for arguments, message in [
        ({"classes": 0}, "whole number"),
        ({"classes": 2, "by_class": ["noise"]}, "'noise', which is not inferred"),
        ({"classes": 2, "sigma": 3, "lapse": 0.1}, "some parameter must differ"),
        ({"classes": 2, "effects": {"sigma": "(1 | participant)"}}, "both describe how people differ"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.replace(**arguments)
    with pytest.raises(ValueError, match="no participant column"):
        BoundModel(model.replace(classes=2), trials.to_frame().drop(columns=["participant", "trial"])).posterior  # noqa: B018
    with pytest.raises(ValueError, match="Use method='nuts'"):
        model.replace(classes=2).fit(trials, method="importance")


@pytest.mark.slow
def test_robust_intervals_hardly_widen_a_true_model_and_keep_the_shares_whole(fit):
    ratio = fit.posterior.std(("chain", "draw")) / fit.model_posterior.std(("chain", "draw"))
    assert all(((x > 0.97) & (x < 1.45)).all() for x in ratio.values())
    np.testing.assert_allclose(fit.posterior.class_share.sum("class"), 1)
