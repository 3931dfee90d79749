import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes
from bayes.core.families import choose_family
from bayes.inference.cell_intervals import effective_answers, wilson
from bayes.inference.levels import Levels
from tests.bayes.enumeration import study


def table(frame, by=None):
    trials = bayes.read_trials(frame)
    levels = Levels(trials, by)
    people = levels.people(trials.answers["response"].to_numpy(float), 0.95)
    return levels.dataset(people, choose_family("binary", None))


@given(st.integers(0, 1000))
def test_the_order_of_levels_does_not_depend_on_that_of_the_rows(seed):
    examples = {"broad": ("a|b|c", 2), "narrow": ("a|a|a", 0), "one": ("a", 1)}
    rows = [
        (f"block {block}", level, shown, query, query, yeses + more, 10)
        for block in (2, 10)
        for level, (shown, more) in examples.items()
        for query, yeses in {"basic": 4, "other": 0, "same": 8}.items()
    ]
    columns = ["block", "example_level", "examples", "query_level", "query", "response", "n_answers"]
    frame = pd.DataFrame(rows, columns=columns).assign(trial=lambda x: x.block + x.example_level)
    levels = table(frame.sample(frac=1, random_state=seed), "block")
    assert {dim: list(index) for dim, index in levels.indexes.items()} == {
        "block": ["block 2", "block 10"],
        "example_level": ["one", "narrow", "broad"],
        "query_level": ["same", "basic", "other"],
    }
    assert levels["people"][0, 0].values.tolist() == pytest.approx([0.9, 0.5, 0.1])


def test_numbered_and_categorical_levels_keep_their_own_order():
    frame = pd.DataFrame({"examples": "a", "query": list("abc"), "response": [0, 1, 0]})
    assert list(table(frame.assign(query_level=["L10", "L9", "L0"])).query_level) == ["L0", "L9", "L10"]
    own = pd.Categorical(["x", "y", "z"], ["z", "x", "y"])
    assert list(table(frame.assign(query_level=own)).query_level) == ["z", "x", "y"]


@pytest.mark.slow
def test_ratings_stay_on_their_own_scale(taxonomy):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1, family="rating", scale=(1, 7), precision=5)
    trials = model.simulate(study(40))
    fit = model.fit(trials)
    levels, check = fit.per_level(), fit.posterior_predictive(draws=30)
    groups = trials.to_frame().groupby(["example_level", "query_level"])["response"]
    for result in (levels, check):
        assert result.attrs.items() >= {"scale": [1, 7], "label": "Mean rating"}.items()
        np.testing.assert_allclose(result["people"].to_series().sort_index(), groups.mean())
    np.testing.assert_array_equal(levels["n_answers"].to_series().sort_index(), groups.size())
    np.testing.assert_allclose(check["simulated"].mean("draw"), levels["model"], atol=0.15)
    np.testing.assert_allclose(check["trial_mean"][[0, -1]], [1, 7])
    widths = (levels["people_upper"] - levels["people_lower"]).to_series().sort_index()
    assert (widths / (2 * 1.96 * groups.sem())).median() == pytest.approx(1, abs=0.25)


def test_choices_are_labelled_as_choices():
    trials = bayes.read_trials(pd.DataFrame({"examples": "a", "query": ["a", "b"], "response": [1, 0]}))
    assert Levels(trials, None).dataset({"people": np.ones(2)}, choose_family("choice", None)).label == "P(chosen)"


@given(st.integers(2, 60), st.floats(0, 1))
def test_with_one_answer_per_person_the_interval_is_wilsons(n, share):
    yeses = round(n * share)
    frame = pd.DataFrame({"participant": range(n), "examples": "a", "query": "b", "response": np.arange(n) < yeses})
    levels = table(frame.astype({"response": int}))
    expected = stats.binomtest(yeses, n).proportion_ci(method="wilson")
    assert (levels.people_lower.item(), levels.people_upper.item()) == pytest.approx(expected, abs=1e-9)


def test_a_cell_without_a_yes_gets_about_the_interval_of_one_with_two():
    rng, person = np.random.default_rng(0), np.arange(100)
    yeses = {"none": 0 * person, "two": 1 * (person < 2), "many": rng.binomial(50, rng.beta(2, 2, 100))}
    cells = [pd.DataFrame({"participant": person, "query": query, "response": x}) for query, x in yeses.items()]
    upper = table(pd.concat(cells).assign(examples="a", n_answers=50))["people_upper"].squeeze().to_series()
    assert 0.5 < upper["none"] / upper["two"] < 1.5


@pytest.mark.parametrize("n_people", [12, 40, 200])
def test_intervals_hold_for_real_people_drawn_with_replacement(tallies, n_people):
    yeses, answers = tallies
    truth, rng, held = yeses.sum(axis=0) / answers.sum(axis=0), np.random.default_rng(1), []
    person, cell = np.indices((n_people, len(truth))).reshape(2, -1)
    for drawn in rng.integers(len(yeses), size=(200, n_people)):
        n = effective_answers(cell, person, yeses[drawn].ravel(), answers[drawn].ravel(), ratings=False)
        lower, upper = wilson(yeses[drawn].sum(axis=0) / np.maximum(answers[drawn].sum(axis=0), 1), n, 0.95)
        held.append((lower <= truth) & (truth <= upper))
    assert 0.93 < np.mean(held) < 0.98
    assert np.mean(held, axis=0).min() > 0.85


@pytest.fixture(scope="module")
def tallies(data):
    """The yeses and the answers of Lewis & Frank's people, over (person, cell)."""
    frame = pd.read_csv(data / "lewis-frank-2018/trials.csv.gz")
    groups = frame.groupby(["participant", "order", "example_level", "query_level"])["response"]
    return [x.unstack([1, 2, 3], fill_value=0).to_numpy(float) for x in (groups.sum(), groups.size())]
