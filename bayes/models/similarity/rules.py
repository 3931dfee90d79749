"""The similarity rules, for a query q, examples X and negative examples N.

Similarity falls exponentially with distance (Shepard 1987): sim = exp(−sensitivity · distance).

sum        belief(q) = Σ_X sim / (Σ_X sim + Σ_N sim + background)                                   Nosofsky (1986)
max        belief(q) = contrast(max_X sim, max_N sim)
prototype  belief(q) = contrast(sim(q, the examples' centre), max_N sim)                            Reed (1972)
coverage   belief(q) = alpha · the max rule's belief in q                                           Osherson et al.
                       + (1 − alpha) · its mean over the smallest category that holds X and q       (1990)

A label with several leaves stands for them by their mean: of the similarity where it is an example, and of the belief
where it is a query.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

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


class Needed(NamedTuple):
    """The distances that some cells need, with each one's group of trials."""

    distance: np.ndarray
    group: np.ndarray
    by_distance: sparse.csr_array  # (label and leaf, distance)
    by_label: list[sparse.csr_array]  # each (cell, label and leaf)


def contrast(ops: Ops, support: Array, against: Array) -> Array:
    """The belief in a query, from its similarity to the examples and to the nearest negative example.

    The two are combined by Dempster's rule, as in the nearest-neighbour classifier of Denœux (1995). The result is
    ``support`` where there is no negative example, and never more. It is 1 for an example and 0 for a negative example.
    An item that was shown as both gets 1/2, which is the limit as the two similarities rise together.
    """
    agreement = 1 - support * against
    defined = agreement > 1e-12
    return ops.xp.where(defined, support * (1 - against) / ops.xp.where(defined, agreement, 1.0), 0.5)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RuleBeliefs(Beliefs):
    """A rule's beliefs, computed in steps that each hold only distinct values.

    Distances give each label's similarity to a leaf. Those give the belief in each *cell*, which is one leaf together
    with what a trial shows. The cells give the belief in each query. A ``group`` array selects the parameters.
    """

    distance: Array
    distance_group: Array
    labels: Sums  # for each label and leaf, the distances from the label's own leaves
    examples: Sums  # for each cell, the labels that are its examples
    negatives: Sums  # for each cell, the labels that are its negative examples
    cell_group: Array
    query: Sums  # for each outcome, the cells of the query's leaves
    category: Sums  # for each outcome, the cells of the category that the coverage rule averages over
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

            def nearest(shown: Sums) -> Array:
                return ops.highest(similarity[shown.position] * shown.weight, shown.weight.shape[1])

            return contrast(ops, nearest(self.examples), nearest(self.negatives))

        # The sums are taken in logs, so that their ratio keeps its gradient where the similarities underflow.
        def log_sums(sums: Sums, logs: Array) -> Array:
            return ops.logsumexp(logs[sums.position] + ops.log(sums.weight))

        logs, background = log_sums(self.labels, log_similarity), at(theta, self.cell_group)["background"]
        against = ops.log_add(log_sums(self.negatives, logs), ops.xp.log(background))
        return ops.sigmoid(log_sums(self.examples, logs) - against)


