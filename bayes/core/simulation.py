"""Simulating a study with new people."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.classes import SHARE
from bayes.core.effects.formulas import parse
from bayes.core.numbering import distinct, members
from bayes.core.population import Population, Site
from bayes.core.specification import Model
from bayes.limits import check_rows, whole_number
from bayes.messages import listed, suggest
from bayes.trials.account import account_of
from bayes.trials.trials import Trials, with_responses

Values = dict[str, np.ndarray]


def with_participants(trials: Trials, n: int | None) -> Trials:
    """The design for ``n`` people, who take the trials of its participants in turn. One without any is one person's."""
    if n is None:
        return trials
    n = whole_number("participants", n, 1)
    person = trials.person if "participant" in trials.table else np.zeros(len(trials), int)
    check_rows(n * len(trials.answers) // (person.max() + 1), f"The design for {n:,} participants")
    return of_people(trials, list(itertools.islice(itertools.cycle(members(person[trials.row_trial])), n)))


def of_people(trials: Trials, rows: list[np.ndarray]) -> Trials:
    """Trials in which each of these sets of rows is one new participant's."""
    taken, person = np.concatenate(rows), np.repeat(np.arange(len(rows)), [len(own) for own in rows])
    names = np.array([f"p{number + 1}" for number in range(len(rows))], object)
    origin = account_of(trials.answers).origins.get("participant", "").removeprefix("the column ")
    columns = ["participant", *[origin] * (origin in trials.answers)]  # A formula may group by either.
    answers = trials.answers.iloc[taken].assign(**dict.fromkeys(columns, names[person]))
    return Trials(answers, person * len(trials) + trials.row_trial[taken], trials.ratings)


def with_stated(model: Model, design: Trials, stated: Mapping[str, Any]) -> tuple[BoundModel, Values]:
    """The model, with the fixed values and the spreads between people that a user states, and its sites' values."""
    spec, effects = model.spec, dict(model.spec.effects)
    for name in spec.parameters:
        known = any("participant" in block.factors for block in parse(name, effects.get(name, "1")))
        if f"{name}_participant_sd" in stated and not known:
            effects[name] = " + ".join(filter(None, [effects.get(name), "(1 | participant)"]))
    fixed = {name: x for name, x in stated.items() if name in spec.parameters and name not in spec.by_class}
    if fixed or effects != spec.effects:
        model = model.replace(**spec.left_out | spec.settings | fixed, effects=effects)
    bound = BoundModel(model, design, responses=False)
    return bound, stated_values(bound, {name: x for name, x in stated.items() if name not in fixed}, {})


def stated_values(bound: BoundModel, stated: Mapping[str, Any], otherwise: Values) -> Values:
    """A value for each of the population's sites: as stated, by name or by a summary's label, or else as given."""
    sites = [site for site in bound.population.sites if site.role != "z"]
    labels = {site.name: _labels(site, bound.coords) for site in sites}
    known = [*labels, *(label for own in labels.values() for label in own)]
    if unknown := [name for name in stated if name not in known]:
        raise ValueError(f"values names {unknown[0]!r}, which the model does not infer. {suggest(unknown[0], known)}")
    values = {}
    for site in sites:
        try:
            whole = np.broadcast_to(stated.get(site.name, otherwise.get(site.name, np.nan)), site.shape).ravel()
            x = np.array(
                [stated.get(label, x) if site.dims else x for label, x in zip(labels[site.name], whole, strict=True)],
                float,
            )
        except (TypeError, ValueError):
            raise ValueError(
                f"In values, give {site.name} one number, or one each for {listed(labels[site.name])}."
            ) from None
        if np.isnan(x).any():
            raise ValueError(
                f"A simulation needs a value for {listed(np.array(labels[site.name])[np.isnan(x)])}. State it, as in "
                f"values={{{site.name!r}: 0.5}}, or fit the model and use the fit's simulate."
            )
        low = 0 if site.role == "sd" else site.link.low
        if not ((low <= x) & (x <= site.link.high) & np.isfinite(x)).all():
            raise ValueError(f"In values, {site.name} must be finite, and lie from {low:g} to {site.link.high:g}.")
        values[site.name] = x.reshape(site.shape)
    return values


def _labels(site: Site, coords: Mapping[str, list[Any]]) -> list[str]:
    return [f"{site.name}[{level}]" for level in coords[site.dims[0]]] if site.dims else [site.name]


def simulated(
    model: Model, design: Trials, population: Population, values: Values, offsets: Values, rng: np.random.Generator
) -> Trials:
    """The design with new responses.

    The population's terms have one row per trial. A term with a bar whose z are not among ``values`` gets new ones.
    ``offsets`` holds, for some of the sites, what each participant adds to the value on its link's scale.
    """
    values, person = dict(values), design.person
    for term in population.terms:
        if term.level_dim and term.z not in values:
            values[term.z] = rng.normal(size=(term.level.max() + 1, *np.shape(values[term.sd])))
    theta = dict(population.theta(NUMPY, values))
    if (shares := theta.pop(SHARE, None)) is not None:
        own = rng.choice(len(shares), person.max() + 1, p=shares / shares.sum())[person]
        theta = {name: x[own, np.arange(len(own))] if x.ndim == 2 else x[own] for name, x in theta.items()}
    terms = {term.name: term for term in population.terms}
    for name, offset in offsets.items():
        shift, parameter = offset[person].reshape(len(design), -1), terms[name].parameter if name in terms else name
        shift = (shift * terms[name].columns if name in terms else shift).sum(axis=1)
        theta[parameter] = model.spec.parameters[parameter].link.shifted(NUMPY, theta[parameter], shift)
    theta = {name: x[0] if x.ndim and not np.ptp(x) else x for name, x in theta.items()}
    first, group = distinct(np.zeros(len(design)), *(x for x in theta.values() if x.ndim))
    bound = BoundModel(model, design, responses=False, group=group)
    responses = bound.simulate({name: x[first] if x.ndim else x for name, x in theta.items()}, rng)
    return with_responses(design, responses, model.spec.family.ratings)


def by_trial(bound: BoundModel) -> Population:
    """The population with one row per trial in its terms, as `simulated` takes it."""
    group = bound.effects.group
    terms = tuple(replace(term, columns=term.columns[group], level=term.level[group]) for term in bound.effects.terms)
    return replace(bound.population, terms=terms)
