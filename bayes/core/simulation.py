"""Simulating a study with new people."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes.core import correlations
from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.classes import SHARE
from bayes.core.effects.formulas import columns_of, parse
from bayes.core.numbering import distinct, members
from bayes.core.population import Population, Site
from bayes.core.specification import Model
from bayes.limits import check_rows, whole_number
from bayes.messages import listed, suggest
from bayes.trials.account import account_of
from bayes.trials.privacy import STIMULI
from bayes.trials.trials import Trials, columns_named, with_responses

Values = dict[str, np.ndarray]

MOST_LEVELS = (
    6  # A column of numbers with more values is a measure, such as age, and does not divide people into groups.
)


def with_participants(trials: Trials, n: int | None, conditions: Iterable[str] = ()) -> Trials:
    """The design for ``n`` people, each of whom takes the trials of one of its participants.

    A design without participants is one person's. Those of the ``conditions`` that lie between people get groups of
    equal size. Within a group the design's participants are taken in turn, and a last, incomplete round is spread
    evenly over them, so that the order in which they are listed does not matter.
    """
    if n is None:
        return trials
    n, person, columns = (
        whole_number("participants", n, 1),
        person_of(trials),
        columns_named(trials, sorted(conditions)),
    )
    check_rows(n * len(trials.answers) // (person.max() + 1), f"The design for {n:,} participants")
    rows, groups = members(person[trials.row_trial]), between_groups(trials, columns)
    first, group = distinct(np.zeros(len(rows)), *groups.T)
    place, turns = _places(trials, columns), []
    for people, size in zip(members(group), _group_sizes(groups[first], n), strict=True):
        rounds, rest = divmod(size, len(people))
        spread = people[np.argsort(place[people])][((np.arange(rest) + 0.5) * len(people) / max(rest, 1)).astype(int)]
        turns += [*itertools.product(range(rounds), people), *((rounds, one) for one in spread)]
    return of_people(trials, [rows[one] for _, one in sorted(turns)])


def conditions_used(models: Iterable[Model]) -> set[str]:
    """The columns that these models' effects depend on."""
    formulas = [formula for model in models for formula in model.spec.effects.items()]
    return {column for formula in formulas for block in parse(*formula) for column in columns_of(block)}


def person_of(design: Trials) -> np.ndarray:
    """Each trial's participant. A design without participants is one person's."""
    return design.person if "participant" in design.table else np.zeros(len(design), int)


