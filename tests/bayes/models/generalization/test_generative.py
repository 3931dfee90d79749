"""The generative model against enumeration, and every other path against the generative model."""

import itertools
import warnings
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, SVI, DiscreteHMCGibbs, Predictive, Trace_ELBO, log_likelihood
from numpyro.infer.autoguide import AutoNormal
from numpyro.infer.util import log_density
from scipy import special, stats

import bayes
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.models.generalization import generative
from tests.bayes.enumeration import (
    DEFAULTS,
    World,
    animals,
    random_parameters,
    random_trials,
    random_world,
    shown,
    study,
)

seeds = st.integers(0, 2**32 - 1)
FAMILIES = [{}, {"scale": (1, 5, 1), "precision": 6}, {"scale": (1, 5, 0), "precision": 6, "ends": 0.3}]


@pytest.fixture
def exact():
    with jax.enable_x64(True):
        yield


def family(rated):
    return rated | {"family": "rating"} if rated else {}


@pytest.mark.slow
@pytest.mark.usefixtures("exact")
@settings(max_examples=4)
@given(seeds, st.booleans())
def test_enumerating_the_teacher_gives_the_posterior_over_hypotheses(seed, photos):
    rng = np.random.default_rng(seed)
    drawn = random_world(rng, photos, n_leaves=4)
    world = World(drawn.edges.assign(size=np.nan), drawn.percepts)
    p = random_parameters(rng) | {"strength": 1}
    model = world.model(**p | {"sigma": "infer", "noise": "infer"})
    names, label = np.array(list(world.photos) or model.space.leaves), rng.integers(0, 4, 2)
    assert not photos or np.ptp(world.percepts.sum("item").values) > 0.01

    def density(values):
        sites = {"concept": values[0], "leaf": values[1:3], "seen": values[3:], "label": label}
        return log_density(model.teacher(2), (), {}, sites | {"sigma": p["sigma"], "noise": p["noise"]})[0]

    every = np.array(list(itertools.product(range(len(model.space)), *[range(4)] * 4)))
    found = special.softmax(special.logsumexp(jax.jit(jax.vmap(density))(every).reshape(len(model.space), -1), axis=1))
    np.testing.assert_allclose(found, world.model(**p).hypotheses(names[label]).sel(hypothesis=model.space.ids))
    by_sets = pd.Series(np.exp(world.log_posterior(names[label], [], DEFAULTS | p)), list(world.sets))
    np.testing.assert_allclose(found, by_sets[model.space.ids])


@pytest.mark.slow
@pytest.mark.usefixtures("exact")
def test_numpyro_enumerates_the_teacher(taxonomy):
    funsor = pytest.importorskip("numpyro.contrib.funsor")
    model, label = (
        bayes.GeneralizationModel(taxonomy, sigma=4, noise=0.3),
        taxonomy.leaves.get_indexer(["dog1", "dog2"]),
    )
    lesson = funsor.config_enumerate(handlers.condition(model.teacher(2), {"label": label}))

    def concept(key):
        solved = funsor.infer_discrete(lesson, first_available_dim=-2, rng_key=key)
        return handlers.trace(solved).get_trace()["concept"]["value"]

    drawn = np.ravel(jax.jit(jax.vmap(concept))(jax.random.split(jax.random.PRNGKey(0), 4000)))
    expected = model.hypotheses(["dog1", "dog2"]).sel(hypothesis=taxonomy.ids)
    np.testing.assert_allclose(np.bincount(drawn, minlength=len(taxonomy)) / 4000, expected, atol=0.025)


