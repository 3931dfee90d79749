"""Each person's likelihood with their own effects, or their class, summed out.

    P(a person's answers | the population's parameters) = ∫ P(answers | parameters, z) · Normal(z) dz

The integral is taken by adaptive quadrature. Its points are laid over the person's own draws, in the coordinates of
`centring`, and so move with the population's parameters as that person's posterior does. The same points serve every
draw, so the error hardly changes from one draw to the next.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from scipy import special

from bayes.core.arrays import Array, double_precision
from bayes.core.bound import BoundModel
from bayes.core.effects.design import Term
from bayes.core.posterior import Posterior
from bayes.inference.batches import on_device
from bayes.inference.draws import Draws
from bayes.inference.samplers.centring import Centring
from bayes.inference.samplers.density import unconstrained
from bayes.inference.samplers.people import People, lattice
from bayes.inference.samplers.reparameterization import evenly

POINTS = 16  # for each of a person's effects, and at least twice so many


def personal_terms(bound: BoundModel) -> list[Term]:
    """The terms with a bar whose levels are the participants, under whatever name."""
    if "participant" not in bound.trials.table:
        return []
    person, group = bound.trials.person, bound.effects.group
    return [
        term
        for term in bound.population.terms
        if term.level_dim
        and len(np.unique([person, term.level[group]], axis=1).T) == person.max() + 1 == term.level.max() + 1
    ]


def marginal_log_likelihood(draws: Draws, rows: np.ndarray, seed: int = 0) -> np.ndarray:
    """(row, person), at these rows of the draws. Another ``seed`` gives other points."""
    bound, terms = draws.bound, personal_terms(draws.bound)
    if not terms:
        values = {name: x[rows] for name, x in draws.values.items()}
        logs, which = draws.marginal(bound.scores_taken("participant"), values)
        return logs[:, which]
    level = np.asarray(terms[0].level)[bound.effects.group[np.unique(bound.trials.person, return_index=True)[1]]]
    with double_precision():
        posterior = on_device(bound.posterior_of(np.ones(len(bound.trials), bool)))
        z, persons = np.asarray(_vectors(posterior, draws.values)), People.of(bound.population, [x.name for x in terms])
        centring, rng = on_device(Centring.of(posterior, persons, z)), np.random.default_rng(seed)
        u = np.array([_standard(centring, x) for x in evenly(z, 400)])
        offsets = (u - u.mean(axis=0)).T
        points, log_weights = lattice(u.mean(axis=0), offsets @ offsets.mT / len(u), POINTS * max(2, u.shape[1]), rng)

        def integrated(row: int) -> np.ndarray:
            with double_precision():
                own, log_prior = jax.device_get(_placed(centring, z[row], points))
                return special.logsumexp(
                    log_weights + log_prior + persons.log_likelihoods(posterior, z[row], own), axis=0
                )

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.array([integrated(rows[0]), *pool.map(integrated, rows[1:])])[:, level]


@jax.jit
def _vectors(posterior: Posterior, values: dict[str, Array]) -> Array:
    return jax.vmap(lambda one: unconstrained(posterior.population, one))(values)


@jax.jit
def _standard(centring: Centring, z: Array) -> Array:
    return centring.conditional(z).u(z[centring.persons.own])


@jax.jit
def _placed(centring: Centring, z: Array, points: Array) -> tuple[Array, Array]:
    """The points as z, and the population's log density at them."""
    return (people := centring.conditional(z)).z(points), people.log_prior(points)
