"""Reading trials: the steps from a lab's files to `Trials`."""

from collections.abc import Mapping

import pandas as pd

from bayes.limits import MAX_EXAMPLES, check_memory
from bayes.messages import quoted, warn
from bayes.tables import MISSING, Sources, each
from bayes.tables import where as place
from bayes.tables.cells import ERRORS, coded, distinct
from bayes.tables.filters import Filter
from bayes.trials.account import account_of, without
from bayes.trials.columns import typed
from bayes.trials.grids import one_row_an_answer
from bayes.trials.grouping import example_sets, numbered_trials, trial_of_rows
from bayes.trials.lists import join_labels, split_labels
from bayes.trials.people import with_participants
from bayes.trials.responses import as_meant, with_counts, with_responses
from bayes.trials.screens import only_trials
from bayes.trials.shapes import ANSWERS, CHOICES, TEXT, Shape, has_answers, read_shaped
from bayes.trials.trials import Trials

__all__ = ["TEXT", "as_trials", "example_sets", "has_responses", "read_trials"]

# As programs write a missing id. Na and Nan are people's names.
NO_ID = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "undefined", "<NA>", *map(str.upper, ERRORS))


def read_trials(
    source: Sources,
    columns: Mapping[str, str] | None = None,
    *,
    where: str | None = None,
    ratings: bool = False,
    responses: bool = True,
) -> Trials:
    """Read trials from CSV, TSV or JSON (gzipped or not), .xlsx or a DataFrame.

    Parameters
    ----------
    source
        A DataFrame, a file, a folder, a .zip, a pattern such as ``"data/*.csv"``, or a list of paths. Where files name
        no participant, each is one. They have one row an answer (``examples``, ``query``, ``response``), or one row a
        trial (``examples``, ``queries``, ``selected``; or ``examples``, ``options``, ``choice``). Missing answers are
        left out, with a warning that counts them.
    columns
        Your names for those columns: ``{"theirs": "ours"}``.
    where
        Keeps the rows that are trials: ``"trial_type == 'survey-multi-select'"``. It runs no code.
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
    if responses and ratings and shape is CHOICES:
        raise ValueError(f"{gathered.table.attrs['source']} holds choices. Leave out ratings=True, or --scale.")
    table, decided = with_participants(gathered.table, gathered.by_file), set()
    if where is not None:
        kept = Filter(table, where, columns or {})
        table, decided = without(table, ~kept.keep, "rows", f"do not meet {where}"), kept.columns
    table = _with_stimuli(only_trials(table, shape, decided), shape)
    if "trial" not in table:
        table["trial"] = numbered_trials(table, one_a_row=shape is not ANSWERS)
        account_of(table).origins["trial"] = "runs of the same examples" if shape is ANSWERS else "the rows"
    if shape is not ANSWERS:
        if responses and isinstance(source, pd.DataFrame) and "<NA>" in table[shape.answered].unique():
            warn("In selected, None and NaN are trials without an answer. If none was chosen on them, fillna('').")
        table = one_row_an_answer(table, shape, responses)
    elif responses:
        table = as_meant(table, ratings)
    table = with_responses(table, ratings) if responses else table.drop(columns="response", errors="ignore")
    if "n_answers" in table:
        table = with_counts(table, ratings)
    return Trials(_typed(table, gathered.orders), trial_of_rows(table), ratings)


def _with_stimuli(table: pd.DataFrame, shape: Shape) -> pd.DataFrame:
    """Lists are written one way, and no cell that a trial needs is missing."""
    lists = {
        column: distinct(table, column, _examples) for column in table.columns.intersection(["examples", "negatives"])
    }
    if "negatives" in lists:
        # NA is R's empty cell, unless the study has such a label.
        cells = [*lists["examples"][1], *table[shape.asked].unique()]
        gaps = {cell for cell in lists["negatives"][1] if cell.lower() in MISSING}
        gaps -= {label for cell in cells for label in cell.split("|")} if gaps - {""} else set()
        lists["negatives"] = lists["negatives"][0], ["" if cell in gaps else cell for cell in lists["negatives"][1]]
    table = table.assign(**{column: coded(*found) for column, found in lists.items()})
    for column in table.columns.intersection(["examples", shape.asked, "participant", "trial"]):
        if (blank := each(table, column, (NO_ID if column in ("participant", "trial") else ("",)).__contains__)).any():
            cell = table[column].iloc[blank.argmax()]
            raise ValueError(
                f"{place(table, table.index[blank.argmax()])}: {column} is "
                f"{f'{quoted(cell)}, which means missing' if cell else 'empty'}. Fill it in on every row; or if such "
                f'rows are no trials, leave them out: where="{column} != None", or --where.'
            )
    return table


def _examples(cell: str) -> str:
    endless = max(map(cell.count, "|,")) > 100 * MAX_EXAMPLES  # Not worth the memory to split.
    if endless or len(labels := split_labels(cell)) > MAX_EXAMPLES:
        raise ValueError(f"it lists too many examples or negatives; the limit is {MAX_EXAMPLES:,}.")
    return join_labels(labels)


def _typed(table: pd.DataFrame, orders: Mapping[str, list[str]]) -> pd.DataFrame:
    check_memory(table.size / 2, f"The {len(table):,} answers", "Read a part of them, or fewer columns.")
    columns = {}
    for name, column in table.items():
        values = column.to_numpy() if name in ("response", "n_answers") else typed(table, name, orders.get(name))
        columns[name] = pd.Series(values, table.index, values.dtype, copy=False)
    answers = pd.DataFrame(columns, copy=False)
    answers.attrs = table.attrs
    return answers


def has_responses(source: Sources, columns: Mapping[str, str] | None = None) -> bool:
    gathered, shape = read_shaped(source, columns, responses=False)
    return has_answers(gathered.table, shape)


def as_trials(source: Trials | Sources, ratings: bool, responses: bool | None = True) -> Trials:
    """Trials as they are, or else read. ``responses=None`` reads them if there are any."""
    if isinstance(source, Trials):
        return source
    return read_trials(source, ratings=ratings, responses=has_responses(source) if responses is None else responses)
