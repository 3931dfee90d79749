"""What the simulated studies take as true: a pilot's fit, values that a user states, or both."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from bayes.core import simulation
from bayes.core.bound import BoundModel
from bayes.core.simulation import Simulator
from bayes.core.specification import Model
from bayes.inference.draws import Values
from bayes.inference.fit import Fit
from bayes.inference.simulation import heterogeneity, new_people
from bayes.inference.simulation.heterogeneity import Heterogeneity, People
from bayes.tables import fold
from bayes.trials.trials import Trials
from bayes.workflow import parts


@dataclass(frozen=True)
class Scenario:
    """The truth on one design. It holds none of the pilot's answers, so it is quick to send to a worker.

    ``values`` holds the sites' values: one set for all the studies, or one for each.
    """

    simulator: Simulator
    values: list[Values]
    people: Heterogeneity

    def true_values(self, number: int) -> Values:
        return self.values[number % len(self.values)]

    def study(self, number: int, rng: np.random.Generator) -> Trials:
        offsets = self.people.drawn(self.simulator.design.person.max() + 1, rng)
        return self.simulator.study(self.true_values(number), offsets, rng)

    def for_studies(self, numbers: range) -> "Scenario":
        """With just these studies' values, counted from 0."""
        return replace(self, values=[self.true_values(number) for number in numbers])

    def fingerprint(self) -> str:
        """A hash of all that the studies depend on, apart from their ``values``."""
        design = parts.fingerprint(self.simulator.model, self.simulator.design)
        return design + digest([self.simulator.population.terms, self.people.offsets])


def digest(arrays: Any) -> str:
    """A hash of any nested lists and dicts of arrays."""
    named = jax.tree_util.tree_leaves_with_path(arrays)
    return hashlib.sha256(b"".join(repr(path).encode() + np.asarray(x).tobytes() for path, x in named)).hexdigest()


class Truth:
    """The arguments are those of `power`. ``given`` is the design as it was read, with any responses."""

    def __init__(
        self,
        truth: Fit | Model,
        given: Trials,
        stated: Mapping[str, Any],
        people: People,
        assurance: bool,
        sets: int,
        seed: int,
    ) -> None:
        self.fit = truth if isinstance(truth, Fit) else None
        self.model: Model = truth.model if isinstance(truth, Fit) else truth
        self.stated, self.choice, self.assurance = dict(stated), people, assurance
        if self.fit is None:
            if assurance:
                raise ValueError("assurance averages over what a pilot leaves uncertain. Give a fit, or leave it out.")
            has_conditions = {*map(fold, simulation.conditions_used([self.model]))} <= {*map(fold, given.answers)}
            pooled = self.model if has_conditions else self.model.replace(**self.model.spec.settings, **NO_EFFECTS)
            bound = BoundModel(pooled, given)
            (self.people,) = heterogeneity.assumed(people, [bound], heterogeneity.unmodelled, seed)
        else:
            fit, bound = self.fit, self.fit.draws.bound
            (self.people,) = heterogeneity.assumed(people, [bound], lambda _: fit.heterogeneity, seed)
            rows = np.resize(np.random.default_rng(seed).permutation(len(fit.reported)), sets)
            medians = {name: np.median(x, axis=0) for name, x in fit.reported.values.items()}
            self.draws = fit.reported.rows(rows) if assurance else [medians]
        self.could_show = heterogeneity.can_show_people(bound)

    def on(self, design: Trials, analysis: BoundModel) -> Scenario:
        """An effect that is stated, and that only the ``analysis`` has, is added to the truth's own."""
        own = self.fit.draws.bound if self.fit else BoundModel(self.model, design, responses=False)
        names = {name.partition("[")[0] for name in self.stated} - {term.name for term in own.effects.terms}
        added = [
            term
            for term in simulation.by_trial(analysis).terms
            if term.name in names and term.parameter in own.spec.varying and not term.level_dim
        ]
        further = {x: value for x, value in self.stated.items() if x.partition("[")[0] in [one.name for one in added]}
        stated = {name: value for name, value in self.stated.items() if name not in further}
        if self.fit:
            model, population = own.model, new_people.population_on(own, design)
            values = new_people.values_for(own, self.draws, stated)
        else:
            bound, one = simulation.with_stated(self.model, design, stated)
            model, population, values = bound.model, simulation.by_trial(bound), [one]
        people = new_people.around_stated(self.people, stated, values[0])
        if added:
            anything = {site.name: site.link.inverse(np.zeros(site.shape)) for site in analysis.population.sites}
            lacking = {term.name: np.array(np.nan) for term in added}
            effects = simulation.stated_values(analysis, further, anything | lacking)
            values = [one | {term.name: effects[term.name] for term in added} for one in values]
            population = replace(population, terms=(*population.terms, *added))
        return Scenario(Simulator(model, design, population, bool(people.offsets)), values, people)

    def described(self) -> str:
        stated = ", ".join(f"{name} = {np.round(value, 3).tolist()}" for name, value in self.stated.items())
        if self.fit is None:
            return f"The true values are as stated: {stated}." if stated else "The true values are the model's own."
        source = "The true values are the pilot's estimates (posterior medians)"
        if self.assurance:
            source = "Each study's true values are a draw from the pilot's posterior"
        return source + (f", apart from {stated}." if stated else ".")

    def people_assumed(self, scenario: Scenario) -> str:
        population, person = scenario.simulator.population, scenario.simulator.design.person
        by_person = any(term.level_dim and _same_groups(np.asarray(term.level), person) for term in population.terms)
        modelled = by_person or population.n_classes > 1
        return heterogeneity.assumption(self.choice, scenario.people.sd, modelled, self.could_show)


NO_EFFECTS: dict[str, Any] = {"effects": {}, "effect_priors": {}}


def _same_groups(a: np.ndarray, b: np.ndarray) -> bool:
    return np.unique([a, b], axis=1).shape[1] == len(np.unique(a)) == len(np.unique(b))
