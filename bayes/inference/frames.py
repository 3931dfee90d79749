"""The samplers' coordinates. Each kind turns a position, and what is held still meanwhile, into the vector."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import JAX, NEVER, Array, Ops
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference import labels
from bayes.inference.bending import Frame
from bayes.inference.descents import Mode
from bayes.inference.labels import Swap
from bayes.inference.target import evaluated, roles

DEGREES_OF_FREEDOM = 5
PROBED = 128  # draws at which a block's curvature is taken
A_PLACE = 8  # further draws to which a frame is fitted
MOST = 10  # strata
RIVALS = 16
SHORTEST = 50  # draws a chain, from which regions can be told
APART = 0.3  # of some place's variance: where more lies between the halves of the chains, they keep to regions
MATCHES = 8
ENOUGH = 0.01  # nats: a gain too small to go on for


def matched(posterior: Posterior, mode: Mode, rng: np.random.Generator) -> Frame:
    """From the Laplace approximation, a frame is fitted to its own draws for as long as that brings it nearer."""
    frame = best = Frame.normal(mode.centre, mode.covariance)
    half, bound = rng.normal(size=(4 + 2 * len(mode.centre), len(mode.centre))), -np.inf
    for _ in range(MATCHES):
        energies, scores = evaluated(posterior, z := np.asarray(frame.vector(np.r_[half, -half])))
        if not (gain := (new := -(energies + frame.log_density(z)).mean()) - bound) > 0:
            break
        best, bound = frame, new
        if gain < ENOUGH:
            break
        frame = frame.fitted(z, scores)
    return best


class Rivals(NamedTuple):
    """Frames that share every point out among themselves, along the arrays' first axis. Each has its own labels."""

    frames: Frame
    labels: Swap
    log_heights: Array

    def log_densities(self, z: Array, xp: Any) -> Array:
        """(..., rival), by Student t approximations."""
        own, frames = self.labels.of(z, xp), self.frames
        position = xp.einsum("rij,...rj->...ri", frames.inverse, frames.bend.forward(own) - frames.centre)
        spread = xp.log1p((position**2).sum(axis=-1) / DEGREES_OF_FREEDOM)
        return self.log_heights + frames.log_slope(own, xp) - (DEGREES_OF_FREEDOM + z.shape[-1]) / 2 * spread


class Stratum(NamedTuple):
    """A part of the posterior: all of it, times one frame's weight. The frame takes the place of a mass matrix.

    A point's weights sum to 1, so whatever the frames are, the strata add up to the posterior. With classes every mode
    has a copy for each way to label them. The nearest copies are rivals too, so that no region counts twice.
    """

    frame: Frame
    log_mass: Array  # A rough one will do.
    rivals: Rivals | None = None  # Its own frame is the first.

    def vector(self, held: Array, position: Array) -> Array:
        return self.frame.vector(position)

    def log_weight(self, z: Array, ops: Ops) -> Array:
        if self.rivals is None:
            return ops.xp.zeros(z.shape[:-1])
        return ops.normalised(self.rivals.log_densities(z, ops.xp))[..., 0]

    def log_factor(self, z: Array) -> Array:
        """What turns the posterior's density into that of this stratum's positions, but for a constant."""
        return self.log_weight(z, JAX) - self.frame.log_slope(z, jnp)


def shared_out(population: Population, frames: Sequence[Frame], log_masses: Sequence[float]) -> list[Stratum]:
    """Rivals are padded to one number with frames of no mass, so that any number of strata compiles once."""
    if len(frames) == 1:
        return [Stratum(frames[0], np.array(log_masses[0]))]
    stacked, strata = jax.tree.map(lambda *arrays: np.array(arrays), *frames), []
    heights = np.array(log_masses) + np.linalg.slogdet(stacked.inverse)[1]
    centres = np.array([frame.vector(0 * frame.centre) for frame in frames])

    def rivals(which: np.ndarray, orders: np.ndarray) -> Rivals:
        return Rivals(jax.tree.map(lambda x: x[which], stacked), Swap.by(population, orders), heights[which])

    for own, centre in enumerate(centres):
        orders = np.array([labels.likely_orders(population, centre, other) for other in centres])
        near = np.array([rivals(np.full(len(one), at), one).log_densities(centre, np) for at, one in enumerate(orders)])
        near[np.arange(len(near)), near.argmax(axis=1)] = 1e30  # Every frame has a place.
        near[own, 0] = np.inf
        which, order = np.unravel_index(np.resize(np.argsort(-near, axis=None), RIVALS), near.shape)
        chosen = rivals(which, orders[which, order])
        chosen.log_heights[near.size :] = NEVER
        strata.append(Stratum(frames[own], np.array(log_masses[own]), chosen))
    return strata


