"""Conditions between and within people."""

import pandas as pd
import pytest

import bayes
from bayes.core.bound import BoundModel
from bayes.workflow.power.allocation import allocated
from tests.bayes.enumeration import study

CHOSEN = pd.DataFrame(
    {"trial": [1, 1, 2], "examples": ["dog1", "dog1", "dog1|dog2"], "query": ["dog2", "cat1", "cat1"]}
)
BETWEEN = study(8)
WITHIN = BETWEEN.assign(order=lambda rows: ["ab"[(row // 6 + row // 24) % 2] for row in rows.index])


@pytest.fixture
def planned(model):
    def plan(design, pilot=None, between=None, within=None, column="order", formula=None, n=12):
        if pilot is not None:
            pilot = BoundModel(model.replace(effects={"sigma": formula or column}), pilot, responses=False)
        allocation = allocated(bayes.read_trials(design, responses=False), [column], between, within, pilot)
        return allocation.of_size(n).table, str(allocation)

    return plan


def layout(table):
    """The different ways in which people's trials are divided between the levels, and how many people have each."""
    return pd.crosstab(table["participant"], table["order"]).value_counts().to_dict()


@pytest.mark.parametrize(
    ("design", "how", "expected", "words"),
    [
        (CHOSEN, {"between": {"order": ["a", "b"]}}, {(2, 0): 6, (0, 2): 6}, "2 groups of equal size"),
        (CHOSEN, {"within": {"order": ["a", "b"]}}, {(2, 2): 12}, "4 trials. The column order varies within"),
        (CHOSEN, {"pilot": BETWEEN}, {(2, 0): 6, (0, 2): 6}, "2 trials. The column order varies between"),
        (CHOSEN, {"pilot": WITHIN}, {(2, 2): 12}, "within"),
        (CHOSEN, {"pilot": BETWEEN, "within": "order"}, {(2, 2): 12}, "within"),
        (CHOSEN.assign(order=["a", "a", "b"]), {}, {(1, 1): 12}, "within"),
        (CHOSEN.assign(order=["a", "a", "b"]), {"between": "order"}, {(1, 0): 6, (0, 1): 6}, "1 trial. "),
        (BETWEEN.sort_values("order", kind="stable")[48:], {}, {(4, 0): 6, (0, 4): 6}, "between"),
        (BETWEEN, {"within": ["Order"]}, {(4, 4): 12}, "within"),
    ],
)
def test_a_condition_varies_as_asked_or_else_as_in_the_design_or_the_pilot(planned, design, how, expected, words):
    table, text = planned(design, **how)
    assert layout(table) == expected
    assert words in text


def test_a_measure_is_spread_as_in_the_pilot_and_a_formulas_name_for_participants_is_kept(planned):
    pilot = study(10).assign(age=lambda rows: rows.index // 24 + 3.0, child=lambda rows: rows.participant + "x")
    table, text = planned(CHOSEN, pilot, column="age", formula="age + (1 | child)", n=5)
    assert table["age"].unique().tolist() == [4, 6, 8, 10, 12]
    assert table["child"].equals(table["participant"])
    assert "from 3 to 12" in text


def test_counts_become_one_answer_per_person(planned):
    allocation = allocated(bayes.read_trials(CHOSEN.assign(n_answers=30), responses=False), [], None, None, None)
    assert allocation.of_size(10).n_answers == 30


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({}, r"no column 'order'.*between=\{'order'"),
        ({"between": "order"}, "give its levels"),
        ({"pilot": BETWEEN, "column": "example_level"}, "goes with the trial"),
        ({"between": {"order": "ab"}}, "list of two or more"),
        ({"between": {"order": ["a", "a"]}}, "list of two or more"),
        ({"between": "order", "within": "order"}, "both between and within"),
        ({"between": {"ordre": ["a", "b"]}}, "Did you mean 'order'"),
        ({"between": {"order": ["a", "b"]}, "n": 4}, "Give 5 or more"),
    ],
)
def test_conditions_that_cannot_be_laid_out_are_refused(planned, how, message):
    with pytest.raises(ValueError, match=message):
        planned(CHOSEN, **how)
