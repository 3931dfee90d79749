"""Weak sampling, priors from features, choices and group means, against enumeration."""

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import stats

import bayes
from tests.bayes.enumeration import DEFAULTS, animals, random_parameters, random_trials, random_world, shown, study

seeds = st.integers(0, 2**32 - 1)
decisions = st.sampled_from(["average", "sample"])
PRIOR = "salience + colour + depth + log_size"


def featured(rng, photos, **size):
    """A world whose table has two more columns, and parameters for it."""
    world = random_world(rng, photos, **size)
    nodes = list(world.sets)
    salience, red = rng.normal(size=len(nodes)).round(), rng.permutation(len(nodes)) % 2
    salience[0] += 0.5
    world.edges["salience"] = world.edges.child.map(dict(zip(nodes, salience, strict=True)))
    world.edges["colour"] = world.edges.child.map(dict(zip(nodes, np.array(["blue", "red"])[red], strict=True)))
    parents = world.edges.groupby("child").parent.agg(list)

    def depth(node):
        return 0 if node == "top" else 1 + min(map(depth, parents[node]))

    world.features = {"weight_salience": salience, "weight_colour_red": red, "weight_log_size": np.log(world.size)}
    world.features["weight_depth"] = np.array([depth(node) for node in nodes])
    return world, random_parameters(rng) | {"weak": rng.random()} | {name: rng.normal() for name in world.features}


def choices(rng, world, n_trials=5):
    frame = random_trials(rng, world, n_trials, negatives=False)
    chosen = frame.groupby("trial").sample(1, random_state=rng).index
    return frame.assign(response=frame.index.isin(chosen).astype(int))


def chances(world, frame, decision, p):
    return np.concatenate([world.choice(list(rows.itertuples()), decision, **p) for _, rows in frame.groupby("trial")])


@pytest.mark.slow
@given(seeds, st.booleans(), decisions, st.sets(st.sampled_from(["exemplar", "lapse", "weak"])))
def test_weak_and_weights_equal_enumeration(seed, photos, decision, dropped):
    rng = np.random.default_rng(seed)
    world, p = featured(rng, photos)
    frame, p = random_trials(rng, world), p | dict.fromkeys(dropped, 0)
    model = world.model(decision=decision, prior=PRIOR, **p)
    np.testing.assert_allclose(model.log_likelihood(frame), world.log_likelihood(frame, decision, **p), rtol=1e-9)
    examples, negatives = shown(frame.iloc[0])
    expected = np.exp(world.log_posterior(examples, negatives, DEFAULTS | p))
    np.testing.assert_allclose(model.hypotheses(examples, negatives).sel(hypothesis=list(world.sets)), expected)


@pytest.mark.slow
@given(seeds, decisions)
def test_without_noise_the_tables_keep_only_what_fits_and_equal_enumeration(seed, decision):
    rng = np.random.default_rng(seed)
    world, p = featured(rng, photos=False)
    frame, p = random_trials(rng, world, negatives=False), p | {"noise": 0}
    found = world.model(decision=decision, prior=PRIOR, **p).log_likelihood(frame)
    np.testing.assert_allclose(found, world.log_likelihood(frame, decision, **p), rtol=1e-9)


@pytest.mark.parametrize(("photos", "fixed"), [(True, {"noise": 0.1, "strength": 1}), (False, {})])
def test_gradients_equal_enumeration(photos, fixed):
    rng = np.random.default_rng(1)
    world, p = featured(rng, photos, n_leaves=30)
    frame = random_trials(rng, world, 4, (2,), negatives=False)
    fixed = (
        fixed
        | {name: p[name] for name in ("lapse", "guess", "basic_bias", "weight_depth", "weight_log_size")}
        | {"exemplar": 0}
    )
    p = {name: value for name, value in p.items() if name not in fixed}
    compiled = world.model(prior=PRIOR, **dict.fromkeys(p, "infer"), **fixed).compile(frame)
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda p: compiled.log_prob(**p)))(p)
    for name, x in p.items():
        up, down = (world.log_likelihood(frame, **(fixed | p | {name: x + step})).sum() for step in (1e-6, -1e-6))
        assert float(gradient[name]) == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-6), name


def test_weak_at_1_is_no_size_principle(taxonomy, trials):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1)
    np.testing.assert_allclose(
        model.replace(weak=1).log_likelihood(trials), model.replace(strength=0).log_likelihood(trials)
    )
    with pytest.warns(UserWarning, match="weak=1 is the same as strength=0"):
        model.replace(weak="infer", strength="infer").to_numpyro(trials)
    with pytest.raises(ValueError, match="weak=0"):
        model.replace(weak=0.5).teacher(2)


def test_a_sweep_reaches_weak_and_the_weights(taxonomy, trials):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1, prior="depth")
    found = bayes.sweep(model, trials, {"weak": [0, 0.6], "weight_depth": [-1, 2]})
    for weak in (0, 0.6):
        expected = model.replace(weak=weak, weight_depth=2).log_likelihood(trials).sum()
        assert found.sel(weak=weak, weight_depth=2) == pytest.approx(expected)