def refitted(
    posterior: Posterior, strata: Sequence[Stratum], draws: Sequence[np.ndarray]
) -> tuple[list[Stratum], list[np.ndarray]]:
    """To each one's draws, (chain, draw, place), and a start for each of their chains.

    One whose chains keep to two regions becomes two.
    """
    frames: list[Frame] = []
    log_masses, starts = [], []
    for at, (stratum, chains) in enumerate(zip(strata, draws, strict=True)):
        whole, room = np.concatenate(chains), len(frames) + len(strata) - at < MOST
        for z in _regions(chains) if room else [whole]:
            some = _evenly(z, PROBED // 2 + A_PLACE * z.shape[1])
            frames.append(stratum.frame.fitted(some, evaluated(posterior, some)[1]))
            log_masses.append(float(stratum.log_mass) + np.log(len(z) / len(whole)))
            starts += list(z[(np.arange(1, len(chains) + 1) * len(z) - 1) // len(chains)])
    return shared_out(posterior.population, frames, log_masses), starts


def _regions(chains: np.ndarray) -> list[np.ndarray]:
    """The draws together, or cut in two across the direction in which the chains' halves differ most."""
    z, (n_chains, n_draws, n_places) = np.concatenate(chains), chains.shape
    standard = (chains - z.mean(axis=0)) / (z.std(axis=0) + 1e-300)
    means = standard[:, n_draws % 2 :].reshape(2 * n_chains, -1, n_places).mean(axis=1)
    if n_draws < SHORTEST or means.var(axis=0).max() < APART:
        return [z]
    along = np.concatenate(standard) @ np.linalg.svd(means, full_matrices=False)[2][0]
    # The cut that leaves the least variance within the two sides, of which neither is under half a chain or a quarter.
    ordered, least = np.sort(along), min(n_draws // 2, len(z) // 4)
    sizes = np.arange(least, len(z) - least)
    below = along < ordered[sizes[(ordered.cumsum()[sizes - 1] ** 2 / (sizes * (len(z) - sizes))).argmax()]]
    return [z[below], z[~below]] if below.any() else [z]


def _evenly(z: np.ndarray, most: int) -> np.ndarray:
    return z[np.linspace(0, len(z) - 1, min(len(z), most)).astype(int)]


class Block(NamedTuple):
    """The places that NUTS moves where parameters vary by participant, and their scales. The rest are held still.

    With one or two effects a person, the jumps of `participants` move people far more cheaply than NUTS does, and it
    is left the shared parameters alone.
    """

    shared: Array
    axes: Array  # (shared, shared)
    own: Array  # The places of people's z, or none.
    scale: Array

    @classmethod
    def of(cls, posterior: Posterior, z: np.ndarray) -> "Block":
        """From some draws, (draw, place). Scales come from curvature, since a variance would span a person's modes."""
        is_own, z = roles(posterior.population) == "z", _evenly(z, PROBED)
        slopes = np.nan_to_num(evaluated(posterior, z)[1])
        shared, own = np.flatnonzero(~is_own), np.flatnonzero(is_own & (not few_effects(posterior.population)))
        precision = slopes[:, shared].T @ slopes[:, shared] / len(z) + 0.25 * np.eye(len(shared))
        if len(z) < 4 * len(shared) or len(own):
            curvature = np.diag(precision)
            precision = np.diag(np.clip(1 / (z[:, shared].var(axis=0) + 1e-12), curvature / 64, curvature))
        scale = np.maximum((slopes[:, own] ** 2).mean(axis=0), 1) ** -0.5
        return cls(shared, np.linalg.cholesky(np.linalg.inv(precision)), own, scale)

    def vector(self, held: Array, position: Array) -> Array:
        n = len(self.shared)
        return (
            jnp.asarray(held).at[self.shared].set(self.axes @ position[:n]).at[self.own].set(self.scale * position[n:])
        )

    def log_factor(self, z: Array) -> Array:
        return jnp.zeros(())

    def position(self, z: Array) -> Array:
        return jnp.concatenate([jnp.linalg.solve(self.axes, z[self.shared]), z[self.own] / self.scale])


def few_effects(population: Population) -> bool:
    """Whether one column groups, with at most two effects a level."""
    sites = [site for site in population.sites if site.role == "z"]
    return len({site.dims[0] for site in sites}) == 1 and sum(site.n_free // site.shape[0] for site in sites) <= 2
