"""The site ``response``, as NumPyro and PyMC both need it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayes.core.arrays import Array, Ops, Theta, at
from bayes.core.bound import BoundModel
from bayes.core.choices import Options
from bayes.core.classes import SHARE, each_class, with_shares
from bayes.core.families import Choice
from bayes.core.numbering import Sums, distinct_rows, summing
from bayes.core.responses import log_answers


class ResponseSite:
    """Scores and draws responses on the user's own scale. The constructor refuses trials that cannot be used."""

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
        """The log probability of each trial's observed responses, from the tables that count them.

        With classes there is one value per person, since a person's trials are then not independent.
        """
        if SHARE in theta:
            return self.bound.posterior.by_person(ops, theta)
        sums, which = self._distinct_trials
        return sums.over(self.bound.likelihood.scores(ops, theta))[which]

    def by_trial(self, ops: Ops, theta: Theta, response: Array) -> Array:
        """As `observed_by_trial`, for any responses to the same trials."""
        unit, k = self._unit(ops, response), self.bound.spec.classes
        if SHARE not in theta:
            return self._scorer(ops, theta, unit)
        people = Sums.of(summing(self.bound.trials.person))
        totals = each_class(ops, theta, lambda own: people.over(self._scorer(ops, own, unit)), k)
        return ops.logsumexp(with_shares(ops, theta, totals), axis=0)

    def each_trials(self, theta: Theta, membership: Callable[[Array, int], Array]) -> Theta:
        """The parameters of each trial. ``membership(shares, n)`` draws the class of each of n people."""
        group, person = self.bound.effects.group, self.bound.trials.person
        if SHARE not in theta:
            return at(theta, group)
        own = membership(theta[SHARE], int(person.max()) + 1)[person]
        return {name: x[own, group] if x.ndim == 2 else x[own] for name, x in theta.items() if name != SHARE}

    def by_answer(self, ops: Ops, theta: Theta, belief: Array, response: Array) -> Array:
        """The log probability of each response, given its belief. ``theta`` holds scalars or one value per answer."""
        logs = self._log_answers(ops, theta, belief)
        return self.bound.trials.counts * self.bound.spec.family.log_prob(ops, theta, *logs, self._unit(ops, response))

    def p_yes(self, ops: Ops, theta: Theta, belief: Array) -> Array:
        return ops.xp.exp(self._log_answers(ops, theta, belief)[0])

    def draw(self, theta: Theta, p_yes: Array, rng: np.random.Generator) -> np.ndarray:
        if np.isnan(p_yes).any():
            raise ValueError(f"At these parameters {self.bound.spec.learner.undefined}")
        return self.bound.spec.family.draw(rng, theta, p_yes.clip(0, 1), self.bound.trials)

    def _log_answers(self, ops: Ops, theta: Theta, belief: Array) -> tuple[Array, Array]:
        if not isinstance(self.bound.spec.family, Choice):
            return log_answers(ops, theta, ops.log(belief), ops.log(1 - belief))
        options = Options.of(self.bound.trials.row_trial)
        chances = options.log_chances(ops, theta, options.log_shares(ops, theta, ops.log(belief)))
        return chances, ops.xp.zeros_like(chances)

    def _unit(self, ops: Ops, response: Array) -> Array:
        """Rescale responses to 0–1. The top of the scale is exactly 1, whatever the rounding."""
        family, counts = self.bound.spec.family, np.maximum(self.bound.trials.counts, 1)
        share = (response / counts - family.low) / (family.high - family.low)
        return ops.xp.where(response >= family.high * counts, 1.0, share)

    @cached_property
    def _distinct_trials(self) -> tuple[Sums, np.ndarray]:
        first, which = distinct_rows(taken := self.bound.scores_taken("trial"))
        return Sums.of(taken[first], dense=True), which

    @cached_property
    def _scorer(self) -> Callable[[Ops, Theta, Array], Array]:
        return self.bound.tables.scorer(self.bound.spec.family, self.bound.in_logs)
