"""NumPyro's NUTS, with the chains in threads: that uses every core without changing JAX's device count."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo

from bayes.core.arrays import Array, double_precision
from bayes.core.population import Posterior
from bayes.inference import participants
from bayes.inference.modes import Mode
from bayes.inference.target import by_participant, potential, potential_and_gradient, roles

STRIDE = 25  # iterations between updates of the progress bar
MAX_TREE_DEPTH = 10
DEPTH_BETWEEN_MOVES = 5  # The moves of `participants` cover the directions that would need long trajectories.
THIN_BY_PARTICIPANT = 2  # Those short trajectories are cheap and correlated, so a draw takes two.
LARGE = 8_000_000  # values that one pass reads, past which the chains move in step and share each pass over them


class Target(NamedTuple):
    """The posterior in the sampler's coordinates, which ``axes`` turns into the vector.

    NumPyro adds a fixed amount to the variances that it adapts to, and with much data that swamps the narrow
    directions. So the coordinates are those in which the best mode is a unit sphere. With effects by participant,
    whose mass matrix is adapted here, they are the vector's own.
    """

    posterior: Posterior
    trades: tuple[participants.Trade, ...]
    axes: Array | None

    def vector(self, position: Array) -> Array:
        return position if self.axes is None else self.axes @ position


class Tuning(NamedTuple):
    warmup: int
    target_accept: float


def _kernel(target: Target, start: ParamInfo, inverse_mass: Array, key: Array, tuning: Tuning) -> tuple[Any, Any]:
    initialise, step = hmc(lambda position: potential(target.posterior, target.vector(position)))
    varying = target.axes is None
    state = initialise(
        start,
        tuning.warmup,
        step_size=0.2,
        inverse_mass_matrix=inverse_mass,
        dense_mass=not varying,
        adapt_mass_matrix=not varying,
        target_accept_prob=tuning.target_accept,
        max_tree_depth=DEPTH_BETWEEN_MOVES if varying else MAX_TREE_DEPTH,
        trajectory_length=None,
        rng_key=key,
    )
    return state, step


@partial(jax.jit, static_argnames="tuning")
def _begin(target: Target, start: ParamInfo, inverse_mass: Array, seed: Array, tuning: Tuning) -> HMCState:
    state = _kernel(target, start, inverse_mass, jax.random.PRNGKey(seed), tuning)[0]
    # Strong types, as after a step, so that the first stride and the rest share one compilation.
    return jax.tree.map(lambda x: jax.numpy.asarray(x, jax.numpy.result_type(x)), state)


@partial(jax.jit, static_argnames="tuning")
def _advance(target: Target, state: HMCState, tuning: Tuning) -> tuple[HMCState, dict[str, Array]]:
    # NumPyro's step learns its adaptation schedule from a call to initialise, whose result is not needed here.
    start = ParamInfo(state.z, state.potential_energy, state.z_grad)
    step = _kernel(target, start, state.adapt_state.inverse_mass_matrix, state.rng_key, tuning)[1]

    def iteration(state: HMCState, _: None) -> tuple[HMCState, dict[str, Array]]:
        if target.axes is None:
            key, own = jax.random.split(state.rng_key)
            z = participants.move(target.posterior, target.trades, state.z, own)
            energy, gradient = potential_and_gradient(target.posterior, z)
            state = state._replace(z=z, potential_energy=energy, z_grad=gradient, rng_key=key)
        state = step(state)
        return state, {
            "z": target.vector(state.z),
            "gradient": state.z_grad,
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    return jax.lax.scan(iteration, state, length=STRIDE)


@partial(jax.jit, static_argnames="tuning")
def _advance_together(target: Target, states: HMCState, tuning: Tuning) -> tuple[HMCState, dict[str, Array]]:
    return jax.vmap(lambda state: _advance(target, state, tuning))(states)


def sample(
    posterior: Posterior,
    modes: list[Mode],
    shape: tuple[int, int],
    tuning: Tuning,
    rng: np.random.Generator,
    tick: Callable[[float], object],
) -> dict[str, np.ndarray]:
    """The vector ``z`` and the sampler's statistics, each with the leading ``shape`` (chain, draw).

    The chains start overdispersed and spread over the modes, so that R-hat notices if there are several.
    """
    n_chains, n_draws = shape
    varying = by_participant(posterior.population).any()
    target = Target(
        posterior, participants.trades(posterior), None if varying else np.linalg.cholesky(modes[0].covariance)
    )
    states = [_first_state(target, modes[chain % len(modes)], tuning, rng) for chain in range(n_chains)]

    together = not posterior.population.terms and posterior.likelihood.read_once > LARGE
    stride = _advance_together if together else _advance
    states = [jax.tree.map(lambda *chains: np.stack(chains), *states)] if together else states

    def advance(state: HMCState) -> tuple[HMCState, dict[str, Array]]:
        with double_precision():
            return jax.block_until_ready(stride(target, state, tuning))

    stride.lower(target, states[0], tuning).compile()  # Once, rather than in every thread.
    thin = THIN_BY_PARTICIPANT if varying else 1
    total, strides, history = tuning.warmup + thin * n_draws, [], []
    with ThreadPoolExecutor(min(n_chains, os.cpu_count() or 1)) as pool:
        for done in range(0, total, STRIDE):
            states, records = map(list, zip(*pool.map(advance, states), strict=True))
            strides.append(records[0] if together else jax.tree.map(lambda *chains: np.stack(chains), *records))
            gradient = strides[-1].pop("gradient")
            if varying and done + STRIDE < 0.8 * tuning.warmup:
                history.append((strides[-1]["z"], gradient))
                mass = _mass(posterior, *np.concatenate(history[len(history) // 2 :], axis=2))
                states = [_with_mass(state, mass) for state in states]
            tick(min(STRIDE, total - done) / (1 if done < tuning.warmup else thin))
    chains = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1)[:, tuning.warmup : total], *strides)
    diverging = chains["diverging"].reshape(n_chains, n_draws, thin).any(axis=2)
    return {name: values[:, thin - 1 :: thin] for name, values in chains.items()} | {"diverging": diverging}


def _mass(posterior: Posterior, z: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """A diagonal mass matrix from (chain, draw, place) of the warm-up so far.

    The usual choice, one over the draws' variance, spans both modes of a participant who has two, and so forces tiny
    steps. Participants get their curvature instead: the mean squared gradient.
    """
    curvature = (gradient**2).mean(axis=(0, 1))
    usual = np.clip(1 / (z.var(axis=(0, 1)) + 1e-12), curvature / 64, curvature)
    return np.where(roles(posterior.population) == "z", curvature, usual)


def _with_mass(state: HMCState, mass: Array) -> HMCState:
    mass = jax.numpy.asarray(mass)
    scales = {"inverse_mass_matrix": 1 / mass, "mass_matrix_sqrt": mass**0.5, "mass_matrix_sqrt_inv": mass**-0.5}
    return state._replace(adapt_state=state.adapt_state._replace(**scales))


def _first_state(target: Target, mode: Mode, tuning: Tuning, rng: np.random.Generator) -> HMCState:
    varying = by_participant(target.posterior.population)
    for spread in (2.0, 1.0, 0.0):
        z = spread * rng.uniform(-0.25, 0.25, len(varying))
        z[~varying] = mode.centre + spread * np.linalg.cholesky(mode.covariance) @ rng.normal(size=len(mode.centre))
        energy, gradient = potential_and_gradient(target.posterior, z)
        if float(energy) < 1e25 and np.isfinite(gradient).all():
            break
    if target.axes is None:
        inverse_mass = np.where(roles(target.posterior.population) == "z", 0.3, 0.003)
        inverse_mass[~varying] = np.diag(mode.covariance)
    else:
        inverse = np.linalg.inv(target.axes)
        z, gradient, inverse_mass = inverse @ z, gradient @ target.axes, inverse @ mode.covariance @ inverse.T
    return _begin(target, ParamInfo(z, energy, gradient), inverse_mass, rng.integers(2**31), tuning)