def test_the_teacher_refuses_by_cause(taxonomy):
    sized = bayes.HypothesisSpace.from_sets({"a": [1, 2]}, size={"a": 9})
    for model, cause in [
        (bayes.GeneralizationModel(taxonomy, strength="infer"), "strength=1"),
        (bayes.GeneralizationModel(sized), "sizes of its own"),
        (bayes.GeneralizationModel(taxonomy, {"rex": "dog"}), "'rex' is labelled with an inner node"),
        (bayes.GeneralizationModel(taxonomy, effects={"sigma": "order"}), "effects"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.teacher(3)


def summed_out(program, values, n_hypotheses, trial):
    """Each trial's log probability in the explicit program, with its discrete sites enumerated here."""
    n = trial.max() + 1

    def joint(hypothesis, nearest):
        sites = values | {"hypothesis": jnp.full(n, hypothesis), "use_nearest": jnp.full(n, nearest)}
        trace = handlers.trace(handlers.substitute(program, sites)).get_trace()
        logs = {name: site["fn"].log_prob(site["value"]) for name, site in trace.items() if site["type"] == "sample"}
        return jax.ops.segment_sum(logs["response"], trial, n) + logs.get("hypothesis", 0) + logs.get("use_nearest", 0)

    if not n_hypotheses:
        return jax.jit(joint)(0, 0)
    return jax.nn.logsumexp(jax.jit(jax.vmap(joint))(*np.indices((n_hypotheses, 2)).reshape(2, -1)), axis=0)


@pytest.mark.slow
@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize("decision", ["average", "sample"])
@pytest.mark.parametrize("rated", FAMILIES)
@settings(max_examples=2)
@given(seed=seeds, photos=st.booleans())
def test_explicit_and_fast_agree_with_enumeration_on_any_responses(decision, rated, seed, photos):
    rng = np.random.default_rng(seed)
    world, choices = random_world(rng, photos), (1, 2, 4, 5) if rated else (0, 1)
    frame, p = random_trials(rng, world, 4, values=choices), random_parameters(rng)
    free = {"sigma": "infer", "noise": "infer", "effects": {"sigma": "order"}}
    model = world.model(decision=decision, **p | free, **family(rated))
    values = {"sigma": p["sigma"], "noise": p["noise"], "sigma_order": np.array([0.5])}
    p["sigma"] *= np.exp(0.5 * (np.arange(4) % 2))
    for observed in (True, False):
        if not observed:
            frame["response"] = values["response"] = rng.choice(choices, len(frame))
        expected = world.log_likelihood(frame, decision, **p | rated)
        fast, explicit = (model.to_numpyro(frame, observed=observed, explicit=flag) for flag in (False, True))
        site = jax.jit(lambda x, fast=fast: _site_log_prob(fast, x))(values)
        np.testing.assert_allclose(site, expected, rtol=1e-8)
        found = summed_out(explicit, values, len(model.space) * (decision == "sample"), frame.trial.to_numpy())
        np.testing.assert_allclose(found, expected, rtol=1e-8)


def _site_log_prob(program, values):
    site = handlers.trace(handlers.substitute(program, values)).get_trace()["response"]
    return site["fn"].log_prob(site["value"])


@pytest.mark.slow
@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("decision", ["average", "sample"])
@settings(max_examples=2)
@given(seed=seeds, photos=st.booleans())
def test_drawn_answer_patterns_follow_enumeration(explicit, decision, seed, photos):
    rng = np.random.default_rng(seed)
    world, p, n = random_world(rng, photos), random_parameters(rng), 500
    one = random_trials(rng, world, 1).iloc[[0, 0, 0]].assign(query=rng.choice(list(world.photos) or world.leaves, 3))
    design = pd.concat([one] * n).assign(trial=np.arange(n).repeat(3))
    program = world.model(decision=decision, **p).to_numpyro(design, observed=False, explicit=explicit)
    drawn = Predictive(program, num_samples=8)(jax.random.key(seed))["response"]
    assert drawn.shape == (8, 3 * n)
    every = design[:24].assign(response=np.ravel(list(itertools.product([0, 1], repeat=3))))
    expected = np.exp(world.log_likelihood(every, decision, **p))
    found = np.bincount(np.reshape(drawn, (-1, 3)) @ np.array([4, 2, 1]), minlength=8)
    assert stats.chisquare(found, expected / expected.sum() * found.sum()).pvalue > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("decision", ["average", "sample"])
@pytest.mark.parametrize("rated", FAMILIES[1:])
def test_drawn_ratings_are_distributed_alike_in_both_forms(taxonomy, decision, rated):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.2, exemplar=0.3, decision=decision, **family(rated))
    design = pd.DataFrame({"trial": np.arange(1500).repeat(2), "examples": "dog1", "query": ["dog2", "dog3"] * 1500})
    sums = []
    for explicit in (False, True):
        program = model.to_numpyro(design, observed=False, explicit=explicit)
        drawn = Predictive(program, num_samples=2)(jax.random.key(int(explicit)))["response"]
        assert (drawn.mean() - 1) / 4 == pytest.approx(model.predict("dog1", "dog2").item(), abs=0.025)
        sums.append(np.reshape(drawn, (-1, 2)).sum(axis=1))
    assert stats.ks_2samp(*sums).pvalue > 1e-3


@pytest.mark.slow
def test_counts_are_drawn_as_counts_and_scored_as_single_answers(model):
    frame = pd.DataFrame({"examples": "dog1", "query": ["dog1", "dog2"], "response": [9, 4], "n_answers": [10, 400]})
    values, fixed = {"sigma": 3.0, "lapse": 0.1}, model.replace(sigma=3, lapse=0.1)
    for explicit in (False, True):
        program = handlers.substitute(model.to_numpyro(frame, observed=False, explicit=explicit), values)
        drawn = Predictive(program, num_samples=200)(jax.random.key(0))["response"]
        np.testing.assert_allclose(
            drawn.mean(axis=0) / frame.n_answers.values, fixed.predict("dog1", frame["query"]), atol=0.03
        )
        found = _site_log_prob(program, {"response": frame.response.to_numpy()}).sum()
        assert found == pytest.approx(fixed.log_likelihood(frame).item(), rel=1e-5)


@pytest.mark.slow
def test_numpyros_own_tools(model, trials, fit):
    program = model.to_numpyro(trials)
    draws = {name: fit.model_posterior[name].values[0, :3] for name in fit.posterior}
    np.testing.assert_allclose(log_likelihood(program, draws)["response"], fit.log_likelihood()[0, :3], rtol=1e-4)
    guide = AutoNormal(program)
    result = SVI(program, guide, numpyro.optim.Adam(0.03), Trace_ELBO(4)).run(
        jax.random.key(0), 800, progress_bar=False
    )
    for name, value in guide.median(result.params).items():
        assert value == pytest.approx(fit.summary()["mean"][name], abs=fit.summary()["sd"][name])
    pytest.importorskip("graphviz")
    assert "sigma -> response" in numpyro.render_model(program).source
    explicit = numpyro.render_model(model.replace(decision="sample").to_numpyro(trials, explicit=True)).source
    assert "sigma -> hypothesis" in explicit
    assert "hypothesis -> response" in explicit
    assert "concept -> leaf" in numpyro.render_model(model.teacher(3)).source


@pytest.mark.slow
def test_gibbs_sampling_of_the_explicit_model_finds_the_fast_paths_posterior(taxonomy):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse="infer", decision="sample")
    trials = model.replace(lapse=0.3).simulate(study(2))
    run = MCMC(
        DiscreteHMCGibbs(NUTS(model.to_numpyro(trials, explicit=True))),
        num_warmup=200,
        num_samples=1500,
        progress_bar=False,
    )
    run.run(jax.random.PRNGKey(0))
    grid = np.linspace(0.001, 0.999, 300)
    weights = special.softmax(bayes.sweep(model, trials, {"lapse": grid}).values + stats.beta.logpdf(grid, 1, 9))
    assert run.get_samples()["lapse"].mean() == pytest.approx(weights @ grid, abs=0.015)


