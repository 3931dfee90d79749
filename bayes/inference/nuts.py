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

from bayes.inference.modes import Mode
from bayes.inference.target import by_participant, double_precision, names, potential, potential_and_gradient
from bayes.maths.arrays import Array
from bayes.model.generative import Problem

STRIDE = 25  # iterations between updates of the progress bar
MAX_TREE_DEPTH = 10


class Tuning(NamedTuple):
    warmup: int
    target_accept: float


def _kernel(problem: Problem, start: ParamInfo, inverse_mass: Array, key: Array, tuning: Tuning) -> tuple[Any, Any]:
    initialise, step = hmc(partial(potential, problem))
    state = initialise(
        start,
        tuning.warmup,
        step_size=0.2,
        inverse_mass_matrix=inverse_mass,
        dense_mass=inverse_mass.ndim == 2,
        target_accept_prob=tuning.target_accept,
        max_tree_depth=MAX_TREE_DEPTH,
        trajectory_length=None,
        rng_key=key,
    )
    return state, step


@partial(jax.jit, static_argnames="tuning")
def _begin(problem: Problem, start: ParamInfo, inverse_mass: Array, seed: Array, tuning: Tuning) -> HMCState:
    state = _kernel(problem, start, inverse_mass, jax.random.PRNGKey(seed), tuning)[0]
    # Strong types, as after a step, so that the first stride and the rest share one compilation.
    return jax.tree.map(lambda x: jax.numpy.asarray(x, jax.numpy.result_type(x)), state)


@partial(jax.jit, static_argnames="tuning")
def _advance(problem: Problem, state: HMCState, tuning: Tuning) -> tuple[HMCState, dict[str, Array]]:
    # NumPyro's step learns its adaptation schedule from a call to initialise, whose result is not needed here.
    start = ParamInfo(state.z, state.potential_energy, state.z_grad)
    step = _kernel(problem, start, state.adapt_state.inverse_mass_matrix, state.rng_key, tuning)[1]

    def iteration(state: HMCState, _: None) -> tuple[HMCState, dict[str, Array]]:
        state = step(state)
        return state, {
            "z": state.z,
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    return jax.lax.scan(iteration, state, length=STRIDE)


def sample(
    problem: Problem,
    modes: list[Mode],
    shape: tuple[int, int],
    tuning: Tuning,
    rng: np.random.Generator,
    tick: Callable[[int], object],
) -> dict[str, np.ndarray]:
    """The vector ``z`` and the sampler's statistics, each with the leading ``shape`` (chain, draw).

    The chains start overdispersed and spread over the modes, so that R-hat notices if there are several.
    """
    n_chains, n_draws = shape
    states = [_first_state(problem, modes[chain % len(modes)], tuning, rng) for chain in range(n_chains)]

    def advance(state: HMCState) -> tuple[HMCState, dict[str, Array]]:
        with double_precision():
            return jax.block_until_ready(_advance(problem, state, tuning))

    with double_precision():
        _advance.lower(problem, states[0], tuning).compile()  # Once, rather than in every thread.
    total, strides = tuning.warmup + n_draws, []
    with ThreadPoolExecutor(min(n_chains, os.cpu_count() or 1)) as pool:
        for done in range(0, total, STRIDE):
            states, records = map(list, zip(*pool.map(advance, states), strict=True))
            strides.append(jax.tree.map(lambda *chains: np.stack(chains), *records))
            tick(min(STRIDE, total - done))
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1)[:, tuning.warmup : total], *strides)


def _first_state(problem: Problem, mode: Mode, tuning: Tuning, rng: np.random.Generator) -> HMCState:
    varying = by_participant(problem)
    for spread in (2.0, 1.0, 0.0):
        z = spread * rng.uniform(-0.25, 0.25, len(varying))
        z[~varying] = mode.centre + spread * np.linalg.cholesky(mode.covariance) @ rng.normal(size=len(mode.centre))
        start = ParamInfo(z, *potential_and_gradient(problem, z))
        if float(start.potential_energy) < 1e25 and np.isfinite(start.z_grad).all():
            break
    inverse_mass = mode.covariance
    if varying.any():
        inverse_mass = np.where(np.char.endswith(names(problem), "_z"), 0.3, 0.003)
        inverse_mass[~varying] = np.diag(mode.covariance)
    return _begin(problem, start, inverse_mass, rng.integers(2**31), tuning)
