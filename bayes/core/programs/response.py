"""The site ``response``, as NumPyro and PyMC both need it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayes.core.arrays import Array, Ops, Theta
from bayes.core.bound import BoundModel
from bayes.core.numbering import Sums, distinct_rows
from bayes.core.responses import log_answers


class ResponseSite:
    """Responses are on the user's own scale here. Making one refuses bad input."""

    def __init__(self, bound: BoundModel, observed: bool) -> None:
        self.bound, self.dtype = bound, float if bound.spec.family.ratings else int
        self.observed: np.ndarray | None = None
        if observed:
            _ = bound.posterior
            self.observed = bound.trials.answers["response"].to_numpy(self.dtype)
        else:
            _ = bound.population
            bound.check_design()

    def observed_by_trial(self, ops: Ops, theta: Theta) -> Array:
        """The log probability of each trial's observed responses, from the tables that count them."""
        sums, which = self._distinct_trials
        return sums.over(self.bound.likelihood.scores(ops, theta))[which]

    def by_trial(self, ops: Ops, theta: Theta, response: Array) -> Array:
        """The same for any responses."""
        return self._scorer(ops, theta, self._unit(ops, response))

    def by_answer(self, ops: Ops, theta: Theta, belief: Array, response: Array) -> Array:
        """Here and below, ``theta`` holds a scalar or one value an answer."""
        logs = log_answers(ops, theta, ops.log(belief), ops.log(1 - belief))
        return self.bound.trials.counts * self.bound.spec.family.log_prob(ops, theta, *logs, self._unit(ops, response))

    def p_yes(self, ops: Ops, theta: Theta, belief: Array) -> Array:
        return ops.xp.exp(log_answers(ops, theta, ops.log(belief), ops.log(1 - belief))[0])

    def draw(self, theta: Theta, p_yes: Array, rng: np.random.Generator) -> np.ndarray:
        if np.isnan(p_yes).any():
            raise ValueError(f"At these parameters {self.bound.spec.learner.undefined}")
        return self.bound.spec.family.draw(rng, theta, p_yes.clip(0, 1), self.bound.trials.counts)

    def _unit(self, ops: Ops, response: Array) -> Array:
        family, counts = self.bound.spec.family, np.maximum(self.bound.trials.counts, 1)
        share = (response / counts - family.low) / (family.high - family.low)
        return ops.xp.where(response >= family.high * counts, 1.0, share)

    @cached_property
    def _distinct_trials(self) -> tuple[Sums, np.ndarray]:
        first, which = distinct_rows(taken := self.bound.scores_taken("trial"))
        return Sums.of(taken[first]), which

    @cached_property
    def _scorer(self) -> Callable[[Ops, Theta, Array], Array]:
        return self.bound.tables.scorer(self.bound.spec.family, self.bound.in_logs)
