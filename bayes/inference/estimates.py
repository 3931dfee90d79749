"""The tables of estimates: the parameters and their effects, and each parameter's value in each condition."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes.core.arrays import NUMPY
from bayes.core.classes import CLASS
from bayes.core.effects.formulas import columns_of, parse
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.inference.intervals.units import lack_people
from bayes.tables import as_text

MOST_LEVELS = 6  # A column of numbers with more values is shown at its 10th, 50th and 90th percentile.
MOST_CONDITIONS = 100


def summary(draws: Draws, prob: float, participants: bool) -> pd.DataFrame:
    """See `Fit.summary`."""
    scalars = draws.scalars(participants)
    rows = [(x.mean(), x.std(ddof=1), *diagnostics.interval(x.ravel(), prob)) for x in scalars.values()]
    table = pd.DataFrame(rows, pd.Index(list(scalars), name="parameter"), ["mean", "sd", "lower", "upper"])
    table = table.join(draws.convergence).assign(median=[np.median(x) for x in scalars.values()])
    if lack_people(draws.info):
        effects = [site.name for site in draws.bound.population.sites if site.role == "contrast"]
        is_effect = table.index.isin(list(diagnostics.scalars(draws.posterior[effects])))
        table.loc[is_effect, ["lower", "upper"]] = np.nan
        table["caveat"] = np.where(is_effect, "no test without participants", "too narrow if people differ")
    return table


def by_condition(draws: Draws, prob: float) -> pd.DataFrame:
    """See `Fit.by_condition`."""
    bound, rows = draws.bound, []
    reference = {name: bound.effects.table[name].iloc[0] for name in bound.effects.conditions}
    for name, formula in bound.spec.effects.items():
        columns = sorted(
            {column for block in parse(name, formula) if not block.factors for column in columns_of(block)}
        )
        for condition in itertools.islice(conditions_in(bound.effects.table[columns]), MOST_CONDITIONS * bool(columns)):
            label = ", ".join(f"{column} = {as_text(level)}" for column, level in condition.items())
            values = _value_in(draws, name, reference | condition)
            names = [f"{name}[{at}]" for at in bound.coords[CLASS]] if len(values) > 1 else [name]
            for own, x in zip(names, values, strict=True):
                rows.append((own, label, np.median(x), *diagnostics.interval(x, prob)))
    table = pd.DataFrame(rows, columns=["parameter", "condition", "median", "lower", "upper"])
    if lack_people(draws.info):  # Two intervals side by side would be read as a test.
        table[["lower", "upper"]] = np.nan
    return table.set_index(["parameter", "condition"])


def conditions_in(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """The combinations of levels that occur, at a few values of each column of numbers."""
    slopes = [name for name, x in table.items() if pd.api.types.is_numeric_dtype(x) and x.nunique() > MOST_LEVELS]
    factors = table.drop(columns=slopes)
    found = factors.drop_duplicates().sort_values(list(factors)).to_dict("records") if factors.shape[1] else [{}]
    points = [table[name].quantile([0.1, 0.5, 0.9], interpolation="nearest").unique() for name in slopes]
    return [levels | dict(zip(slopes, at, strict=True)) for levels in found for at in itertools.product(*points)]


def _value_in(draws: Draws, name: str, conditions: Mapping[str, Any]) -> np.ndarray:
    """(class, draw): a parameter's value in one condition, for a person whose own effects are 0."""
    spec, shift = draws.bound.spec, np.zeros(len(draws))
    for term in draws.bound.effects.at(conditions, None):
        if term.parameter == name and not term.level_dim:
            coefficients = np.ones((1, 1)) if term.offset else draws.values[term.name].reshape(len(draws), -1)
            shift = shift + coefficients @ term.columns[0]
    base = draws.values[name].reshape(len(draws), -1).T if name in spec.free else np.array([[spec.fixed[name]]])
    return np.asarray(spec.parameters[name].link.shifted(NUMPY, base, shift))
