import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from experiments.stimuli.lists import attention_check, deal


@given(seed=st.integers(0, 2**32 - 1), n_trials=st.integers(1, 60), length=st.integers(1, 14))
def test_lists_have_no_concept_twice_and_use_every_trial(seed, n_trials, length):
    rng = np.random.default_rng(seed)
    trials = {f"t{i}": (f"L{rng.integers(4)}", f"c{rng.integers(12)}") for i in range(n_trials)}
    lists = deal(trials, length, rng)
    expected = min(length, len({concept for _, concept in trials.values()}))
    assert {(len(one), len({trials[trial][1] for trial in one})) for one in lists} == {(expected, expected)}
    assert {trial for one in lists for trial in one} == set(trials)


def test_lists_are_even_across_levels_and_trials():
    trials = {f"t{i}": (f"L{i % 4}", f"c{i}") for i in range(40)}
    lists = deal(trials, 12, np.random.default_rng(0))
    assert {tuple(sorted(trials[trial][0] for trial in one)) for one in lists} == {
        tuple(sorted(["L0", "L1", "L2", "L3"] * 3))
    }
    assert set(pd.Series(np.ravel(lists)).value_counts()) == {30}


@given(seed=st.integers(0, 2**32 - 1), n_classes=st.integers(2, 9))
def test_an_attention_check_has_no_look_alike(seed, n_classes):
    labels = {f"{i}.jpg": f"c{i % n_classes}" for i in range(8 * n_classes)}
    check = attention_check(labels, np.random.default_rng(seed))
    wanted = {labels[photo] for photo in check["examples"]}
    assert [photo for photo in check["queries"] if labels[photo] in wanted] == check["examples"]
    assert 0 < len(check["examples"]) < len(set(check["queries"])) == len(check["queries"]) <= 20
