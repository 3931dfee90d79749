"""Giving a design its participants, and sharing tables between its studies."""

import numpy as np
import pandas as pd
import pytest

import bayes
from bayes.core import simulation
from bayes.core.bound import BoundModel
from tests.bayes.enumeration import study


def people(**columns):
    table = pd.DataFrame(columns).assign(participant=lambda rows: np.arange(len(rows)), query="dog2")
    return bayes.read_trials(table.assign(examples=table.get("examples", "dog1")), responses=False)


@pytest.mark.parametrize("seed", range(8))
def test_groups_are_of_equal_size_whatever_the_order_of_the_participants(seed):
    rng = np.random.default_rng(seed)
    cells = np.repeat(np.arange(6), rng.integers(1, 12, 6))
    columns = {"order": cells % 2, "word": np.array(list("abc"))[cells // 2], "age": rng.normal(size=len(cells))}
    n, order = rng.integers(6, 90), rng.permutation(len(cells))
    listed, shuffled = (
        simulation.with_participants(people(**{name: x[rows] for name, x in columns.items()}), n, columns).table
        for rows in (slice(None), order)
    )
    assert listed["participant"].nunique() == n
    for by in (["order", "word"], ["order"], ["word"]):
        assert np.ptp(listed.value_counts(by)) <= 1
    assert sorted(listed["age"]) == sorted(shuffled["age"])


def test_fewer_people_keep_the_designs_lists_and_the_spread_of_its_measures():
    lists = simulation.with_participants(people(examples=["dog1", "dog3"] * 20), 10).table
    assert lists["examples"].value_counts().tolist() == [5, 5]
    ages = simulation.with_participants(people(age=np.arange(100)), 5, ["age"]).table["age"]
    assert ages.tolist() == [10, 30, 50, 70, 90]


@pytest.mark.parametrize("decision", ["average", "sample"])
def test_shared_tables_score_a_study_as_its_own_do(taxonomy, decision):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1, decision=decision)
    first, second = model.simulate(study(4), 1), model.simulate(study(4), 2)
    (bound := BoundModel(model, first)).log_prob(theta := model.spec.all_fixed(""), "trial")
    np.testing.assert_allclose(
        simulation.answered(bound, second).log_prob(theta, "trial"), model.log_likelihood(second)
    )
