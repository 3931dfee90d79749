"""The fast path against enumeration and published values."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes
from tests.bayes.enumeration import DEFAULTS, World, random_parameters, random_trials, random_world, shown

seeds = st.integers(0, 2**32 - 1)
decisions = st.sampled_from(["average", "sample"])
FULL = {"sigma": 5, "noise": 0.02, "strength": 0.5, "basic_bias": 1, "exemplar": 0.2, "lapse": 0.05, "guess": 0.2}


def test_reference_values_on_real_data(data):
    lewis, grant = data / "lewis-frank-2018", data / "grant-2019"
    everyone = bayes.read_trials(grant / "trials.csv.gz")
    studies = [
        (bayes.Taxonomy.read(lewis / "taxonomy.csv"), lewis / "items.csv", bayes.read_trials(lewis / "trials.csv.gz")),
        (bayes.Taxonomy.read(grant / "taxonomy.csv"), None, everyone.select(everyone.table.participant <= "p050")),
    ]
    for parameters, expected in [
        ({"sigma": 200, "lapse": 0.05}, (-39563.67, -2978.80)),
        ({"sigma": 5, "noise": 0.1, "lapse": 0.05, "guess": 0.2}, (-22824.52, -2529.63)),
        (FULL, (-22054.38, -2010.19)),
        (FULL | {"decision": "sample"}, (-15693.94, -1790.08)),
    ]:
        totals = [bayes.GeneralizationModel(t, i, **parameters).log_likelihood(x).sum().item() for t, i, x in studies]
        assert totals == pytest.approx(expected, abs=0.005)


@pytest.mark.slow
@settings(max_examples=100)
@given(seeds, st.booleans(), decisions, st.sets(st.sampled_from(["exemplar", "lapse", "sigma"])))
def test_log_likelihood_equals_enumeration(seed, photos, decision, dropped):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos)
    frame = random_trials(rng, world)
    p = random_parameters(rng) | {name: None if name == "sigma" else 0 for name in dropped}
    found = world.model(decision=decision, **p).log_likelihood(frame)
    np.testing.assert_allclose(found, world.log_likelihood(frame, decision, **p), rtol=1e-9)


@pytest.mark.slow
@given(seeds, st.booleans(), decisions, st.sampled_from([(1, 7, 1), (0, 1, 0.25), (-50, 50, 0)]))
def test_ratings_equal_scipys_distributions(seed, photos, decision, scale):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos)
    low, high, step = scale
    frame = random_trials(rng, world, values=np.arange(low, high + 1e-9, step) if step else [low, high, -3.7, 12.25])
    p = random_parameters(rng) | {"precision": rng.uniform(0.5, 30)} | ({} if step else {"ends": 0.2})
    found = world.model(decision=decision, family="rating", scale=scale, **p).log_likelihood(frame)
    np.testing.assert_allclose(found, world.log_likelihood(frame, decision, scale, **p), rtol=1e-8)


@given(seeds, st.booleans())
def test_predict_and_hypotheses_equal_enumeration(seed, photos):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos)
    frame, p = random_trials(rng, world, 1), random_parameters(rng)
    model, (examples, negatives) = world.model(**p), shown(frame.iloc[0])
    predicted = model.predict(examples, frame["query"], negatives)
    assert predicted["query"].values.tolist() == frame["query"].tolist()
    np.testing.assert_allclose(predicted, world.p_yes(frame, **p))
    posterior = model.hypotheses(examples, negatives)
    assert (np.diff(posterior) <= 0).all()
    expected = np.exp(world.log_posterior(examples, negatives, DEFAULTS | p))
    np.testing.assert_allclose(posterior.sel(hypothesis=list(world.sets)), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("photos", "decision", "fixed", "sizes", "by_trial"),
    [
        (False, "average", {}, (1, 2, 50), False),
        (False, "average", {"lapse": 0}, (1, 3), True),
        (False, "sample", {}, (1, 3), True),
        (True, "average", {"exemplar": 0}, (2,), False),
        (True, "average", {"noise": 0.1, "strength": 1}, (3,), False),
        (True, "average", {"exemplar": 0}, (1, 2, 3, 40), True),
        (True, "sample", {}, (1, 3), False),
    ],
)
@settings(max_examples=2)
@given(seed=seeds)
def test_compiled_value_and_gradient_equal_enumeration(photos, decision, fixed, sizes, by_trial, seed):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos, n_leaves=40)
    frame = random_trials(rng, world, 9 if len(sizes) > 3 else 4, sizes, negatives=len(sizes) > 1)
    fixed = fixed | ({"guess": 0.5} if "lapse" in fixed else {})
    p = {name: value for name, value in random_parameters(rng).items() if name not in fixed}
    if by_trial:
        p["sigma"] = rng.uniform(1, 9, frame.trial.nunique())
    compiled = world.model(decision=decision, **dict.fromkeys(p, "infer"), **fixed).compile(frame)
    with jax.enable_x64(True):
        value, gradient = jax.jit(jax.value_and_grad(lambda p: compiled.log_prob(**p)))(p)

    def expected(**changed):
        return world.log_likelihood(frame, decision, **(fixed | p | changed)).sum()

    assert float(value) == pytest.approx(expected(), rel=1e-9)
    for name, x in p.items():
        direction = rng.normal(size=np.shape(x))
        slope = (expected(**{name: x + 1e-6 * direction}) - expected(**{name: x - 1e-6 * direction})) / 2e-6
        assert (np.asarray(gradient[name]) * direction).sum() == pytest.approx(slope, rel=1e-4, abs=1e-6), name


@pytest.mark.slow
@pytest.mark.parametrize(("photos", "n_examples"), [(False, 50), (True, 50), (True, 4)])
def test_extremes_stay_finite_and_right_in_single_precision(photos, n_examples):
    rng = np.random.default_rng(3)
    world = random_world(rng, photos, n_leaves=150)
    frame = random_trials(rng, world, 3, (n_examples,), negatives=False)
    compiled = world.model(sigma="infer", noise="infer", lapse=0.05).compile(frame)
    corners = np.array(list(itertools.product([0.01, 1, 1e6], [0, 0.3, 1])))
    function = jax.value_and_grad(lambda x: compiled.log_prob(sigma=x[0], noise=x[1]))
    together = jax.jit(jax.vmap(lambda x: compiled.p_yes(sigma=x[0], noise=x[1])))(corners)
    for (sigma, noise), p_yes in zip(corners, together, strict=True):
        value, gradient = function(np.array([sigma, noise]))
        assert np.isfinite(gradient).all()
        assert value == pytest.approx(world.log_likelihood(frame, sigma=sigma, noise=noise, lapse=0.05).sum(), rel=2e-3)
        np.testing.assert_allclose(p_yes, world.p_yes(frame, sigma=sigma, noise=noise, lapse=0.05), atol=2e-3)


def test_without_lapses_an_answer_too_unlikely_for_a_float_is_still_scored():
    space = bayes.HypothesisSpace.from_sets({"one": [0], "many": range(100)})
    frame = pd.DataFrame({"examples": "|".join("0" * 50), "query": [1, 0], "response": [1, 0]})
    scores = bayes.GeneralizationModel(space, sigma=0.01).log_likelihood(frame, by="answer")
    assert scores.values.tolist() == [pytest.approx(-49 * np.log(100) - 9900), -np.inf]


def test_counts_score_as_the_single_answers_do(taxonomy, trials):
    model, frame = bayes.GeneralizationModel(taxonomy, **FULL), trials.to_frame()
    counts = frame.groupby(["examples", "query"]).response.agg(response="sum", n_answers="size").reset_index()
    totals = [model.log_likelihood(trials, by).sum().item() for by in ("answer", "trial", "participant")]
    assert totals == pytest.approx([model.log_likelihood(counts).sum().item()] * 3)
    with pytest.raises(ValueError, match="one row per answer"):
        model.replace(decision="sample").log_likelihood(counts)


def test_certainties_tie_exactly():
    model = bayes.GeneralizationModel(bayes.Taxonomy.imagenet())
    assert model.predict(["pug", "dalmatian", "beagle"], ["pug", "collie", "dog"]).values.tolist() == [1, 1, 1]


@pytest.mark.parametrize("decision", ["average", "sample"])
def test_simulated_answer_patterns_follow_the_likelihood(taxonomy, decision):
    model = bayes.GeneralizationModel(taxonomy, decision=decision, **FULL | {"exemplar": 0.4})
    queries, n = ["dog2", "cat1", "cat2"], 6000
    design = pd.DataFrame({"trial": np.arange(n).repeat(3), "examples": "dog1|dog3", "query": queries * n})
    patterns = model.simulate(design, seed=2).to_frame().response.to_numpy().reshape(n, 3) @ [4, 2, 1]
    every = design[:24].assign(response=np.ravel(list(itertools.product([0, 1], repeat=3))))
    expected = np.exp(model.log_likelihood(every).values)
    assert expected.sum() == pytest.approx(1)
    assert (abs(np.bincount(patterns, minlength=8) / n - expected) < 4 * np.sqrt(expected / n)).all()


@pytest.mark.parametrize(("scale", "more"), [((1, 7), {}), ((0, 100, 0), {"ends": 0.3})])
def test_simulated_ratings_have_the_mean_p_yes(taxonomy, scale, more):
    model = bayes.GeneralizationModel(taxonomy, family="rating", scale=scale, precision=4, **more, **FULL)
    simulated = model.simulate(pd.DataFrame({"examples": "dog1", "query": ["dog2"] * 8000}))
    unit = (simulated.to_frame().response - scale[0]) / (scale[1] - scale[0])
    assert unit.mean() == pytest.approx(model.predict("dog1", "dog2").item(), abs=0.015)
    assert (unit.min(), unit.max()) == (0, 1)
    assert np.isfinite(model.log_likelihood(simulated)).all()


def test_labels_among_many_types_equal_enumeration(monkeypatch):
    """Large taxonomies lay their tables out another way."""
    monkeypatch.setattr("bayes.models.generalization.fast.labels.MANY_TYPES", 1)
    rng = np.random.default_rng(0)
    world = random_world(rng, photos=False, n_leaves=12)
    frame, p = random_trials(rng, world, 8, sizes=(3,)), random_parameters(rng)
    expected = world.log_likelihood(frame, **p)
    np.testing.assert_allclose(world.model(**p).log_likelihood(frame), expected)
    compiled = world.model(**p | {"noise": "infer"}).compile(frame)
    assert compiled._shared.likelihood.beliefs.joint[0].factored is not None
    assert compiled.log_prob(noise=p["noise"]) == pytest.approx(expected.sum(), rel=1e-5)


def many_sizes(rng):
    """Forty small sizes and a few large ones, some of them marked basic."""
    world = random_world(rng, photos=True, n_leaves=400)
    edges = world.edges.assign(size=np.nan)
    small = dict(zip(world.leaves, rng.choice(rng.uniform(1, 64, 40), 400), strict=True))
    edges["size"] = edges.child.map(small | {"leaf0": 90, "leaf1": 250, "top": 400})
    return World(edges, world.percepts)


@pytest.mark.slow
@pytest.mark.parametrize("fixed", [{"strength": 1}, {"strength": 0.4, "noise": 0.1}])
def test_the_low_rank_table_equals_enumeration_on_both_sides_of_its_least_sigma(monkeypatch, fixed):
    monkeypatch.setattr("bayes.models.generalization.fast.factoring.WORTHWHILE", 0)
    rng = np.random.default_rng(1)
    world = many_sizes(rng)
    frame = random_trials(rng, world, 4, (3,), negatives=False)
    p = {name: x for name, x in random_parameters(rng).items() if name not in {*fixed, "exemplar"}}
    compiled = world.model(**dict.fromkeys(p, "infer"), **fixed).compile(frame)
    _, whole, skeleton = compiled._shared.likelihood.beliefs.joint[0].factored
    assert (skeleton.least_sigma, len(skeleton.table) < len(whole) / 2) == (16, True)
    sigmas = np.array([0.5, 4, 15.99, 16, 23, 200, 1e9])

    def expected(sigma):
        return world.log_likelihood(frame, **fixed | p | {"sigma": sigma}).sum()

    with jax.enable_x64(True):
        p_yes = jax.jit(lambda sigma: compiled.p_yes(**p | {"sigma": sigma}))
        by_log_sigma = jax.jit(jax.value_and_grad(lambda x: compiled.log_prob(**p | {"sigma": jax.numpy.exp(x)})))
        for sigma in sigmas:
            np.testing.assert_allclose(p_yes(sigma), world.p_yes(frame, **fixed | p | {"sigma": sigma}), rtol=1e-12)
            slope = (expected(sigma * np.exp(1e-5)) - expected(sigma * np.exp(-1e-5))) / 2e-5
            assert by_log_sigma(np.log(sigma)) == pytest.approx((expected(sigma), slope), rel=1e-7, abs=1e-9)
        np.testing.assert_allclose(jax.vmap(p_yes)(sigmas), [p_yes(sigma) for sigma in sigmas], rtol=1e-12)


@pytest.mark.slow
def test_second_derivatives_through_the_one_pass_equal_enumeration():
    rng = np.random.default_rng(2)
    world = random_world(rng, photos=True, n_leaves=40)
    frame, names = random_trials(rng, world, 6, (2, 3), negatives=False), ("sigma", "noise", "lapse")
    compiled, point = world.model(**dict.fromkeys(names, "infer")).compile(frame), np.array([3, 0.2, 0.1])
    with jax.enable_x64(True):
        found = jax.jit(jax.hessian(lambda x: compiled.log_prob(**dict(zip(names, x, strict=True)))))(point)

    def value(x):
        return world.log_likelihood(frame, **dict(zip(names, point + x, strict=True))).sum()

    steps = 1e-4 * np.eye(3)
    expected = [[(value(a + b) - value(a - b) - value(b - a) + value(-a - b)) / 4e-8 for a in steps] for b in steps]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@given(seeds, st.sampled_from([0, 0.1]), st.sampled_from([1e-9, 1e-20, 1e-200]))
def test_whole_trials_are_scored_rightly_at_the_tiny_sigmas_that_an_optimiser_tries(seed, noise, sigma):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos=False)
    frame, p = random_trials(rng, world, negatives=False), random_parameters(rng) | {"noise": noise, "exemplar": 0}
    found = world.model(decision="sample", **p | {"sigma": sigma}).log_likelihood(frame)
    np.testing.assert_allclose(found, world.log_likelihood(frame, "sample", **p | {"sigma": 1e-3}), rtol=1e-5)
