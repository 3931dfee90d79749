"""Both learners from feedback, against their equations worked out one answer at a time."""

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer.util import log_density

import bayes
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.models.learning.generative import concept_learning
from tests.bayes.enumeration import animals
from tests.bayes.models.learning import by_hand

CUBE = bayes.HypothesisSpace.rules(by_hand.cube())
MIXED = by_hand.objects(colour=["red", "green", "blue"], length=[2, 3, 6])
ALCOVE = {"specificity": 2.5, "gain": 1.3, "rate": 0.4, "attention_rate": 0.2}
KINDS = ["every set", "short rules", "taxonomy", "photos"]


def world(kind, rng):
    """A space with a feature, a model's items, and each item's masses."""
    space = {"every set": CUBE, "short rules": bayes.HypothesisSpace.rules(MIXED, 2)}.get(kind)
    space = space or bayes.Taxonomy.read(animals())
    space = space.with_features(pd.DataFrame({"odd": rng.integers(3, size=len(space))}, space.ids))
    held = space.membership.toarray().T
    if kind != "photos":
        return space, None, dict(zip(space.leaves, held, strict=True))
    percepts, names = rng.dirichlet(np.full(len(held), 0.3), 6), [f"photo{n}" for n in range(6)]
    photos = xr.DataArray(percepts, {"item": names, "leaf": space.leaves.to_numpy()}, ("item", "leaf"))
    return space, photos, dict(zip(names, percepts @ held, strict=True))


def by_enumeration(trials, space, mass, values_of):
    rows, found, odd = list(trials.to_frame().itertuples()), [], space.features["odd"].to_numpy(float)
    for row in rows:
        own = values_of(row)
        found.append(by_hand.posterior(rows, row, mass, np.exp(own.pop("weight_odd") * odd), **own) @ mass[row.query])
    return np.array(found)


def p_yes(model, trials):
    bound = BoundModel(model, trials)
    return bound.p_yes(NUMPY, bound.population.theta(NUMPY, {}))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(seed=st.integers(0, 10_000))
def test_the_bayesian_learner_equals_enumeration(kind, seed):
    rng = np.random.default_rng(seed)
    space, items, mass = world(kind, rng)
    trials = bayes.read_trials(by_hand.untidy_study(list(mass), rng))
    values = {"noise": rng.uniform(0.01, 0.9), "base_rate": rng.uniform(0.1, 0.9), "weight_odd": rng.normal()}
    values["decay"] = float(rng.choice([0, 1, rng.random(), rng.random()]))
    model = bayes.LearningModel(space, items, prior="odd", **values, lapse=0.1, guess=0.3)
    expected = 0.9 * by_enumeration(trials, space, mass, lambda _: dict(values)) + 0.03
    assert p_yes(model, trials) == pytest.approx(expected, abs=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "varied"), [*((kind, ["noise", "decay"]) for kind in KINDS[::3]), ("every set", ["weight_odd"])]
)
def test_with_effects_jax_gives_enumerations_value_and_gradient(kind, varied):
    space, items, mass = world(kind, rng := np.random.default_rng(1))
    trials = bayes.read_trials(by_hand.untidy_study(list(mass), rng))
    values = {"noise": 0.3, "base_rate": 0.4, "decay": 0.2, "weight_odd": -0.7}
    model = bayes.LearningModel(space, items, prior="odd", **dict.fromkeys(values, "infer"), lapse=0.1)
    half, said = trials.table["half"].to_numpy(), trials.to_frame()["response"].to_numpy()

    def shifted(values, half):
        return values | {name: values[name] + 0.1 * half for name in varied}

    def enumerated(values):
        p = 0.9 * by_enumeration(trials, space, mass, lambda row: shifted(values, row.half)) + 0.05
        return np.log(np.where(said, p, 1 - p)).sum()

    compiled = model.compile(trials)
    with jax.enable_x64(True):
        value, gradient = jax.value_and_grad(lambda values: compiled.log_prob(**shifted(values, half)))(values)
    assert float(value) == pytest.approx(enumerated(values), abs=1e-9)
    for name, x in values.items():
        slope = (enumerated(values | {name: x + 1e-6}) - enumerated(values | {name: x - 1e-6})) / 2e-6
        assert float(gradient[name]) == pytest.approx(slope, rel=1e-5, abs=1e-6)


def test_in_single_precision_strong_evidence_stays_finite():
    rows = by_hand.six_types(1, 30, [1]).assign(response=lambda rows: rows["feedback"])
    model = bayes.LearningModel(CUBE, prior="literals", noise="infer", lapse=0.1)
    log_prob = model.compile(rows).log_prob
    value, slope = jax.value_and_grad(lambda x: log_prob(noise=0.01, weight_literals=x))(-3.0)
    exact = [float(model.replace(noise=0.01, weight_literals=x).log_likelihood(rows).sum()) for x in (-3.01, -2.99)]
    assert [float(value), float(slope)] == pytest.approx([np.mean(exact), np.diff(exact)[0] / 0.02], abs=2e-3)


