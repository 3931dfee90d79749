"""The generative model's posterior and joint(q), on the tables, where a component stands for several hypotheses."""

from typing import Any

from bayes.core.arrays import JAX, Array, Ops, Theta, at, parameters_of
from bayes.core.responses import side
from bayes.models.generalization.fast.chunks import in_chunks
from bayes.models.generalization.fast.tables import Cells, Components
from bayes.models.generalization.generative import inside, log_prior, log_size_principle


def of_joint(theta: Theta, c: Components) -> list[str]:
    """The parameters that joint(q) depends on, through the posterior over hypotheses or through inside(q, h)."""
    return parameters_of(lambda own: (log_score(JAX, own, c), inside(own, c.h.share, c.h.share)), theta)


def log_terms(ops: Ops, theta: Theta, c: Components, group: Array) -> list[Array]:
    """The logs in which a component's log posterior is linear: the prior, the size principle, and each factor."""
    own, by_factor = at(theta, group, 1), at(theta, group, 2)
    evidence: Any = c.evidence  # `in_chunks` has already turned any `Gathered` into an array.
    factors = [ops.log(inside(by_factor, factor.mass, factor.share)) for factor in evidence]
    return [log_prior(own, c.h), log_size_principle(ops, own, c.h), *factors]


def log_score(ops: Ops, theta: Theta, c: Components) -> Array:
    """The part of a component's unnormalised log posterior that holds the parameters."""
    prior, size, *factors = log_terms(ops, theta, c, c.group)
    score = prior + c.n_examples * size
    for factor, logs in zip(c.evidence, factors, strict=True):
        score = score + (factor.power * logs).sum(axis=1)
    return score


def log_posterior(ops: Ops, theta: Theta, components: Components) -> Array:
    """The log posterior as (row, component). It is NaN where no hypothesis allows the examples."""
    return ops.normalised(log_score(ops, theta, components) + components.h.log_weight)


def joint(ops: Ops, theta: Theta, cells: Cells) -> Array:
    """The belief in each query given all the examples, as (row, query)."""

    def of(c: Components, mass: Array) -> Array:
        score = log_score(ops, theta, c) + c.h.log_weight
        top = ops.stop_gradient(score.max(axis=1))[:, None]
        weights = ops.xp.exp(score - top)
        total = weights.sum(axis=1)[:, None] + ops.undefined(top)
        share = (weights * c.h.share).sum(axis=1)[:, None]
        return inside(at(theta, c.group, 1), ops.weigh(mass, weights), share) / total

    return in_chunks(ops, of, cells.components, cells.mass)


def log_joint(ops: Ops, theta: Theta, cells: Cells, yes: bool) -> Array:
    """The log of joint(q) or of its complement, in logs throughout: either can be too small for a float."""

    def of(c: Components, mass: Array) -> Array:
        chance = inside(at(theta, c.group, 2), side(mass, yes), side(c.h.share[:, None, :], yes))
        return ops.logsumexp(log_posterior(ops, theta, c)[:, None, :] + ops.log(chance))

    return in_chunks(ops, of, cells.components, cells.mass)
