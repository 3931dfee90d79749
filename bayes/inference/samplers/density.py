"""The log density of the NumPyro program, as a function of one vector of unconstrained coordinates.

The compiled functions take the posterior as an argument, so a refit of the same shape compiles nothing.
"""

import threading
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to
from numpyro.infer.util import log_density

from bayes.core.arrays import JAX, Array
from bayes.core.classes import SHARE
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.core.programs.in_numpyro import program

_TRACING = threading.Lock()  # NumPyro keeps its handlers in one stack for all threads.


@jax.jit
def potential(posterior: Posterior, z: Array) -> Array:
    """−log(prior · likelihood) of the program that a model's ``to_numpyro`` returns, with the constraints' Jacobian."""
    values, log_jacobian = constrained(posterior.population, z)
    with _TRACING:
        return -log_density(program, (posterior.population, posterior), {}, values)[0] - log_jacobian


potentials = jax.jit(jax.vmap(potential, in_axes=(None, 0)))
potential_and_gradient = jax.jit(jax.value_and_grad(potential, argnums=1))


def evaluated(posterior: Posterior, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The potential at each of several points, and the gradient of the log density there."""
    energies, gradients = zip(*(potential_and_gradient(posterior, point) for point in z), strict=True)
    return np.array(energies), -np.array(gradients)


def roles(population: Population) -> np.ndarray:
    """The role of the site to which each coordinate belongs."""
    return np.array([site.role for site in population.sites for _ in range(site.n_free)], dtype=str)


def by_participant(population: Population) -> np.ndarray:
    """Which coordinates belong to terms such as (1 | participant)."""
    return np.isin(roles(population), ["sd", "cor", "z"])


def unpacked(population: Population, z: Array) -> dict[str, Array]:
    """Each site's unconstrained value."""
    sites, start = {}, 0
    for site in population.sites:
        sites[site.name] = z[start : start + site.n_free].reshape(-1 if site.role == "share" else site.shape)
        start += site.n_free
    return sites


def packed(population: Population, sites: Mapping[str, Array], xp: Any = np) -> Any:
    """The inverse of `unpacked`."""
    return xp.concatenate([xp.ravel(sites[site.name]) for site in population.sites])


def constrained(population: Population, z: Array) -> tuple[dict[str, Array], Array]:
    """Each site's value, and the log Jacobian of the change from the vector to those."""
    values: dict[str, Array] = {}
    total = jnp.zeros(())
    for name, x in unpacked(population, z).items():
        if name == SHARE:  # The shares are log ratios to the last one, so that relabelling the classes is linear.
            values[name] = jnp.exp(log_jacobian := jax.nn.log_softmax(jnp.append(x, 0)))
        else:
            constrain = biject_to(population.priors[name].support)
            values[name] = constrain(x)
            log_jacobian = constrain.log_abs_det_jacobian(x, values[name])
        total += log_jacobian.sum()
    return values, total


def unconstrained(population: Population, values: dict[str, Array]) -> Array:
    """The vector that `constrained` turns into these values."""
    sites = {
        site.name: biject_to(population.priors[site.name].support).inv(values[site.name]) for site in population.sites
    }
    if SHARE in values:
        sites[SHARE] = jnp.log(values[SHARE][:-1] / values[SHARE][-1])
    return packed(population, sites, jnp)


@jax.jit
def variables(population: Population, z: Array) -> dict[str, Array]:
    """The posterior's variables at each of several points: the sites, and each participant's effects."""

    def at_point(point: Array) -> dict[str, Array]:
        values = constrained(population, point)[0]
        return values | population.varying_effects(JAX, values)

    return jax.vmap(at_point)(z)
