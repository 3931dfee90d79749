"""NumPyro's NUTS, with the chains in threads: that uses every core without changing JAX's device count."""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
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
from bayes.inference.bending import Frame
from bayes.inference.descents import Mode
from bayes.inference.frames import Block, Stratum, matched, refitted, shared_out
from bayes.inference.target import by_participant, evaluator, potential

STRIDE = 25  # iterations between updates of the progress bar
MAX_TREE_DEPTH = 10
# The moves of `participants` cover the directions that would need long trajectories.
DEPTH_BETWEEN_MOVES = 5
THIN_BY_PARTICIPANT = 2  # Those iterations are cheap and correlated, so a draw takes two.
RETUNED = (0.1, 0.2, 0.4, 0.7)  # After these shares of the warm-up, the coordinates are fitted to all chains' draws.
EXPLORING = 0.75  # The target_accept until then, since the coordinates need no fine steps.

Records = dict[str, np.ndarray]


class Target(NamedTuple):
    """The posterior in the sampler's coordinates."""

    posterior: Posterior
    coordinates: Stratum | Block
    moves: participants.Moves | None = None  # With a block.

    def energy(self, held: Array, position: Array) -> Array:
        z = self.coordinates.vector(held, position)
        return potential(self.posterior, z) - self.coordinates.log_factor(z)


class Chain(NamedTuple):
    state: HMCState
    held: Array  # The whole vector.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tuning:
    warmup: int = field(metadata={"static": True})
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


@jax.jit
def _begin(target: Target, start: ParamInfo, key: Array, tuning: Tuning) -> Chain:
    """``start`` is of the vector."""
    z, energy, gradient = start
    if isinstance(own := target.coordinates, Stratum):
        factor, slope = jax.value_and_grad(own.log_factor)(z)
        gradient = (gradient - slope) / own.frame.bend.slope(z) @ own.frame.axes
        start = ParamInfo(own.frame.position(z), energy - factor, gradient)
    else:  # The first move works out the gradient.
        start = ParamInfo(position := own.position(z), energy, 0 * position)
    chain = Chain(_kernel(target, z, start, key, tuning)[0], z)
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


