"""Reading a study of learning."""

import io

import numpy as np
import pandas as pd
import pytest

import bayes
from tests.bayes.models.learning.by_hand import cube, six_types, untidy_study

TEXT = """participant,episode,step,query,feedback,response
1,red,1,a,1,0
1,red,2,b,0,0
1,red,10,a,,1
1,red,10,b,,0
2,red,1,b,0,1
"""
SPACE = bayes.HypothesisSpace.from_sets({"first": ["a"], "second": ["b"], "both": ["a", "b"]})
MODEL = bayes.LearningModel(SPACE, noise=0.2, decay=0.1)


def read(text=TEXT, **options):
    return bayes.read_trials(pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False), **options)


def test_a_step_is_a_trial_and_empty_feedback_a_test():
    trials = read()
    assert (len(trials), trials.episode.tolist(), trials.table["step"].tolist()) == (4, [0, 0, 0, 1], [1, 2, 10, 1])
    assert trials.to_frame()["feedback"].isna().tolist() == [False, False, True, True, False]


def test_rows_in_any_order_give_the_same_trials_and_are_read_back():
    rows = untidy_study(cube()["item"].tolist(), np.random.default_rng(0))
    frame = bayes.read_trials(rows).to_frame()
    for other in (rows.sample(frac=1, random_state=1), frame):
        pd.testing.assert_frame_equal(bayes.read_trials(other).to_frame(), frame)


def test_a_file_with_examples_reads_as_words_whatever_its_other_columns():
    rows = pd.DataFrame(
        {"examples": "a", "query": ["b", "a"], "response": 1, "Step": ["x", "y"], "feedback": "well done"}
    )
    trials = bayes.read_trials(rows)
    assert (trials.has_feedback, len(trials), trials.to_frame()["Step"].tolist()) == (False, 1, ["x", "y"])


def test_counts_score_as_single_answers_do():
    rows = pd.DataFrame({"step": [1, 2], "query": ["a", "b"], "feedback": ["yes", "no"]})
    people = pd.concat(rows.assign(participant=n, response=said) for n, said in enumerate([[1, 0], [1, 1], [0, 0]]))
    counted = MODEL.log_likelihood(rows.assign(response=[2, 1], n_answers=3))
    assert float(counted.sum()) == pytest.approx(float(MODEL.log_likelihood(people).sum()))


@pytest.mark.parametrize("ratings", [False, True])
@pytest.mark.parametrize("how", ["empty", "timed out"])
def test_the_feedback_of_a_missing_answer_is_still_learnt_from(how, ratings):
    rows = pd.read_csv(io.StringIO(TEXT)).assign(response=lambda rows: rows["response"] + ratings)
    model = MODEL.replace(family="rating", scale=(1, 5), precision=5) if ratings else MODEL
    lacking = rows.assign(timeout=rows.index == 0) if how == "timed out" else rows.assign(response=rows["response"][1:])
    with pytest.warns(UserWarning, match="left out 1 missing answers"):
        trials = bayes.read_trials(lacking, ratings=ratings)
    for own in (trials, bayes.read_trials(trials.to_frame().drop(columns="timeout", errors="ignore"), ratings=ratings)):
        assert own.n_answers == 4
        assert model.log_likelihood(own).values == pytest.approx([0, *model.log_likelihood(rows).values[1:]])


def test_feedback_is_written_as_the_responses_are_or_as_usual():
    rows, keys = pd.read_csv(io.StringIO(TEXT)), {1: "f", 0: "j"}
    keyed = rows.assign(response=rows["response"].map(keys))
    for table in (keyed, keyed.assign(feedback=rows["feedback"].map(keys))):
        pd.testing.assert_frame_equal(bayes.read_trials(table, yes="f", no="j").to_frame(), read().to_frame())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",2,b", ",2.5,b", "row 2: step is '2.5'. Number the steps"),
        (",2,b", ",,b", "row 2: step is empty"),
        (",2,b", ",two,b", "row 2: step is 'two'"),
        ("2,red", "2,", "row 5: episode is empty"),
        ("a,1,0", "a,correct,0", "row 1: the feedback 'correct' cannot be read. It is the query's true label"),
        ("a,1,0", "a,-1,0", "both -1 and 0 as feedback"),
        ("2,red,1,b", "1,red,1,a", "at step 1, 'a' has the feedback yes in one row and no in another"),
        ("step", "trial", "has no column 'step'"),
        ("feedback", "label", "has no column 'feedback'"),
    ],
)
def test_what_cannot_be_used_is_named(old, new, message):
    with pytest.raises(ValueError, match=message):
        read(TEXT.replace(old, new))


def test_people_who_are_not_told_apart_are_pointed_out():
    with pytest.warns(UserWarning, match="query recurs within its step.*give each person a participant"):
        bayes.read_trials(six_types(6, 2).drop(columns="participant"), responses=False)


def test_a_condition_that_hides_feedback_is_pointed_out():
    with pytest.warns(UserWarning, match="row 2 is one of 1 rows with feedback that the condition leaves out"):
        read(where="step != 2")
    assert len(read(where="step < 3 and participant == 1")) == 2


@pytest.mark.filterwarnings("ignore:.*neither a step nor a query")
def test_an_id_that_is_given_once_serves_the_whole_episode(tmp_path):
    (path := tmp_path / "one.csv").write_text("participant,step,query,feedback,response\ns1,,,,\n,1,a,0,1\n,2,b,1,1\n")
    assert bayes.read_trials(path).to_frame()["participant"].tolist() == ["s1", "s1"]
