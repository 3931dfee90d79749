"""Reading trials: the steps from a lab's files to `Trials`, in order. Each step has a module of its own."""

from collections.abc import Mapping

from bayes.messages import warn
from bayes.tables import TRUTH, Sources
from bayes.tables.reader import FRAME, Gathered
from bayes.trials import episodes
from bayes.trials.account import account_of
from bayes.trials.columns import typed
from bayes.trials.copies import check_files
from bayes.trials.filters import rows_meeting
from bayes.trials.grouping import example_sets, numbered_trials, trial_of_rows, warn_of_merging
from bayes.trials.people import PAGE_COLUMN, warn_of_unnamed_people, with_participants
from bayes.trials.responses import as_meant, response_codes, with_counts, with_responses
from bayes.trials.screens import only_trials
from bayes.trials.selections import one_row_per_answer
from bayes.trials.shapes import ANSWERS, CHOICES, EPISODES, TEXT, Shape, has_answers, read_shaped
from bayes.trials.stimuli import with_stimuli
from bayes.trials.trials import Trials

__all__ = ["TEXT", "as_trials", "example_sets", "has_responses", "read_trials", "trials_from"]


def read_trials(
    source: Sources,
    columns: Mapping[str, str] | None = None,
    *,
    where: str | None = None,
    yes: str | int | None = None,
    no: str | int | None = None,
    ratings: bool = False,
    responses: bool = True,
) -> Trials:
    """Read trials from CSV, TSV or JSON (gzipped or not), .xlsx or a DataFrame.

    Parameters
    ----------
    source
        A DataFrame, a file, a folder, a .zip, a pattern such as ``"data/*.csv"``, or a list of paths. Where files name
        no participant, each is one. They have one row per answer (``examples``, ``query``, ``response``), or one row
        per trial (``examples``, ``queries``, ``selected``; or ``examples``, ``options``, ``choice``). Missing answers
        are left out, with a warning that counts them. A study of learning has no ``examples``, but ``step``,
        ``query``, ``feedback`` and ``response``, and an ``episode`` for each concept that was learnt.
    columns
        Your names for those columns: ``{"theirs": "ours"}``.
    where
        Keeps the rows that are trials: ``"trial_type == 'survey-multi-select'"``. It runs no code.
    yes, no
        The two responses, where they are keys or words of your own: ``yes="f", no="j"``.
    ratings
        The responses are numbers on a scale, such as ratings or group means, not yes and no.
    responses
        False reads a design for `GeneralizationModel.simulate`: responses are not needed, and any are ignored.

    Returns
    -------
    Trials

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"examples": "pug|pug", "query": ["pug", "tabby"], "response": ["yes", "no"]})
    >>> bayes.read_trials(frame).n_answers
    2
    >>> bayes.read_trials(frame, where="query != 'pug'").n_answers
    1
    """
    gathered, shape = read_shaped(source, columns, responses)
    return trials_from(gathered, shape, where=where, yes=yes, no=no, ratings=ratings, responses=responses)


def trials_from(
    gathered: Gathered,
    shape: Shape,
    *,
    where: str | None = None,
    yes: str | int | None = None,
    no: str | int | None = None,
    ratings: bool = False,
    responses: bool = True,
) -> Trials:
    """Take the table from `read_shaped` through the remaining steps. The options are those of `read_trials`."""
    source, truth = gathered.table.attrs["source"], response_codes(yes, no)
    if responses and ratings and shape is CHOICES:
        raise ValueError(f"{source} holds choices. Leave out ratings=True, or --scale.")
    if responses and truth is not TRUTH and (ratings or shape.asked != "query" or "n_answers" in gathered.table):
        raise ValueError(f"yes= and no= are for one yes or no per row, which {source} does not hold. Leave them out.")

    everything = with_participants(gathered.table, gathered.by_file)
    table, decided = rows_meeting(everything, where, gathered.header.columns)
    table = with_stimuli(only_trials(table, shape, decided), shape)
    if shape is EPISODES:
        if decided:
            episodes.warn_of_unseen_feedback(everything, table, truth)
        return episodes.as_episodes(table, gathered.orders, truth, ratings, responses)
    if "trial" not in table:
        table["trial"] = numbered_trials(table, one_per_row=shape is not ANSWERS)
        account_of(table).origins["trial"] = "runs of the same examples" if shape is ANSWERS else "the rows"
    if shape is not ANSWERS:
        if responses and source == FRAME and "<NA>" in table[shape.answered].unique():
            warn("In selected, None and NaN are trials without an answer. If none was chosen on them, fillna('').")
        table = one_row_per_answer(table, shape, responses)
    elif responses:
        table = as_meant(table, ratings, truth)
    table = with_responses(table, ratings, truth) if responses else table.drop(columns="response", errors="ignore")
    if "n_answers" in table:
        table = with_counts(table, ratings)
    trials = Trials(typed(table, gathered.orders), trial_of_rows(table), ratings)

    if PAGE_COLUMN not in table:  # The repeats in the page's files are sorted out with its key.
        if responses:
            check_files(trials)
            warn_of_unnamed_people(trials.answers)
        warn_of_merging(table, trials.row_trial)
    return trials


def has_responses(source: Sources, columns: Mapping[str, str] | None = None) -> bool:
    gathered, shape = read_shaped(source, columns, responses=False)
    return has_answers(gathered.table, shape)


def as_trials(source: Trials | Sources, ratings: bool, responses: bool | None = True) -> Trials:
    """Return trials as they are, and read anything else. ``responses=None`` reads responses if there are any."""
    if isinstance(source, Trials):
        return source
    return read_trials(source, ratings=ratings, responses=has_responses(source) if responses is None else responses)