@jax.jit
def _advance(target: Target, chain: Chain, tuning: Tuning) -> tuple[Chain, dict[str, Array]]:
    def iteration(chain: Chain, _: None) -> tuple[Chain, dict[str, Array]]:
        state, held = _moved(target, chain)
        # NumPyro's step learns its adaptation schedule from a call to initialise, whose result is not needed here.
        step = _kernel(target, held, ParamInfo(state.z, state.potential_energy, state.z_grad), state.rng_key, tuning)[1]
        z = target.coordinates.vector(held, (state := step(state)).z)
        return Chain(state, z), {
            "z": z,
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy - target.coordinates.log_factor(z),
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    return jax.lax.scan(iteration, chain, length=STRIDE)


def lowered(posterior: Posterior, warmup: int) -> jax.stages.Lowered:
    """The chains' program for a posterior with one mode, so that another core can compile it while modes are sought."""
    z, tuning = np.zeros(len(by_participant(posterior.population))), Tuning(warmup, 0.9)
    target = Target(posterior, Stratum(Frame.normal(z, np.eye(len(z))), np.array(0.0)))
    chain = _begin.eval_shape(target, ParamInfo(z, z[0], z), np.zeros(2, np.uint32), tuning)
    return _advance.lower(target, chain, tuning)


class Run:
    """Chains that are warmed up together, and can then each be drawn from for as long as is needed.

    Without effects by participant, each stratum is a target and has ``n_chains``, and ``at`` is each chain's target.
    Those effects move the modes, so there the chains only start spread over them, for R-hat to judge.
    ``tick`` is told of the iterations done, summed over the chains.
    """

    def __init__(
        self,
        posterior: Posterior,
        modes: list[Mode],
        n_chains: int,
        tuning: Tuning,
        rng: np.random.Generator,
        tick: Callable[[float], object],
    ) -> None:
        self.n_chains, self.tuning, self._rng, self._tick = n_chains, tuning, rng, tick
        if varying := by_participant(posterior.population).any():
            frames = [Frame.normal(mode.centre, mode.covariance) for mode in modes]
            starts = [_start(posterior, frames[chain % len(frames)], rng) for chain in range(n_chains)]
            self.targets = [self._block(posterior, np.array(starts))]
        else:
            frames = [matched(posterior, mode, rng) for mode in modes]
            starts = [_start(posterior, frame, rng) for frame in frames for _ in range(n_chains)]
            strata = shared_out(posterior.population, frames, [mode.log_mass for mode in modes])
            self.targets = [Target(posterior, stratum) for stratum in strata]
        self._thin = THIN_BY_PARTICIPANT if varying else 1
        self._stages = sorted({0, *(int(share * tuning.warmup / STRIDE) * STRIDE for share in RETUNED)})
        self._begin(starts, 0)
        for start, end in itertools.pairwise(self._stages):
            self._retune(start or end // 2, end, end)

    @property
    def strata(self) -> list[Stratum]:
        return [target.coordinates for target in self.targets if isinstance(target.coordinates, Stratum)]

    def draws(self, lengths: Sequence[int]) -> list[Records]:
        """Each chain's first draws of the vector ``z``, with the sampler's statistics."""
        warmup, thin = self.tuning.warmup, self._thin
        return [
            {name: x[thin - 1 :: thin] for name, x in own.items()}
            | {"diverging": own["diverging"].reshape(-1, thin).max(axis=1)}
            for own in self._recorded(warmup, [warmup + thin * n for n in lengths])
        ]

    def start_over(self, target_accept: float) -> None:
        """The draws so far become more warm-up, from which the coordinates are fitted again."""
        self.tuning, (start, end) = replace(self.tuning, target_accept=target_accept), self._stages[-2:]
        ends = np.reshape([self._first + STRIDE * len(own) for own in self._strides], (-1, self.n_chains)).min(axis=1)
        self._retune(self.tuning.warmup, ends.repeat(self.n_chains), start)
        self._retune(start, end, end)

    def _retune(self, start: int, end: Any, resumed: int) -> None:
        """From these iterations of every chain. They then start afresh, as at the iteration ``resumed``."""
        posterior, z = self.targets[0].posterior, [own["z"] for own in self._recorded(start, end)]
        if strata := self.strata:
            draws = [np.array(z[at : at + self.n_chains]) for at in range(0, len(z), self.n_chains)]
            strata, starts = refitted(posterior, strata, draws)
            self.targets = [Target(posterior, stratum) for stratum in strata]
        else:
            self.targets, starts = [self._block(posterior, np.concatenate(z))], [own[-1] for own in z]
        self._begin(starts, resumed)

    def _block(self, posterior: Posterior, z: np.ndarray) -> Target:
        return Target(posterior, Block.of(posterior, z), participants.Moves.of(posterior.population, z, self._rng))

    def _begin(self, starts: list[np.ndarray], iteration: int) -> None:
        self.at, self._first = np.arange(len(starts)) // self.n_chains, iteration
        self._tuning = self.tuning if iteration == self._stages[-1] else replace(self.tuning, target_accept=EXPLORING)
        evaluate = evaluator(self.targets[0].posterior)
        self._strides: list[list[Records]] = [[] for _ in starts]
        self._chains, keys = [], self._rng.integers(2**32, size=(len(starts), 2), dtype=np.uint32)
        for at, z, key in zip(self.at, starts, keys, strict=True):
            state, held = _begin(self.targets[at], ParamInfo(z, *evaluate(z)), key, self._tuning)
            self._chains.append(Chain(state._replace(i=np.asarray(iteration, state.i.dtype)), held))
        _advance.lower(self.targets[0], self._chains[0], self.tuning).compile()  # Once, rather than in every thread.

    def _recorded(self, start: int, ends: Any) -> list[Records]:
        """Each chain's iterations from the start to its end."""
        self._reach(ends := np.broadcast_to(ends, len(self.at)) - self._first)
        return [
            {name: np.concatenate([one[name] for one in own])[start - self._first : end] for name in own[0]}
            for own, end in zip(self._strides, ends, strict=True)
        ]

    def _reach(self, iterations: np.ndarray) -> None:
        def advance(chain: int) -> None:
            with double_precision():
                self._chains[chain], records = _advance(self.targets[self.at[chain]], self._chains[chain], self._tuning)
            self._strides[chain].append({name: np.asarray(x) for name, x in records.items()})

        with ThreadPoolExecutor(min(len(self.at), os.cpu_count() or 1)) as pool:
            while behind := [c for c, end in enumerate(iterations) if STRIDE * len(self._strides[c]) < end]:
                list(pool.map(advance, behind))
                warm = self._first + STRIDE * len(self._strides[behind[0]]) > self.tuning.warmup
                self._tick(STRIDE * len(behind) / (self._thin if warm else 1))


def _start(posterior: Posterior, frame: Frame, rng: np.random.Generator) -> np.ndarray:
    varying = by_participant(posterior.population)
    for spread in (2.0, 1.0, 0.0):
        z, position = spread * rng.uniform(-0.25, 0.25, len(varying)), spread * rng.normal(size=len(frame.centre))
        z[~varying] = frame.vector(position)
        energy, gradient = evaluator(posterior)(z)
        if float(energy) < 1e25 and np.isfinite(gradient).all():
            break
    return z
