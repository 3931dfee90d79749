"""The posterior as a function of one unconstrained vector.

The compiled functions take the posterior as an argument, so a refit of the same shape compiles nothing.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to

from bayes.core.arrays import JAX, Array, double_precision
from bayes.core.classes import SHARE
from bayes.core.population import Population
from bayes.core.posterior import Posterior

LARGE = 10_000_000  # values


def on_device(tree: Any) -> Any:
    """In JAX's current precision, but for large tables, which are left as they are and so need no copy on a CPU."""

    def placed(x: Any) -> jax.Array:
        if isinstance(x, jax.Array) and x.dtype.itemsize == 8 and not x.weak_type:
            return x
        return jax.device_put(
            x if np.size(x) > LARGE else np.asarray(x, int if jnp.result_type(x).kind in "iu" else float)
        )

    return jax.tree.map(placed, tree)


def roles(population: Population) -> np.ndarray:
    """The role of each place in the vector."""
    return np.array([site.role for site in population.sites for _ in range(site.n_free)], dtype=str)


def by_participant(population: Population) -> np.ndarray:
    """Which places in the vector belong to terms such as (1 | participant)."""
    return np.isin(roles(population), ["sd", "z"])


def unpacked(population: Population, z: Array, xp: Any = np) -> dict[str, Array]:
    """Each site's unconstrained value.

    Data pin down lapse · guess, the floor of P(yes), far better than either, which bends their posterior into a thin
    arc. So the vector holds the log odds of a guessed yes and of a guessed no, each against no lapse, in which it is
    straight. The Jacobian of that change is 1. The moves of `participants` need the sites themselves.
    """
    sites, start = {}, 0
    for site in population.sites:
        sites[site.name] = z[start : start + site.n_free].reshape(-1 if site.role == "share" else site.shape)
        start += site.n_free
    if _straightened(population):
        yes, no = sites["lapse"], sites["guess"]
        sites |= {"lapse": xp.logaddexp(yes, no), "guess": yes - no}
    return sites


def packed(population: Population, sites: Mapping[str, Array], xp: Any = np) -> Any:
    """The inverse of `unpacked`."""
    if _straightened(population):
        lapse, guess = sites["lapse"], sites["guess"]
        sites = {**sites} | {"lapse": lapse - xp.logaddexp(0, -guess), "guess": lapse - xp.logaddexp(0, guess)}
    return xp.concatenate([xp.ravel(sites[site.name]) for site in population.sites])


def _straightened(population: Population) -> bool:
    shapes = [site.shape for site in population.sites if site.name in ("lapse", "guess")]
    return len(shapes) == 2 and shapes[0] == shapes[1] and not by_participant(population).any()


@jax.jit
def unconstrained(population: Population, values: dict[str, Array]) -> Array:
    """The vector that `constrained` turns into these values."""
    sites = {name: biject_to(prior.support).inv(values[name]) for name, prior in population.priors.items()}
    if SHARE in values:
        sites[SHARE] = jnp.log(values[SHARE][:-1] / values[SHARE][-1])
    return packed(population, sites, jnp)


def constrained(population: Population, z: Array) -> tuple[dict[str, Array], Array]:
    """Each site's value, and the log prior density of the vector."""
    values: dict[str, Array] = {}
    log_prior = jnp.zeros(())
    for name, x in unpacked(population, z, jnp).items():
        prior, constrain = population.priors[name], biject_to(population.priors[name].support)
        if name == SHARE:  # Log ratios to the last, so that a change of labels is linear.
            values[name] = jnp.exp(log_jacobian := jax.nn.log_softmax(jnp.append(x, 0)))
        else:
            values[name] = constrain(x)
            log_jacobian = constrain.log_abs_det_jacobian(x, values[name])
        log_prior += prior.log_prob(values[name]).sum() + log_jacobian.sum()
    return values, log_prior


@jax.jit  # So that the mode search and NUTS trace it once between them.
def potential(posterior: Posterior, z: Array) -> Array:
    """−log(prior · likelihood), with the Jacobian of the constraints."""
    values, log_prior = constrained(posterior.population, z)
    return -log_prior - posterior.total(JAX, posterior.population.theta(JAX, values))


potentials = jax.jit(jax.vmap(potential, in_axes=(None, 0)))


@partial(jax.jit, static_argnums=0)
def _from_leaves(structure: Any, leaves: list[Array], z: Array) -> tuple[Array, Array]:
    return jax.value_and_grad(potential, argnums=1)(jax.tree.unflatten(structure, leaves), z)


def evaluator(posterior: Posterior) -> Callable[[np.ndarray], tuple[Array, Array]]:
    """The potential and its gradient at a point. Taking a posterior apart at each call can cost as much as they do."""
    leaves, structure = jax.tree.flatten(posterior)
    return partial(_from_leaves, structure, leaves)


def lowered(posterior: Posterior) -> jax.stages.Lowered:
    """The evaluator's program, ready to compile."""
    leaves, structure = jax.tree.flatten(posterior)
    return _from_leaves.lower(structure, leaves, np.zeros(len(roles(posterior.population))))


def evaluated(posterior: Posterior, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The potential at each point, and the log density's gradient there."""
    energies, gradients = zip(*map(evaluator(posterior), z), strict=True)
    return np.array(energies), -np.array(gradients)


def _variables(population: Population, z: Array) -> dict[str, Array]:
    values = constrained(population, z)[0]
    recorded: dict[str, Array] = {}
    population.theta(JAX, values, lambda name, value, _: recorded.setdefault(name, value))
    return values | recorded


variables = jax.jit(jax.vmap(_variables, in_axes=(None, 0)))


def table_size(tree: Any) -> int:
    return sum(np.size(leaf) for leaf in jax.tree.leaves(tree))


def batch_size(tables: Any) -> int:
    values = table_size(tables)
    return int(np.clip(4_000_000 // values, 6 if values > 200_000_000 else 16, 256))


def in_batches(function: Callable[[Any, Any], Array], tables: Any, draws: Any) -> Iterator[np.ndarray]:
    """``function(tables, batch)`` over the leading axis of ``draws``, in batches of one shape that fit in memory."""
    n_draws = len(jax.tree.leaves(draws)[0])
    size = min(n_draws, batch_size(tables))
    with double_precision():
        tables = on_device(tables)
    for start in range(0, n_draws, size):
        rows = np.arange(start, start + size).clip(max=n_draws - 1)
        with double_precision():
            result = np.asarray(function(tables, jax.tree.map(lambda x, rows=rows: x[rows], draws)))
        yield result[: n_draws - start]
