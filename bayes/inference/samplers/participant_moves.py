"""Metropolis moves between the NUTS steps of a model whose parameters vary by participant.

NUTS alone mixes slowly there, for two reasons, and each has a move that leaves the posterior as it is.

- A person may have two explanations, say a large sigma or many lapses. Given the population, people are
  independent, so one evaluation of the likelihood tries a jump for everyone at once. Most jumps go near to where
  that person was at some time in the warm-up, some anywhere in the population, and some a step from where they are.
- With much data per person, the population's mean and sd cannot move unless all the non-centred z move with them. So
  they are also redrawn with each person's own value held still, which needs no likelihood at all. This is the
  interweaving of Yu and Meng (2011).

With 80 people, they give 17 times the effective draws per second of NumPyro's NUTS alone. With one jump in place of
four that falls by a factor of 2.8, and without interweaving the chains do not converge (docs/samplers.md).
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import JAX, Array, mix
from bayes.core.effects.design import Term
from bayes.core.parameters import Link
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.samplers.density import constrained, unconstrained, variables

JUMPS = 4
KEPT = 32  # of the warm-up's draws
NEIGHBOURS = 6  # A jump round one of those is as wide as so many nearest ones lie apart, since a mode may be narrow.
ANYWHERE = 0.2  # of the jumps that are not steps
STEPS = 0.2  # of the jumps. Their lengths run from FINEST to 1 of the population's sd.
FINEST = 0.02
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
    widths: Values  # By dim, (draw, level, coefficient): of the jumps round those, as shares of the level's sd.

    @classmethod
    def of(cls, population: Population, z: np.ndarray) -> "Moves":
        """From some draws, (draw, coordinate)."""
        past = variables(population, z[np.linspace(0, len(z) - 1, KEPT).astype(int)])
        effects = {
            dim: _joined([np.asarray(past[term.name]) for term in terms], np, 2)
            for dim, terms in _by_dim(population).items()
        }
        return cls(_trades(population), past, {dim: _widths(x) for dim, x in effects.items()})

    def __call__(self, posterior: Posterior, z: Array, key: Array) -> Array:
        """The unconstrained vector after all the moves."""
        values = constrained(posterior.population, z)[0]
        for dim, terms in _by_dim(posterior.population).items():
            key, own = jax.random.split(key)
            values = _jump(posterior, terms, self, self.widths[dim], values, own)
        keys = jax.random.split(key, REDRAWS)
        values = jax.lax.scan(lambda x, key: (_interweave(posterior, self.trades, x, key), None), values, keys)[0]
        return unconstrained(posterior.population, values)


def _by_dim(population: Population) -> dict[str, list[Term]]:
    dims = [term.level_dim for term in population.terms if term.level_dim]
    return {dim: [term for term in population.terms if term.level_dim == dim] for dim in dims}


def _joined(arrays: list[Any], xp: Any, leading: int) -> Any:
    """Side by side along one last axis."""
    return xp.concatenate([x.reshape(*x.shape[:leading], -1) for x in arrays], axis=leading)


def _widths(past: np.ndarray) -> np.ndarray:
    """How far each past value of a person's effects lies from its nearest others."""
    scaled = past / (past.std(axis=0) + 1e-12)
    gaps = (scaled[:, None] - scaled) ** 2
    nearest = gaps.sum(axis=3, keepdims=True).argsort(axis=1)[:, 1 : NEIGHBOURS + 1]
    return np.take_along_axis(gaps, nearest, axis=1).mean(axis=1).clip(min=0.01) ** 0.5


def _trades(population: Population) -> tuple[Trade, ...]:
    """Every pair of a shared coefficient and a term with a bar that can stand in for one another."""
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


