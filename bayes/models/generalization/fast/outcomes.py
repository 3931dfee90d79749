"""From a design to its distinct outcomes."""

from collections.abc import Mapping

import numpy as np

from bayes.core.numbering import distinct, stacked
from bayes.core.protocol import Tables
from bayes.core.responses import Beliefs
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.fast.beliefs import TableBeliefs
from bayes.models.generalization.fast.labels import LabelTables
from bayes.models.generalization.fast.photos import PhotoTables
from bayes.models.generalization.fast.tables import Cells
from bayes.spaces.items import Items
from bayes.trials.design import Context, resolve
from bayes.trials.trials import Trials


class AveragedTables(Tables):
    """The tables for decision="average", under which answers are independent given the beliefs."""

    def __init__(
        self, trials: Trials, group: np.ndarray, items: Items, h: Hypotheses, constant: Mapping[str, float]
    ) -> None:
        super().__init__(trials, group)
        self.items, self.design, self.nearest = items, resolve(items, trials), constant.get("exemplar") != 0
        self.h, used = h, self.design.used
        self.builder = (
            LabelTables(items, h, used, constant.get("noise"))
            if items.all_labels(used)
            else PhotoTables(items, h, used, constant.get("noise"), constant.get("strength"))
        )
        self._beliefs: dict[bool, tuple[Beliefs, np.ndarray]] = {}

    def beliefs(self, joint: bool = True) -> tuple[Beliefs, np.ndarray]:
        """The beliefs and each answer's outcome. Without ``joint``, the beliefs are by the nearest example alone."""
        if joint not in self._beliefs:
            self._beliefs[joint] = self._tabulate(joint)
        return self._beliefs[joint]

    def _tabulate(self, joint: bool) -> tuple[Beliefs, np.ndarray]:
        asked = self.design.context[self.design.trial], self.design.query, self.group[self.design.trial]
        first, request = distinct(*asked)
        context, query, group = (column[first] for column in asked)
        tables, cell = self.builder.cells(self.design.contexts, context, query, group) if joint else ((), group)
        if not self.nearest:
            groups = [np.tile(cells.components.group, cells.mass.shape[1]) for cells in tables]
            return TableBeliefs(tables, None, (), None, np.concatenate(groups)), cell[request]
        singles, single_cell = self._singles(context, query, group)
        kept, outcome = distinct(cell, *single_cell.T)
        return TableBeliefs(tables, cell[kept], singles, single_cell[kept], group[kept]), outcome[request]

    def _singles(
        self, context: np.ndarray, query: np.ndarray, group: np.ndarray
    ) -> tuple[tuple[Cells, ...], np.ndarray]:
        """Tables in which each example stands alone, and each request's distinct cells as (request, example)."""
        examples = stacked([np.unique(shown.examples) for shown in self.design.contexts])[context]
        width = examples.shape[1]
        items, single = np.unique(examples.ravel(), return_inverse=True)
        contexts = [Context((item,)) for item in items.tolist()]
        tables, cell = self.builder.cells(contexts, single, query.repeat(width), group.repeat(width))
        cell = np.sort(cell.reshape(-1, width), axis=1)
        new = np.diff(cell, axis=1, prepend=-1) > 0
        return tables, np.sort(np.where(new, cell, cell[:, :1]), axis=1)[:, -new.sum(axis=1).max() :]
