"""Choices under decision="sample": among the options, by inside(q, h) for one hypothesis h, or else by nearest."""

from dataclasses import dataclass

import jax

from bayes.core.arrays import NEVER, Array, Ops, Theta, at
from bayes.core.responses import Beliefs
from bayes.models.generalization.fast.chunks import Gathered, in_chunks
from bayes.models.generalization.fast.equations import log_posterior
from bayes.models.generalization.fast.tables import Components
from bayes.models.generalization.generative import inside


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SampledChoices(Beliefs):
    """A row is one option of a trial. ``times`` of the trial's options have this ``mass``: (row, slot, component).

    ``own`` is 1 in the slots of the row's option.
    """

    components: Components
    mass: Array | Gathered
    own: Array
    times: Array
    nearest: Beliefs | None  # The chances of those who use nearest, and each row's among them.
    nearest_outcome: Array | None
    group: Array

    def belief(self, ops: Ops, theta: Theta) -> Array:
        return ops.xp.exp(self.log_belief(ops, theta))

    def log_belief(self, ops: Ops, theta: Theta, yes: bool = True) -> Array:
        def of(c: Components, mass: Array, own: Array, times: Array) -> Array:
            held = times * inside(at(theta, c.group, 2), mass, c.h.share[:, None, :])
            part, whole = ops.log((held * own).sum(axis=1)), ops.log(held.sum(axis=1))
            shares = ops.xp.where(whole < NEVER / 2, -ops.log(times.sum(axis=1)), part - whole)
            return ops.logsumexp(log_posterior(ops, theta, c) + shares)

        committed = in_chunks(ops, of, self.components, self.mass, self.own, self.times)
        if self.nearest is None:
            return committed
        by_nearest = self.nearest.log_belief(ops, theta, True)[self.nearest_outcome]
        return ops.log_mix(committed, by_nearest, at(theta, self.group)["exemplar"])
