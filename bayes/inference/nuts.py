"""NumPyro's NUTS, with the chains in threads: that uses every core without changing JAX's device count."""

import os
from collections.abc import Callable, Sequence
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
THIN_BY_PARTICIPANT = 2  # Those iterations are cheap and correlated, so a draw takes two.
RETUNED = (0.1, 0.2, 0.4, 0.7)  # After these shares of the warm-up, the coordinates are fitted to all chains' draws.

Records = dict[str, np.ndarray]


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
    state = initialise(
        start,
        tuning.warmup,
        step_size=0.2,
        adapt_mass_matrix=False,
        target_accept_prob=tuning.target_accept,
        max_tree_depth=MAX_TREE_DEPTH if target.moves is None else DEPTH_BETWEEN_MOVES,
        trajectory_length=None,
        rng_key=key,
    )
    return state, step


@partial(jax.jit, static_argnames="tuning")
def _begin(target: Target, mode: Array, start: ParamInfo, key: Array, tuning: Tuning) -> Chain:
    """``start`` is of the vector."""
    if isinstance(frames := target.coordinates, Frames):
        weight, slope = jax.value_and_grad(frames.log_weight, argnums=1)(mode, start.z)
        position, gradient = frames.position(mode, start.z), (start.z_grad - slope) @ frames.axes[mode]
        held, start = mode, ParamInfo(position, start.potential_energy - weight, gradient)
    else:  # The first move works out the gradient.
        held, position = start.z, frames.position(start.z)
        start = ParamInfo(position, start.potential_energy, 0 * position)
    chain = Chain(_kernel(target, held, start, key, tuning)[0], held)
    # Strong types, as after a step, so that the first stride and the rest share one compilation.
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), chain)


def _moved(target: Target, chain: Chain) -> Chain:
    """People's own Metropolis moves, before a NUTS step."""
    if target.moves is None or not isinstance(target.coordinates, Block):
        return chain
    key, own = jax.random.split(chain.state.rng_key)
    position = target.coordinates.position(z := participants.move(target.posterior, target.moves, chain.held, own))
    energy, gradient = jax.value_and_grad(target.energy, argnums=1)(z, position)
    return Chain(chain.state._replace(z=position, potential_energy=energy, z_grad=gradient, rng_key=key), z)


