"""Simulating a new study from a fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes.core import simulation
from bayes.core.bound import BoundModel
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
    """The design with the responses of new people, given one ``draw`` of the sites and the values that a user states.

    Other groupings than people, such as items, keep their fitted effects wherever the design has the same levels.
    """
    values, terms = simulation.stated_values(fitted, stated, draw), []
    personal = [term.name for term in personal_terms(fitted)]
    for term in fitted.effects.on(design):
        if term.name in personal:
            term = replace(term, level=design.person)
        elif term.level_dim:
            new = rng.normal(size=(term.level.max() + 1, *draw[term.z].shape[1:]))
            values[term.z] = np.concatenate([draw[term.z], new])
        terms.append(term)
    effects = [site.name for site in fitted.population.sites if site.role == "contrast"]
    alike_in = [name.partition("[")[0] for name in stated if name.partition("[")[0] in effects]
    offsets = people.without(alike_in).drawn(design.person.max() + 1, rng)
    population = replace(fitted.population, terms=tuple(terms))
    return simulation.simulated(fitted.model, design, population, values, offsets, rng)