def is_measure(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and column.nunique() > MOST_LEVELS


def is_between(design: Trials, column: str) -> bool:
    """Whether most people meet only one level of a condition. A few may have taken part twice."""
    return column in design.table and (design.table[column].groupby(person_of(design)).nunique() == 1).mean() > 0.5


def between_groups(design: Trials, columns: Iterable[str]) -> np.ndarray:
    """(person, condition): each person's first level, numbered, of those conditions that divide people into groups."""
    factors = [name for name in columns if is_between(design, name) and not is_measure(design.table[name])]
    firsts = design.table[factors].iloc[np.unique(person_of(design), return_index=True)[1]]
    codes = [pd.factorize(column, sort=True, use_na_sentinel=False)[0] for _, column in firsts.items()]
    return np.array(codes, int).reshape(len(factors), len(firsts)).T


def _group_sizes(groups: np.ndarray, n: int) -> np.ndarray:
    """Equal sizes for these (group, condition) levels. Those left over go where their levels have the fewest people."""
    sizes, shared_levels = np.full(len(groups), n // len(groups)), (groups[:, None] == groups).sum(axis=2)
    for _ in range(n % len(groups)):
        sizes[np.lexsort([shared_levels @ sizes, sizes])[0]] += 1
    return sizes


def _places(design: Trials, columns: list[str]) -> np.ndarray:
    """Each person's rank when people are sorted by their measures, and then by their trials."""
    person, answers = person_of(design)[design.row_trial], design.answers
    stimuli = answers[[name for name in answers if name in (*STIMULI, *columns)]]
    everything = answers.drop(columns=["participant", "trial", "response"], errors="ignore")
    keys = [answers[name].groupby(person).mean() for name in columns if is_measure(answers[name])]
    keys.append(pd.Series(np.bincount(person)))
    keys += [pd.util.hash_pandas_object(table, index=False).groupby(person).sum() for table in (stimuli, everything)]
    return np.lexsort([key.to_numpy() for key in reversed(keys)]).argsort()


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
    fixed = {name: x for name, x in stated.items() if name in spec.parameters and name not in spec.free}
    if fixed or effects != spec.effects:
        model = model.replace(**spec.left_out | spec.settings | fixed, effects=effects)
    bound = BoundModel(model, design, responses=False)
    return bound, stated_values(bound, {name: x for name, x in stated.items() if name not in fixed}, {})


def stated_values(bound: BoundModel, stated: Mapping[str, Any], otherwise: Values) -> Values:
    """A value for each of the population's sites: as stated, by name or by a summary's label, or else as given."""
    sites = [site for site in bound.population.sites if site.role != "z"]
    labels = {site.name: labels_of(site, bound.coords) for site in sites}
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
                f"values={{{site.name!r}: 0.5}} (--value {site.name}=0.5), or simulate from a fit."
            )
        low = 0 if site.role == "sd" else site.link.low
        open_ended = site.role == "population" and not site.link.bounded  # sigma cannot be 0, but lapse can.
        if not ((low < x if open_ended else low <= x) & (x <= site.link.high) & np.isfinite(x)).all():
            span = f"{'above' if open_ended else 'from'} {low:g}" + f" to {site.link.high:g}" * (not open_ended)
            raise ValueError(f"In values, {site.name} must be finite, and lie {span}.")
        if site.role == "cor":
            try:
                correlations.to_partials(NUMPY, x)
            except np.linalg.LinAlgError:
                raise ValueError(
                    f"In values, no effects can have the correlations {site.name}. Give weaker ones."
                ) from None
        values[site.name] = x.reshape(site.shape)
    return values


def labels_of(site: Site, coords: Mapping[str, list[Any]]) -> list[str]:
    """The names that a fit's summary gives to a site's numbers."""
    return [f"{site.name}[{level}]" for level in coords[site.dims[0]]] if site.dims else [site.name]


@dataclass(frozen=True)
class Simulator:
    """Simulates one design again and again, from tables that are built once.

    The population's terms have one row per trial. ``offset`` says whether `study` will be given any offsets.
    """

    model: Model
    design: Trials
    population: Population
    offset: bool

    def study(self, values: Values, offsets: Values, rng: np.random.Generator) -> Trials:
        """The design with new responses.

        A term with a bar gets a new z for each level that has none among ``values``. ``offsets`` holds, for some of
        the sites, what each participant adds to the value on its link's scale.
        """
        values, design, person = dict(values), self.design, self.design.person
        for term in self.population.terms:
            if term.level_dim:
                known = values.get(term.z, np.empty((0, *np.shape(values[term.sd]))))
                new = rng.normal(size=(max(0, term.level.max() + 1 - len(known)), *known.shape[1:]))
                values[term.z] = np.concatenate([known, new])
        theta = dict(self.population.theta(NUMPY, values))
        if (shares := theta.pop(SHARE, None)) is not None:
            own = rng.choice(len(shares), person.max() + 1, p=shares / shares.sum())[person]
            theta = {name: x[own, np.arange(len(own))] if x.ndim == 2 else x[own] for name, x in theta.items()}
        terms = {term.name: term for term in self.population.terms}
        for name, offset in offsets.items():
            shift, parameter = offset[person].reshape(len(design), -1), terms[name].parameter if name in terms else name
            shift = (shift * terms[name].columns if name in terms else shift).sum(axis=1)
            theta[parameter] = self.model.spec.parameters[parameter].link.shifted(NUMPY, theta[parameter], shift)
        first, bound = self._grouped
        theta = {name: x if not x.ndim else x[first] if np.ptp(x) else x[0] for name, x in theta.items()}
        return with_responses(design, bound.simulate(theta, rng), self.model.spec.family.ratings)

    @cached_property
    def _grouped(self) -> tuple[np.ndarray, BoundModel]:
        """The first trial of each group that shares its parameters, and the model bound to those groups."""
        personal = self.offset or self.population.n_classes > 1
        columns = [column for term in self.population.terms for column in (term.level, *term.columns.T)]
        first, group = distinct(self.design.person * personal, *columns)
        return first, BoundModel(self.model, self.design, responses=False, group=group)


def simulated(
    model: Model, design: Trials, population: Population, values: Values, offsets: Values, rng: np.random.Generator
) -> Trials:
    """A single study. See `Simulator`."""
    return Simulator(model, design, population, bool(offsets)).study(values, offsets, rng)


def answered(bound: BoundModel, study: Trials) -> BoundModel:
    """The model bound to a study of the design that it is bound to already.

    No table depends on the responses, so the tables are shared. A custom model then also compiles only once.
    """
    again = BoundModel(bound.model, study)
    again.effects, again.population, again.tables = bound.effects, bound.population, bound.tables
    return again


def by_trial(bound: BoundModel) -> Population:
    """The population with one row per trial in its terms, as a `Simulator` takes it."""
    group = bound.effects.group
    terms = tuple(replace(term, columns=term.columns[group], level=term.level[group]) for term in bound.effects.terms)
    return replace(bound.population, terms=terms)
