"""The Bayesian learner's beliefs, by one loop over the steps, in which the evidence fades and then grows.

The evidence is held in one of two ways, which give the same beliefs.

- By hypothesis, as the log likelihood itself. That serves any items, and any value of noise.
- By object. Where every mass is 0 or 1, a hypothesis's log likelihood is the sum of the evidence for its objects, up to
  a constant. If the hypotheses are all the sets of a few objects, `every_set` then takes over.

Hypotheses that neither the trials' items nor the prior's features tell apart are summed beforehand.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np

from bayes.core.arrays import NUMPY, Array, Ops, Theta, at
from bayes.limits import check_memory
from bayes.models.learning import every_set, generative
from bayes.models.learning.lanes import Lanes, SequenceBeliefs

MOST_EVIDENCE = 700.0  # nats from one label, so that a noise of next to 0 leaves the prior its digits


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BayesianBeliefs(SequenceBeliefs):
    """``mass`` is (hypothesis, item), and ``log_weight`` and each of the ``features`` are (hypothesis, 1)."""

    lanes: Lanes
    mass: Array
    log_weight: Array
    features: Mapping[str, Array]
    group: Array
    gaps: bool = field(metadata={"static": True})  # Some steps are missing.
    by_object: bool = field(metadata={"static": True})
    complete: bool = field(metadata={"static": True})  # The hypotheses are all the sets, in binary order.

    @classmethod
    def of(
        cls, lanes: Lanes, mass: np.ndarray, weights: np.ndarray, features: Mapping[str, np.ndarray], certain: bool
    ) -> "BayesianBeliefs":
        """``certain`` says that a label may rule a hypothesis out altogether."""
        kinds, kind = np.unique(np.column_stack([mass, *features.values()]), axis=0, return_inverse=True)
        n_items, weights, (n_positions, n_slots, n_lanes) = mass.shape[1], np.bincount(kind, weights), lanes.item.shape
        mass, own = kinds[:, :n_items], {name: kinds[:, [n_items + k]] for k, name in enumerate(features)}
        by_object = bool(np.isin(mass, (0, 1)).all()) and not certain and n_items < n_slots * len(kinds)
        complete = by_object and bool(weights.all()) and every_set.is_complete(mass)
        # A gradient keeps every position's evidence, and a batch of draws has several values for each hypothesis.
        n_values = n_lanes * (n_positions * (n_items if by_object else len(kinds)) + 16 * n_slots * len(kinds))
        check_memory(n_values, "The learner's posteriors", "Fit fewer episodes at once, or use a smaller space.")
        gaps = bool(lanes.skipped.any())
        return cls(lanes, mass, NUMPY.log(weights)[:, None], own, lanes.outcome_group(), gaps, by_object, complete)

    def log_odds(self, ops: Ops, theta: Theta) -> Array:
        lanes, retained = self.lanes, at({"share": generative.retained(theta)}, self.lanes.group)["share"]
        # The share of the evidence that is left when a position is reached, and when its own feedback is added.
        before = lanes.goes_on * generative.after_steps(ops, retained, lanes.skipped) if self.gaps else lanes.goes_on
        after = ops.xp.where(lanes.ends_step, retained, 1.0)
        return (self._by_object if self.by_object else self._by_hypothesis)(ops, theta, before, after)

    def _log_prior(self, ops: Ops, theta: Theta, group: Array) -> Array:
        """(hypothesis, lane), or (hypothesis, 1) where all trials share the weights."""
        own = at({name: theta[name] for name in self.features}, group)
        return generative.log_prior(own, ops.array(self.log_weight), self.features)

    def _by_hypothesis(self, ops: Ops, theta: Theta, before: Array, after: Array) -> Array:
        def step(theta: Theta, state: list[Array], item: Array, label: Array, group: Array, *shares: Array) -> tuple:
            evidence, mass = generative.faded(ops, state[0], shares[0]), ops.array(self.mass)[:, item]
            score = (self._log_prior(ops, theta, group) + evidence)[:, None]
            yes, no = (ops.logsumexp(score + ops.log(side), axis=0) for side in (mass, 1 - mass))
            added = generative.log_label(ops, at(theta, group), mass, label).sum(axis=1)
            odds = yes - no + ops.undefined(ops.xp.maximum(yes, no))
            return [generative.faded(ops, evidence, shares[1]) + added], odds

        lanes, start = self.lanes, np.zeros((self.mass.shape[0], self.lanes.item.shape[2]))
        return ops.scan(step, theta, [start], (lanes.item, lanes.label, lanes.group, before, after))

    def _by_object(self, ops: Ops, theta: Theta, before: Array, after: Array) -> Array:
        xp, lanes, n_items, (_, n_slots, n_lanes) = ops.xp, self.lanes, self.mass.shape[1], self.lanes.item.shape
        # What a no, no feedback and a yes add to the log likelihood of the hypotheses that hold the object.
        of_label = partial(generative.log_label, ops, theta)
        worth = xp.stack([of_label(1.0, y) - of_label(0.0, y) for y in (-1.0, 0.0, 1.0)], axis=-1)
        row = 3 * lanes.group[:, None] if worth.ndim > 1 else 0
        added = xp.clip(worth, -MOST_EVIDENCE, MOST_EVIDENCE).ravel()[row + lanes.label.astype(int) + 1]

        prior, both_sides = (
            {name: theta[name] for name in self.features},
            xp.concatenate([self.mass.T, 1 - self.mass.T]),
        )
        # The products in `every_set` would overflow in single precision.
        quick = self.complete and not any(x.ndim for x in prior.values()) and added.dtype == "float64"
        if quick:
            prior = every_set.prior_tables(ops, self._log_prior(ops, theta, lanes.group[0]), n_items)

        def step(prior: Theta, state: list[Array], item: Array, added: Array, group: Array, *shares: Array) -> tuple:
            evidence, asked = shares[0] * state[0], xp.equal(item[:, None], np.arange(n_items)[:, None])
            if quick:
                odds = xp.stack([every_set.log_odds(ops, n_items, prior, evidence, asked[k]) for k in range(n_slots)])
            else:
                score = self._log_prior(ops, prior, group) + ops.matmul(self.mass, evidence)
                posterior = xp.exp(score - ops.stop_gradient(score.max(axis=0)))
                sides = ops.matmul(both_sides, posterior).reshape((2, 1, n_items, -1))
                yes_and_no = xp.log((asked * sides).sum(axis=2) + np.finfo(score.dtype).tiny)
                odds = yes_and_no[0] - yes_and_no[1]
            return [shares[1] * evidence + (asked * added[:, None]).sum(axis=0)], odds

        return ops.scan(step, prior, [np.zeros((n_items, n_lanes))], (lanes.item, added, lanes.group, before, after))
