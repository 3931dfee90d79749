"""P(yes) on one new trial."""

import jax
import numpy as np

from bayes.core.arrays import JAX, NUMPY, Array, Theta, at
from bayes.core.bound import BoundModel
from bayes.core.families import Choice
from bayes.core.responses import Beliefs, lapsed
from bayes.core.specification import Model
from bayes.inference.batches import in_batches
from bayes.trials.design import Question


def p_yes(model: Model, question: Question, theta: Theta) -> np.ndarray:
    """(draw, query), for one value of ``theta`` a draw."""
    n_draws = len(theta["lapse"])
    if not question.queries:
        return np.empty((n_draws, 0))
    # A power needs the logs of beliefs near 0 and 1, which only the tables give.
    plain = "exponent" not in theta and not isinstance(model.spec.family, Choice)
    if plain and (belief := model.spec.learner.believe(question, theta)) is not None:
        return np.asarray(lapsed(at(theta, slice(None), 1), belief))
    bound = BoundModel(model, question.as_trials(), group=np.zeros(1, int))
    if n_draws == 1:
        return bound.defined(bound.p_yes(NUMPY, theta))[None]
    beliefs, outcome = bound.tables.beliefs()
    p = np.concatenate(list(in_batches(_by_draw, beliefs, theta)))[:, outcome]
    bound.defined(p.sum(axis=0))
    return p


@jax.jit
def _by_draw(beliefs: Beliefs, theta: Theta) -> Array:
    return jax.vmap(lambda one: beliefs.p_yes(JAX, one))(theta)