@pytest.mark.slow
@given(seeds, st.booleans(), decisions, st.sets(st.sampled_from(["exemplar", "lapse", "noise"])))
def test_choices_equal_enumeration(seed, photos, decision, dropped):
    rng = np.random.default_rng(seed)
    world, p = featured(rng, photos)
    p |= (
        dict.fromkeys(dropped, 0)
        | {"guess": 0.5}
        | ({"exponent": rng.uniform(0.3, 4)} if decision == "average" else {})
    )
    frame, model = choices(rng, world), world.model(decision=decision, prior=PRIOR, family="choice", **p)
    expected = chances(world, frame, decision, p)
    np.testing.assert_allclose(np.exp(model.log_likelihood(frame)), expected[frame.response == 1], rtol=1e-9)
    first = frame[frame.trial == 0]
    np.testing.assert_allclose(model.predict(shown(first.iloc[0])[0], first["query"]), expected[: len(first)])


@pytest.mark.slow
def test_choices_are_drawn_at_their_chances_in_the_fast_and_the_explicit_form():
    decision = "sample"
    rng = np.random.default_rng(4)
    world, p = featured(rng, photos=False)
    frame, p = choices(rng, world, 3), p | {"guess": 0.5}
    model, expected = (
        world.model(decision=decision, prior=PRIOR, family="choice", **p),
        chances(world, frame, decision, p),
    )
    for explicit in (False, True):
        program = model.to_numpyro(frame, observed=False, explicit=explicit)
        drawn = np.asarray(jax.jit(Predictive(program, num_samples=600))(jax.random.key(0))["response"])
        assert (drawn @ pd.get_dummies(frame.trial).to_numpy(int) == 1).all()
        np.testing.assert_allclose(drawn.mean(axis=0), expected, atol=0.07)
        rule = "average" if explicit else decision
        program = model.replace(decision=rule).to_numpyro(frame, explicit=explicit)
        found = jax.jit(lambda program=program: log_density(program, (), {}, {})[0])()
        assert found == pytest.approx(np.log(chances(world, frame, rule, p)[frame.response == 1]).sum(), rel=1e-4)


def test_where_no_option_is_believed_in_the_choice_is_uniform_and_has_a_gradient():
    space = bayes.HypothesisSpace.from_sets({"ab": ["a", "b"], "a": ["a"], "cde": ["c", "d", "e"]})
    frame = bayes.read_trials(pd.DataFrame({"examples": "a", "options": ["c|d|e", "a|b|c"], "choice": ["d", "b"]}))
    model = bayes.GeneralizationModel(space, sigma=None, family="choice")
    assert np.exp(model.log_likelihood(frame)).values == pytest.approx([1 / 3, (1 / 3) / (1 + 1 / 3)])
    compiled = model.replace(exponent="infer", strength="infer").compile(frame)
    assert np.isfinite(jax.grad(lambda x: compiled.log_prob(exponent=x, strength=x))(1.5))


@pytest.mark.slow
def test_a_choice_study_is_recovered_compared_and_saved(taxonomy, tmp_path):
    design = study(150).query("query in ['dog1', 'dog3', 'cat1', 'bus1']")
    model = bayes.GeneralizationModel(taxonomy, sigma=4, noise=0.05, lapse=0.2, family="choice")
    trials = model.simulate(design, seed=1)
    fit = model.replace(sigma="infer", lapse="infer").fit(trials, method="importance")
    summary = fit.summary(0.99)
    assert ((summary.lower < [4, 0.2]) & (summary.upper > [4, 0.2])).all()
    rival = bayes.SimilarityModel(taxonomy, sensitivity="infer", lapse="infer", family="choice")
    table = bayes.compare({"Bayes": fit, "max": rival}, trials, sampler={"method": "importance"})
    assert table.index[0] == "Bayes"
    fit.save(tmp_path / "fit.nc")
    assert bayes.load_fit(tmp_path / "fit.nc").predict("dog1", ["dog2", "bus1"]).sum() == pytest.approx(1)
    counts = trials.to_frame().groupby(["examples", "query"]).response.agg(response="sum", n_answers="size")
    assert model.log_likelihood(counts.reset_index()).sum() == pytest.approx(model.log_likelihood(trials).sum())


@pytest.mark.slow
@given(seeds, st.booleans())
def test_means_are_normal_and_censored_at_the_ends(seed, photos):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos)
    frame, p = random_trials(rng, world, values=[1, 7, 2.2, 6.5]), random_parameters(rng)
    law = stats.norm(1 + 6 * world.p_yes(frame, **p), 6 / 5)
    expected = np.select(
        [frame.response == 1, frame.response == 7], [law.logcdf(1), law.logsf(7)], law.logpdf(frame.response)
    )
    found = world.model(family="mean", scale=(1, 7), precision=25, **p).log_likelihood(frame, by="answer")
    np.testing.assert_allclose(found, expected)


