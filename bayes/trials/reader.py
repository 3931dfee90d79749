"""Reading trials, as one row an answer or one row a trial."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from bayes.limits import MAX_EXAMPLES, MAX_ROWS
from bayes.messages import listed, warn
from bayes.tables import MISSING, TRUTH, Source, Sources, fold, numbers, read_table
from bayes.tables import where as place
from bayes.trials.trials import Trials, join_labels, split_labels

TEXT = ("examples", "negatives", "query", "participant", "trial", "example_level", "query_level")


def read_trials(
    source: Sources,
    columns: Mapping[str, str] | None = None,
    *,
    where: str | None = None,
    ratings: bool = False,
    responses: bool = True,
) -> Trials:
    """Read trials from CSV, TSV, either of them gzipped, .xlsx or a DataFrame.

    Parameters
    ----------
    source
        One row an answer (``examples``, ``query``, ``response``), or one row a trial (``examples``, ``queries``,
        ``selected``; or ``examples``, ``options``, ``choice``). Rows without a response are left out, with a warning that counts them.
    columns
        Your names for those columns: ``{"theirs": "ours"}``.
    where
        Keeps the rows that are trials: ``"trial_type == 'survey-multi-select'"``. It runs no code.
    ratings
        The responses are numbers on a scale, not yes and no.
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
    """
    if not isinstance(source, str | Path | pd.DataFrame):
        (source,) = source
    if where is not None:
        raise ValueError("where= is not read yet.")
    required: list[str | tuple[str, ...]] = ["examples", ("query", "queries")]
    required += [("response", "selected")] if responses else []
    try:
        table = read_table(source, required, [*TEXT, "n_answers", "response", "selected"], columns)
    except ValueError as error:
        try:
            table = read_table(source, ["examples", "options", *["choice"] * responses], [*TEXT, "choice"], columns)
        except ValueError:
            raise error from None
        table = _as_grid(table, responses)
    grid, orders = "query" not in table, table.attrs.pop("orders", {})
    if responses and (needed := "selected" if grid else "response") not in table:
        raise ValueError(
            f"{table.attrs['source']} has no column {needed!r}. Give query and response, or queries and selected; "
            "map your own names with columns={'theirs': 'ours'}, or --column theirs=ours."
        )
    table = _without_other_screens(table, "queries" if grid else "query")
    for column in table.columns.intersection(["examples", "negatives"]):
        table[column] = _labels(table, column).map(join_labels)
    for column in table.columns.intersection(["examples", "query", "queries", "participant", "trial"]):
        if (blank := table[column] == "").any():
            raise ValueError(f"{place(table, blank.idxmax())}: {column} is empty. Fill it in on every row.")
    if "trial" not in table:
        table["trial"] = _numbered_trials(table, grid)
    if grid:
        table = _one_row_an_answer(table, responses)
    table = _with_responses(table, ratings) if responses else table.drop(columns="response", errors="ignore")
    if "n_answers" in table:
        table = _with_counts(table, ratings)
    trial = table.groupby([name for name in ("participant", "trial") if name in table], sort=False).ngroup().to_numpy()
    _check_one_set(table, trial)
    for column in table.columns.difference(["examples", "negatives", "query", "response", "n_answers"]):
        table[column] = _condition(table, column, orders.get(column))
    return Trials(table, trial, ratings)


def _as_grid(table: pd.DataFrame, responses: bool) -> pd.DataFrame:
    """A choice is a selection of exactly one."""
    if responses:
        selected = []
        for row, options, choice in zip(table.index, _labels(table, "options"), table["choice"], strict=True):
            if options and fold(choice) not in map(fold, options) and choice.lower() not in MISSING:
                raise ValueError(
                    f"{place(table, row)}: the choice {choice!r} is not among the options, {listed(options)}. "
                    "Give the label chosen, or leave the cell empty if none was."
                )
            selected.append(join_labels((choice,)) if fold(choice) in map(fold, options) else "NA")
        table = table.assign(selected=selected)
    return table.drop(columns="choice", errors="ignore").rename(columns={"options": "queries"})


def has_responses(source: Source) -> bool:
    table = read_table(source, ["examples"], ["response", "selected"])
    return "selected" in table or ("response" in table and not table["response"].str.lower().isin(MISSING).all())


def _without_other_screens(table: pd.DataFrame, query: str) -> pd.DataFrame:
    """jsPsych writes a row for each instruction screen too, with neither examples nor queries."""
    other = (table["examples"] == "") & (table[query] == "")
    if other.all():
        raise ValueError(f"{table.attrs['source']} has no row with examples and a query.")
    if other.any():
        warn(
            f"{table.attrs['source']}: left out {other.sum():,} rows with neither examples nor a query "
            f"(the first is row {other.idxmax()})."
        )
    return table[~other].copy()


def _labels(table: pd.DataFrame, column: str) -> pd.Series:
    """A column of lists, as tuples."""
    parsed = {}
    for row, cell in table[column].drop_duplicates().items():
        try:
            parsed[cell] = split_labels(cell)
        except ValueError as error:
            raise ValueError(f"{place(table, row)}: {column} {error}") from None
        if column in ("examples", "negatives") and len(parsed[cell]) > MAX_EXAMPLES:
            raise ValueError(f"{place(table, row)} has {len(parsed[cell]):,} {column}; the limit is {MAX_EXAMPLES:,}.")
    return table[column].map(parsed.__getitem__)


def example_sets(table: pd.DataFrame) -> np.ndarray:
    """A number for each row's examples and negatives, whatever their order and case."""
    sets = {}
    for column in table.columns.intersection(["examples", "negatives"]):
        keys = {cell: repr(sorted(map(fold, split_labels(cell)))) for cell in table[column].unique()}
        sets[column] = table[column].map(keys)
    return pd.DataFrame(sets).groupby(list(sets), sort=False).ngroup().to_numpy()


