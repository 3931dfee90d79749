"""Choosing one of a trial's queries, which are then called its options, by Luce's (1959) choice rule.

P(choose q) = (1 − lapse) · belief(q)^exponent / Σ belief^exponent + lapse / options

Where every option's belief is 0, the choice is uniform.
"""

from dataclasses import dataclass

import jax
import numpy as np

from bayes.core.arrays import NEVER, Array, Ops, Theta, at
from bayes.core.numbering import ragged
from bayes.core.protocol import Tables
from bayes.core.responses import Beliefs, raised


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Options:
    """The sets of options, padded to one width. The options are numbered through all the sets."""

    member: Array  # (set, slot)
    absent: Array  # (set, slot): 0, or log 0 in a spare slot
    position: Array  # (option,): its index in the flattened (set, slot) array
    uniform: Array  # (option,): log 1 / options

    @classmethod
    def of(cls, number: np.ndarray) -> "Options":
        """Build the sets from the number of each option's set."""
        member, filled = ragged(number)
        position = np.empty(len(number), int)
        position[member[filled]] = np.flatnonzero(filled)
        return cls(member, np.where(filled, 0, NEVER), position, -np.log(np.bincount(number))[number])

    def log_shares(self, ops: Ops, theta: Theta, log_belief: Array) -> Array:
        """The log of each option's share of its set's belief. ``theta`` holds scalars or one value per option."""
        logs = raised(ops, theta, log_belief)[self.member] + self.absent
        logs = ops.xp.where(logs.max(axis=1)[:, None] < NEVER / 2, self.absent, logs)
        return (logs - ops.logsumexp(logs)[:, None]).reshape((-1,))[self.position]

    def log_chances(self, ops: Ops, theta: Theta, log_shares: Array) -> Array:
        return ops.log_mix(log_shares, self.uniform, theta["lapse"])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Chances(Beliefs):
    """A learner's beliefs, turned into the chances of being chosen. An outcome here is one option of one set."""

    beliefs: Beliefs
    outcome: Array  # (option,): its outcome in `beliefs`
    options: Options
    group: Array

    @classmethod
    def of(cls, beliefs: Beliefs, outcome: np.ndarray, trial: np.ndarray) -> tuple["Chances", np.ndarray]:
        """Build the chances from each answer's outcome and trial, and return each answer's option with them.

        Trials whose answers have the same outcomes share one set of options.
        """
        order = np.lexsort([outcome, trial])
        row, filled = ragged(trial[order])
        sets, which = np.unique(np.where(filled, outcome[order][row], -1), axis=0, return_inverse=True)
        option = np.empty_like(outcome)
        option[order[row[filled]]] = ((sets >= 0).cumsum().reshape(sets.shape) - 1)[which][filled]
        own = sets[sets >= 0]
        return cls(beliefs, own, Options.of((sets >= 0).nonzero()[0]), beliefs.group[own]), option

    def belief(self, ops: Ops, theta: Theta) -> Array:
        return ops.xp.exp(self.log_belief(ops, theta))

    def log_belief(self, ops: Ops, theta: Theta, yes: bool = True) -> Array:
        own = self.beliefs.log_belief(ops, theta, True)[self.outcome]
        return self.options.log_shares(ops, at(theta, self.group), own)

    def log_answers(self, ops: Ops, theta: Theta, in_logs: bool) -> tuple[Array, Array]:
        """An option that is not chosen adds nothing to the score."""
        chances = self.options.log_chances(ops, at(theta, self.group), self.log_belief(ops, theta))
        return chances, ops.xp.zeros_like(chances)

    def p_yes(self, ops: Ops, theta: Theta) -> Array:
        return ops.xp.exp(self.log_answers(ops, theta, in_logs=True)[0])


class ChoiceTables(Tables):
    """Any learner's tables, for trials on which one query is chosen."""

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables.trials, tables.group)
        self._chances = Chances.of(*tables.preferences(), tables.trials.row_trial)

    def beliefs(self) -> tuple[Beliefs, np.ndarray]:
        return self._chances
