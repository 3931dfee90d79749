"""NumPyro's No-U-Turn sampler (Hoffman & Gelman 2014), run through its `MCMC`.

Chains run in threads, which uses every core without changing JAX's device count. They advance a few iterations at a
time, so that progress can be shown, Ctrl-C is heard, and the coordinates can be refitted to all chains' draws. The
moves by participant and the regions of several modes are learnt from those draws too.
"""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import MCMC, NUTS
from numpyro.infer.hmc import HMCState
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import ParamInfo

from bayes.core.arrays import Array, double_precision
from bayes.core.posterior import Posterior
from bayes.inference.samplers.density import by_participant, potential, potential_and_gradient

STRIDE = 25  # iterations at a time
MAX_TREE_DEPTH = 10
DEPTH_BETWEEN_MOVES = 5  # Those moves cover the directions that would need long trajectories.
REFITTED = (0.1, 0.2, 0.4, 0.7)  # After these shares of the warm-up, the coordinates are fitted to all chains' draws.
EXPLORING = 0.75  # The target_accept until then, since fitting the coordinates needs no fine steps.
STATISTICS = {
    "diverging": "state.diverging",
    "energy": "state.energy",
    "n_steps": "state.num_steps",
    "acceptance_rate": "state.accept_prob",
    "step_size": "state.adapt_state.step_size",
}

Records = dict[str, np.ndarray]


class Coordinates(Protocol):
    """The coordinates in which NUTS moves. They take the place of a mass matrix, and are a JAX pytree."""

    def vector(self, position: Array, held: Array) -> Array:
        """The unconstrained vector at a position. What the position leaves out is taken from ``held``."""

    def position(self, z: Array) -> Array:
        """The inverse of `vector`."""

    def log_factor(self, z: Array) -> Array:
        """What turns the posterior's log density into that of the positions, but for a constant."""


class Target(NamedTuple):
    """The posterior in the sampler's coordinates.

    Any ``moves`` are those of `participant_moves`, and come before each NUTS step. The chain's vector, and so its
    start, is then in the coordinates of their centring.
    """

    posterior: Posterior
    coordinates: Coordinates
    moves: Any = None

    def unconstrained(self, z: Array) -> tuple[Array, Array]:
        """The unconstrained vector for a chain's, and what turns its log density into that of the position."""
        vector, log_jacobian = (z, 0) if self.moves is None else self.moves.centring.vector(z)
        return vector, log_jacobian + self.coordinates.log_factor(z)

    def energy(self, held: Array, position: Array) -> Array:
        z, log_factor = self.unconstrained(self.coordinates.vector(position, held))
        return potential(self.posterior, z) - log_factor


class Plan(NamedTuple):
    """The targets to sample, and where their chains start: one row of ``starts`` for each target and chain."""

    targets: list[Target]
    starts: list[np.ndarray]


# From the targets and each one's draws so far, as (chain, draw, coordinate), to better targets.
Refit = Callable[[list[Target], list[np.ndarray]], Plan]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tuning:
    warmup: int = field(metadata={"static": True})
    target_accept: float


class Chain(NamedTuple):
    z: Array
    state: HMCState
    rng_key: Array


class Kernel(MCMCKernel):
    """One NUTS step in the target's coordinates, after the target's own moves if it has any."""

    sample_field, default_fields = "z", ("state.potential_energy", *STATISTICS.values())

    def __init__(self, target: Target, tuning: Tuning) -> None:
        self.target, self.tuning = target, tuning

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any) -> Chain:
        """``init_params`` is a vector with its potential and gradient, which the chain rule takes to the position."""
        (z, energy, gradient), own = init_params, self.target.coordinates
        position, (factor, factor_gradient) = own.position(z), jax.value_and_grad(own.log_factor)(z)
        (gradient,) = jax.vjp(partial(own.vector, held=z), position)[1](gradient - factor_gradient)
        return Chain(z, self._nuts(z, ParamInfo(position, energy - factor, gradient), rng_key)[1], rng_key)

    def sample(self, chain: Chain, model_args: Any, model_kwargs: Any) -> Chain:
        (z, state, key), target = chain, self.target
        if target.moves is not None:
            key, own = jax.random.split(jax.random.fold_in(key, 1))
            position = target.coordinates.position(z := target.moves(target.posterior, z, own))
            energy, gradient = jax.value_and_grad(target.energy, argnums=1)(z, position)
            state = state._replace(z=position, potential_energy=energy, z_grad=gradient)
        nuts, _ = self._nuts(z, ParamInfo(state.z, state.potential_energy, state.z_grad), key)
        state = nuts.sample(state, (), {})
        return Chain(target.coordinates.vector(state.z, z), state, key)

    def _nuts(self, held: Array, start: ParamInfo, key: Array) -> tuple[NUTS, HMCState]:
        nuts = NUTS(
            potential_fn=partial(self.target.energy, held),
            step_size=0.2,
            adapt_mass_matrix=False,
            target_accept_prob=self.tuning.target_accept,
            max_tree_depth=MAX_TREE_DEPTH if self.target.moves is None else DEPTH_BETWEEN_MOVES,
        )
        return nuts, nuts.init(key, self.tuning.warmup, start)


@jax.jit
def _begin(target: Target, start: ParamInfo, key: Array, tuning: Tuning) -> Chain:
    chain = Kernel(target, tuning).init(key, tuning.warmup, start, (), {})
    # The types are made strong, as they are after a step, so that the first stride and the rest compile once.
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), chain)


