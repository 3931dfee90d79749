"""NumPyro's NUTS, with the chains in threads: that uses every core without changing JAX's device count."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo

from bayes.core.arrays import Array, double_precision
from bayes.core.posterior import Posterior
from bayes.inference import participants
from bayes.inference.frames import Block, Frames
from bayes.inference.modes import Mode
from bayes.inference.target import by_participant, potential, potential_and_gradient

STRIDE = 25  # iterations between updates of the progress bar
MAX_TREE_DEPTH = 10
# The moves of `participants` cover the directions that would need long trajectories.
DEPTH_BETWEEN_MOVES = 5
DEPTH_IN_A_CROWD, CROWD = (
    2,
    200,
)  # Given so many z, a few shared parameters are nearly normal, and three steps cross them.
THIN_BY_PARTICIPANT = 2  # Those iterations are cheap and correlated, so a draw takes two.
RETUNED = (0.1, 0.2, 0.4, 0.7)  # After these shares of the warm-up, a block and its moves are made anew.
DENSE = 15  # parameters, past which a short warm-up gives a noisier dense mass matrix than a mode's curvature does
LARGE = 8_000_000  # values that one pass reads, past which the chains move in step and share each pass


class Target(NamedTuple):
    """The posterior in the sampler's coordinates."""

    posterior: Posterior
    coordinates: Frames | Block
    moves: participants.Moves | None = None  # With a block.

    def log_weight(self, held: Array, z: Array) -> Array:
        return self.coordinates.log_weight(held, z) if isinstance(self.coordinates, Frames) else jnp.zeros(())

    def energy(self, held: Array, position: Array) -> Array:
        z = self.coordinates.vector(held, position)
        return potential(self.posterior, z) - self.log_weight(held, z)


class Chain(NamedTuple):
    state: HMCState
    held: Array  # In frames, the mode's number. In a block, the whole vector.


class Tuning(NamedTuple):
    warmup: int
    target_accept: float


def _kernel(target: Target, held: Array, start: ParamInfo, key: Array, tuning: Tuning) -> Any:
    initialise, step = hmc(partial(target.energy, held))
    framed = isinstance(target.coordinates, Frames)
    depth = MAX_TREE_DEPTH
    if isinstance(target.coordinates, Block):
        crowd = len(held) > CROWD and len(start.z) <= DENSE
        depth = DEPTH_IN_A_CROWD if crowd else DEPTH_BETWEEN_MOVES
    state = initialise(
        start,
        tuning.warmup,
        step_size=0.2,
        dense_mass=framed and len(start.z) <= DENSE,
        adapt_mass_matrix=framed,
        target_accept_prob=tuning.target_accept,
        max_tree_depth=depth,
        trajectory_length=None,
        rng_key=key,
    )
    return state, step


@partial(jax.jit, static_argnames="tuning")
def _begin(target: Target, mode: Array, start: ParamInfo, position: Array, seed: Array, tuning: Tuning) -> Chain:
    """``start`` is of the vector, and ``position`` is in its mode's frame."""
    if isinstance(frames := target.coordinates, Frames):
        weight, slope = jax.value_and_grad(lambda x: frames.log_weight(mode, frames.vector(mode, x)))(position)
        held, start = (
            mode,
            ParamInfo(position, start.potential_energy - weight, start.z_grad @ frames.axes[mode] - slope),
        )
    else:  # The first move works out the gradient.
        held, position = start.z, frames.position(start.z)
        start = ParamInfo(position, start.potential_energy, 0 * position)
    chain = Chain(_kernel(target, held, start, jax.random.PRNGKey(seed), tuning)[0], held)
    # Strong types, as after a step, so that the first stride and the rest share one compilation.
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), chain)


def _moved(target: Target, chain: Chain) -> Chain:
    """The Metropolis moves before a NUTS step: people's own, or one to the same position in another mode."""
    (state, held), coordinates = chain, target.coordinates
    if isinstance(coordinates, Frames) and len(coordinates.axes) == 1:
        return chain
    key, own, other = jax.random.split(state.rng_key, 3)
    if isinstance(coordinates, Frames):
        proposed, position = (
            (held + jax.random.randint(own, (), 1, len(coordinates.axes))) % len(coordinates.axes),
            state.z,
        )
    else:
        assert target.moves is not None
        position = coordinates.position(proposed := participants.move(target.posterior, target.moves, held, own))
    energy, gradient = jax.value_and_grad(target.energy, argnums=1)(proposed, position)
    then = Chain(state._replace(z=position, potential_energy=energy, z_grad=gradient, rng_key=key), proposed)
    accepted = isinstance(coordinates, Block) or jnp.log(jax.random.uniform(other)) < state.potential_energy - energy
    return jax.tree.map(partial(jnp.where, accepted), then, Chain(state._replace(rng_key=key), held))


