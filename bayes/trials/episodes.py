"""Steps 5 to 9 for a study of learning, in which a row is an answer at one step of an episode, with its feedback."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes.messages import quoted, warn
from bayes.tables import TRUTH, as_text, each, numbers, row_of, where
from bayes.tables.cells import coded, distinct
from bayes.trials.account import account_of
from bayes.trials.columns import typed
from bayes.trials.copies import check_files
from bayes.trials.people import warn_of_unnamed_people
from bayes.trials.responses import as_meant, is_missing, response_key, with_counts, with_responses
from bayes.trials.trials import Trials

MAX_STEP = 10**9


def as_episodes(
    table: pd.DataFrame, orders: Mapping[str, list[str]], truth: Mapping[str, int], ratings: bool, responses: bool
) -> Trials:
    """Trials in order of participant, episode and step, whatever the order of the rows. A trial is one step."""
    origins = account_of(table).origins
    if "episode" not in table:
        table["episode"], origins["episode"] = coded(np.zeros(len(table), int), ["1"]), "there being only one"
    table = table.assign(step=_steps(table), feedback=_feedback(table, truth))
    if "trial" not in table:
        codes, steps = pd.factorize(table["step"])
        table["trial"], origins["trial"] = coded(codes, list(map(str, steps))), "the steps"
    if responses:
        table = _with_answers(as_meant(table, ratings, truth), ratings, truth)
    else:
        table = table.drop(columns="response", errors="ignore")
        table = with_counts(table, False) if "n_answers" in table else table
    answers = typed(table, orders)
    keys = [_ranks(answers[name]) for name in ("participant", "episode", "step") if name in answers]
    trial = pd.DataFrame(np.transpose(keys)).groupby(list(range(len(keys)))).ngroup().to_numpy()
    if responses:
        check_files(Trials(answers, trial, ratings))
        warn_of_unnamed_people(answers)
    _check_steps(answers, trial)
    within = [_ranks(answers[name]) for name in ("n_answers", "response", "feedback", "query") if name in answers]
    order = np.lexsort([*within, trial])
    return Trials(answers.iloc[order], trial[order], ratings)


def _steps(table: pd.DataFrame) -> np.ndarray:
    steps = numbers(table, "step").to_numpy()
    if (bad := ~(abs(steps) <= MAX_STEP) | (steps % 1 != 0)).any():
        raise ValueError(
            f"{where(table, table.index[bad.argmax()])}: step is {quoted(table['step'].iloc[bad.argmax()])}. Number "
            f"the steps of an episode with whole numbers, such as 1, 2, 3, up to {MAX_STEP:,}."
        )
    return steps.astype(int)


def _feedback(table: pd.DataFrame, truth: Mapping[str, int]) -> np.ndarray:
    """1, 0, or NaN on a test trial. It is written as the responses are, or else in the usual spellings."""
    codes, cells = distinct(table, "feedback", str)
    given = {response_key(cell) for cell in cells if not is_missing(cell, truth)}
    known = TRUTH if given - truth.keys() and given <= TRUTH.keys() else truth
    values = np.array([np.nan if is_missing(x, truth) else known.get(response_key(x), -1) for x in cells], float)[codes]
    if (bad := values == -1).any():
        raise ValueError(
            f"{where(table, table.index[bad.argmax()])}: the feedback {quoted(cells[codes[bad.argmax()]])} cannot be "
            "read. It is the query's true label, and not whether the answer was right. Write 0/1 or yes/no, or the "
            "two responses that yes= and no= name (--yes and --no). Leave it empty on a test trial."
        )
    if known is TRUTH and "0" in given and given & {"-1", "−1"}:
        raise ValueError(
            f"{table.attrs['source']} has both -1 and 0 as feedback, so one of them may not mean no. Use one code for "
            "no, and leave the feedback of a test trial empty."
        )
    if not given:
        raise ValueError(f"{table.attrs['source']}: feedback is empty on every row. Give each query's true label.")
    return values


def _with_answers(table: pd.DataFrame, ratings: bool, truth: Mapping[str, int]) -> pd.DataFrame:
    """A row with feedback and no answer stays, with ``n_answers`` 0, since the learner still saw the feedback."""
    if ratings and "n_answers" in table and not each(table, "n_answers", ("0", "1").__contains__).all():
        with_counts(table, ratings)  # This refuses them.
    seen = each(table, "response", lambda cell: is_missing(cell, truth)) & table["feedback"].notna().to_numpy()
    answered = with_responses(table, ratings, truth)
    if "n_answers" in table:
        counted = with_counts(answered.drop(columns="response") if ratings else answered, False)
        answered = answered.assign(n_answers=counted["n_answers"])
    if not seen.any():
        return answered
    rows = table.index.isin(answered.index) | seen
    own = pd.DataFrame({"response": answered["response"], "n_answers": answered.get("n_answers", 1)})
    return table[rows].assign(**dict(own.reindex(table.index[rows], fill_value=0).items()))


def _ranks(column: pd.Series) -> np.ndarray:
    """Each row's place among the column's values, in which "type 2" comes before "type 10"."""
    codes, values = pd.factorize(column, sort=True)
    if column.dtype != object:
        return codes
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), as_text(value)) for value in values]
    return np.argsort(padded, kind="stable").argsort()[codes]


def _check_steps(answers: pd.DataFrame, trial: np.ndarray) -> None:
    """Several people or concepts that share their steps look like one learner who is shown an object again."""
    asked = answers["feedback"].groupby([trial, answers["query"].to_numpy()])
    mend = (
        "Give each person a participant and each concept an episode, and number the steps through the whole episode, "
        "not anew in each block."
    )
    if (both := (asked.transform("min") < asked.transform("max")).to_numpy()).any():
        rows = answers[both & (trial == trial[both.argmax()])]
        other = rows.index[(rows["query"] == rows["query"].iloc[0]) & (rows["feedback"] == 1 - rows["feedback"].max())]
        raise ValueError(
            f"{where(answers, rows.index[0])}: at step {rows['step'].iloc[0]}, {quoted(rows['query'].iloc[0])} has the "
            f"feedback yes in one row and no in another, such as {row_of(answers, other[0])}. {mend}"
        )
    again = (asked.transform("count") > 1).to_numpy()
    if (np.bincount(trial, again) > 0).mean() > 0.4:
        warn(
            f"{where(answers, answers.index[again.argmax()])} is one of {again.sum():,} rows whose query recurs within "
            f"its step. Each counts as further feedback to one learner. If that is wrong: {mend[0].lower()}{mend[1:]}"
        )


def warn_of_unseen_feedback(everything: pd.DataFrame, kept: pd.DataFrame, truth: Mapping[str, int]) -> None:
    """Point out where a condition takes a step with feedback from the middle or the start of an episode."""
    names = everything.columns.intersection(["participant", "episode"]).tolist()
    step = pd.to_numeric(everything["step"].astype(object), errors="coerce")
    rows = everything[names].assign(step=step, one=1, kept=step.where(everything.index.isin(kept.index)))
    last, same = (rows.groupby([*names, by], observed=True)["kept"].transform("max") for by in ("one", "step"))
    unseen = (step < last) & same.isna() & ~each(everything, "feedback", lambda cell: is_missing(cell, truth))
    if unseen.any():
        warn(
            f"{where(everything, unseen.idxmax())} is one of {unseen.sum():,} rows with feedback that the condition "
            "leaves out, before others that it keeps. A model then never sees that feedback. To leave out only the "
            "answers, keep those rows and empty their responses."
        )
