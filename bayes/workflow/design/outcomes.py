"""What a participant can answer, and how probable each model makes it.

A *block* is some queries whose answers go together: one query as a rule, but a whole trial where one option is chosen
or one hypothesis serves the trial. Given a person's parameters, blocks are independent. So any family of response
reduces to a table of each block's outcomes, which the model's own likelihood fills in.
"""

import itertools
from collections.abc import Sequence

import jax
import numpy as np
from scipy import special

from bayes.core.arrays import JAX, Array, Theta
from bayes.core.bound import BoundModel
from bayes.core.families import Choice, Family, Points, YesNo
from bayes.core.responses import Likelihood
from bayes.inference.batches import in_batches
from bayes.inference.draws import Values
from bayes.limits import check_memory
from bayes.trials.trials import Trials, row_named
from bayes.workflow.design.people import Theory

LEAST = -60.0  # The log probability that stands for an impossible outcome, so that single precision can add them up.


class Outcomes:
    """The outcomes of ``blocks``, each of which lists rows of the candidates.

    A block with over ``most`` possible outcomes, such as a slider's, gets that many simulated ones, with importance
    weights. ``refits`` holds each theory's parameter values, from which they are simulated.

    Attributes
    ----------
    log_p
        (theory, parameter values, block, outcome): the log probabilities at ``refits``.
    """

    def __init__(
        self,
        theories: Sequence[Theory],
        refits: Sequence[Values],
        candidates: Trials,
        blocks: Sequence[np.ndarray],
        most: int,
        rng: np.random.Generator,
    ) -> None:
        listed = [every_outcome(theories[0].model.spec.family, len(rows), most) for rows in blocks]
        simulated = np.array([outcomes is None for outcomes in listed])
        drawn = _simulated(theories, refits, candidates, blocks, most, rng) if simulated.any() else []
        outcomes = [drawn[at] if own is None else own for at, own in enumerate(listed)]
        lengths = np.array([len(own) for own in outcomes])
        self._filled = np.arange(lengths.max()) < lengths[:, None]
        n_points = sum(len(theta["lapse"]) for theta in refits)
        check_memory(n_points * self._filled.size, "The candidates' probabilities", "Give fewer candidates.")

        repeated = [rows for rows, length in zip(blocks, lengths, strict=True) for _ in range(length)]
        responses = np.concatenate([own.ravel() for own in outcomes])
        self._bounds = [bound_to(theory, candidates, repeated, responses) for theory in theories]
        self._taken = [bound.scores_taken("trial") for bound in self._bounds]
        scores = np.stack([self._scores(at, theta) for at, theta in enumerate(refits)])
        self._log_weight = np.zeros(self._filled.shape)
        if simulated.any():
            self._log_weight[simulated] = -special.logsumexp(scores[:, :, simulated], axis=(0, 1))
        self._log_weight[~self._filled] = -np.inf
        self.log_p = special.log_softmax(scores + self._log_weight, axis=-1).clip(LEAST).astype(np.float32)

    def probabilities(self, theory: int, theta: Values) -> np.ndarray:
        """(person, block, outcome), for people with these parameters."""
        return special.softmax(self._scores(theory, theta) + self._log_weight, axis=-1)

    def _scores(self, theory: int, theta: Values) -> np.ndarray:
        bound, taken = self._bounds[theory], self._taken[theory]
        scores = np.concatenate([(taken @ x.T).T for x in in_batches(_by_person, bound.likelihood, theta)])
        if (undefined := np.isnan(scores).any(axis=0)).any():
            row = row_named(bound.trials, bound.trials.first_row[undefined.argmax()])
            raise ValueError(f"{row}: {bound.spec.learner.undefined}")
        table = np.zeros((len(scores), *self._filled.shape))
        table[:, self._filled] = scores
        return table


def every_outcome(family: Family, n_queries: int, most: int) -> np.ndarray | None:
    """(outcome, query): all the ways to answer a block. None if there are over ``most``, which a choice may have."""
    if isinstance(family, Choice):
        return np.eye(n_queries)
    steps = 1 if isinstance(family, YesNo) else family.steps if isinstance(family, Points) else most
    if (steps + 1) ** n_queries > most:
        return None
    return np.array(list(itertools.product(np.linspace(family.low, family.high, steps + 1), repeat=n_queries)))


def bound_to(
    theory: Theory, candidates: Trials, blocks: Sequence[np.ndarray], responses: np.ndarray | None = None
) -> BoundModel:
    """The theory's model, on one trial for each of these lists of the candidates' rows."""
    trial = np.repeat(np.arange(len(blocks)), [len(rows) for rows in blocks])
    rows = candidates.answers.iloc[np.concatenate(blocks)].assign(trial=(trial + 1).astype(str))
    trials = Trials(rows if responses is None else rows.assign(response=responses), trial)
    trials.ratings = theory.model.spec.family.ratings
    return BoundModel(theory.model, trials, group=theory.group[candidates.row_trial[[rows[0] for rows in blocks]]])


def _simulated(
    theories: Sequence[Theory],
    refits: Sequence[Values],
    candidates: Trials,
    blocks: Sequence[np.ndarray],
    n: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """For each block, (outcome, query) of ``n`` answers to it. The theories take turns to give them."""
    bounds, responses = [bound_to(theory, candidates, blocks) for theory in theories], []
    for point, (bound, theta) in zip(range(n), itertools.cycle(zip(bounds, refits, strict=True)), strict=False):
        responses.append(bound.simulate({name: np.asarray(x[point]) for name, x in theta.items()}, rng))
    return np.split(np.array(responses, float), np.cumsum([len(rows) for rows in blocks])[:-1], axis=1)


@jax.jit
def _by_person(likelihood: Likelihood, theta: Theta) -> Array:
    return jax.vmap(lambda one: likelihood.scores(JAX, one))(theta)