@partial(jax.jit, static_argnames="tuning")
def _advance(target: Target, chain: Chain, tuning: Tuning) -> tuple[Chain, dict[str, Array]]:
    framed = isinstance(target.coordinates, Frames)

    def iteration(chain: Chain, _: None) -> tuple[Chain, dict[str, Array]]:
        state, held = _moved(target, chain)
        # NumPyro's step learns its adaptation schedule from a call to initialise, whose result is not needed here.
        step = _kernel(target, held, ParamInfo(state.z, state.potential_energy, state.z_grad), state.rng_key, tuning)[1]
        z = target.coordinates.vector(held, (state := step(state)).z)
        return Chain(state, held if framed else z), {
            "z": z,
            "mode": held if framed else jnp.zeros((), int),
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy - target.log_weight(held, z),
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    return jax.lax.scan(iteration, chain, length=STRIDE)


@partial(jax.jit, static_argnames="tuning")
def _advance_together(target: Target, chains: Chain, tuning: Tuning) -> tuple[Chain, dict[str, Array]]:
    return jax.vmap(lambda chain: _advance(target, chain, tuning))(chains)


def sample(
    posterior: Posterior,
    modes: list[Mode],
    shape: tuple[int, int],
    tuning: Tuning,
    rng: np.random.Generator,
    tick: Callable[[float], object],
) -> dict[str, np.ndarray]:
    """The vector ``z``, its ``mode`` and the sampler's statistics, each with the leading ``shape`` (chain, draw).

    The chains start overdispersed and spread over the modes, so that R-hat notices if they do not move between them.
    """
    (n_chains, n_draws), population = shape, posterior.population
    varying, at = by_participant(population).any(), np.arange(n_chains) % len(modes)
    starts = [_start(posterior, modes[mode], rng) for mode in at]

    def tuned(z: np.ndarray) -> Target:
        return Target(posterior, Block.of(posterior, z), participants.Moves.of(population, z, rng))

    target = tuned(np.array([start.z for start, _, _ in starts])) if varying else Target(posterior, Frames.of(modes))
    chains = [_begin(target, mode, *start, tuning) for mode, start in zip(at, starts, strict=True)]
    together = not population.terms and posterior.likelihood.read_once > LARGE
    stride = _advance_together if together else _advance
    chains = [jax.tree.map(lambda *parts: np.stack(parts), *chains)] if together else chains

    def advance(chain: Chain) -> tuple[Chain, dict[str, Array]]:
        with double_precision():
            return jax.block_until_ready(stride(target, chain, tuning))

    stride.lower(target, chains[0], tuning).compile()  # Once, rather than in every thread.
    thin, retuned = THIN_BY_PARTICIPANT if varying else 1, {int(share * tuning.warmup / STRIDE) for share in RETUNED}
    total, strides = tuning.warmup + thin * n_draws, []
    with ThreadPoolExecutor(min(n_chains, os.cpu_count() or 1)) as pool:
        for done in range(0, total, STRIDE):
            chains, records = map(list, zip(*pool.map(advance, chains), strict=True))
            strides.append(records[0] if together else jax.tree.map(lambda *parts: np.stack(parts), *records))
            if varying and len(strides) in retuned:
                z = np.concatenate([one["z"] for one in strides], axis=1)[:, (done + STRIDE) // 2 :]
                target = tuned(z.reshape(-1, z.shape[-1]))
            tick(min(STRIDE, total - done) / (1 if done < tuning.warmup else thin))
    kept = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1)[:, tuning.warmup : total], *strides)
    diverging = kept["diverging"].reshape(n_chains, n_draws, thin).any(axis=2)
    return {name: values[:, thin - 1 :: thin] for name, values in kept.items()} | {"diverging": diverging}


def _start(posterior: Posterior, mode: Mode, rng: np.random.Generator) -> tuple[ParamInfo, np.ndarray, Any]:
    """A vector near the mode, its position in the mode's frame, and a seed."""
    varying = by_participant(posterior.population)
    for spread in (2.0, 1.0, 0.0):
        z, position = spread * rng.uniform(-0.25, 0.25, len(varying)), spread * rng.normal(size=len(mode.centre))
        z[~varying] = mode.centre + np.linalg.cholesky(mode.covariance) @ position
        energy, gradient = potential_and_gradient(posterior, z)
        if float(energy) < 1e25 and np.isfinite(gradient).all():
            break
    return ParamInfo(z, energy, gradient), position, rng.integers(2**31)