@jax.jit
def _advance(target: Target, chain: Chain, tuning: Tuning) -> tuple[Chain, dict[str, Array]]:
    """The chain's state counts its iterations, so the step size goes on adapting until the warm-up ends."""
    mcmc = MCMC(Kernel(target, tuning), num_warmup=0, num_samples=STRIDE, progress_bar=False)
    mcmc.post_warmup_state = chain
    mcmc.run(chain.rng_key, init_params=(chain.z, 0.0, chain.z))
    (z, log_factor), fields = jax.vmap(target.unconstrained)(mcmc.get_samples()), mcmc.get_extra_fields()
    lp = -fields["state.potential_energy"] - log_factor
    return mcmc.last_state, {"z": z, "lp": lp} | {name: fields[path] for name, path in STATISTICS.items()}


class Run:
    """Chains that are warmed up together, and can then each be drawn from for as long as is needed.

    Each target has ``n_chains``, and ``at`` is each chain's target. ``tick`` is told of the iterations that are done.
    """

    def __init__(
        self, plan: Plan, refit: Refit, tuning: Tuning, rng: np.random.Generator, tick: Callable[[float], object]
    ) -> None:
        self.n_chains, self.tuning = len(plan.starts) // len(plan.targets), tuning
        self._refit, self._rng, self._tick = refit, rng, tick
        self._stages = sorted({0, *(int(share * tuning.warmup / STRIDE) * STRIDE for share in REFITTED)})
        self._begin(plan, 0)
        for start, end in itertools.pairwise(self._stages):
            self._adapt(start or end // 2, end, end)

    def draws(self, lengths: Sequence[int]) -> list[Records]:
        """Each chain's first draws of the vector ``z`` after the warm-up, with the sampler's statistics."""
        return self._recorded(self.tuning.warmup, [self.tuning.warmup + n for n in lengths])

    def start_over(self, target_accept: float) -> None:
        """Treat the draws so far as more warm-up, and fit the coordinates to them."""
        self.tuning, (start, end) = replace(self.tuning, target_accept=target_accept), self._stages[-2:]
        ends = np.reshape([self._first + STRIDE * len(own) for own in self._strides], (-1, self.n_chains)).min(axis=1)
        self._adapt(self.tuning.warmup, ends.repeat(self.n_chains), start)
        self._adapt(start, end, end)

    def _adapt(self, start: int, end: Any, resumed: int) -> None:
        """Refit the targets to these iterations of every chain. The chains go on as from the iteration ``resumed``."""
        z = [own["z"] for own in self._recorded(start, end)]
        by_target = [np.array(z[at : at + self.n_chains]) for at in range(0, len(z), self.n_chains)]
        self._begin(self._refit(self.targets, by_target), resumed)

    def _begin(self, plan: Plan, iteration: int) -> None:
        self.targets, self.at, self._first = plan.targets, np.arange(len(plan.starts)) // self.n_chains, iteration
        self._tuning = self.tuning if iteration == self._stages[-1] else replace(self.tuning, target_accept=EXPLORING)
        self._strides: list[list[Records]] = [[] for _ in plan.starts]
        self._chains, keys = [], self._rng.integers(2**32, size=(len(plan.starts), 2), dtype=np.uint32)
        for at, z, key in zip(self.at, plan.starts, keys, strict=True):
            target = self.targets[at]
            chain = _begin(target, ParamInfo(z, *potential_and_gradient(target.posterior, z)), key, self._tuning)
            self._chains.append(
                chain._replace(state=chain.state._replace(i=np.asarray(iteration, chain.state.i.dtype)))
            )
        _advance.lower(self.targets[0], self._chains[0], self.tuning).compile()  # Once, rather than in every thread.

    def _recorded(self, start: int, ends: Any) -> list[Records]:
        """Each chain's iterations from the start to its end."""
        self._reach(ends := np.broadcast_to(ends, len(self.at)) - self._first)
        return [
            {name: np.concatenate([one[name] for one in own])[start - self._first : end] for name in own[0]}
            for own, end in zip(self._strides, ends, strict=True)
        ]

    def _reach(self, iterations: np.ndarray) -> None:
        """Advance each chain until it has made so many iterations since it last began."""

        def advance(chain: int) -> None:
            with double_precision():
                self._chains[chain], records = _advance(self.targets[self.at[chain]], self._chains[chain], self._tuning)
            self._strides[chain].append({name: np.asarray(x) for name, x in records.items()})

        with ThreadPoolExecutor(min(len(self.at), os.cpu_count() or 1)) as pool:
            while behind := [c for c, end in enumerate(iterations) if STRIDE * len(self._strides[c]) < end]:
                list(pool.map(advance, behind))
                self._tick(STRIDE * len(behind))


def start_near(posterior: Posterior, around: Coordinates, rng: np.random.Generator) -> np.ndarray:
    """A random start with a finite gradient. ``around`` is standard normal over all but the participants' effects."""
    varying = by_participant(posterior.population)
    for spread in (2.0, 1.0, 0.0):
        z = spread * rng.uniform(-0.25, 0.25, len(varying))
        z[~varying] = around.vector(spread * rng.normal(size=(~varying).sum()), z)
        energy, gradient = potential_and_gradient(posterior, z)
        if float(energy) < 1e25 and np.isfinite(gradient).all():
            break
    return z
