"""A model and its data as one JAX value, so that posteriors of the same shape share compiled code."""

from dataclasses import dataclass
from functools import partial

import jax

from bayes.core.arrays import JAX, Array, Ops, Theta
from bayes.core.classes import each_class, with_shares
from bayes.core.numbering import Sums
from bayes.core.population import Population
from bayes.core.responses import Likelihood


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Posterior:
    population: Population
    likelihood: Likelihood
    people: Sums | None = None  # With classes: how often each score occurs among each person's responses.

    def scores(self, ops: Ops, theta: Theta) -> Array:
        """The likelihood's scores under each class's parameters, as (class, score)."""
        return each_class(ops, theta, partial(self.likelihood.scores, ops), self.population.n_classes)

    def by_person(self, ops: Ops, theta: Theta) -> Array:
        """Each person's log probability, with their class summed out."""
        assert self.people is not None
        return ops.logsumexp(with_shares(ops, theta, self.people.over(self.scores(ops, theta))), axis=0)

    def total(self, ops: Ops, theta: Theta) -> Array:
        """The log likelihood."""
        if self.people is not None:
            return self.by_person(ops, theta).sum()
        if ops is JAX:
            return self.likelihood.total(theta)
        return (self.likelihood.scores(ops, theta) * self.likelihood.counts).sum()
