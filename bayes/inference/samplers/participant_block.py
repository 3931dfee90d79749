"""How NUTS samples a posterior with effects by participant: in the coordinates of `centring`, between their moves."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from bayes.core.arrays import Array
from bayes.core.posterior import Posterior
from bayes.inference.samplers.centring import Centring, groupings
from bayes.inference.samplers.density import evaluated, roles
from bayes.inference.samplers.nuts import Plan, Target, start_near
from bayes.inference.samplers.optimization import Mode
from bayes.inference.samplers.participant_moves import Moves, Proposal
from bayes.inference.samplers.people import People, lattice
from bayes.inference.samplers.reparameterization import Preconditioner, evenly

PROBED = 200  # draws at which the gradient is taken
SURVEYS, SURVEYED = 4, 512  # draws of the population, and points for each person in all
TEMPER = 0.7
FEW = 3  # effects per person. Up to so many, the moves are enough for them, and NUTS moves only the rest.


class Block(NamedTuple):
    """The coordinates that NUTS moves. The rest are held still meanwhile."""

    shared: Array
    preconditioner: Preconditioner  # Of the shared ones.
    own: Array  # The coordinates that have only a scale each: those of many effects.
    scale: Array

    @classmethod
    def of(cls, centring: Centring, standard: np.ndarray) -> "Block":
        """A first guess, round these points. The centring gives the effects a scale of about 1."""
        role, people = roles(centring.population), centring.persons.own
        shared = np.union1d(centring.shared, np.flatnonzero(role != "z"))
        held = np.ravel(people) if len(people) <= FEW else shared
        own, variance = (
            np.setdiff1d(np.flatnonzero(role == "z"), np.r_[shared, held]),
            np.full(len(role), 1 / people.shape[1]),
        )
        variance[centring.shared] = 1 if centring.crossed else 1 / (1 + np.diag(centring.shared_precision))
        shape = Preconditioner.normal(standard[:, shared].mean(axis=0), np.diag(variance[shared]))
        return cls(shared, shape, own, np.ones(len(own)))

    def fitted(self, standard: np.ndarray, gradients: np.ndarray) -> "Block":
        """The effects' scales come from the gradients alone, since a variance would span a person's several modes."""
        shape = self.preconditioner.fitted(standard[:, self.shared], gradients[:, self.shared])
        return self._replace(preconditioner=shape, scale=gradients[:, self.own].std(axis=0).clip(min=1) ** -1)

    def vector(self, position: Array, held: Array) -> Array:
        shared, own = jnp.split(position, [len(self.shared)])
        return (
            jnp.asarray(held).at[self.shared].set(self.preconditioner.vector(shared)).at[self.own].set(self.scale * own)
        )

    def position(self, z: Array) -> Array:
        return jnp.concatenate([self.preconditioner.position(z[self.shared]), z[self.own] / self.scale])

    def log_factor(self, z: Array) -> Array:
        return self.preconditioner.log_factor(z[self.shared])


def plan(
    posterior: Posterior, modes: list[Mode], n_chains: int, rng: np.random.Generator, personal: Sequence[str] = ()
) -> Plan:
    """People's effects move the modes, so the chains only start spread over them, and R-hat judges the result."""
    around = [Preconditioner.normal(mode.centre, mode.covariance) for mode in modes]
    starts = np.array([start_near(posterior, around[chain % len(modes)], rng) for chain in range(n_chains)])
    persons = People.of(posterior.population, personal) if personal else groupings(posterior.population)[-1]
    centring = Centring.of(posterior, persons, z := _surveyed(posterior, persons, starts, rng))
    standard = _standardised(posterior, centring, z)[0]
    moves = Moves(centring, Proposal.of(standard[:, persons.own]))
    return Plan([Target(posterior, Block.of(centring, standard), moves)], list(evenly(standard, n_chains)))


def refit(targets: list[Target], draws: list[np.ndarray]) -> Plan:
    ((posterior, _, before),), (chains,) = targets, draws
    persons, z = before.centring.persons, evenly(np.concatenate(chains), PROBED)
    centring, surveyed = (
        Centring.of(posterior, persons, z),
        _surveyed(posterior, persons, z, np.random.default_rng(len(chains[0]))),
    )
    standard, gradients = _standardised(posterior, centring, np.r_[z, surveyed, chains[:, -1]])
    block = Block.of(centring, standard[: len(z)]).fitted(standard[: len(z)], gradients[: len(z)])
    moves = Moves(centring, Proposal.of(standard[:, persons.own]))
    return Plan([Target(posterior, block, moves)], list(standard[-len(chains) :]))


def _surveyed(posterior: Posterior, persons: People, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some of the vectors, with people's z drawn afresh by importance sampling, to find modes that the chains miss.

    The weights are tempered, so that a mode of little mass is drawn too.
    """
    rows, (k, n_people), points, weights = evenly(z, SURVEYS), persons.own.shape, [], []
    for row in rows:
        own, log_weights = lattice(np.zeros((k, n_people)), 2 * np.eye(k), SURVEYED // len(rows), rng)
        points.append(own)
        weights.append(log_weights - (own**2).sum(axis=1) / 2 + persons.log_likelihoods(posterior, row, own))
    reached = special.softmax(TEMPER * np.concatenate(weights), axis=0).cumsum(axis=0)
    wanted = (np.arange(PROBED // 2)[:, None] + rng.random(n_people)) / (PROBED // 2)
    chosen = np.array([(reached[:-1] < one).sum(axis=0) for one in rng.permuted(wanted, axis=0)])
    found = rows[np.arange(len(chosen)) * len(rows) // len(chosen)]
    found[:, persons.own] = np.take_along_axis(np.concatenate(points), chosen[:, None], axis=0)
    return found


def _standardised(posterior: Posterior, centring: Centring, z: np.ndarray) -> np.ndarray:
    """Some vectors and the log density's gradients there, both in the standardised coordinates."""
    pairs = zip(z, np.nan_to_num(evaluated(posterior, z)[1]), strict=True)
    return np.nan_to_num(np.array([_pulled_back(centring, *pair) for pair in pairs])).swapaxes(0, 1)


@jax.jit
def _pulled_back(centring: Centring, z: Array, gradient: Array) -> tuple[Array, Array]:
    standard = centring.standard(z)
    return standard, jax.vjp(centring.vector, standard)[1]((gradient, jnp.ones(())))[0]
