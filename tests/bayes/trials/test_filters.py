from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes
from tests.bayes.trials.study import answers

comparisons = st.one_of(
    st.builds("age {} {}".format, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), st.sampled_from([5, 5.25, 6])),
    st.builds("order {} {!r}".format, st.sampled_from(["==", "!="]), st.sampled_from(["before", "after"])),
    st.sampled_from(["query in ['oak', 'van']", "query not in ['elm']", "4 < age < 6", "1 == response"]),
)
conditions = st.recursive(
    comparisons,
    lambda inner: st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or", "&", "|", "and not"]), inner),
    max_leaves=4,
)


@given(conditions)
def test_it_keeps_the_rows_that_pandas_keeps(condition):
    frame = answers().assign(row=np.arange(24))
    if kept := frame.query(condition, engine="python")["row"].tolist():
        assert bayes.read_trials(frame, where=condition).to_frame()["row"].tolist() == kept
    else:
        with pytest.raises(ValueError, match="keeps no row"):
            bayes.read_trials(frame, where=condition)


@pytest.mark.parametrize(
    "condition",
    [
        "open('made', 'w')",
        "age == open('made', 'w')",
        "age in c(open('made', 'w'))",
        "__import__('os').mkdir('made').x == 1",
        "@pd.DataFrame().to_csv('made')",
        "age.to_csv('made')",
        "age > 9 ** 9 ** 9",
        "(" * 5000,
        "",
    ],
    ids=range(9),
)
def test_it_runs_no_code(put, condition):
    with pytest.raises(ValueError, match="cannot be read"):
        bayes.read_trials(put(answers()), where=condition)
    assert not Path("made").exists()


def test_slips_are_named():
    with pytest.raises(ValueError, match=r"'ordr', which is no column. Did you mean 'order'"):
        bayes.read_trials(answers(), where="ordr == 'after'")
    with pytest.raises(ValueError, match="Text needs quotes"):
        bayes.read_trials(answers(), where="order == after")
    with pytest.warns(UserWarning, match="participant is never 's3'"):
        bayes.read_trials(answers(), where="participant != 's3'")


def test_missing_values_and_flags():
    frame = pd.DataFrame(
        {"examples": "a", "query": [*"abc"], "response": 1, "rt": [1, None, 3], "ok": [True, False, None]}
    )
    for condition, kept in {"rt != None": "ac", "rt < 9": "ac", "ok": "a", "ok == false": "b", "not ok": "bc"}.items():
        assert bayes.read_trials(frame, where=condition).to_frame()["query"].tolist() == [*kept]