def test_the_plain_program_equals_enumeration():
    space, _, mass = world("short rules", rng := np.random.default_rng(2))
    trials = bayes.read_trials(by_hand.untidy_study(list(mass), rng), where="participant == 'a' and episode == 'x'")
    rows, values = trials.to_frame(), {"noise": 0.3, "decay": 0.25, "lapse": 0.2, "weights": np.array([-1.0])}
    arguments = [np.array([mass[x] for x in rows["query"]]), space.features[["odd"]].to_numpy(float)]
    arguments += [rows[name].to_numpy() for name in ("step", "feedback", "response")]
    site = handlers.trace(handlers.substitute(concept_learning, values)).get_trace(*arguments)["response"]
    own = {"noise": 0.3, "decay": 0.25, "base_rate": 0.5, "weight_odd": -1}
    expected = 0.8 * by_enumeration(trials, space, mass, lambda _: dict(own)) + 0.1
    assert len(rows) > 5
    assert np.asarray(site["fn"].probs) == pytest.approx(expected, abs=1e-5)


def test_without_noise_a_label_rules_hypotheses_out_for_good():
    space = bayes.HypothesisSpace.from_sets({"even": [2, 4], "small": [1, 2], "all": [1, 2, 4]})
    rows = pd.DataFrame({"step": [1, 2, 900], "query": [4, 1, 1], "feedback": [0, None, None], "response": [1, 1, 0]})
    model = bayes.LearningModel(space, decay=0.5)
    assert np.exp(model.log_likelihood(rows)).values == pytest.approx([2 / 3, 1, 0])
    with pytest.raises(ValueError, match=r"row 3: no hypothesis agrees with all the feedback.*Infer noise"):
        model.log_likelihood(rows.assign(feedback=[0, 0, None]))
    with pytest.raises(ValueError, match="impossible under the model, because lapse is fixed at 0 and noise"):
        model.replace(decay="infer").fit(rows)


def test_a_long_run_of_evidence_leaves_an_error_a_finite_score():
    rows = by_hand.six_types(1, 12, [1]).assign(response=lambda rows: 1 - rows["feedback"])
    model = bayes.LearningModel(CUBE, prior=None, noise=0.01)
    # With a flat prior over all sets, only the object's own eleven labels count.
    assert float(model.log_likelihood(rows)[-1]) == pytest.approx(-11 * np.log(0.995 / 0.005))


def test_alcoves_first_steps_by_hand():
    objects = pd.DataFrame({"item": ["a", "b"], "x": [0, 1], "y": [1, 0], "z": ["p", "q"]})
    rows = pd.DataFrame({"step": [1, 2, 3], "query": ["a", "b", "a"], "feedback": [1, 0, 1], "response": 1})
    model = bayes.AlcoveModel(objects, specificity=np.log(2), gain=1, rate=0.5, attention_rate=0.1)
    # The two are 1 apart, so each activates the other by 1/2. The first label makes the weights 1/2 and 1/4.
    second = 0.5 * 0.5 + 0.25
    # The error is then −1.5, which makes the weights 1/8 and −1/2. Only unit a is apart from b, and it gets the blame.
    attention = 1 / 3 + 0.1 * 2 * np.log(2) * 1.5 * 0.5 * 0.5
    third = 1 / 8 - 2 ** (-3 * attention) / 2
    assert p_yes(model, rows) == pytest.approx(1 / (1 + np.exp(-2 * np.array([0, second, third]))))


@settings(max_examples=6)
@given(seed=st.integers(0, 10_000))
def test_alcove_equals_the_papers_equations(seed):
    rng = np.random.default_rng(seed)
    trials = bayes.read_trials(by_hand.untidy_study(MIXED["item"].tolist(), rng))
    places = {row.item: (row.colour, (row.length - 2) / 4) for row in MIXED.itertuples()}
    values = {name: x * rng.uniform(0.3, 2) for name, x in ALCOVE.items()}
    rows = list(trials.to_frame().itertuples())
    expected = [by_hand.alcove(rows, row, places, **values) for row in rows]
    assert p_yes(bayes.AlcoveModel(MIXED, **values), trials) == pytest.approx(expected, abs=1e-10)


