"""Metropolis moves between the NUTS steps of a model whose parameters vary by participant.

NUTS alone mixes slowly there, for two reasons, and each has a move that leaves the posterior as it is.

- A person may have two explanations, say a large sigma or many lapses. Given the population, people are
  independent, so one evaluation of the likelihood tries a jump for everyone at once. Most jumps go near to where
  that person was at some time in the warm-up, and the rest anywhere in the population.
- With much data a person, the population's mean and sd cannot move unless all the non-centred z move with them. So
  they are also redrawn with each person's own value held still, which needs no likelihood at all. This is the
  interweaving of Yu and Meng (2011).
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import JAX, Array, mix
from bayes.core.effects.design import Term
from bayes.core.parameters import Link
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.target import constrained, unconstrained, variables

JUMPS = 5
KEPT = 36  # of the warm-up's draws
WIDTHS = (0.7, 0.4, 0.15)  # of jumps round them, in a person's sds, which for someone with two modes span both
ANYWHERE = 0.25  # of the jumps
REDRAWS = 4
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


class Moves(NamedTuple):
    trades: tuple[Trade, ...]
    past: Values  # Some draws of every site.

    @classmethod
    def of(cls, population: Population, z: np.ndarray, rng: np.random.Generator) -> "Moves":
        """From some draws, (draw, place)."""
        return cls(_trades(population), variables(population, z[np.resize(rng.permutation(len(z)), KEPT)]))


def _trades(population: Population) -> tuple[Trade, ...]:
    known, found = {site.name: site for site in population.sites}, []
    for term in population.terms:
        if term.level_dim is None:
            continue
        own = [other for other in population.terms if other.parameter == term.parameter and other.name in known]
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


def move(posterior: Posterior, moves: Moves, z: Array, key: Array) -> Array:
    """The unconstrained vector after all the moves."""
    values = constrained(posterior.population, z)[0]
    for dim in dict.fromkeys(term.level_dim for term in posterior.population.terms if term.level_dim):
        key, own = jax.random.split(key)
        values = _jump(
            posterior, [term for term in posterior.population.terms if term.level_dim == dim], moves, values, own
        )
    values = jax.lax.scan(
        lambda x, key: (_redraw(posterior, moves.trades, x, key), None), values, jax.random.split(key, REDRAWS)
    )[0]
    return unconstrained(posterior.population, values)


def _jump(posterior: Posterior, terms: list[Term], moves: Moves, values: Values, key: Array) -> Values:
    """Each level's z, proposed afresh and accepted level by level."""
    likelihood, names = posterior.likelihood, [term.z for term in terms]
    level, n_levels = terms[0].level[likelihood.group], len(values[names[0]])

    def joined(found: Values) -> Array:
        return jnp.concatenate([found[name].reshape(n_levels, -1) for name in names], axis=1)

    def as_now(past: Values) -> Array:
        """The z that would give each level the parameters that it had then."""
        effects = {term.z: past[term.sd] * past[term.z] for term in terms}
        for trade in (trade for trade in moves.trades if trade.z in effects):
            shift = trade.link(past[trade.site], JAX) - trade.link(values[trade.site], JAX)
            effects[trade.z] += (shift * trade.mask).sum() * trade.by_level
        return joined({term.z: effects[term.z] / values[term.sd] for term in terms})

    start, centres = joined(values), jax.vmap(as_now)(moves.past)
    width, cuts = (
        np.resize(WIDTHS, KEPT)[:, None, None] * (centres.std(axis=0) + 0.01),
        np.cumsum([values[name][0].size for name in names])[:-1],
    )

    def filled(z: Array) -> Values:
        parts = zip(names, jnp.split(z, cuts, axis=1), strict=True)
        return values | {name: part.reshape(values[name].shape) for name, part in parts}

    def log_weight(z: Array) -> Array:
        """Each level's density over its proposal's."""
        counted = likelihood.counts * likelihood.scores(JAX, posterior.population.theta(JAX, filled(z)))
        near = (jnp.exp(-(((z - centres) / width) ** 2).sum(axis=2) / 2) / width.prod(axis=2)).mean(axis=0)
        far = jnp.exp(-((z / FRESH_SD) ** 2).sum(axis=1) / 2) / FRESH_SD ** z.shape[1]
        return (
            jax.ops.segment_sum(counted, level, n_levels) - (z**2).sum(axis=1) / 2 - jnp.log(mix(near, far, ANYWHERE))
        )

    choice, which, threshold = jax.random.uniform(jax.random.fold_in(key, 0), (3, JUMPS + 1, n_levels))
    normal = jax.random.normal(jax.random.fold_in(key, 1), (JUMPS + 1, *start.shape))
    chosen = (which * KEPT).astype(int), np.arange(n_levels)
    near = centres[chosen] + width[chosen] * normal
    tried = jnp.where(choice[..., None] < ANYWHERE, FRESH_SD * normal, near).at[0].set(start)
    # Picking among the proposals and the present value by their weights leaves the posterior as it is.
    scores = jnp.nan_to_num(jax.lax.map(log_weight, tried), nan=-jnp.inf) - jnp.log(-jnp.log(threshold))
    return filled(tried[scores.argmax(axis=0), np.arange(n_levels)])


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
