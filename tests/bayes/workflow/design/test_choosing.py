"""Which trials `informative_trials` chooses, and the table that it returns."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bayes
from bayes.plots.chosen_trials import design, information
from bayes.workflow.design import informative_trials
from tests.bayes.enumeration import QUICK

FEW = {"studies": 100, "participants": 4}
LISTS = {"examples": [["dog1"], ["dog1", "dog2"], "dog1|dog1|dog1"], "queries": ["dog1", "dog3", "cat1", "bus1"]}


def two_rates(rows):
    """The a queries show one parameter, and the b queries show the other, less clearly."""
    is_a = rows["query"].str.startswith("a").to_numpy(bool)
    return lambda a, b: jnp.where(is_a, a, 0.1 + 0.8 * b)


def one_each(*queries):
    return pd.DataFrame({"trial": range(len(queries)), "examples": "x", "query": queries})


@pytest.mark.slow
def test_the_second_trial_is_not_a_copy_of_the_best():
    model = bayes.CustomModel(two_rates, a=dist.Uniform(0, 1), b=dist.Uniform(0, 1))
    candidates = one_each("a1", "a2", "a3", "b1")
    assert informative_trials(model, 1, candidates=candidates)["query"].str[0].tolist() == ["a"]
    assert sorted(informative_trials(model, 2, candidates=candidates)["query"].str[0]) == ["a", "b"]


@pytest.mark.slow
def test_a_fitted_rival_may_refit():
    """At the pilot's value the rival predicts the opposite of the other model, but it can move to match any answers."""
    rival = bayes.CustomModel(two_rates, a=dist.Uniform(0, 1), b=0.5)
    fit = rival.fit(one_each("a1").assign(response=100, n_answers=1000), intervals="model", **QUICK)
    held, refitted = (
        informative_trials({"other": rival.replace(a=0.9), "rival": one}, 1, candidates=one_each("a1"), participants=3)
        for one in (rival.replace(a=0.1), fit)
    )
    assert refitted["gain"].item() < held["gain"].item() - 0.05


@pytest.fixture(scope="module")
def chosen(fit, taxonomy):
    nearest = bayes.SimilarityModel(taxonomy, sensitivity="infer", lapse="infer")
    return informative_trials({"Bayes": fit, "nearest $": nearest}, 3, candidates=LISTS, queries=2, **FEW)


@pytest.mark.slow
def test_the_table_is_a_design_with_each_models_predictions(chosen, fit):
    assert list(chosen)[:3] == ["trial", "examples", "query"]
    assert chosen["trial"].tolist() == [1, 1, 2, 2, 3, 3]
    assert set(chosen["examples"]) == {"dog1", "dog1|dog2", "dog1|dog1|dog1"}
    expected = [fit.predict(row.examples.split("|"), row.query).item() for row in chosen.itertuples()]
    np.testing.assert_allclose(chosen["predicted: Bayes"], expected, atol=0.01)
    assert (chosen["lower: nearest $"] < chosen["upper: nearest $"]).all()
    assert fit.simulate(chosen, participants=5).n_answers == 30


@pytest.mark.slow
def test_the_figures_show_the_table(chosen):
    panels = design(chosen).axes
    assert [panel.get_title()[:13] for panel in panels] == [f"Trial {n}: dog1" for n in (1, 2, 3)]
    for panel, (_, own) in zip(panels, chosen.groupby("trial"), strict=True):
        assert [text.get_text() for text in panel.get_yticklabels()] == own["query"].tolist()
        x, y = panel.collections[-1].get_offsets().T
        np.testing.assert_allclose(x[np.argsort(y)], own.filter(like="predicted").to_numpy().ravel())
    np.testing.assert_allclose(information(chosen).axes[0].lines[0].get_ydata(), chosen["gain"][::2])
    with pytest.raises(ValueError, match="holds no predictions"):
        design(chosen[["trial", "examples", "query"]])


@pytest.mark.slow
def test_effects_are_followed_into_each_condition(model, trials):
    fit = model.replace(effects={"sigma": "order"}).fit(trials, **QUICK)
    with pytest.raises(ValueError, match=r"effects of order.*--condition order=VALUE"):
        informative_trials(fit, 2, candidates=LISTS)
    table = informative_trials(fit, 6, 1, candidates=LISTS, conditions={"order": ["a", "b"]}, **FEW)
    assert sorted(table["order"]) == ["a"] * 3 + ["b"] * 3
    for row in table.to_dict("records"):
        expected = fit.predict(row["examples"].split("|"), row["query"], conditions={"order": row["order"]})
        assert row["predicted: model"] == pytest.approx(expected.item(), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"classes": 2}, {"effects": {"sigma": "(1 | participant)"}}])
def test_a_models_own_differences_between_people_are_simulated(model, change):
    table = informative_trials(model.replace(**change), 2, candidates=LISTS, **FEW)
    assert table.attrs["about"] == "each participant's own parameters"
    assert "own terms" in table.attrs["people"]
    assert table["gain"].iloc[-1] > 0.1


@pytest.mark.slow
def test_the_options_of_a_choice_are_chosen_as_a_set(taxonomy):
    narrow = bayes.GeneralizationModel(taxonomy, sigma=0.3, lapse=0.05, family="choice")
    lists = {"examples": ["dog1"], "queries": ["bus1", "car1", "dog1", "dog2", "car2", "bus2"]}
    models = {"narrow": narrow, "wide": narrow.replace(sigma=100, strength=0)}
    table = informative_trials(models, 1, 2, candidates=lists, participants=4)
    assert table["query"].tolist() == ["dog1", "dog2"]
    assert table["predicted: wide"].sum() == pytest.approx(1)


@pytest.mark.slow
def test_models_that_cannot_be_told_apart_are_said_to_be(model):
    with pytest.warns(UserWarning, match="hardly tell these models apart"):
        informative_trials({"one": model, "the same": model}, 1, candidates=LISTS, **FEW)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be a whole number"),
        ({"n": 4, "candidates": LISTS}, "3 distinct candidate trials"),
        ({"n": 10**6}, "the limit is 20,000"),
        ({"participants": 10**6}, "at most 10,000 participants"),
        ({"people": "odd"}, "people is 'odd'"),
        ({"people": {"noise": 1}}, "which no model infers"),
        ({"candidates": {"examples": ["dog1"]}}, "need examples and queries"),
        ({"n": 1, "candidates": {"examples": ["dgo1"], "queries": ["dog1"]}}, "'dgo1' is unknown"),
    ],
)
def test_bad_arguments_are_refused(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        informative_trials(model, **{"n": 1, "candidates": None if "n" in arguments else LISTS} | arguments)


def test_bad_models_are_refused(model, taxonomy):
    for models, message in [
        ([model, model], "several by name"),
        (bayes.GeneralizationModel(taxonomy), "no parameter to learn"),
        ({"a": model, "b": model.replace(family="rating", scale=(1, 7))}, "one family and scale"),
        (bayes.CustomModel(two_rates, a=dist.Uniform(0, 1), b=0.5), "no hypothesis space"),
    ]:
        with pytest.raises(ValueError, match=message):
            informative_trials(models)