@pytest.mark.slow
@pytest.mark.usefixtures("exact")
@settings(max_examples=4)
@given(seeds, st.booleans(), st.sampled_from([0.0, 0.2]))
def test_the_exponent_equals_its_equation_with_a_finite_gradient_at_certainty(seed, photos, noise):
    rng = np.random.default_rng(seed)
    world, power = random_world(rng, photos), rng.uniform(0.1, 4)
    frame, p = random_trials(rng, world, 3, negatives=False), random_parameters(rng) | {"noise": noise}
    rows = [(row.examples.split("|"), [], row.query, DEFAULTS | p | {"lapse": 0}) for row in frame.itertuples()]
    yes, no = (np.exp([power * world.log_answer(*row, side) for row in rows]) for side in (True, False))
    expected = (1 - p["lapse"]) * yes / (yes + no) + p["lapse"] * p["guess"]
    model, first = world.model(exponent=power, **p), frame.trial == 0
    np.testing.assert_allclose(model.predict(rows[0][0], frame["query"][first]), expected[first])
    np.testing.assert_allclose(model.log_likelihood(frame, "answer"), stats.bernoulli.logpmf(frame.response, expected))
    compiled = model.replace(exponent="infer", sigma="infer").compile(frame)
    assert np.isfinite(jax.grad(lambda x: compiled.log_prob(exponent=x[0], sigma=x[1]))(np.array([power, 3]))).all()
    with pytest.raises(ValueError, match="exponent is for decision='average'"):
        model.replace(decision="sample")


@pytest.mark.slow
def test_a_columns_name_says_nothing_of_its_site(model, trials):
    frame = trials.to_frame().assign(age=lambda rows: rows.participant.str[1:].astype(int) / 20)
    results = []
    for name in ("age", "age_z", "age_sd"):
        own = model.replace(effects={"sigma": name}, effect_priors={f"sigma_{name}": dist.Normal(0, 0.3)})
        sampler = {"method": "importance", "chains": 1}
        result = bayes.recover(own, frame.rename(columns={"age": name}), n_sets=2, sampler=sampler).parameters
        assert f"sigma_{name}" in result.parameter.values
        results.append(result[["truth", "mean"]])
    pd.testing.assert_frame_equal(results[0], results[1])
    pd.testing.assert_frame_equal(results[0], results[2])


