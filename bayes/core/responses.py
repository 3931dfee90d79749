"""How people answer, given what they believe. Every model goes through this one layer.

sharpened(b) = b^exponent / (b^exponent + (1 − b)^exponent)
P(yes)       = (1 − lapse) · sharpened(belief) + lapse · guess
response     ~ the family's distribution round P(yes)
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np
import numpyro.distributions as dist
from scipy import sparse

from bayes.core.arrays import JAX, NEVER, Array, Ops, Theta, at, mix, product
from bayes.core.families import Family, YesNo
from bayes.core.numbering import distinct, rounded_up
from bayes.core.parameters import LOG, LOGIT, Parameter

EXPONENT = Parameter(
    "exponent", 1.0, partial(dist.LogNormal, 0.0, 1.0), LOG, "how far beliefs are pushed to 0 or 1", optional=True
)
LAPSE = Parameter("lapse", 0.0, partial(dist.Beta, 1.0, 9.0), LOGIT, "the chance of answering at random", True)
GUESS = Parameter("guess", 0.5, partial(dist.Beta, 2.0, 2.0), LOGIT, "the chance that a random answer is yes", True)
RESPONSE_PARAMETERS = (LAPSE, GUESS, EXPONENT)

# At these values no lapse keeps P(yes) away from 0 and 1, so answers must be scored in logs.
UNGUARDED = (("lapse", 0), ("guess", 0), ("guess", 1))


def side(p: Array, yes: bool) -> Array:
    """The probability of yes as it is, or its complement for no."""
    return p if yes else 1 - p


def lapsed(theta: Theta, belief: Array, yes: bool = True) -> Array:
    """P(yes) from the belief in yes, or P(no) from the belief in no."""
    return mix(belief, side(theta["guess"], yes), theta["lapse"])


def raised(ops: Ops, theta: Theta, log_belief: Array) -> Array:
    """log(belief ^ exponent). In logs, a belief of exactly 0 or 1 still has a finite gradient."""
    if "exponent" not in theta:
        return log_belief
    return ops.xp.where(log_belief < NEVER / 2, NEVER, theta["exponent"] * log_belief)


def log_answers(ops: Ops, theta: Theta, for_: Array, against: Array) -> tuple[Array, Array]:
    """log P(yes) and log P(no), from the logs of the belief and of its complement."""
    if "exponent" in theta:
        for_, against = raised(ops, theta, for_), raised(ops, theta, against)
        total = ops.log_add(for_, against)
        for_, against = for_ - total, against - total
    guess, lapse = theta["guess"], theta["lapse"]
    return ops.log_mix(for_, ops.log(guess), lapse), ops.log_mix(against, ops.log(1 - guess), lapse)


class Beliefs(ABC):
    """A learner's beliefs as a function of the parameters. It is a JAX pytree.

    Answers that must get the same belief are one *outcome*, whose belief is computed once.
    """

    group: Array  # (outcome,): whose parameters apply

    @abstractmethod
    def belief(self, ops: Ops, theta: Theta) -> Array:
        """The belief in each outcome, from 0 to 1. It is NaN where the learner has none."""

    def log_belief(self, ops: Ops, theta: Theta, yes: bool) -> Array:
        """The log of the belief or of its complement. Override it where either can be too small for a float."""
        return ops.log(side(self.belief(ops, theta), yes))

    def summed(self, theta: Theta, score: Callable[[Theta, Array, Array], Array], counts: Array) -> Array | None:
        """Σ score(theta, belief, counts) in JAX, or None if the learner has no quicker way than `belief`."""
        return None

    def log_answers(self, ops: Ops, theta: Theta, in_logs: bool) -> tuple[Array, Array]:
        """log P(yes) and log P(no). ``in_logs`` works in logs throughout, for when no lapse prevents underflow."""
        if not in_logs and "exponent" not in theta:
            p = self.p_yes(ops, theta)
            return ops.log(p), ops.log(1 - p)
        for_, against = (self.log_belief(ops, theta, yes) for yes in (True, False))
        return log_answers(ops, at(theta, self.group), for_, against)

    def p_yes(self, ops: Ops, theta: Theta) -> Array:
        if "exponent" in theta:
            return ops.xp.exp(self.log_answers(ops, theta, in_logs=True)[0])
        return lapsed(at(theta, self.group), self.belief(ops, theta))

    def sharpened(self, ops: Ops, theta: Theta) -> Array:
        """P(yes) where there is no lapse."""
        return self.p_yes(ops, {**theta, "lapse": ops.array(0.0)})

    def covered(self, ops: Ops, theta: Theta, outcome: Array, thresholds: Array) -> Array:
        """1 for each of these outcomes whose belief lies above its threshold, 0 for the others, and NaN for none."""
        belief = self.sharpened(ops, theta)[outcome]
        return 0 * belief + (belief > thresholds)


class Likelihood(ABC):
    """The log likelihood of some responses, as ``counts · scores``. It is a dataclass and a JAX pytree.

    A *score* is the log probability of one distinct response, and its count is how often that response occurs.
    """

    counts: Array

    @abstractmethod
    def scores(self, ops: Ops, theta: Theta) -> Array:
        """The log probability of each distinct answer, or of each distinct trial."""

    @property
    @abstractmethod
    def group(self) -> Array:
        """For each score, the group of trials whose parameters it depends on."""

    def total(self, theta: Theta) -> Array:
        return product(self.counts, self.scores(JAX, theta))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Answers(Likelihood):
    """The likelihood of answers that are independent, given the beliefs.

    Each score is of one ``value``, on a 0–1 scale, given to one ``outcome``. For yes and no both are None: the scores
    are then of a no to every outcome, followed by a yes to every outcome.
    """

    beliefs: Beliefs
    outcome: Array | None
    value: Array | None
    counts: Array
    family: Family = field(metadata={"static": True})
    in_logs: bool = field(metadata={"static": True})

    @classmethod
    def counted(
        cls, beliefs: Beliefs, outcome: np.ndarray, value: np.ndarray, times: np.ndarray, family: Family, in_logs: bool
    ) -> tuple["Answers", sparse.csr_array]:
        """Count the distinct answers. Return their likelihood, and how often each score occurs in each row."""
        rows, n = np.arange(len(value)), len(beliefs.group)
        if isinstance(family, YesNo):
            entries = (np.r_[rows, rows], np.r_[outcome, n + outcome])
            taken = sparse.csr_array((np.r_[times - value, value], entries), shape=(len(value), 2 * n))
            taken.eliminate_zeros()
            return cls(beliefs, None, None, taken.sum(axis=0), family, in_logs), taken
        first, rated = distinct(outcome, value)
        first = np.resize(first, rounded_up(len(first)))
        taken = sparse.csr_array((times, (rows, rated)), shape=(len(value), len(first)))
        return cls(beliefs, outcome[first], value[first], taken.sum(axis=0), family, in_logs), taken

    @property
    def group(self) -> Array:
        n = len(self.beliefs.group)
        return self.beliefs.group[np.arange(2 * n) % n if self.outcome is None else self.outcome]

    def scores(self, ops: Ops, theta: Theta) -> Array:
        log_yes, log_no = self.beliefs.log_answers(ops, theta, self.in_logs)
        if self.outcome is None or self.value is None:
            return ops.xp.concatenate([log_no, log_yes])
        return self.family.log_prob(ops, at(theta, self.group), log_yes[self.outcome], log_no[self.outcome], self.value)

    def total(self, theta: Theta) -> Array:
        plain = self.value is None and not self.in_logs and "exponent" not in theta
        quick = self.beliefs.summed(theta, _yeses_and_noes, self.counts.reshape(2, -1)) if plain else None
        return super().total(theta) if quick is None else quick


def _yeses_and_noes(theta: Theta, belief: Array, counts: Array) -> Array:
    p, (noes, yeses) = lapsed(theta, belief), counts.reshape(2, *belief.shape)
    return noes * JAX.log(1 - p) + yeses * JAX.log(p)
