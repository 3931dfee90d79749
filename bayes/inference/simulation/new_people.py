"""Simulating a new study from a fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes.core import simulation
from bayes.core.bound import BoundModel
from bayes.core.population import Population
from bayes.inference.draws import Values
from bayes.inference.intervals.marginal import personal_terms
from bayes.inference.simulation.heterogeneity import Heterogeneity
from bayes.trials.trials import Trials


def simulated(
    fitted: BoundModel,
    draw: Values,
    stated: Mapping[str, Any],
    people: Heterogeneity,
    design: Trials,
    rng: np.random.Generator,
) -> Trials:
    """The design with the responses of new people, given one ``draw`` of the sites and any stated values."""
    (values,) = values_for(fitted, [draw], stated)
    offsets = around_stated(people, stated, values).drawn(design.person.max() + 1, rng)
    return simulation.simulated(fitted.model, design, population_on(fitted, design), values, offsets, rng)


def population_on(fitted: BoundModel, design: Trials) -> Population:
    """The fit's population on another design, with one row per trial and with the coding that was fitted."""
    personal = [term.name for term in personal_terms(fitted)]
    terms = (
        replace(term, level=design.person) if term.name in personal else term for term in fitted.effects.on(design)
    )
    return replace(fitted.population, terms=tuple(terms))


def values_for(fitted: BoundModel, draws: list[Values], stated: Mapping[str, Any]) -> list[Values]:
    """The draws with the stated values in place, and without the fitted people's own effects.

    Other groupings than people, such as items, keep their fitted effects wherever a design has the same levels.
    """
    personal = [term.name for term in personal_terms(fitted)]
    kept = [term.z for term in fitted.population.terms if term.level_dim and term.name not in personal]
    return [simulation.stated_values(fitted, stated, draw) | {z: draw[z] for z in kept} for draw in draws]


def around_stated(people: Heterogeneity, stated: Mapping[str, Any], values: Values) -> Heterogeneity:
    """People whose own effects average to those that a user states. An effect that is stated as 0 is 0 in everyone."""
    names = list(dict.fromkeys(name.partition("[")[0] for name in stated))
    return people.around(names, the_same=[name for name in names if not np.any(values.get(name, 0))])