def _numbered_trials(table: pd.DataFrame, grid: bool) -> pd.Series:
    person = table["participant"] if "participant" in table else pd.Series("", table.index)
    starts = (person != person.shift()) | (np.diff(example_sets(table), prepend=-1) != 0) | grid
    return starts.groupby(person).cumsum().astype(str).astype(object)


def _check_one_set(table: pd.DataFrame, trial: np.ndarray) -> None:
    sets = example_sets(table)
    first = np.unique(trial, return_index=True)[1][trial]
    if (differs := sets != sets[first]).any():
        at = differs.argmax()
        raise ValueError(
            f"{place(table, table.index[at])}: trial {table['trial'].iloc[at]!r} has other examples or negatives "
            f"than in row {table.index[first[at]]}. A trial has one set: give each its own participant and trial."
        )


def _one_row_an_answer(table: pd.DataFrame, responses: bool) -> pd.DataFrame:
    queries = _labels(table, "queries")
    lengths = queries.map(len)
    if lengths.sum() > MAX_ROWS:
        raise ValueError(f"{table.attrs['source']} has over {MAX_ROWS:,} answers, the limit. Fit a part of it.")
    if (lengths == 0).any():
        raise ValueError(f"{place(table, lengths.idxmin())}: queries is empty. Fill it in on every row.")
    answers = table.drop(columns=["queries", "selected", "response"], errors="ignore").loc[table.index.repeat(lengths)]
    answers["query"] = [query for row in queries for query in row]
    if responses:
        rows = zip(table.index, queries, _labels(table, "selected"), strict=True)
        answers["response"] = [mark for row, asked, chosen in rows for mark in _marks(asked, chosen, place(table, row))]
    return answers


def _marks(queries: tuple[str, ...], selected: tuple[str, ...], at: str) -> list[str]:
    spelling = {fold(query): query for query in queries}
    left = Counter(label if label in queries else spelling.get(fold(label), label) for label in selected)
    marks = []
    for query in queries:
        marks.append("1" if left[query] > 0 else "0")
        left[query] -= 1
    if not (stray := list(+left)):
        return marks
    if len(selected) == 1 and stray[0].lower() in MISSING and stray[0].lower() != "none":
        return [""] * len(queries)
    raise ValueError(
        f"{at}: {listed(stray)} is selected more often than it is among the queries. "
        "List the labels chosen, or leave the cell empty if none was."
    )


