"""The likelihood of choices under decision="sample".

The learner samples one hypothesis h and chooses in proportion to inside(q, h), or else goes by the nearest example.
"""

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
    """The chance of each option, with one row per option of a trial.

    The arrays are (row, slot, component). ``times`` counts the trial's options that have the slot's ``mass``, and
    ``own`` is 1 in the slots of the row's own option.
    """

    components: Components
    mass: Array | Gathered
    own: Array
    times: Array
    nearest: Beliefs | None  # The chances when the nearest example decides.
    nearest_outcome: Array | None  # Each row's outcome in `nearest`.
    group: Array

    def belief(self, ops: Ops, theta: Theta) -> Array:
        return ops.xp.exp(self.log_belief(ops, theta))

    def log_belief(self, ops: Ops, theta: Theta, yes: bool = True) -> Array:
        def of(c: Components, mass: Array, own: Array, times: Array) -> Array:
            held = times * inside(at(theta, c.group, 2), mass, c.h.share[:, None, :])
            part, whole = ops.log((held * own).sum(axis=1)), ops.log(held.sum(axis=1))
            shares = ops.xp.where(whole < NEVER / 2, -ops.log(times.sum(axis=1)), part - whole)
            return ops.logsumexp(log_posterior(ops, theta, c) + shares)

        by_hypothesis = in_chunks(ops, of, self.components, self.mass, self.own, self.times)
        if self.nearest is None:
            return by_hypothesis
        by_nearest = self.nearest.log_belief(ops, theta, True)[self.nearest_outcome]
        return ops.log_mix(by_hypothesis, by_nearest, at(theta, self.group)["exemplar"])
