"""Effects: parameters that depend on conditions and vary by participant, from formulas in lme4's syntax."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import formulae
import jax
import numpy as np
import pandas as pd
from formulae.environment import Environment
from formulae.matrices import CommonEffectsMatrix, DesignMatrices
from formulae.terms import Intercept, Model

from bayes.core.arrays import Array
from bayes.core.numbering import distinct
from bayes.core.parameters import Link
from bayes.messages import listed, suggest, warn
from bayes.tables import as_text
from bayes.trials.reader import TEXT
from bayes.trials.trials import Trials, columns_named


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Term:
    """One term of a formula, evaluated on some rows."""

    columns: Array  # (row, coefficient)
    level: Array  # (row,): whose own coefficients apply, in a term such as (1 | participant); otherwise 0
    name: str = field(metadata={"static": True})
    parameter: str = field(metadata={"static": True})
    contrast_dims: tuple[str, ...] = field(metadata={"static": True})
    level_dim: str | None = field(metadata={"static": True})
    link: Link = field(metadata={"static": True})

    @property
    def sd(self) -> str:
        return f"{self.name}_sd"

    @property
    def z(self) -> str:
        return f"{self.name}_z"


@dataclass(frozen=True)
class _Source:
    """How to evaluate a term."""

    name: str
    parameter: str
    matrix: CommonEffectsMatrix
    key: str
    factors: tuple[str, ...]


def parse(parameter: str, formula: str) -> Model:
    try:
        model = formulae.model_description(formula.strip().removeprefix("~"))
    except Exception as error:  # formulae's errors share no base class.
        raise ValueError(
            f"The effects on {parameter}, {formula!r}, cannot be read ({error}). "
            "Write a formula such as 'order + (1 | participant)'."
        ) from None
    if model.response is not None or not any(isinstance(term, Intercept) for term in model.common_terms):
        raise ValueError(
            f"The effects on {parameter}, {formula!r}, must be a right-hand side that keeps its intercept, which is "
            f"{parameter} itself. Write a formula such as 'order + (1 | participant)'."
        )
    return model


class Effects:
    """A model's formulas, evaluated on trials.

    Attributes
    ----------
    group
        For each trial, a number that it shares with the trials that must have the same parameters.
    terms
        With one row a group.
    table
        One row a trial, with the columns that the formulas use.
    coords
        The labels along the coefficients' dims.
    """

    def __init__(self, formulas: Mapping[str, str], links: Mapping[str, Link], trials: Trials) -> None:
        self._links = links
        self.coords: dict[str, list[str]] = {}
        self._sources: list[_Source] = []
        models = {parameter: parse(parameter, formula) for parameter, formula in formulas.items()}
        self.table = _conditions(
            trials, sorted({name for model in models.values() for name in model.var_names if name})
        )
        self._conditions: set[str] = set()
        for parameter, model in models.items():
            self._add(parameter, [*model.common_terms], (), intercept=False)
            for factor in dict.fromkeys(term.factor.name for term in model.group_terms):
                varying = [term for term in model.group_terms if term.factor.name == factor]
                factors = tuple(sorted(varying[0].factor.var_names))
                self._add(parameter, [term.expr for term in varying], factors, intercept=True)
        terms = self._evaluate(self.table)
        columns = [column for term in terms for column in term.columns.T]
        first, self.group = distinct(np.zeros(len(trials)), *columns, *(t.level for t in terms if t.level_dim))
        self.terms = jax.tree.map(lambda array: array[first], terms)

    def at(self, conditions: Mapping[str, Any] | None, participant: object) -> tuple[Term, ...]:
        """The terms for one new trial. A level of −1 is someone, or something, that the fit has not met."""
        spelling = {name.casefold(): name for name in self.table}
        given = {spelling.get(name.casefold(), name): value for name, value in (conditions or {}).items()}
        if extra := [name for name in given if name not in self.table]:
            raise ValueError(f"No effect depends on {listed(extra)}. Conditions: {listed(self.table) or 'none'}.")
        if participant is not None:
            given[spelling.get("participant", "participant")] = participant
        row = self.table.iloc[:1].copy()
        for name, column in self.table.items():
            levels = {as_text(level): position for position, level in column.drop_duplicates().items()}
            value = as_text(given.get(name, "new"))
            if value in levels and name in given:
                row[name] = column.iloc[[levels[value]]].array
            elif name not in self._conditions:
                row[name] = ""
                if value != "new":
                    warn(f"The fit has no {name} {value!r}, so predicts for a new one. {suggest(value, levels)}")
            elif name not in given:
                raise ValueError(f"The model depends on {name}. Pass conditions={{{name!r}: ...}}: {listed(levels)}.")
            elif pd.api.types.is_numeric_dtype(column):
                row[name] = float(value)
            else:
                raise ValueError(f"The fit has no {name} {value!r}. {suggest(value, levels)}")
        try:
            return self._evaluate(row)
        except ValueError as error:
            raise ValueError(f"The fit cannot predict for the conditions {given}: {error}") from None

    def _add(self, parameter: str, terms: list[Any], factors: tuple[str, ...], intercept: bool) -> None:
        model = Model(*terms)
        self._conditions |= model.var_names
        try:
            matrix = DesignMatrices(model, self.table, Environment([{"np": np, "log": np.log}])).common
        except Exception as error:  # As in parse.
            raise ValueError(f"The effects on {parameter} cannot be evaluated on these trials: {error}") from None
        if not np.isfinite(matrix.design_matrix).all():
            raise ValueError(f"The effects on {parameter} are not finite on some trials. Check the formula's columns.")
        if not factors and np.linalg.matrix_rank(matrix.design_matrix) < matrix.design_matrix.shape[1]:
            warn(f"The effects on {parameter} are confounded in these trials, so the prior splits them. Drop a term.")
        for key, term in matrix.terms.items():
            if key == "Intercept" and not intercept:
                continue
            plain = re.sub(r"\b[CTS]\((\w+)[^:]*\)", r"\1", key).replace("/", " over ")
            name = "_".join(filter(None, [parameter, plain if key != "Intercept" else "", ":".join(factors)]))
            if any(source.name == name for source in self._sources):
                raise ValueError(f"Two terms of the effects on {parameter} are both {name!r}. Keep one.")
            if key != "Intercept" and (term.kind != "numeric" or len(term.labels) > 1):
                contrasts = [", ".join(re.findall(r"\[(.*?)\](?::|$)", label)) or label for label in term.labels]
                self.coords[f"{name}_contrast"] = contrasts
            if factors:
                self.coords[":".join(factors)] = sorted(set(_levels(self.table, factors)))
            self._sources.append(_Source(name, parameter, matrix, key, factors))

    def _evaluate(self, table: pd.DataFrame) -> tuple[Term, ...]:
        terms = []
        for source in self._sources:
            matrix = source.matrix if table is self.table else source.matrix.evaluate_new_data(table)
            columns = np.asarray(matrix[source.key], dtype=float).reshape(len(table), -1)
            dims = tuple(dim for dim in [f"{source.name}_contrast"] if dim in self.coords)
            dim = ":".join(source.factors) or None
            level = (
                pd.Index(self.coords[dim]).get_indexer(_levels(table, source.factors))
                if dim
                else np.zeros(len(table), int)
            )
            terms.append(Term(columns, level, source.name, source.parameter, dims, dim, self._links[source.parameter]))
        return tuple(terms)


def _levels(table: pd.DataFrame, factors: tuple[str, ...]) -> list[str]:
    return [":".join(map(as_text, row)) for row in table[list(factors)].itertuples(index=False)]


def _conditions(trials: Trials, names: list[str]) -> pd.DataFrame:
    """One row a trial, under the names that the formulas use."""
    table = pd.DataFrame(index=trials.table.index)
    for name, column in zip(names, columns_named(trials, names), strict=True):
        if column not in trials.table:
            raise ValueError(
                f"{column} varies within a trial, and a trial has one set of parameters. If these are separate "
                "trials, tell them apart in a trial column."
            )
        table[name] = values = trials.table[column]
        if (missing := values.isna() | values.eq("")).any():
            row = trials.answers.index[trials.first_row[missing.argmax()]]
            raise ValueError(f"{column} is missing in {missing.sum():,} trials, first in row {row}. Fill it in.")
        if values.nunique() < 2:
            raise ValueError(f"{column} is {values.iloc[0]!r} in every trial, so has no effect. Drop it from effects.")
        if isinstance(values.dtype, pd.CategoricalDtype):
            table[name] = values.cat.remove_unused_categories()
        elif column not in TEXT and not pd.api.types.is_numeric_dtype(values):
            words = values[pd.to_numeric(values, errors="coerce").isna()]
            if 0 < len(words) < len(values) / 2:
                warn(f"{column} is mostly numbers, but is taken as a factor because of {listed(words.unique())}.")
    return table