def test_alcove_needs_attention_for_the_order_of_the_six_types():
    """As Kruschke (1992) found, type 2 is easier than type 4 with attention, and harder without it."""
    design = bayes.read_trials(by_hand.six_types(2, 50), responses=False)
    rows = design.to_frame()

    def errors(attention_rate):
        model = bayes.AlcoveModel(by_hand.cube(), specificity=6.5, gain=2, rate=0.03, attention_rate=attention_rate)
        return abs(rows["feedback"] - p_yes(model, design)).groupby(rows["episode"]).mean().to_numpy()

    attending, fixed = errors(0.0033), errors(0)
    assert attending[0] < attending[1] < attending[2:5].min() <= attending[2:5].max() < attending[5]
    assert fixed[1] > fixed[3]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")
@pytest.mark.parametrize("kind", ["every set", "taxonomy", "photos", "ALCOVE"])
def test_pymc_gives_numpyros_density(kind):
    pytensor = pytest.importorskip("pytensor")
    from pymc.model.transform.conditioning import remove_value_transforms

    space, items, mass = world(kind.replace("ALCOVE", "every set"), rng := np.random.default_rng(3))
    trials = bayes.read_trials(by_hand.untidy_study(list(mass), rng))
    if kind == "ALCOVE":
        model, values = bayes.AlcoveModel(by_hand.cube(), effects={"rate": "half"}), ALCOVE | {"rate_half": 0.5}
    else:
        model = bayes.LearningModel(space, items, prior="odd", decay="infer", lapse=0.1, effects={"noise": "half"})
        values = {"noise": 0.3, "decay": 0.2, "weight_odd": -0.5, "noise_half": 0.5}
    with jax.enable_x64(True):
        expected = log_density(model.to_numpyro(trials), (), {}, values)[0]
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        found = remove_value_transforms(model.to_pymc(trials)).compile_logp()(values)
    assert float(found) == pytest.approx(float(expected), abs=1e-5)


def test_episodes_that_start_alike_are_worked_out_once_and_lanes_have_little_to_spare():
    model, one = bayes.LearningModel(CUBE, noise="infer"), by_hand.six_types(1, 4)

    def n_outcomes(rows):
        return len(BoundModel(model, rows, responses=False).tables.beliefs()[0].group)

    assert n_outcomes(pd.concat(one[one["step"] <= 4 * n].assign(participant=n) for n in range(1, 9))) == len(one)
    rows = by_hand.six_types(40, 12)
    rows = rows[rows["step"] <= 8 * (1 + rows.groupby(["participant", "episode"]).ngroup() % 12)]
    assert len(rows) <= n_outcomes(rows) < 1.15 * len(rows)


def test_one_step_of_feedback_answers_predict_and_hypotheses():
    space, _, mass = world("short rules", np.random.default_rng(0))
    model = bayes.LearningModel(space, prior="odd", weight_odd=-1, noise=0.2, decay=0.5)
    held = [0.8 * mass[item] + 0.1 for item in ("red 2", "red 3", "blue 2")]
    post = np.exp(-space.features["odd"].to_numpy()) * held[0] * held[1] * (1 - held[2])
    shown = {"examples": ["red 2", "red 3"], "negatives": "blue 2"}
    assert model.hypotheses(**shown).to_series()[space.ids].to_numpy() == pytest.approx(post / post.sum())
    assert model.predict(queries="red 6", **shown).item() == pytest.approx(post @ mass["red 6"] / post.sum())


def test_the_default_prior_has_the_features_that_the_space_can_tell_apart():
    def prior(space):
        return bayes.LearningModel(CUBE).replace(space=space).spec.arguments["prior"]

    assert prior(bayes.HypothesisSpace.rules(MIXED)) == "literals + ors + nots + dimensions + trivial"
    assert prior(CUBE) == "literals + ors + dimensions + trivial"
    assert prior(bayes.HypothesisSpace.rules(by_hand.cube(), 1)) == "literals"
    assert prior(bayes.Taxonomy.read(animals())) is None


def test_mistakes_are_named():
    rows = by_hand.six_types(1, 1).assign(response=1)
    words = pd.DataFrame({"examples": [rows["query"][0]], "query": rows["query"][0], "response": 1})
    alcove = bayes.AlcoveModel(by_hand.cube(), **ALCOVE)
    for call, message in [
        (lambda: alcove.log_likelihood(words), "learns from feedback, and these trials have examples"),
        (lambda: bayes.GeneralizationModel(CUBE).log_likelihood(rows), "Use a LearningModel or an AlcoveModel"),
        (lambda: alcove.log_likelihood(rows.assign(query="smal black square")), "row 1: .* Did you mean 'small black"),
        (lambda: bayes.AlcoveModel(CUBE), "Give it the table of objects"),
        (lambda: bayes.LearningModel(by_hand.cube()), r"HypothesisSpace.rules\(objects\)"),
        (lambda: bayes.LearningModel(CUBE, weight_nots=1), "weight_nots is no weight of prior="),
        (lambda: bayes.informative_trials(bayes.AlcoveModel(MIXED), 3), "each depends on those before it"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
