"""The parameters of simulated participants, and those among which a model may choose when it is fitted to them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes.core import simulation
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.classes import SHARE
from bayes.core.numbering import distinct
from bayes.core.specification import Model
from bayes.inference.draws import Values
from bayes.inference.fit import Fit
from bayes.inference.intervals.marginal import personal_terms
from bayes.inference.simulation import heterogeneity
from bayes.inference.simulation.predictive import prior_draws
from bayes.trials.trials import Trials

PRIOR_DRAWS = 8192
NARROWEST = 0.25  # A refit's steps from the pilot's values are from this fraction of the prior's width to all of it.


class Theory:
    """A model, with what is known of its parameters and of how people differ, on some candidate trials.

    Attributes
    ----------
    group
        For each candidate, a number that it shares with those on which a person has the same parameters.
    differences
        How people differ beyond the model's own classes and terms with a bar. At first they do not.
    """

    def __init__(self, given: Fit | Model, candidates: Trials, seed: int) -> None:
        self.fit, self.seed = given if isinstance(given, Fit) else None, seed
        # A term with a bar needs two participants to be set up.
        self.bound = (
            given.draws.bound
            if isinstance(given, Fit)
            else BoundModel(given, simulation.with_participants(candidates, 2), responses=False)
        )
        self.model, effects = self.bound.model, self.bound.effects
        self.differences = heterogeneity.ALIKE

        unmet = dict.fromkeys([name for name in effects.table if name not in candidates.answers], "new")
        terms = effects.on(Trials(candidates.answers.assign(**unmet), candidates.row_trial))
        self._personal = [term.name for term in personal_terms(self.bound)]
        terms = tuple(replace(x, level=0 * x.level) if x.name in self._personal else x for x in terms)
        columns = [column for term in terms for column in (*term.columns.T, term.level)]
        first, self.group = distinct(np.zeros(len(candidates)), *columns)
        terms = tuple(replace(term, columns=term.columns[first], level=term.level[first]) for term in terms)
        self._population = replace(self.bound.population, terms=terms)

    @property
    def people_differ(self) -> bool:
        return bool(self.differences.sd or self._personal or self.model.spec.by_class)

    def populations(self, n: int, rng: np.random.Generator) -> list[Values]:
        """The sample sites' values in so many studies: from the fit, or else from the priors."""
        if self.fit:
            draws = self.fit.reported.rows(np.resize(rng.permutation(len(self.fit.reported)), n))
        else:
            draws = [dict(self._prior[at]) for at in np.resize(rng.permutation(PRIOR_DRAWS), n)]
        for term in self._population.terms:
            if term.level_dim and term.name not in self._personal:  # Levels that the fit has not met come last.
                for draw in draws:
                    new = rng.normal(size=(term.level.max() + 1, *draw[term.z].shape[1:]))
                    draw[term.z] = np.concatenate([draw[term.z], new])
        return draws

    def new_people(self, populations: list[Values], rng: np.random.Generator) -> Values:
        """The parameters of one new person from each population, along the first axis."""
        return self._theta(populations, self.differences.drawn(len(populations), rng), rng)

    def refits(self, n: int, rng: np.random.Generator) -> Values:
        """Parameters among which the model may choose when it is fitted to a new study.

        A model's are drawn from its priors. A fit's posterior would be too narrow, since the new study is fitted
        afresh. Half of its values come from the priors, and half are its draws, scattered by up to the priors' width.
        """
        populations = self.populations(n, rng)
        if not self.fit:
            return self._theta(populations, {}, rng)
        width = rng.uniform(NARROWEST, 1, n) / np.sqrt(2)
        for site in self._population.sites:
            if site.role in ("population", "contrast"):
                prior, fitted = (np.array([x[site.name] for x in draws]) for draws in (self._prior, populations))
                one, other = site.link(prior[rng.integers(PRIOR_DRAWS, size=(2, n))])
                moved = site.link.shifted(NUMPY, fitted, (width * (one - other).T).T)
                moved = moved.clip(min(prior.min(), fitted.min()), max(prior.max(), fitted.max()))
                moved[::2] = prior[: len(moved[::2])]
                for draw, value in zip(populations, moved, strict=True):
                    draw[site.name] = value
        return self._theta(populations, {}, rng)

    @cached_property
    def _prior(self) -> list[Values]:
        return prior_draws(self.bound, PRIOR_DRAWS, self.seed)

    def _theta(self, populations: list[Values], offsets: Values, rng: np.random.Generator) -> Values:
        parameters, people = self.model.spec.parameters, []
        for person, draw in enumerate(populations):
            values = draw | {name: draw[name] + x[person] for name, x in offsets.items() if name not in parameters}
            for term in self._population.terms:
                if term.name in self._personal:
                    values[term.z] = rng.normal(size=(1, *draw[term.z].shape[1:]))
            theta = dict(self._population.theta(NUMPY, values))
            if (shares := theta.pop(SHARE, None)) is not None:
                own = rng.choice(len(shares), p=shares / shares.sum())
                theta = {name: x[own] for name, x in theta.items()}
            people.append(theta)
        stacked = {name: np.array([theta[name] for theta in people]) for name in people[0]}
        for name in offsets.keys() & parameters.keys():
            stacked[name] = np.asarray(parameters[name].link.shifted(NUMPY, stacked[name].T, offsets[name])).T
        return stacked
