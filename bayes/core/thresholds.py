"""Answers that go together within a trial, for a learner that has no hypotheses to sample.

The person draws one threshold for the trial, uniformly from 0 to 1, and takes the word to cover each query whose belief
lies above it. So each answer has the same P(yes) as without a threshold. With the trial's beliefs in falling order,
b_1 ≥ … ≥ b_n, and with b_0 = 1 and b_(n+1) = 0:

    P(trial) = Σ_j (b_j − b_(j+1)) · Π_q P(response to q | the word covers the first j queries)
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import numpy as np
from scipy import sparse

from bayes.core.arrays import NUMPY, Array, Ops, Theta, at
from bayes.core.families import Family
from bayes.core.numbering import Sums, distinct, distinct_rows, rounded_up, summing
from bayes.core.protocol import Tables
from bayes.core.responses import Beliefs, Likelihood, lapsed


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ThresholdTrials(Likelihood):
    """The likelihood of whole trials. In (trial, slot), ``times`` counts the answers of a ``value`` to an outcome."""

    beliefs: Beliefs
    outcome: Array
    value: Array
    times: Array
    counts: Array
    family: Family = field(metadata={"static": True})

    @property
    def group(self) -> Array:
        return self.beliefs.group[self.outcome[:, 0]]

    def scores(self, ops: Ops, theta: Theta) -> Array:
        xp, belief, own = ops.xp, self.beliefs.sharpened(ops, theta)[self.outcome], at(theta, self.group, 1)
        order, none = xp.argsort(-ops.stop_gradient(belief), axis=1), np.zeros((len(self.outcome), 1))

        def answered(covered: Array) -> Array:
            yes, no = ops.log(lapsed(own, covered)), ops.log(lapsed(own, 1 - covered, yes=False))
            return xp.take_along_axis(self.times * self.family.log_prob(ops, own, yes, no, self.value), order, axis=1)

        edges = xp.concatenate([none + 1, xp.take_along_axis(belief, order, axis=1), none], axis=1)
        # The sums over the first j queries, and over the rest, for each j.
        first = xp.concatenate([none, answered(none + 1)], axis=1).cumsum(axis=1)
        rest = xp.concatenate([none, answered(none)[:, ::-1]], axis=1).cumsum(axis=1)[:, ::-1]
        return ops.logsumexp(ops.log(edges[:, :-1] - edges[:, 1:]) + first + rest)


class ThresholdTables(Tables):
    """Any learner's tables, for trials that are each answered by one threshold."""

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables.trials, tables.group)
        self._beliefs = tables.beliefs()

    def beliefs(self) -> tuple[Beliefs, np.ndarray]:
        return self._beliefs

    def likelihood(self, value: np.ndarray, family: Family, in_logs: bool) -> tuple[Likelihood, sparse.csr_array]:
        """The likelihood of the distinct whole trials, and a matrix that gives each trial its score."""
        (beliefs, outcome), (row, answer) = self._beliefs, distinct(self._beliefs[1], value)
        given = sparse.csr_array((np.ones(len(answer)), (self.trials.row_trial, answer)))
        first, which = distinct_rows(given)
        slots = Sums.of(given[np.resize(first, rounded_up(len(first)))])
        rows, taken = row[slots.position], summing(which, len(slots.weight)).T.tocsr()
        return ThresholdTrials(beliefs, outcome[rows], value[rows], slots.weight, taken.sum(axis=0), family), taken

    def scorer(self, family: Family, in_logs: bool) -> Callable[[Ops, Theta, Array], Array]:
        (beliefs, outcome), (rows, times) = self._beliefs, Sums.of(summing(self.trials.row_trial))
        return lambda ops, theta, value: ThresholdTrials(
            beliefs, outcome[rows], value[rows], times, np.zeros(0), family
        ).scores(ops, theta)

    def drawn(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(self.p_yes_given(NUMPY, rng.random(len(self.trials)), theta))

    def p_yes_given(self, ops: Ops, thresholds: Array, theta: Theta) -> Array:
        """Each answer's P(yes), given its trial's threshold."""
        (beliefs, outcome), trial = self._beliefs, self.trials.row_trial
        return lapsed(at(theta, self.group[trial]), beliefs.covered(ops, theta, outcome, thresholds[trial]))
