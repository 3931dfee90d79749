"""A model and its data as one JAX value, so that posteriors of the same shape share compiled code."""

from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np
from scipy import sparse

from bayes.core.arrays import JAX, Array, Ops, Theta
from bayes.core.classes import each_class, with_shares
from bayes.core.numbering import rounded_up
from bayes.core.population import Population
from bayes.core.responses import Likelihood


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class People:
    """How often each person takes each score: the entries of that sparse matrix."""

    person: Array
    score: Array
    times: Array
    n: int = field(metadata={"static": True})

    @classmethod
    def of(cls, taken: sparse.csr_array, room: int) -> "People":
        """With at least so many entries, of which the spare ones count zero times."""
        found = taken.tocoo()
        person, score, times = (np.pad(x, (0, rounded_up(room) - len(x))) for x in (found.row, found.col, found.data))
        return cls(person, score, times, taken.shape[0])

    def totals(self, ops: Ops, scores: Array) -> Array:
        """(class, person) from (class, score)."""
        zeros = ops.xp.zeros((self.n, scores.shape[0]))
        return ops.add_at(zeros, self.person, scores.T[self.score] * self.times[:, None]).T


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Posterior:
    population: Population
    likelihood: Likelihood
    people: People | None = None  # With classes.

    def scores(self, ops: Ops, theta: Theta) -> Array:
        """(class, score)."""
        return each_class(ops, theta, partial(self.likelihood.scores, ops), self.population.n_classes)

    def by_person(self, ops: Ops, theta: Theta) -> Array:
        """Each person's log probability, with their class summed out."""
        assert self.people is not None
        return ops.logsumexp(with_shares(ops, theta, self.people.totals(ops, self.scores(ops, theta))), axis=0)

    def total(self, ops: Ops, theta: Theta) -> Array:
        """The log likelihood."""
        if self.people is not None:
            return self.by_person(ops, theta).sum()
        if ops is JAX:
            return self.likelihood.total(theta)
        return (self.likelihood.scores(ops, theta) * self.likelihood.counts).sum()
