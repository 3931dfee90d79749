"""A model's formulas, evaluated on trials."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
import pandas as pd
from formulae.matrices import CommonEffectsMatrix

from bayes.core.arrays import Array
from bayes.core.effects.conditions import conditions_of, new_row
from bayes.core.effects.formulas import Block, Reading, columns_of, evaluated, parse, reading_of
from bayes.core.numbering import distinct
from bayes.core.parameters import Link
from bayes.limits import MAX_CORRELATED
from bayes.messages import quoted, warn
from bayes.tables import as_text
from bayes.trials.trials import Trials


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
    offset: bool = field(metadata={"static": True})  # Its coefficient is 1.
    cor: str = field(metadata={"static": True})  # The name of the correlations that its bar has, if any.

    @property
    def sd(self) -> str:
        return f"{self.name}_sd"

    @property
    def z(self) -> str:
        return f"{self.name}_z"


@dataclass(frozen=True)
class _Source:
    """What it takes to evaluate one term on new trials."""

    name: str
    parameter: str
    matrix: CommonEffectsMatrix
    key: str
    block: Block
    unit: float


class Effects:
    """The formulas' terms, on some trials.

    Attributes
    ----------
    group
        For each trial, a number that it shares with the trials that must have the same parameters.
    terms
        The formulas' terms, with one row per group.
    conditions
        The names of the columns that the formulas use as predictors, and not only after a bar.
    table
        One row per trial, with the columns that the formulas use.
    coords
        The labels along the coefficients' dims.
    spreads
        By term, the sd of the numbers in each of its columns: 1 where it has only factors.
    """

    def __init__(self, formulas: Mapping[str, str], links: Mapping[str, Link], trials: Trials) -> None:
        self.coords: dict[str, list[str]] = {}
        self.spreads: dict[str, np.ndarray] = {}
        self._links, self._trials = links, trials
        self._sources: list[_Source] = []
        self._correlations: dict[str, str] = {}  # By term.
        readings = {parameter: reading_of(formula) for parameter, formula in formulas.items()}
        blocks = [(parameter, block) for parameter, formula in formulas.items() for block in parse(parameter, formula)]
        self.conditions = {name for _, block in blocks for name in columns_of(block)}
        self._predictors = {name for parameter, block in blocks for name in readings[parameter].predictors(block)}
        names = self.conditions.union(*(block.factors for _, block in blocks))
        self.table = conditions_of(trials, sorted(names), self._predictors)
        for name, column in self.table.items():
            if column.nunique() < 2:
                raise ValueError(
                    f"{name} is {quoted(column.iloc[0])} in every trial, so has no effect. Drop it from effects."
                )
        for parameter, block in blocks:
            self._add(parameter, block, readings[parameter])
        terms = self._evaluate(self.table)
        columns = [column for term in terms for column in term.columns.T]
        first, self.group = distinct(np.zeros(len(trials)), *columns, *(t.level for t in terms if t.level_dim))
        self.terms = jax.tree.map(lambda array: array[first], terms)

    def at(self, conditions: Mapping[str, Any] | None, participant: object) -> tuple[Term, ...]:
        """The terms for one new trial. A level that the fit has not met, such as a new person, is −1."""
        row = new_row(self.table, self.conditions, self._trials, conditions or {}, participant)
        try:
            return self._evaluate(row)
        except ValueError as error:
            raise ValueError(f"The fit cannot predict for the conditions {conditions}: {error}") from None

    def on(self, design: Trials) -> tuple[Term, ...]:
        """The terms for other trials, one row per trial. Levels that the fit has not met are numbered after its own."""
        table = conditions_of(design, list(self.table), self._predictors)
        try:
            terms = self._evaluate(table)
        except ValueError as error:
            raise ValueError(f"The fit's effects cannot be applied to this design: {error}") from None
        for term, source in zip(terms, self._sources, strict=True):
            if term.level_dim and (new := np.flatnonzero(term.level < 0)).size:
                labels = np.array(_levels(table, source.block.factors), object)[new]
                term.level[new] = len(self.coords[term.level_dim]) + pd.factorize(labels)[0]
        return terms

    def _add(self, parameter: str, block: Block, reading: Reading) -> None:
        """Check a block, and record the name, the labels and the spreads of each of its terms."""
        matrix = evaluated(block, self.table, f"The effects on {parameter} cannot be evaluated on these trials")
        if not np.isfinite(matrix.design_matrix.astype(float)).all():
            raise ValueError(f"The effects on {parameter} are not finite on some trials. Check the formula's columns.")
        common = not block.factors and not block.offset
        if common and np.linalg.matrix_rank(matrix.design_matrix) < matrix.design_matrix.shape[1]:
            warn(f"The effects on {parameter} are confounded in these trials, so the prior splits them. Drop a term.")
        labels: dict[str, list[str]] = {}
        for key, term in matrix.terms.items():
            if key == "Intercept" and common:
                continue
            if block.offset and term.kind != "numeric":
                raise ValueError(f"An offset on {parameter} must be a number, and {key[1:]} is not.")
            plain = re.sub(r"\b(?:[CTS]|factor)\((\w+)[^:]*\)", r"\1", key) if key != "Intercept" else ""
            name = "_".join(filter(None, [parameter, "offset" * block.offset, plain, ":".join(block.factors)]))
            name = name.replace("/", " over ")
            if any(source.name == name for source in self._sources):
                raise ValueError(f"Two terms of the effects on {parameter} are both {name!r}. Keep one.")
            if key != "Intercept" and (term.kind != "numeric" or len(term.labels) > 1):
                contrasts = [", ".join(re.findall(r"\[(.*?)\](?::|$)", label)) or label for label in term.labels]
                self.coords[f"{name}_contrast"] = contrasts
            if dim := self._dim(block):
                self.coords[dim] = sorted(set(_levels(self.table, block.factors)))
            components = getattr(term, "components", [])
            unit = reading.unit(components, len(self.table))
            self._sources.append(_Source(name, parameter, matrix, key, block, unit))
            self.spreads[name] = unit * reading.spreads(components, f"{name}_contrast" in self.coords)
            labels[name] = list(term.labels)
        effects = [label for own in labels.values() for label in own]
        if block.correlated and len(effects) > 1:
            if len(effects) > MAX_CORRELATED:
                raise ValueError(
                    f"A term with a bar gives each {':'.join(block.factors)} {len(effects)} effects on {parameter}, "
                    f"and at most {MAX_CORRELATED} can be correlated. Write || in place of |, for independent effects."
                )
            self._correlations |= dict.fromkeys(labels, cor := f"{next(iter(labels))}_cor")
            self.coords[f"{cor}_pair"] = [f"{a}, {b}" for at, b in enumerate(effects) for a in effects[:at]]

    def _dim(self, block: Block) -> str | None:
        """Name the dim of a block's levels after its grouping columns, adding "_level" if that name is reserved."""
        name = ":".join(block.factors).replace("/", " over ")
        return (
            f"{name}_level" if name in ("chain", "draw", "class", "answer", "response", *self._links) else name or None
        )

    def _evaluate(self, table: pd.DataFrame) -> tuple[Term, ...]:
        terms = []
        for source in self._sources:
            matrix = source.matrix if table is self.table else source.matrix.evaluate_new_data(table)
            columns = source.unit * np.asarray(matrix[source.key], dtype=float).reshape(len(table), -1)
            dims = tuple(dim for dim in [f"{source.name}_contrast"] if dim in self.coords)
            level = np.zeros(len(table), int)
            if dim := self._dim(source.block):
                level = pd.Index(self.coords[dim]).get_indexer(_levels(table, source.block.factors))
            link, cor = self._links[source.parameter], self._correlations.get(source.name, "")
            terms.append(Term(columns, level, source.name, source.parameter, dims, dim, link, source.block.offset, cor))
        return tuple(terms)


def _levels(table: pd.DataFrame, factors: tuple[str, ...]) -> list[str]:
    return [":".join(map(as_text, row)) for row in table[list(factors)].itertuples(index=False)]