@partial(jax.jit, static_argnames="tuning")
def _advance(target: Target, chain: Chain, tuning: Tuning) -> tuple[Chain, dict[str, Array]]:
    def iteration(chain: Chain, _: None) -> tuple[Chain, dict[str, Array]]:
        state, held = _moved(target, chain)
        # NumPyro's step learns its adaptation schedule from a call to initialise, whose result is not needed here.
        step = _kernel(target, held, ParamInfo(state.z, state.potential_energy, state.z_grad), state.rng_key, tuning)[1]
        z = target.coordinates.vector(held, (state := step(state)).z)
        return Chain(state, held if target.moves is None else z), {
            "z": z,
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy - target.log_weight(held, z),
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    return jax.lax.scan(iteration, chain, length=STRIDE)


def compile_ahead(posterior: Posterior, tuning: Tuning) -> None:
    """For a posterior with one mode, so that another core can do this while the modes are sought."""
    z = np.zeros(len(by_participant(posterior.population)))
    with double_precision():
        target = Target(posterior, Frames.of([Mode(z, np.eye(len(z)), 0.0)]))
        chain = _begin(
            target, np.int64(0), ParamInfo(z, jnp.asarray(z[0]), jnp.asarray(z)), np.zeros(2, np.uint32), tuning
        )
        _advance.lower(target, chain, tuning).compile()


class Run:
    """Chains that are warmed up together, and can then each be drawn from for as long as is needed.

    ``at`` is each chain's mode. It starts overdispersed round that, and without effects by participant it stays there.
    ``tick`` is told of the iterations done, summed over the chains.
    """

    def __init__(
        self,
        posterior: Posterior,
        modes: list[Mode],
        at: np.ndarray,
        tuning: Tuning,
        rng: np.random.Generator,
        tick: Callable[[float], object],
    ) -> None:
        self.at, self.tuning, self._rng, self._tick = at, tuning, rng, tick
        self._strides: list[list[Records]] = [[] for _ in at]
        varying, starts = by_participant(posterior.population).any(), [_start(posterior, modes[m], rng) for m in at]
        self.target = self._block(posterior, np.array(starts)) if varying else Target(posterior, Frames.of(modes))
        self._chains, self._thin = self._begun(starts), THIN_BY_PARTICIPANT if varying else 1
        _advance.lower(self.target, self._chains[0], tuning).compile()  # Once, rather than in every thread.
        for strides in sorted({int(share * tuning.warmup / STRIDE) for share in RETUNED} - {0}):
            self._reach([strides * STRIDE] * len(at))
            z = np.array([self._recorded(chain)["z"][strides * STRIDE // 2 :] for chain in range(len(at))])
            if isinstance(frames := self.target.coordinates, Frames):
                self.target = Target(posterior, frames.refitted([z[at == mode] for mode in range(len(modes))]))
                done, chains = self._chains[0].state.i, self._begun(z[:, -1])
                self._chains = [Chain(chain.state._replace(i=done), chain.held) for chain in chains]
            else:
                self.target = self._block(posterior, z.reshape(-1, z.shape[-1]))

    def draws(self, lengths: Sequence[int]) -> list[Records]:
        """Each chain's first draws of the vector ``z``, with the sampler's statistics."""
        ends, thin = [self.tuning.warmup + self._thin * n for n in lengths], self._thin
        self._reach(ends)
        kept = [
            {name: x[self.tuning.warmup : end] for name, x in self._recorded(c).items()} for c, end in enumerate(ends)
        ]
        return [
            {name: x[thin - 1 :: thin] for name, x in own.items()}
            | {"diverging": own["diverging"].reshape(-1, thin).max(axis=1)}
            for own in kept
        ]

    def _block(self, posterior: Posterior, z: np.ndarray) -> Target:
        return Target(posterior, Block.of(posterior, z), participants.Moves.of(posterior.population, z, self._rng))

    def _begun(self, starts: Any) -> list[Chain]:
        keys = self._rng.integers(2**32, size=(len(starts), 2), dtype=np.uint32)
        return [
            _begin(self.target, mode, ParamInfo(z, *potential_and_gradient(self.target.posterior, z)), key, self.tuning)
            for mode, z, key in zip(self.at, starts, keys, strict=True)
        ]

    def _recorded(self, chain: int) -> Records:
        return {name: np.concatenate([one[name] for one in self._strides[chain]]) for name in self._strides[chain][0]}

    def _reach(self, iterations: Sequence[int]) -> None:
        def advance(chain: int) -> None:
            with double_precision():
                self._chains[chain], records = _advance(self.target, self._chains[chain], self.tuning)
            self._strides[chain].append({name: np.asarray(x) for name, x in records.items()})

        with ThreadPoolExecutor(min(len(self.at), os.cpu_count() or 1)) as pool:
            while behind := [c for c, end in enumerate(iterations) if STRIDE * len(self._strides[c]) < end]:
                list(pool.map(advance, behind))
                warm = STRIDE * len(self._strides[behind[0]]) > self.tuning.warmup
                self._tick(STRIDE * len(behind) / (self._thin if warm else 1))


def _start(posterior: Posterior, mode: Mode, rng: np.random.Generator) -> np.ndarray:
    varying = by_participant(posterior.population)
    for spread in (2.0, 1.0, 0.0):
        z, position = spread * rng.uniform(-0.25, 0.25, len(varying)), spread * rng.normal(size=len(mode.centre))
        z[~varying] = mode.centre + np.linalg.cholesky(mode.covariance) @ position
        energy, gradient = potential_and_gradient(posterior, z)
        if float(energy) < 1e25 and np.isfinite(gradient).all():
            break
    return z