def _jump(posterior: Posterior, terms: list[Term], moves: Moves, widths: Array, values: Values, key: Array) -> Values:
    """Each level's z, proposed afresh and accepted level by level."""
    likelihood, names = posterior.likelihood, [term.z for term in terms]
    level, n_levels = terms[0].level[likelihood.group], len(values[names[0]])

    def as_now(past: Values) -> Array:
        """The z that would give each level the parameters that it had then."""
        effects = {term.z: past[term.sd] * past[term.z] for term in terms}
        for trade in (trade for trade in moves.trades if trade.z in effects):
            shift = trade.link(past[trade.site], JAX) - trade.link(values[trade.site], JAX)
            effects[trade.z] += (shift * trade.mask).sum() * trade.by_level
        return _joined([effects[term.z] / values[term.sd] for term in terms], jnp, 1)

    start, centres = _joined([values[name] for name in names], jnp, 1), jax.vmap(as_now)(moves.past)
    width, cuts = widths * (centres.std(axis=0) + 0.01), np.cumsum([values[name][0].size for name in names])[:-1]

    def filled(z: Array) -> Values:
        parts = zip(names, jnp.split(z, cuts, axis=1), strict=True)
        return values | {name: part.reshape(values[name].shape) for name, part in parts}

    def evaluated(z: Array) -> tuple[Array, Array, Array]:
        """With each level's log density, and its proposal's."""
        counted = likelihood.counts * likelihood.scores(JAX, posterior.population.theta(JAX, filled(z)))
        density = jax.ops.segment_sum(counted, level, n_levels) - (z**2).sum(axis=1) / 2
        near = (jnp.exp(-(((z - centres) / width) ** 2).sum(axis=2) / 2) / width.prod(axis=2)).mean(axis=0)
        far = jnp.exp(-((z / FRESH_SD) ** 2).sum(axis=1) / 2) / FRESH_SD ** z.shape[1]
        return z, jnp.nan_to_num(density, nan=-jnp.inf), jnp.log(mix(near, far, ANYWHERE))

    def attempt(now: tuple[Array, ...], draws: tuple[Array, ...]) -> tuple[tuple[Array, ...], None]:
        proposal, is_step, log_uniform = draws
        then = evaluated(proposal + is_step[:, None] * now[0])
        accepted = log_uniform < then[1] - now[1] - jnp.where(is_step, 0, then[2] - now[2])
        return tuple(jnp.where(accepted, new.T, old.T).T for new, old in zip(then, now, strict=True)), None

    uniforms = jax.random.uniform(jax.random.fold_in(key, 0), (4 + start.shape[1], JUMPS + 1, n_levels))
    normal = jax.random.normal(jax.random.fold_in(key, 1), (JUMPS + 1, *start.shape))
    chosen, is_step = ((uniforms[0] * KEPT).astype(int), np.arange(n_levels)), uniforms[1] < STEPS
    jumps = jnp.where(uniforms[2, ..., None] < ANYWHERE, FRESH_SD * normal, centres[chosen] + width[chosen] * normal)
    proposals = jnp.where(is_step[..., None], FINEST ** jnp.moveaxis(uniforms[4:], 0, 2) * normal, jumps)
    # The first attempt is a step of 0 from a density of 0, so the likelihood is compiled once.
    draws = proposals.at[0].set(0), is_step.at[0].set(True), jnp.log(uniforms[3])
    first: tuple[Array, ...] = start, jnp.full(n_levels, -jnp.inf), jnp.zeros(n_levels)
    return filled(jax.lax.scan(attempt, first, draws)[0][0])


def _interweave(posterior: Posterior, trades: tuple[Trade, ...], values: Values, key: Array) -> Values:
    """Propose each mean and sd of the population anew, with every person's own value held still."""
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
        shift = trade.by_level / values[trade.sd]
        step = 2.4 * next(steps) / jnp.sqrt((shift**2).sum())
        moved = trade.link.shifted(JAX, values[trade.site], step * trade.mask)
        slope = trade.link.slope(moved) / trade.link.slope(values[trade.site])
        values = tried({trade.site: moved, trade.z: values[trade.z] - step * shift}, jnp.log(slope).sum())
    for term in varying:
        sd, z = values[term.sd], values[term.z]
        mask = (jnp.arange(sd.size) == jnp.floor(next(uniforms) * sd.size)).reshape(sd.shape)
        step = 2.4 * next(steps) / np.sqrt(2 * len(z))
        scale = jnp.exp(step * mask)
        values = tried({term.sd: sd * scale, term.z: z / scale}, (1 - len(z)) * step)
    return values
