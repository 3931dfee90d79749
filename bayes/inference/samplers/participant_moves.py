"""Metropolis moves of each person's effects, between the NUTS steps.

A person may have two explanations, say a large sigma or many lapses, between which NUTS would seldom cross. Given the
population, people are independent, so one evaluation of the likelihood tries a jump for everyone at once. Most jumps
come from a mixture that is fitted to that person's draws in the warm-up. Some go anywhere in the population, and some
are a step from where the person is.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from bayes.core.arrays import Array
from bayes.core.posterior import Posterior
from bayes.inference.samplers.centring import Centring
from bayes.inference.samplers.density import constrained
from bayes.inference.samplers.people import Conditional

JUMPS = 5
COMPONENTS, ROUNDS = 5, 8  # of each person's mixture, and of the EM algorithm that fits it
WHOLE, ANYWHERE = 0.15, 0.1  # The shares of the jumps that go anywhere in the posterior, and in the population.
WIDER = 1.3  # times the sds, to reach the tails
STEPS = 0.1  # of the moves. Their lengths run from FINEST to 1 of the posterior's sd.
FINEST = 0.05


class Proposal(NamedTuple):
    """A mixture of normal distributions for each person's standardised z, as (component, effect, person)."""

    centres: Array
    widths: Array
    shares: Array  # (component, person)

    @classmethod
    def of(cls, draws: np.ndarray) -> "Proposal":
        """From draws over (draw, effect, person). The last component covers them all, and rare modes count for more."""
        mean, sd = draws.mean(axis=0), draws.std(axis=0) + 0.05
        x, ends = (draws - mean) / sd, np.linspace(0, len(draws) - 1, COMPONENTS).astype(int)
        powers = np.concatenate([x, x**2, 1 + 0 * x[:, :1]], axis=1).T  # (person, power, draw)
        centres = np.take_along_axis(x, x.sum(axis=1, keepdims=True).argsort(axis=0)[ends], axis=0).transpose(2, 0, 1)
        variances, counts = np.ones_like(centres) / 2, np.ones_like(centres[..., :1])
        for _ in range(ROUNDS):
            constant = np.log(counts) - (np.log(variances) + centres**2 / variances).sum(axis=2, keepdims=True) / 2
            logs = np.concatenate([centres / variances, -0.5 / variances, constant], axis=2) @ powers
            sums, squares, counts = np.split(special.softmax(logs, axis=1) @ powers.mT + 1e-9, [len(mean), -1], axis=2)
            centres, variances = sums / counts, (squares - sums**2 / counts + 0.2) / (counts + 1)
        shares = (1 - WHOLE - ANYWHERE) * np.sqrt(counts[..., 0].T) / np.sqrt(counts[..., 0]).sum(axis=1)
        centres, widths = mean + sd * centres.transpose(1, 2, 0), sd * variances.transpose(1, 2, 0) ** 0.5
        return cls(np.r_[centres, [mean]], WIDER * np.r_[widths, [sd]], np.r_[shares, WHOLE + 0 * shares[:1]])

    def drawn(self, people: Conditional, uniform: Array, normal: Array) -> Array:
        """Proposals, from uniform numbers over (jump, person) and normal ones over (jump, effect, person)."""
        chosen = (self.shares.cumsum(axis=0)[:-1] < uniform[:, None]).sum(axis=1, keepdims=True)
        own = chosen, np.arange(normal.shape[1])[:, None], np.arange(normal.shape[2])
        return jnp.where(
            uniform[:, None] > 1 - ANYWHERE, people.u(WIDER * normal), self.centres[own] + self.widths[own] * normal
        )

    def log_density(self, people: Conditional, u: Array) -> Array:
        """At one value for each person, but for the constant of a standard normal distribution."""
        near = (
            jnp.exp(-(((u - self.centres) / self.widths) ** 2).sum(axis=1) / 2) * self.shares / self.widths.prod(axis=1)
        )
        far = people.log_jacobian - ((people.z(u) / WIDER) ** 2).sum(axis=0) / 2 - len(u) * np.log(WIDER)
        return jnp.logaddexp(jnp.log(near.sum(axis=0)), np.log(ANYWHERE) + far)


class Moves(NamedTuple):
    centring: Centring
    proposal: Proposal

    def __call__(self, posterior: Posterior, standard: Array, key: Array) -> Array:
        """The standardised vector, after each person's effects have been proposed afresh a few times."""
        centring, persons = self.centring, self.centring.persons
        people, start = centring.conditional(z := centring.with_shared(standard)[0]), standard[persons.own]
        values = constrained(posterior.population, z)[0]

        def attempt(now: tuple[Array, ...], draws: tuple[Array, ...]) -> tuple[tuple[Array, ...], None]:
            proposal, is_step, log_uniform = draws
            new = proposal + is_step * now[0]
            density = persons.log_likelihood(posterior, values, people.z(new)) + people.log_prior(new)
            then = new, jnp.nan_to_num(density, nan=-jnp.inf), self.proposal.log_density(people, new)
            accepted = log_uniform < then[1] - now[1] - jnp.where(is_step, 0, then[2] - now[2])
            return tuple(jnp.where(accepted, a, b) for a, b in zip(then, now, strict=True)), None

        uniforms = jax.random.uniform(key, (4 + len(start), JUMPS + 1, start.shape[1]), minval=1e-300)
        normal, is_step = jax.scipy.special.ndtri(uniforms[4:]).swapaxes(0, 1), uniforms[0] < STEPS
        steps = FINEST ** uniforms[1, :, None] * self.proposal.widths[-1] * normal
        proposals = jnp.where(is_step[:, None], steps, self.proposal.drawn(people, uniforms[2], normal))
        # The first attempt is a step of 0 from a density of 0, so the likelihood is compiled once.
        draws = proposals.at[0].set(0), is_step.at[0].set(True), jnp.log(uniforms[3])
        first: tuple[Array, ...] = start, jnp.full(start.shape[1], -jnp.inf), jnp.zeros(start.shape[1])
        return jnp.asarray(standard).at[persons.own].set(jax.lax.scan(attempt, first, draws)[0][0])