@pytest.mark.slow
@pytest.mark.usefixtures("exact")
def test_the_plain_function_is_the_model_that_users_fit():
    rng = np.random.default_rng(0)
    space = bayes.Taxonomy.read(animals())
    percepts = xr.DataArray(rng.dirichlet(np.ones(12) / 3, 6), {"item": list("abcdef"), "leaf": list(space.leaves)})
    examples, queries, response = (
        rng.integers(6, size=(5, 2)),
        rng.integers(6, size=(5, 3)),
        rng.integers(2, size=(5, 3)),
    )
    cells = ["|".join(percepts["item"].values[row]) for row in examples.repeat(3, axis=0)]
    frame = pd.DataFrame(
        {"trial": np.arange(15) // 3, "examples": cells, "query": percepts["item"].values[queries.ravel()]}
    )
    values = {"sigma": 4.0, "noise": 0.2, "lapse": 0.1, "guess": 0.3}
    model = bayes.GeneralizationModel(space, percepts, **dict.fromkeys(values, "infer"))
    plain = partial(generative.word_learning, space.membership.toarray(), percepts.values, examples, queries, response)
    full = model.to_numpyro(frame.assign(response=response.ravel()), explicit=True)
    found = [jax.jit(lambda x, one=one: log_density(one, (), {}, x)[0])(values) for one in (plain, full)]
    np.testing.assert_allclose(*found, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize(
    ("photos", "decision"), [(False, "average"), (True, "average"), (False, "sample"), (True, "one pass")]
)
def test_every_path_follows_the_generative_model_in_every_declared_parameter(photos, decision):
    """The parameters come from the declarations, so a new one is tested without a change here."""
    rng, sample = np.random.default_rng(4), decision == "sample"
    world = random_world(rng, photos, n_leaves=30)
    world.edges.loc[world.edges.child == "node0", "basic"] = 1
    frame = random_trials(rng, world, 4, (2,), negatives=decision != "one pass")
    if (
        decision == "one pass"
    ):  # Its tables serve only photos, and the model without the nearest example or an exponent.
        frame = frame.assign(examples=[f"photo{at}|photo{at + 1}" for at in frame.trial])
    model = world.model(prior="depth", decision="sample" if sample else "average")
    left_out = {"sample": ["exponent"], "one pass": ["exemplar", "exponent"]}.get(decision, [])
    names = [name for name in model.spec.parameters if name not in left_out]
    model, point = model.replace(**dict.fromkeys(names, "infer")), {name: rng.uniform(0.3, 0.8) for name in names}
    with warnings.catch_warnings(action="ignore"):  # Some of these parameters can hardly be told apart.
        explicit, bound = model.to_numpyro(frame, explicit=True), BoundModel(model, frame)
        _ = bound.posterior
    by_trial = jax.jit(
        partial(summed_out, explicit, n_hypotheses=len(model.space) * sample, trial=frame.trial.to_numpy())
    )
    value, gradient = jax.value_and_grad(lambda x: by_trial(x).sum())(point)
    value, gradient = jax.tree.map(float, (value, gradient))
    assert min(map(abs, gradient.values())) > 1e-6

    compiled = model.compile(frame)
    assert decision != "one pass" or compiled._shared.likelihood.beliefs.joint[0].factored
    found, slopes = jax.tree.map(float, jax.jit(jax.value_and_grad(lambda x: compiled.log_prob(**x)))(point))
    assert (found, slopes) == (pytest.approx(value), pytest.approx(gradient))
    assert model.replace(**point).log_likelihood(frame).sum().item() == pytest.approx(value)
    assert bayes.sweep(model, frame, {name: [x] for name, x in point.items()}).item() == pytest.approx(value)
    first, theta = frame.trial == 0, {name: np.asarray(x) for name, x in point.items()}
    examples, negatives = shown(frame.iloc[0])
    predicted = model.replace(**point).predict(examples, frame["query"][first], negatives)
    np.testing.assert_allclose(predicted, bound.p_yes(NUMPY, theta)[first])

    pm = pytest.importorskip("pymc")
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        theirs = pm.model.transform.conditioning.remove_value_transforms(model.to_pymc(frame))
        values = {one: point[one.name] for one in theirs.value_vars}
        assert theirs.logp(theirs.observed_RVs).eval(values, mode="FAST_COMPILE") == pytest.approx(value)
