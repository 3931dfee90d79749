"""Tables for labels. A mass is 0 or 1, so a hypothesis matters only through how many examples it holds.

Hypotheses that hold none stay in one background component for their type, which keeps all of WordNet sparse.
Tables with equal contents are shared, so that parts of a taxonomy with the same shape cost one row.
"""

from collections.abc import Sequence

import numpy as np

from bayes.core.arrays import NUMPY
from bayes.core.numbering import distinct, members, stacked
from bayes.limits import check_memory
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.fast.factoring import factored
from bayes.models.generalization.fast.layout import Grid, grid, in_buckets
from bayes.models.generalization.fast.tables import Cells, Components, Factor
from bayes.models.generalization.fast.types import MAX_TABLES, TOO_LARGE, Types, mean_mass
from bayes.spaces.items import Items
from bayes.trials.design import Context

TYPE, EXAMPLES_IN, NEGATIVES_IN = range(3)
MANY_TYPES = 150  # From here on, the background makes up most of a row, and rows may as well share components.


class LabelTables:
    def __init__(self, items: Items, h: Hypotheses, used: np.ndarray, noise: float | None) -> None:
        """``noise`` is its value if it is constant, and otherwise None."""
        self.types, self.weight, self.noise = Types(h), items.space.weights, noise
        mass = items.label_mass(used)
        self.holders = dict(zip(used.tolist(), np.split(mass.indices, mass.indptr[1:-1]), strict=True))

    def cells(
        self, contexts: Sequence[Context], context: np.ndarray, query: np.ndarray, group: np.ndarray
    ) -> tuple[tuple[Cells, ...], np.ndarray]:
        """The tables for requests of (context, query, group), and each request's cell."""
        kinds = _Kinds()
        entries: dict[tuple[int, bytes], int] = {}
        kind, entry = np.empty_like(context), np.empty_like(context)
        for shown, requests in zip(contexts, members(context), strict=True):
            features, weight, component = self._split([shown.examples, shown.negatives])
            kept = self._possible(shown, features, weight)
            kind[requests] = number = kinds.number(shown, features[kept], weight[kept])
            asked, position = np.unique(query[requests], return_inverse=True)
            holders = [self.holders[item] for item in asked]
            inside = np.array([np.bincount(component[h], self.weight[h], len(weight))[kept] for h in holders])
            masses = mean_mass(inside, weight[kept])
            numbers = [entries.setdefault((number, row.tobytes()), len(entries)) for row in masses]
            entry[requests] = np.array(numbers)[position]
        rows = [(number, np.frombuffer(row)) for number, row in entries]
        wide = len(self.types) >= MANY_TYPES and len(set(kinds.shown)) <= MAX_TABLES
        if wide and not group.any():
            return self._with_shared_components(kinds, rows, kind, entry)
        laid = grid(kind, group, entry)
        check_memory(laid.entry.size * max(map(len, kinds.weights)), "The model's tables", TOO_LARGE)
        masses = stacked([row for _, row in rows], fill=0)
        return (Cells(self._components(kinds, laid.kind, laid.group), masses[laid.entry]),), laid.cell

    def whole_trial(self, shown: Context, query: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, ...]:
        """One trial's components, split further by how many of the queries with each response they hold."""
        values = np.unique(value)
        asked = [query[value == response].tolist() for response in values]
        features, weight, _ = self._split([shown.examples, shown.negatives, *asked])
        kept = self._possible(shown, features, weight)
        kept = kept[np.argsort(features[kept, TYPE], kind="stable")]
        return (
            features[kept],
            weight[kept],
            values,
            np.array([*map(len, asked), len(shown.examples), len(shown.negatives)]),
        )

    def sampled_rows(
        self, trials: Sequence[tuple[np.ndarray, ...]], group: np.ndarray
    ) -> tuple[Components, np.ndarray, np.ndarray, np.ndarray]:
        """Stack results of `whole_trial`. Return the components, and each slot's mass, value and count.

        Each response has two slots: one for its queries inside the component, and one for those outside.
        """
        features, weights, values, lengths = zip(*trials, strict=True)
        # A column keeps one type in every row, so that shared parameters need one logarithm per column.
        types = [part[:, TYPE] for part in features]
        n_columns = np.max([np.bincount(of, minlength=len(self.types)) for of in types], axis=0)
        n_columns[-1] += -n_columns.sum() % 4
        depth = max(part.shape[1] for part in features)
        check_memory(4 * len(trials) * depth * n_columns.sum(), "The model's tables", TOO_LARGE)
        table, weight = np.zeros((len(trials), depth, n_columns.sum()), int), np.zeros((len(trials), n_columns.sum()))
        table[:, TYPE], starts = np.repeat(np.arange(len(n_columns)), n_columns), n_columns.cumsum() - n_columns
        for row, of in enumerate(types):
            column = starts[of] + np.arange(len(of)) - of.searchsorted(of)
            table[row, : features[row].shape[1]][:, column], weight[row, column] = features[row].T, weights[row]
        components = self._assembled(table, weight, np.array([part[-2:] for part in lengths]), group)
        inside = table[:, NEGATIVES_IN + 1 :]
        outside = stacked([part[:-2] for part in lengths], fill=0)[..., None] - inside
        mass = np.repeat([1.0, 0.0], inside.shape[1])[None, :, None]
        return components, mass, np.tile(stacked(values), 2)[..., None], np.concatenate([inside, outside], axis=1)

    def _with_shared_components(
        self, kinds: "_Kinds", rows: list[tuple[int, np.ndarray]], kind: np.ndarray, entry: np.ndarray
    ) -> tuple[tuple[Cells, ...], np.ndarray]:
        """Build one table per number of examples, in which all rows have the same components, so that it factors."""

        def table(laid: Grid) -> Cells:
            present = np.unique(laid.kind).tolist()
            features, column = np.unique(
                np.concatenate([kinds.features[k] for k in present]), axis=0, return_inverse=True
            )
            columns = dict(
                zip(present, np.split(column, np.cumsum([len(kinds.weights[k]) for k in present])), strict=False)
            )
            check_memory(2 * laid.entry.size * len(features), "The model's tables", TOO_LARGE)
            weight, mass = np.zeros((len(laid.kind), len(features))), np.zeros((*laid.entry.shape, len(features)))
            for row, (own, entries) in enumerate(zip(laid.kind.tolist(), laid.entry, strict=True)):
                weight[row, columns[own]] = kinds.weights[own]
                mass[row][:, columns[own]] = [rows[number][1] for number in entries]
            components = self._assembled(features.T[None], weight, np.array([kinds.shown[present[0]]]), laid.group)
            return Cells(components, mass, factored(components, mass))

        return in_buckets(table, distinct(*np.array(kinds.shown)[kind].T)[1], kind, np.zeros_like(kind), entry)

    def _possible(self, shown: Context, features: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The components whose posterior can be above 0. If there is none, an impossible one is kept, to give NaN."""
        fitting = (features[:, EXAMPLES_IN] == len(shown.examples)) & (features[:, NEGATIVES_IN] == 0)
        possible = np.flatnonzero((weight > 0) & (fitting | (self.noise != 0)))
        return possible if len(possible) else np.zeros(1, int)

    def _split(self, sets: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sum the hypotheses that agree in type and in how many of each set's items they hold.

        Returns each component's (type, count, count, ...), its weight, and each hypothesis's component.
        """
        holders = [np.concatenate([np.zeros(0, int), *(self.holders[item] for item in items)]) for items in sets]
        touched = np.unique(np.concatenate(holders))
        counts = [np.bincount(touched.searchsorted(held), minlength=len(touched)) for held in holders]
        rows = np.column_stack([self.types.of_hypothesis[touched], *counts])
        order = np.lexsort(rows.T)
        new = np.diff(rows[order], axis=0, prepend=-1).any(axis=1)
        background = np.zeros((len(self.types), rows.shape[1]), int)
        background[:, TYPE] = np.arange(len(self.types))
        features = np.concatenate([background, rows[order][new]])
        component = self.types.of_hypothesis.copy()
        component[touched[order]] = len(background) + new.cumsum() - 1
        return features, np.bincount(component, self.weight, len(features)), component

    def _components(self, kinds: "_Kinds", kind: np.ndarray, group: np.ndarray) -> Components:
        features = stacked([part.T for part in kinds.features], fill=0)[kind]
        return self._assembled(features, stacked(kinds.weights, fill=0)[kind], np.array(kinds.shown)[kind], group)

    def _assembled(self, features: np.ndarray, weight: np.ndarray, shown: np.ndarray, group: np.ndarray) -> Components:
        """Build `Components` from (row, feature, component) counts and each row's numbers of examples and negatives."""
        share = self.types.share[features[:, [TYPE]]]
        examples, negatives = shown.T[..., None, None]
        held, wrongly_held = features[:, [EXAMPLES_IN]], features[:, [NEGATIVES_IN]]
        one, zero = np.ones((1, 1, 1)), np.zeros((1, 1, 1))
        evidence = [
            Factor(one, share, held),
            Factor(zero, share, examples - held),
            Factor(zero, 1 - share, wrongly_held),
            Factor(one, 1 - share, negatives - wrongly_held),
        ]
        return self.types.components(features[:, TYPE], NUMPY.log(weight), shown[:, 0], evidence, group)


class _Kinds:
    """Numbers the distinct sets of components. Contexts of one kind have the same posterior, and share a row."""

    def __init__(self) -> None:
        self.features: list[np.ndarray] = []
        self.weights: list[np.ndarray] = []
        self.shown: list[tuple[int, int]] = []
        self._numbers: dict[tuple[object, ...], int] = {}

    def number(self, context: Context, features: np.ndarray, weight: np.ndarray) -> int:
        shown = (len(context.examples), len(context.negatives))
        number = self._numbers.setdefault((shown, features.tobytes(), weight.tobytes()), len(self._numbers))
        if number == len(self.shown):
            self.features.append(features)
            self.weights.append(weight)
            self.shown.append(shown)
        return number
