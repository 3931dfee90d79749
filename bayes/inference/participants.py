"""Metropolis moves between the NUTS steps of a model whose parameters vary by participant.

NUTS alone mixes slowly there, for two reasons, and each has a move that leaves the posterior as it is.

- A person may have two explanations, say a large sigma or many lapses. Given the population, people are
  independent, so one evaluation of the likelihood tries a jump for everyone at once.
- With much data a person, the population's mean and sd cannot move unless all the non-centred z move with them. So
  they are also redrawn with each person's own value held still, which needs no likelihood at all. This is the
  interweaving of Yu and Meng (2011).
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to

from bayes.core.arrays import JAX, Array
from bayes.core.effects import Term
from bayes.core.parameters import Link
from bayes.core.population import Posterior
from bayes.inference.target import constrained

JUMPS = 16
REDRAWS = 8
FRESH_SD = 1.6  # of a proposal from scratch: wider than the population, to reach its tails

Values = dict[str, Array]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Trade:
    """Adding δ to one coefficient of ``site`` does what adding δ · ``by_level`` to the effects sd · z does."""

    mask: Array
    by_level: Array
    site: str = field(metadata={"static": True})
    sd: str = field(metadata={"static": True})
    z: str = field(metadata={"static": True})
    link: Link = field(metadata={"static": True})  # δ is on this scale.


def trades(posterior: Posterior) -> tuple[Trade, ...]:
    known, found = {site.name: site for site in posterior.population.sites}, []
    for term in posterior.population.terms:
        if term.level_dim is None:
            continue
        own = [
            other
            for other in posterior.population.terms
            if other.parameter == term.parameter and other.level_dim is None
        ]
        sites = {other.name: np.asarray(other.columns) for other in own}
        if term.parameter in known:
            sites[term.parameter] = np.ones((len(term.level), 1))
        for site, columns in sites.items():
            for mask, column in zip(np.eye(columns.shape[1]), columns.T, strict=True):
                if (by_level := _matching(term, column)) is not None:
                    arrays = mask.reshape(known[site].shape), by_level.reshape(known[term.z].shape)
                    found.append(Trade(*arrays, site, term.sd, term.z, known[site].link))
    return tuple(found)


def _matching(term: Term, target: np.ndarray) -> np.ndarray | None:
    """Effects, (level, coefficient), with which one of the term's columns gives ``target``, if there are any."""
    level, columns = np.asarray(term.level), np.asarray(term.columns)
    for mask, column in zip(np.eye(columns.shape[1]), columns.T, strict=True):
        ratio = np.bincount(level, column * target) / np.maximum(np.bincount(level, column**2), 1e-300)
        if target.any() and np.allclose(column * ratio[level], target, rtol=1e-12, atol=1e-12):
            return np.outer(ratio, mask)
    return None


def move(posterior: Posterior, trades: tuple[Trade, ...], z: Array, key: Array) -> Array:
    """The unconstrained vector after all the moves."""
    constrain = {name: biject_to(prior.support) for name, prior in posterior.population.priors.items()}
    values = constrained(posterior.population, z)[0]
    for dim in dict.fromkeys(term.level_dim for term in posterior.population.terms if term.level_dim):
        key, own = jax.random.split(key)
        values = _jump(posterior, [term for term in posterior.population.terms if term.level_dim == dim], values, own)
    values = jax.lax.scan(
        lambda x, key: (_redraw(posterior, trades, x, key), None), values, jax.random.split(key, REDRAWS)
    )[0]
    return jnp.concatenate([constrain[site.name].inv(values[site.name]).ravel() for site in posterior.population.sites])


def _jump(posterior: Posterior, terms: list[Term], values: Values, key: Array) -> Values:
    """Each level's z, proposed afresh or by a step of random length, and accepted level by level."""
    likelihood, names = posterior.likelihood, [term.z for term in terms]
    blocks = [values[name].reshape(len(values[name]), -1) for name in names]
    start, cuts = jnp.concatenate(blocks, axis=1), np.cumsum([block.shape[1] for block in blocks])[:-1]
    level = terms[0].level[likelihood.group]

    def filled(z: Array) -> Values:
        parts = zip(names, jnp.split(z, cuts, axis=1), strict=True)
        return values | {name: part.reshape(values[name].shape) for name, part in parts}

    def log_density(z: Array) -> Array:
        counted = likelihood.counts * likelihood.scores(JAX, posterior.population.theta(JAX, filled(z)))
        return jax.ops.segment_sum(counted, level, len(z)) - (z**2).sum(axis=1) / 2

    def attempt(state: Any, key: Array) -> tuple[Any, None]:
        z, density = state
        choice, length, threshold = jax.random.uniform(jax.random.fold_in(key, 0), (3, len(z), 1))
        normal = jax.random.normal(jax.random.fold_in(key, 1), z.shape)
        # About two coordinates at a time, since a jump in many at once is never accepted.
        chosen = jax.random.uniform(jax.random.fold_in(key, 2), z.shape) < 2 / z.shape[1]
        fresh = choice < 0.6
        proposal = jnp.where(chosen, jnp.where(fresh, FRESH_SD * normal, z + 0.05 * 30**length * normal), z)
        hastings = jnp.where(fresh, proposal**2 - z**2, 0).sum(axis=1) / (2 * FRESH_SD**2)
        proposed = log_density(proposal)
        accepted = jnp.log(threshold[:, 0]) < proposed - density + hastings
        return (jnp.where(accepted[:, None], proposal, z), jnp.where(accepted, proposed, density)), None

    return filled(jax.lax.scan(attempt, (start, log_density(start)), jax.random.split(key, JUMPS))[0][0])


def _redraw(posterior: Posterior, trades: tuple[Trade, ...], values: Values, key: Array) -> Values:
    varying = [term for term in posterior.population.terms if term.level_dim]
    steps = iter(jax.random.normal(jax.random.fold_in(key, 0), (len(trades) + len(varying),)))
    uniforms = iter(jax.random.uniform(jax.random.fold_in(key, 1), (len(trades) + 2 * len(varying),)))

    def log_prior(changed: Values) -> Array:
        priors = [(posterior.population.priors[name], x) for name, x in changed.items()]
        return jnp.stack([jnp.where(prior.support(x), prior.log_prob(x), -jnp.inf).sum() for prior, x in priors]).sum()

    def tried(changed: Values, log_jacobian: Array) -> Values:
        gain = log_prior(changed) - log_prior({name: values[name] for name in changed}) + log_jacobian
        accepted = jnp.log(next(uniforms)) < gain
        return values | {name: jnp.where(accepted, x, values[name]) for name, x in changed.items()}

    for trade in trades:
        pull = trade.by_level / values[trade.sd]
        step = 2.4 * next(steps) / jnp.sqrt((pull**2).sum())
        moved = trade.link.shifted(JAX, values[trade.site], step * trade.mask)
        slope = trade.link.slope(moved) / trade.link.slope(values[trade.site])
        values = tried({trade.site: moved, trade.z: values[trade.z] - step * pull}, jnp.log(slope).sum())
    for term in varying:
        sd, z = values[term.sd], values[term.z]
        mask = (jnp.arange(sd.size) == jnp.floor(next(uniforms) * sd.size)).reshape(sd.shape)
        step = 2.4 * next(steps) / np.sqrt(2 * len(z))
        scale = jnp.exp(step * mask)
        values = tried({term.sd: sd * scale, term.z: z / scale}, (1 - len(z)) * step)
    return values
