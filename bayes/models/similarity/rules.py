"""The similarity rules, where sim = exp(−sensitivity · distance), over examples X and negative examples N.

max        belief(q) = max_x sim(q, x)
sum        belief(q) = Σ_X sim / (Σ_X sim + Σ_N sim), with `background` in place of Σ_N where there are none
prototype  belief(q) = sim(q, the examples' centre)
coverage   belief(q) = alpha · max_x sim(q, x) + (1 − alpha) · the same, averaged over the smallest category of X and q

A label with several leaves stands for them by their mean: of the similarity as an example, of the belief as a query.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import numpy as np
from scipy import sparse

from bayes.core.arrays import Array, Ops, Theta, at, mix
from bayes.core.numbering import Sums, distinct, distinct_rows, summing
from bayes.core.protocol import Tables
from bayes.core.responses import Beliefs
from bayes.limits import check_memory
from bayes.models.similarity.distances import APART, Distances
from bayes.spaces.items import Items
from bayes.spaces.space import extension
from bayes.trials.design import resolve
from bayes.trials.trials import Trials

Columns = tuple[np.ndarray, ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RuleBeliefs(Beliefs):
    """Each step sums over the distinct values of the step before. A cell is a set of examples and one leaf."""

    distance: Array
    distance_group: Array
    labels: Sums  # over the distances: a label's similarity to a leaf
    examples: Sums  # over the labels, by cell
    negatives: Sums
    cell_group: Array
    query: Sums  # over the cells, by outcome
    category: Sums
    group: Array
    rule: str = field(metadata={"static": True})

    def belief(self, ops: Ops, theta: Theta) -> Array:
        cells = self._cells(ops, theta)
        own = self.query.over(cells)
        belief = mix(self.category.over(cells), own, at(theta, self.group)["alpha"]) if self.rule == "coverage" else own
        return ops.xp.minimum(belief, 1.0)

    def _cells(self, ops: Ops, theta: Theta) -> Array:
        log_similarity = -at(theta, self.distance_group)["sensitivity"] * self.distance
        if self.rule != "sum":
            similarity = self.labels.over(ops.xp.exp(log_similarity))
            return ops.highest(similarity[self.examples.place], self.examples.weight.shape[1])

        # In logs, since the ratio stands where all the similarities underflow.
        def log_sums(sums: Sums, logs: Array) -> Array:
            return ops.logsumexp(logs[sums.place] + ops.log(sums.weight))

        logs, background = log_sums(self.labels, log_similarity), at(theta, self.cell_group)["background"]
        given = self.negatives.weight.sum(axis=1) > 0
        against = ops.xp.where(given, log_sums(self.negatives, logs), ops.xp.log(background))
        return ops.sigmoid(log_sums(self.examples, logs) - against)


class RuleTables(Tables):
    def __init__(self, trials: Trials, group: np.ndarray, items: Items, distances: Distances, rule: str) -> None:
        super().__init__(trials, group)
        self.items, self.distances, self.rule, self.design = items, distances, rule, resolve(items, trials)
        used = self.design.used
        self.leaves = _means([extension(items.space, label) for label in used], len(items.space.leaves))
        self.examples, self.negatives = (
            _counts([used.searchsorted(labels) for labels in sets], len(used))
            for sets in zip(*self.design.contexts, strict=True)
        )
        self._beliefs = self._tabulate()

    def beliefs(self) -> tuple[Beliefs, np.ndarray]:
        return self._beliefs

    def _tabulate(self) -> tuple[Beliefs, np.ndarray]:
        """Requests are traced down to distances, and what is equal is then merged on the way back up."""
        design = self.design
        asked = design.context[design.trial], design.used.searchsorted(design.query), self.group[design.trial]
        first, request = distinct(*asked)
        context, query, group = (column[first] for column in asked)
        of_query = self.leaves[query]
        of_category = self._categories(context, query) if self.rule == "coverage" else of_query * 0
        (leaf, context, cell_group), by_cell = _spread([of_query, of_category], context, group)
        if self.rule == "prototype":
            distance, distance_group = self._from_centre(context, leaf), cell_group
            by_distance = sparse.eye_array(len(leaf), format="csr")
            by_label = [by_distance, by_distance * 0]
        else:
            shown = [self.examples[context], self.negatives[context] * (self.rule == "sum")]
            (label, leaf, label_group), by_label = _spread(shown, leaf, cell_group)
            (member, leaf, distance_group), (by_distance,) = _spread([self.leaves[label]], leaf, label_group)
            distance = self.distances.between(member, leaf)
        kept, number = distinct(distance, distance_group)
        distance, distance_group = distance[kept], distance_group[kept]
        (labels,), _, number = _merged([by_distance], number)
        (examples, negatives), kept, number = _merged(by_label, number, np.sign if self.rule != "sum" else None)
        (own, category), first, number = _merged(by_cell, number)
        steps = (labels, examples, negatives, cell_group[kept], own, category, group[first])
        return RuleBeliefs(distance, distance_group, *steps, self.rule), number[request]

    def _categories(self, context: np.ndarray, query: np.ndarray) -> sparse.csr_array:
        """(request, leaf): the mean over the smallest category that holds the examples and the query, or over all."""
        space, held = self.items.space, self.items.label_mass(self.design.used)
        shown = self.examples.sign()
        holding = (shown @ held).tocoo()
        holding.data = (holding.data == shown.sum(axis=1)[holding.row]) / space.n_leaves[holding.col]
        both = holding.tocsr()[context].multiply(held[query]).tocsr()
        smallest, which = np.unique(np.where(both.sum(axis=1) > 0, both.argmax(axis=1), -1), return_inverse=True)
        sets = [extension(space, h) if h >= 0 else np.arange(len(space.leaves)) for h in smallest]
        _check_room(np.array([len(leaves) for leaves in sets])[which].sum())
        return _means(sets, len(space.leaves))[which]

    def _from_centre(self, context: np.ndarray, leaf: np.ndarray) -> np.ndarray:
        """|q − centre|² = mean d(q, x)² − ½ mean d(x, x′)², which is exact in embeddings and needs no coordinates."""
        weights = self.examples @ self.leaves
        weights = (sparse.diags_array(1 / weights.sum(axis=1)) @ weights).tocsr()
        # A centre cannot be infinitely far: a similarity of 0 counts as half the least other one.
        most = self.distances.values[self.distances.values < APART].max() + np.log(2) if self.distances.log else np.inf

        def mean_square(context: np.ndarray, leaf: np.ndarray) -> np.ndarray:
            (member, other), (by_pair,) = _spread([weights[context]], leaf)
            return by_pair @ np.minimum(self.distances.between(member, other), most) ** 2

        own = weights.tocoo()
        spread = np.bincount(own.row, own.data * mean_square(own.row, own.col)) / 2
        squared = mean_square(context, leaf)
        # The difference of two equal sums is rounding alone.
        return np.sqrt(np.where(squared - spread[context] > 1e-13 * squared, squared - spread[context], 0))


def _counts(sets: list[np.ndarray], width: int) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(sets)), [len(members) for members in sets])
    return sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(sets).astype(int))), shape=(len(sets), width))


def _means(sets: list[np.ndarray], width: int) -> sparse.csr_array:
    return (sparse.diags_array([1 / len(members) for members in sets]) @ _counts(sets, width)).tocsr()


def _check_room(n_entries: int) -> None:
    check_memory(4 * n_entries, "The model's tables", "Fit fewer trials at once, or use a smaller taxonomy.")


def _spread(matrices: list[sparse.csr_array], *carried: np.ndarray) -> tuple[Columns, list[sparse.csr_array]]:
    """The distinct (column, what its row carries) among the matrices' entries, and the matrices over those."""
    _check_room(sum(matrix.nnz for matrix in matrices))
    entries, n_rows = sparse.vstack(matrices).tocoo(), matrices[0].shape[0]
    entries.eliminate_zeros()
    keys = (entries.col, *(values[entries.row % n_rows] for values in carried))
    first, number = distinct(*keys)
    whole = sparse.csr_array((entries.data, (entries.row, number)), shape=(entries.shape[0], len(first)))
    return tuple(key[first] for key in keys), [whole[at * n_rows : (at + 1) * n_rows] for at in range(len(matrices))]


def _merged(
    matrices: list[sparse.csr_array], number: np.ndarray, then: Callable[[np.ndarray], np.ndarray] | None = None
) -> tuple[list[Sums], np.ndarray, np.ndarray]:
    """With the columns of one number joined: the distinct rows, their first positions, and each row's number."""
    joined = [(matrix @ summing(number).T).tocsr() for matrix in matrices]
    for matrix in joined:
        matrix.data = then(matrix.data) if then else matrix.data
    first, which = distinct_rows(sparse.hstack(joined).tocsr())
    return [Sums.of(matrix[first]) for matrix in joined], first, which
