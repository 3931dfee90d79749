"""The hypothesis-sampling likelihood: a whole trial is answered by one hypothesis h, or by the nearest example.

P(trial) = (1 − exemplar) · Σ_h post(h | X) · Π_q P(response to q | h) + exemplar · Π_q P(response to q | nearest)
"""

import math
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from bayes.core.arrays import Array, Ops, Theta, at
from bayes.core.families import Family
from bayes.core.numbering import Sums, distinct
from bayes.core.responses import Answers, Likelihood, lapsed, side
from bayes.models.generalization.fast.chunks import WHOLE, Gathered, in_chunks
from bayes.models.generalization.fast.equations import log_posterior, log_score, log_terms
from bayes.models.generalization.fast.tables import Cells, Components, Factor
from bayes.models.generalization.generative import inside

# `Counted` raises sigma to this share of the largest size, since below it rounding would swamp a difference of two
# sums. That changes nothing, because the posterior there is already all on the smallest hypotheses.
LEAST_SIGMA = 1e-8


def _log_answers(ops: Ops, theta: Theta, mass: Array, c: Components) -> list[Array]:
    """log P(yes | h) and log P(no | h), each (row, slot, component)."""
    share = c.h.share[:, None, :]
    return [ops.log(lapsed(theta, inside(theta, side(mass, yes), side(share, yes)), yes)) for yes in (True, False)]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ByHypothesis:
    """Scores whole trials, for any family and any items.

    The arrays are (row, slot, component): ``times`` counts the answers that have the slot's ``value`` and ``mass``.
    With ``recurring``, mass and value have one row per distinct answer instead, so that each is scored only once.
    """

    components: Components
    mass: Array | Gathered
    value: Array
    times: Array
    family: Family = field(metadata={"static": True})
    recurring: tuple[Array, Array] | None = None  # Each distinct answer's group, and (row, slot) of which one it is.

    @classmethod
    def of(cls, c: Components, mass: Array | Gathered, value: Array, times: Array, family: Family) -> "ByHypothesis":
        if isinstance(mass, Gathered):
            group, values = (np.broadcast_to(x, mass.index.shape).ravel() for x in (c.group[:, None], value[..., 0]))
            first, which = distinct(group, values, items := mass.index.ravel())
            if len(first) * mass.shape[2] <= 2 * WHOLE < math.prod(mass.shape):
                recurring = group[first], which.reshape(mass.index.shape)
                return cls(c, mass.table[items[first], None], values[first, None, None], times, family, recurring)
        return cls(c, mass, value, times, family)

    def scores(self, ops: Ops, theta: Theta) -> Array:
        def answered(c: Components, group: Array, mass: Any, value: Array) -> Array:
            own = at(theta, group, 2)
            return self.family.log_prob(ops, own, *_log_answers(ops, own, mass, c), value)  # type: ignore[call-arg]

        def total(c: Components, times: Array, logs: Array) -> Array:
            return ops.logsumexp(log_posterior(ops, theta, c) + (times * logs).sum(axis=1))

        def afresh(c: Components, times: Array, mass: Array, value: Array) -> Array:
            return total(c, times, answered(c, c.group, mass, value))

        if self.recurring is None:
            return in_chunks(ops, afresh, self.components, self.times, self.mass, self.value)
        logs = answered(self.components, self.recurring[0], self.mass, self.value)[:, 0]
        return in_chunks(ops, total, self.components, self.times, Gathered(logs, self.recurring[1]))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Counted:
    """Scores whole trials of yeses and noes to labels, more quickly than `ByHypothesis`.

    A score is then linear in a few logs that all rows of a group share. The rows come in blocks of one group, so those
    logs are taken once per block, and the rest is a matrix product.
    """

    components: Components  # Without the parts that differ by row. Its group is by block.
    powers: Array  # (block, component, log, row), in which order XLA's product is twice as quick
    totals: tuple[Components, ...]  # The distinct posteriors, whose totals normalise the rows.
    total: Array  # (row,)

    @classmethod
    def of(
        cls, c: Components, yeses: Array, noes: Array, width: int, cells: tuple[Cells, ...], cell: np.ndarray
    ) -> "Counted":
        """Build the table from counts of yeses and noes, in blocks of ``width`` rows.

        The counts are (row, slot, component), with the slots for queries inside the component before those outside.
        ``cell`` gives each row one of its cells in ``cells``, where the total that normalises it is found.
        """
        n_rows, n_components = c.h.log_weight.shape
        answers = [
            x.reshape(n_rows, 2, -1, n_components).sum(axis=2)[:, half] for x in (yeses, noes) for half in (0, 1)
        ]
        powers = [c.h.log_weight, np.ones(1), c.n_examples, *(factor.power[:, 0] for factor in c.evidence), *answers]

        def blocked(x: Array) -> np.ndarray:
            return np.broadcast_to(x, (n_rows, n_components)).reshape(-1, width, n_components).swapaxes(1, 2)

        none, starts = np.zeros(0), np.cumsum([0, *(len(one.mass) for one in cells)])
        rows = [
            start + np.tile(np.arange(len(one.mass)), one.mass.shape[1])
            for start, one in zip(starts, cells, strict=False)
        ]
        evidence = tuple(Factor(factor.mass, factor.share, none) for factor in c.evidence)
        shared = Components(c.h._replace(log_weight=none), none, evidence, c.group[::width])
        table = np.stack([blocked(x) for x in powers], axis=2)
        return cls(shared, table, tuple(one.components for one in cells), np.concatenate(rows)[cell])

    def scores(self, ops: Ops, theta: Theta) -> Array:
        c, shape = self.components, self.powers.shape[:2]
        if "sigma" in theta:
            theta = {**theta, "sigma": ops.xp.maximum(theta["sigma"], LEAST_SIGMA * c.h.size.max())}
        prior, size, *factors = log_terms(ops, theta, c, c.group)
        answers = _log_answers(ops, at(theta, c.group, 2), np.array([1.0, 0.0])[None, :, None], c)
        terms = [1.0, prior, size, *(x[:, 0] for x in factors), *(x[:, half] for x in answers for half in (0, 1))]
        logs = ops.xp.stack([ops.xp.broadcast_to(x, shape) for x in terms], axis=2)
        joint = ops.logsumexp(ops.weigh(self.powers, logs, -2), axis=1).reshape((-1,))
        totals = ops.xp.concatenate(
            [ops.logsumexp(log_score(ops, theta, one) + one.h.log_weight) for one in self.totals]
        )
        return joint - (totals + ops.undefined(totals))[self.total]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SampledTrials(Likelihood):
    """The likelihood of whole trials, with one score per distinct trial."""

    table: ByHypothesis | Counted
    nearest: tuple[Answers, Sums] | None  # The answers' scores by the nearest example, and their sums by row.
    row_group: Array
    counts: Array

    @property
    def group(self) -> Array:
        return self.row_group

    def scores(self, ops: Ops, theta: Theta) -> Array:
        by_hypothesis = self.table.scores(ops, theta)
        if self.nearest is None:
            return by_hypothesis
        by_nearest = self.nearest[1].over(self.nearest[0].scores(ops, theta))
        return ops.log_mix(by_hypothesis, by_nearest, at(theta, self.group)["exemplar"])