def _with_responses(table: pd.DataFrame, ratings: bool) -> pd.DataFrame:
    text = table["response"].str.lower()
    missing = text.isin(MISSING).to_numpy()
    if missing.all():
        raise ValueError(f"{table.attrs['source']} has no responses. To read a design, pass responses=False.")
    if missing.any():
        warn(
            f"{table.attrs['source']}: left out {missing.sum():,} missing answers of {len(table):,} "
            f"(the first is in row {table.index[missing][0]})."
        )
        table, text = table[~missing].copy(), text[~missing]
    if ratings or "n_answers" in table:
        return table.assign(response=numbers(table, "response") if ratings else _whole(table, "response"))
    values = text.map(TRUTH)
    if (bad := values.isna()).any():
        raise ValueError(
            f"{place(table, bad.idxmax())}: the response {table['response'][bad].iloc[0]!r} cannot be read. Write "
            "0/1, -1/1, yes/no or true/false. Counts need an n_answers column; ratings need ratings=True, or --scale."
        )
    minus, zero = text.str.startswith(("-", "−")), text.str.startswith("0")
    if minus.any() and zero.any():
        raise ValueError(
            f"{place(table, minus.idxmax())} has the response -1 and row {zero.idxmax()} has 0, so one of them may "
            "not mean no. Use one code for no, and leave missing answers empty."
        )
    return table.assign(response=values.astype(int))


def _whole(table: pd.DataFrame, column: str) -> pd.Series:
    values = numbers(table, column)
    # 1.000 may be a thousand.
    bad = ~(values >= 0) | (values % 1 != 0) | table[column].str.fullmatch(r"[1-9]\d{0,2}\.\d{3}")
    if bad.any():
        raise ValueError(
            f"{place(table, bad.idxmax())}: {column} is {table[column][bad].iloc[0]!r}. With n_answers it is a "
            "count: write a whole number, 0 or more, without separators."
        )
    return values.astype(int)


def _with_counts(table: pd.DataFrame, ratings: bool) -> pd.DataFrame:
    if ratings:
        raise ValueError(f"{table.attrs['source']}: ratings cannot be counted with n_answers. Give one row a rating.")
    table = table.assign(n_answers=_whole(table, "n_answers"))
    if "response" in table and (over := table["response"] > table["n_answers"]).any():
        raise ValueError(f"{place(table, over.idxmax())}: response, the count of yeses, is larger than n_answers.")
    if not table["n_answers"].any():
        raise ValueError(f"{table.attrs['source']} has no answers: n_answers is 0 on every row.")
    return table


def _condition(table: pd.DataFrame, column: str, order: list[str] | None) -> pd.Series | pd.Categorical:
    """A kept column: categories in the user's order, numbers where every cell is one, and otherwise text."""
    text = table[column]
    levels = pd.Series(text.unique())
    if order is not None:
        used = set(levels)
        return pd.Categorical(text, [level for level in dict.fromkeys([*order, ""]) if level in used], ordered=True)
    given = levels[~levels.str.lower().isin(["", "na", "nan"])]
    number = r"[+-]?(?:0(?:[.,]\d+)?|[1-9]\d{0,14}(?:\.\d+|,(?!\d{3}$)\d+)?|\.\d+)(?:[eE][+-]?\d{1,2})?"
    if column not in TEXT and len(given) and given.str.fullmatch(number).all():
        return text.map(dict(zip(given, pd.to_numeric(given.str.replace(",", ".")), strict=True)))
    folded = levels.map(fold)
    if (alike := folded.duplicated(keep=False)).any():
        warn(
            f"{table.attrs['source']}: in {column}, {listed(levels[folded == folded[alike].iloc[0]])} differ only in "
            "case or spacing, and are kept apart. Spell them alike if they are one."
        )
    return text


def as_trials(source: Trials | Source, ratings: bool, responses: bool | None = True) -> Trials:
    """Trials as they are, or else read. ``responses=None`` reads them if there are any."""
    if isinstance(source, Trials):
        return source
    return read_trials(source, ratings=ratings, responses=has_responses(source) if responses is None else responses)
