"""The trials to choose from, whether the user lists them or a hypothesis space gives them."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayes.core.effects.formulas import columns_of, parse
from bayes.core.numbering import members
from bayes.core.specification import Model
from bayes.spaces.items import Items
from bayes.spaces.space import HypothesisSpace
from bayes.tables import Source, as_text
from bayes.trials.grouping import example_sets
from bayes.trials.reader import as_trials, read_trials
from bayes.trials.trials import Trials, join_labels
from bayes.workflow.design.from_space import Stimuli, from_space

Candidates: TypeAlias = Trials | Source | HypothesisSpace | Mapping[str, Sequence[Any]] | None

QUERIES = 4  # per trial, unless the user says otherwise or gives whole trials
SETS, POOL = 120, 12  # The least numbers of example sets, and of queries for each, that a space is asked for.
MAX_ROWS = 20_000
STIMULI = ("examples", "negatives", "query")
DESCRIBED = ("concept", "example_level", "query_level")


def candidate_trials(
    models: Sequence[Model],
    given: Candidates,
    n: int,
    queries: int | None,
    conditions: Mapping[str, Any],
    rng: np.random.Generator,
) -> tuple[Trials, int | None]:
    """The distinct candidates, and how many of each one's queries to choose. None means all of them."""
    if given is None or isinstance(given, HypothesisSpace | Mapping):
        queries = queries or QUERIES
        if isinstance(given, Mapping):
            given = _crossed(given)
        else:
            n_sets, n_queries = max(SETS, 2 * n), max(POOL, 2 * queries)
            _check_size(n_sets * n_queries)
            given = from_space(_stimuli(models, given), n_sets, n_queries, rng)
        trials = read_trials(given, responses=False)
    else:
        trials = as_trials(given, ratings=False, responses=False)
    trials = _distinct(_in_conditions(trials, conditions), models, list(conditions))
    _check_size(len(trials.answers))
    if len(trials) < n:
        raise ValueError(
            f"There are {len(trials):,} distinct candidate trials, too few to choose {n:,} from. Ask for fewer "
            "trials, or give more candidates."
        )
    return trials, queries


def _stimuli(models: Sequence[Model], space: HypothesisSpace | None) -> Stimuli:
    """From the given space, or else from the models' richest one."""
    known = [items for model in models if (items := getattr(model.spec.learner, "items", None)) is not None]
    if space is not None:
        return Stimuli(Items(space, None), known)
    if not known:
        raise ValueError(
            "A custom model has no hypothesis space to draw trials from. Give candidates: a table of trials, lists as "
            "in {'examples': [['a'], ['a', 'b']], 'queries': ['a', 'b', 'c']}, or a HypothesisSpace."
        )
    return Stimuli(max(known, key=lambda items: len(items.space)), known)


def _crossed(lists: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """Every set of examples with every query."""
    if set(lists) != {"examples", "queries"} or any(isinstance(x, str) or not len(x) for x in lists.values()):
        raise ValueError(
            "Lists of candidates need examples and queries, as in {'examples': [['pug'], ['pug', 'collie']], "
            "'queries': ['beagle', 'tabby']}."
        )
    _check_size(len(lists["examples"]) * len(lists["queries"]))
    sets = [as_text(x) if np.isscalar(x) else join_labels(tuple(map(as_text, x))) for x in lists["examples"]]
    rows = [(at + 1, shown, as_text(query)) for at, shown in enumerate(sets) for query in lists["queries"]]
    return pd.DataFrame(rows, columns=["trial", "examples", "query"])


def _in_conditions(trials: Trials, conditions: Mapping[str, Any]) -> Trials:
    """Each trial once in every combination of the conditions' values."""
    if taken := [name for name in conditions if name in (*STIMULI, "trial", "participant", "response")]:
        raise ValueError(f"conditions names {taken[0]!r}, which is not a condition. Leave it out.")
    values = [[x] if np.isscalar(x) else list(x) for x in conditions.values()]
    if not all(values):
        raise ValueError("In conditions, give each column a value, or a list of one or more.")
    settings = [dict(zip(conditions, one, strict=True)) for one in itertools.product(*values)]
    rows = trials.answers.iloc[np.tile(np.arange(len(trials.answers)), len(settings))]
    columns = {name: np.repeat([one[name] for one in settings], len(trials.answers)) for name in conditions}
    trial = np.concatenate([trials.row_trial + at * len(trials) for at in range(len(settings))])
    return Trials(rows.assign(**columns), trial)


def _distinct(trials: Trials, models: Sequence[Model], conditions: list[str]) -> Trials:
    """Each trial once. Of a table with participants, only the columns that describe a trial or that a model reads."""
    rows, read = trials.answers.drop(columns=["response", "n_answers"], errors="ignore"), set(conditions)
    for model in models:
        blocks = [block for name, formula in model.spec.effects.items() for block in parse(name, formula)]
        needed = {name for block in blocks for name in columns_of(block)}
        if lacking := sorted(needed - {*rows}):
            raise ValueError(
                f"A model has effects of {lacking[0]}, and the candidates have no such column. Say which condition "
                f"the trials are for, as in conditions={{{lacking[0]!r}: ...}}, or --condition {lacking[0]}=VALUE."
            )
        read |= needed.union(*(block.factors for block in blocks), model.spec.learner.columns_read(trials))
    read = (read & {*rows}) - {"participant", "trial", "examples", "negatives"}
    if "participant" in rows:
        rows = rows[[name for name in rows if name in (*STIMULI, *DESCRIBED, *read, "trial")]]
    cells = rows[sorted({"query", *read})].reset_index(drop=True).assign(examples=example_sets(rows))
    codes = cells.groupby(list(cells), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    contents = pd.Series([np.sort(codes[own]).tobytes() for own in members(trials.row_trial)])
    return Trials(rows, trials.row_trial).select(~contents.duplicated().to_numpy())


def _check_size(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"The candidates would hold {n_rows:,} queries in all, and the limit is {MAX_ROWS:,}. Give fewer "
            "candidates, or ask for fewer trials or queries."
        )
