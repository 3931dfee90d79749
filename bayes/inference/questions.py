"""P(yes) on one new trial."""

from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np
import xarray as xr

from bayes.core.arrays import JAX, NUMPY, Array, Theta, at
from bayes.core.bound import BoundModel
from bayes.core.families import Choice
from bayes.core.responses import Beliefs, lapsed
from bayes.core.specification import Model
from bayes.inference import diagnostics
from bayes.inference.batches import in_batches
from bayes.inference.draws import Draws
from bayes.inference.levels import from_unit
from bayes.limits import check_memory
from bayes.trials.design import Question

AT_ONCE = 20_000_000  # values over draws and queries


def p_yes(model: Model, question: Question, theta: Theta) -> np.ndarray:
    """(draw, query), from one value of ``theta`` per draw."""
    n_draws = len(theta["lapse"])
    if not question.queries:
        return np.empty((n_draws, 0))
    # A power needs the logs of beliefs near 0 and 1, which only the tables give.
    plain = "exponent" not in theta and not isinstance(model.spec.family, Choice)
    if plain and (belief := model.spec.learner.believe(question, theta)) is not None:
        return np.asarray(lapsed(at(theta, slice(None), 1), belief))
    trials = question.as_episode() if model.spec.learner.sequential else question.as_trials()
    bound, asked = BoundModel(model, trials, group=np.zeros(len(trials), int)), slice(-len(question.queries), None)
    if n_draws == 1:
        return bound.defined(bound.p_yes(NUMPY, theta))[None, asked]
    beliefs, outcome = bound.tables.beliefs()
    p = np.concatenate(list(by_draw(beliefs, theta)))[:, outcome]
    bound.defined(p.sum(axis=0))
    return p[:, asked]


def predicted(
    draws: Draws, question: Question, theta: Theta, reported: Theta, prob: float, each_draw: bool
) -> xr.DataArray:
    """See `Fit.predict`. The mean is over ``theta``, and the interval and the single draws are from ``reported``."""
    model, labels = draws.bound.model, np.array(question.queries, object)
    if each_draw:
        check_memory(len(draws) * len(labels), "A value for every draw and query", "Ask about fewer queries.")
        p = p_yes(model, question, reported).reshape(*draws.shape, len(labels))
        coords = {"chain": draws.posterior["chain"], "draw": draws.posterior["draw"], "query": labels}
        found = xr.DataArray(p, coords, ("chain", "draw", "query"), name="p_yes")
    else:
        summaries, apart = [], not isinstance(model.spec.family, Choice)  # An option's chance depends on all others.
        for part in np.array_split(labels, 1 + apart * len(labels) * len(draws) // AT_ONCE):
            some = replace(question, queries=part.tolist())
            ends = diagnostics.interval(p_yes(model, some, reported), prob)
            summaries.append([p_yes(model, some, theta).mean(axis=0), *ends])
        mean, lower, upper = np.concatenate(summaries, axis=1)
        found = xr.DataArray(mean, {"query": labels}, "query", name="p_yes")
        found = found.assign_coords(lower=("query", lower), upper=("query", upper))
    if model.spec.family.ratings:
        return found.assign_coords(rating=(found.dims, from_unit(found.to_numpy(), model.spec.family)))
    return found


def by_draw(beliefs: Beliefs, theta: Theta) -> Iterator[np.ndarray]:
    """P(yes) in batches of (draw, outcome), from one value of ``theta`` per draw."""
    return in_batches(_by_draw, beliefs, theta)


@jax.jit
def _by_draw(beliefs: Beliefs, theta: Theta) -> Array:
    return jax.vmap(lambda one: beliefs.p_yes(JAX, one))(theta)
