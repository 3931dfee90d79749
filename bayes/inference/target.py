"""The posterior as a function of one unconstrained vector.

The compiled functions take the problem as an argument, so a refit of the same shape compiles nothing.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to
from numpyro.infer.util import potential_energy

from bayes.maths.arrays import Array
from bayes.maths.factored import JAX
from bayes.model.generative import Problem, generalization, parameters


def double_precision() -> Any:
    """A context that holds for this thread alone, and leaves JAX's global setting as it is."""
    return jax.enable_x64(True)


def on_device(tree: Any) -> Any:
    return jax.tree.map(lambda x: jnp.asarray(x, int if jnp.result_type(x).kind in "iu" else float), tree)


def names(problem: Problem) -> np.ndarray:
    """The site that each place in the vector belongs to."""
    return np.array([name for name, _, shape in problem.sites for _ in range(math.prod(shape))], dtype=str)


def by_participant(problem: Problem) -> np.ndarray:
    """Which places in the vector belong to terms such as (1 | participant)."""
    varying = [f"{term.name}_{part}" for term in problem.terms if term.level_dim for part in ("sd", "z")]
    return np.isin(names(problem), varying)


def as_sites(problem: Problem, z: Array) -> dict[str, Array]:
    """Each site's unconstrained value.

    Data pin down lapse · guess, the floor of P(yes), far better than either, which bends their posterior into a thin
    arc. So the vector holds the log odds of a guessed yes and of a guessed no, each against no lapse, in which it is
    straight. The Jacobian of that change is 1. The moves of `participants` need the sites themselves.
    """
    sites, start = {}, 0
    for name, _, shape in problem.sites:
        sites[name] = z[start : start + math.prod(shape)].reshape(shape)
        start += math.prod(shape)
    if "lapse" in sites and "guess" in sites and not by_participant(problem).any():
        yes, no = sites["lapse"], sites["guess"]
        sites |= {"lapse": jnp.logaddexp(yes, no), "guess": yes - no}
    return sites


def potential(problem: Problem, z: Array) -> Array:
    """−log(prior · likelihood), with the Jacobian of the constraints."""
    return potential_energy(generalization, (problem,), {}, as_sites(problem, z))


potential_and_gradient = jax.jit(jax.value_and_grad(potential, argnums=1))
potentials = jax.jit(jax.vmap(potential, in_axes=(None, 0)))


def _variables(problem: Problem, z: Array) -> dict[str, Array]:
    values = {name: biject_to(problem.priors[name].support)(x) for name, x in as_sites(problem, z).items()}
    recorded: dict[str, Array] = {}
    parameters(JAX, problem, values, lambda name, value, _: recorded.setdefault(name, value))
    return values | recorded


variables = jax.jit(jax.vmap(_variables, in_axes=(None, 0)))


def table_size(tree: Any) -> int:
    return sum(np.size(leaf) for leaf in jax.tree.leaves(tree))


def in_batches(function: Callable[[Any, Any], Array], tables: Any, draws: Any) -> Iterator[np.ndarray]:
    """``function(tables, batch)`` over the leading axis of ``draws``, in batches of one shape that fit in memory."""
    n_draws = len(jax.tree.leaves(draws)[0])
    size = min(n_draws, int(np.clip(4_000_000 // table_size(tables), 16, 256)))
    with double_precision():
        tables = on_device(tables)
    for start in range(0, n_draws, size):
        rows = np.arange(start, start + size).clip(max=n_draws - 1)
        with double_precision():
            result = np.asarray(function(tables, jax.tree.map(lambda x, rows=rows: x[rows], draws)))
        yield result[: n_draws - start]