class RuleTables(Tables):
    """Works out, once for some trials, which distances a rule needs and how they add up to each answer's belief."""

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
        """Expand the queries to cells and the cells to distances, then merge the duplicates at each step."""
        design = self.design
        asked = design.context[design.trial], design.used.searchsorted(design.query), self.group[design.trial]
        first, request = distinct(*asked)
        context, query, group = (column[first] for column in asked)
        of_query = self.leaves[query]
        of_category = self._categories(context, query) if self.rule == "coverage" else of_query * 0
        (leaf, context, cell_group), by_cell = _spread([of_query, of_category], context, group)
        if self.rule == "prototype":
            distance, distance_group, by_distance, by_label = self._to_prototype(context, leaf, cell_group)
        else:
            shown = [self.examples[context], self.negatives[context]]
            distance, distance_group, by_distance, by_label = self._to_labels(shown, leaf, cell_group)
        kept, number = distinct(distance, distance_group)
        distance, distance_group = distance[kept], distance_group[kept]
        (labels,), _, number = _merged([by_distance], number)
        (examples, negatives), kept, number = _merged(by_label, number, np.sign if self.rule != "sum" else None)
        (own, category), first, number = _merged(by_cell, number)
        steps = (labels, examples, negatives, cell_group[kept], own, category, group[first])
        return RuleBeliefs(distance, distance_group, *steps, self.rule), number[request]

    def _to_labels(self, shown: list[sparse.csr_array], leaf: np.ndarray, group: np.ndarray) -> Needed:
        """What it takes to compare each cell's leaf with the labels in its rows of ``shown``."""
        (label, leaf, label_group), by_label = _spread(shown, leaf, group)
        (member, leaf, distance_group), (by_distance,) = _spread([self.leaves[label]], leaf, label_group)
        return Needed(self.distances.between(member, leaf), distance_group, by_distance, by_label)

    def _to_prototype(self, context: np.ndarray, leaf: np.ndarray, group: np.ndarray) -> Needed:
        """The examples' centre acts as one more label. Negative examples need not be alike, so they have no centre."""
        distance, centre = self._from_centre(context, leaf), sparse.eye_array(len(leaf), format="csr")
        if not self.negatives.nnz:
            return Needed(distance, group, centre, [centre, centre * 0])
        other = self._to_labels([self.negatives[context]], leaf, group)
        by_label = sparse.block_diag([centre, *other.by_label], format="csr")
        return Needed(
            np.r_[distance, other.distance],
            np.r_[group, other.group],
            sparse.block_diag([centre, other.by_distance], format="csr"),
            [by_label[: len(leaf)], by_label[len(leaf) :]],
        )

    def _categories(self, context: np.ndarray, query: np.ndarray) -> sparse.csr_array:
        """(query, leaf) weights that average over the smallest category of the examples and the query, or over all."""
        space, held = self.items.space, self.items.label_mass(self.design.used)
        shown = self.examples.sign()
        holding = (shown @ held).tocoo()
        holding.data = (holding.data == shown.sum(axis=1)[holding.row]) / space.n_leaves[holding.col]
        both = holding.tocsr()[context].multiply(held[query]).tocsr()
        smallest, which = np.unique(np.where(both.sum(axis=1) > 0, both.argmax(axis=1), -1), return_inverse=True)
        sets = [extension(space, h) if h >= 0 else np.arange(len(space.leaves)) for h in smallest]
        _check_memory(np.array([len(leaves) for leaves in sets])[which].sum())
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
        # At the centre itself the two sums are equal, and their difference is only rounding error.
        return np.sqrt(np.where(squared - spread[context] > 1e-13 * squared, squared - spread[context], 0))


def _counts(sets: list[np.ndarray], width: int) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(sets)), [len(members) for members in sets])
    return sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(sets).astype(int))), shape=(len(sets), width))


def _means(sets: list[np.ndarray], width: int) -> sparse.csr_array:
    return (sparse.diags_array([1 / len(members) for members in sets]) @ _counts(sets, width)).tocsr()


def _check_memory(n_entries: int) -> None:
    check_memory(4 * n_entries, "The model's tables", "Fit fewer trials at once, or use a smaller taxonomy.")


def _spread(matrices: list[sparse.csr_array], *carried: np.ndarray) -> tuple[Columns, list[sparse.csr_array]]:
    """Give each distinct pair of a column and a row's ``carried`` values a column of its own.

    Returns what each new column stands for, and the matrices over the new columns.
    """
    _check_memory(sum(matrix.nnz for matrix in matrices))
    entries, n_rows = sparse.vstack(matrices).tocoo(), matrices[0].shape[0]
    entries.eliminate_zeros()
    keys = (entries.col, *(values[entries.row % n_rows] for values in carried))
    first, number = distinct(*keys)
    whole = sparse.csr_array((entries.data, (entries.row, number)), shape=(entries.shape[0], len(first)))
    return tuple(key[first] for key in keys), [whole[at * n_rows : (at + 1) * n_rows] for at in range(len(matrices))]


def _merged(
    matrices: list[sparse.csr_array], number: np.ndarray, then: Callable[[np.ndarray], np.ndarray] | None = None
) -> tuple[list[Sums], np.ndarray, np.ndarray]:
    """Add up the columns that share a ``number``, apply ``then`` to the entries, and drop duplicate rows.

    Returns the matrices' distinct rows, where each of those first stood, and which of them each original row is.
    """
    joined = [(matrix @ summing(number).T).tocsr() for matrix in matrices]
    for matrix in joined:
        matrix.data = then(matrix.data) if then else matrix.data
    first, which = distinct_rows(sparse.hstack(joined).tocsr())
    return [Sums.of(matrix[first]) for matrix in joined], first, which