@pytest.mark.slow
def test_a_fit_to_means_says_what_they_cannot_show_and_allows_for_errors_that_go_together():
    space, rng = bayes.HypothesisSpace.intervals(range(30)), np.random.default_rng(0)
    design = pd.DataFrame(
        [(f"{x}|{x + 3}", query) for x in range(2, 24) for query in range(30)], columns=["examples", "query"]
    )
    model = bayes.GeneralizationModel(space, sigma=5, lapse=0.4, family="mean", scale=(0, 1), precision=900)
    means = model.simulate(design).to_frame()
    free = model.replace(sigma="infer", guess="infer", precision="infer")
    with pytest.warns(UserWarning, match="say nothing about individuals.*none of them is.$"):
        summary = free.fit(means, method="importance").summary(0.99)
    assert ((summary.lower < [5, 0.5, 900]) & (summary.upper > [5, 0.5, 900])).all()
    with pytest.warns(UserWarning, match="say nothing about individuals"):
        noisy = free.fit(
            means.assign(response=means.response + rng.normal(0, 0.02, 22).repeat(30)), method="importance"
        )
    assert (noisy.info["unit"], noisy.info["n_units"]) == ("set of examples", 22)
    assert noisy.posterior["guess"].std() > 1.5 * noisy.model_posterior["guess"].std()


@pytest.mark.slow
def test_weights_take_priors_effects_and_classes_and_are_saved(tmp_path):
    space = (tree := bayes.Taxonomy.read(animals())).with_features(
        pd.DataFrame({"salient": tree.ids.isin(["dog", "car"])}, tree.ids)
    )
    model = bayes.GeneralizationModel(space, sigma=4, noise=0.05, lapse=0.1, prior="salient", weight_salient=2)
    trials = model.simulate(study(80), seed=2)
    free = model.replace(weight_salient=dist.Normal(0, 5), effects={"weight_salient": "order"})
    summary = (fit := free.fit(trials, method="importance")).summary(0.99)
    assert summary.index.tolist() == ["weight_salient", "weight_salient_order[b]"]
    assert ((summary.lower < [2, 0]) & (summary.upper > [2, 0])).all()
    fit.save(tmp_path / "fit.nc")
    again = bayes.load_fit(tmp_path / "fit.nc")
    assert again.hypotheses("dog1", conditions={"order": "b"}).equals(fit.hypotheses("dog1", conditions={"order": "b"}))
    kinds = model.replace(weight_salient="infer", classes=2).to_numpyro(trials, observed=False)
    assert Predictive(kinds, num_samples=3)(jax.random.key(0))["weight_salient"].shape == (3, 2)
    assert "weight_salient" not in repr(model.replace(prior="depth"))


@pytest.mark.parametrize(
    ("arguments", "other"),
    [
        ({"prior": "size", "sigma": "infer"}, "sigma"),
        ({"prior": "log_size", "strength": "infer"}, "strength"),
        ({"prior": "log_size + I(2 * log_size)"}, "weight_log_size"),
    ],
)
def test_a_feature_that_does_what_another_parameter_does_is_named(taxonomy, trials, arguments, other):
    model = bayes.GeneralizationModel(taxonomy, lapse=0.1, noise=0.1, **arguments)
    with pytest.warns(UserWarning, match=f"cannot be told from {other}:"):
        model.to_numpyro(trials.select(trials.table.example_level != "one"))
    if other == "strength":
        model.to_numpyro(trials)  # With one example and with three, there is no warning.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": "gappy"}, "gappy has gaps.*'thing'"),
        ({"prior": "flat"}, "flat has one value"),
        ({"prior": "kind"}, r"one value.*space \+ other"),
        ({"prior": "deph"}, "no such feature.*depth"),
        ({"prior": "log(depth)"}, "not finite for 'thing'"),
        ({"prior": "np.load(depth)"}, "may hold features"),
        ({"prior": "depth", "weight_size": 1}, "no weight of.*weight_depth"),
        ({"family": "choice", "guess": "infer"}, "guess has no part"),
        ({"family": "mean"}, "needs scale"),
        ({"family": "mean", "scale": (0, 1), "decision": "sample"}, "Group means are averages"),
    ],
)
def test_bad_arguments_are_refused_by_cause(arguments, message):
    space = bayes.Taxonomy.read(animals().assign(gappy=np.arange(18), flat=1))
    space = space.with_features(pd.DataFrame({"flat": 1}, space.ids))
    with pytest.raises(ValueError, match=message):
        bayes.GeneralizationModel(space, **arguments)


def test_a_trial_with_two_choices_is_refused(taxonomy):
    frame = pd.DataFrame({"examples": ["dog1"], "queries": "dog2|dog3|cat1", "selected": "dog2|dog3"})
    with pytest.raises(ValueError, match="has 2 chosen"):
        bayes.GeneralizationModel(taxonomy, family="choice").log_likelihood(frame)
