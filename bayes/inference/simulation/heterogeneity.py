"""How much real people differ beyond what a model allows, so that simulated people can differ as much.

Each person is given their own value of every inferred parameter and effect, from a multivariate normal distribution on
the links' scales. That is fitted by Monte Carlo EM (Wei & Tanner 1990), with one set of points for all people, so that
a round costs one matrix product. A simulated person then takes the values of a real one, drawn from that person's
posterior. That keeps what is not normal about people, such as a few who are careless.
"""

import re
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from bayes.core.bound import BoundModel
from bayes.core.families import Mean
from bayes.core.parameters import IDENTITY
from bayes.core.specification import Model
from bayes.inference import diagnostics
from bayes.inference.draws import Draws, Values
from bayes.inference.fitting import sample
from bayes.inference.intervals.marginal import personal_terms
from bayes.inference.intervals.units import FEWEST
from bayes.inference.samplers.settings import Settings

POINTS = 1500
ROUNDS = 12
KEPT = 2000  # people's values
FALSE_ALARMS = 0.01  # how often people who are alike are found to differ
LEAST_GAIN = 3.0  # nats that the differences in one parameter must add
BRACKETS = re.compile(r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")


class Heterogeneity(NamedTuple):
    """By site, ``offsets`` has what each of many people adds to the pooled estimate, on the scale of its link.

    ``sd`` is their spread, under the labels of `Fit.summary`, for the numbers in which people differ.
    """

    offsets: Values
    sd: dict[str, float]

    def drawn(self, n_people: int, rng: np.random.Generator) -> Values:
        """The offsets of so many new people."""
        who = rng.integers(len(next(iter(self.offsets.values()))), size=n_people) if self.offsets else 0
        return {name: x[who] for name, x in self.offsets.items()}

    def without(self, sites: list[str]) -> "Heterogeneity":
        """People are then alike in these sites."""
        return Heterogeneity(
            {name: x for name, x in self.offsets.items() if name not in sites},
            {label: sd for label, sd in self.sd.items() if label.partition("[")[0] not in sites},
        )


ALIKE = Heterogeneity({}, {})


def stated(bound: BoundModel, spreads: Mapping[str, float], seed: int) -> Heterogeneity:
    """Normal differences with these standard deviations, in those of the parameters that the model infers."""
    if bad := [name for name, sd in spreads.items() if not (isinstance(sd, Real) and 0 <= float(sd) < np.inf)]:
        raise ValueError(f"The spread of {bad[0]} is {spreads[bad[0]]!r}. Give a standard deviation, 0 or more.")
    own, rng = (
        {name: float(sd) for name, sd in spreads.items() if name in bound.spec.varying},
        np.random.default_rng(seed),
    )
    return Heterogeneity({name: sd * rng.normal(size=KEPT) for name, sd in own.items()}, own)


def described(spreads: Mapping[str, float]) -> str:
    return "standard deviations on the link scale: " + ", ".join(f"{name} {sd:.2g}" for name, sd in spreads.items())


def can_show_people(bound: BoundModel) -> bool:
    """Whether the trials hold the answers of enough people to show how they differ."""
    trials = bound.trials
    answered = {"participant", "response"} <= {*trials.answers} and not isinstance(bound.spec.family, Mean)
    return answered and trials.person.max() + 1 >= FEWEST and bool(bound.spec.free or bound.spec.effects)


def _pooled_model(bound: BoundModel) -> Model:
    """The model in which all people are alike."""
    spec = bound.spec
    if not (spec.by_class or any(term.level_dim for term in bound.population.terms)):
        return bound.model
    effects = {name: BRACKETS.sub(lambda x: "1" if "|" in x[0] else x[0], text) for name, text in spec.effects.items()}
    effects = {name: text for name, text in effects.items() if text.strip("~1+ ")}
    priors = {name: x for name, x in spec.effect_priors.items() if not name.endswith("_sd")}
    return bound.model.replace(**spec.settings, effects=effects, effect_priors=priors, classes=1, by_class=None)


def unmodelled(bound: BoundModel, draws: Draws | None = None) -> Heterogeneity:
    """How the people in these trials differ, but for the differences that the model has by a class or a bar.

    ``draws`` are the model's, if it has been fitted already.
    """
    if not can_show_people(bound):
        return ALIKE
    if (model := _pooled_model(bound)) is not bound.model or draws is None:
        with warnings.catch_warnings(action="ignore"):  # They would be about a model that the user did not ask for.
            pooled = BoundModel(model, bound.trials)
            draws = sample(pooled, pooled.posterior, Settings(draws=250))
    modelled = [term.name.removesuffix(f"_{term.level_dim}") for term in personal_terms(bound)]
    return _estimate(draws).without([*bound.spec.by_class, *modelled])


def _estimate(pooled: Draws) -> Heterogeneity:
    sites, taken, rng = (
        pooled.bound.population.sites,
        pooled.bound.scores_taken("participant"),
        np.random.default_rng(0),
    )
    if not sites:
        return ALIKE
    linked = np.column_stack([site.link(pooled.values[site.name]).reshape(len(pooled), -1) for site in sites])
    centre, ends, n_people = np.median(linked, axis=0), np.cumsum([site.n_free for site in sites])[:-1], taken.shape[0]

    def by_site(points: np.ndarray) -> Values:
        return {
            site.name: x.reshape(-1, *site.shape) for site, x in zip(sites, np.split(points, ends, axis=1), strict=True)
        }

    def log_likelihood(points: np.ndarray) -> np.ndarray:
        """(point, person)."""
        values = {site.name: site.link.inverse(x) for site, x in zip(sites, by_site(points).values(), strict=True)}
        logs, which = pooled.marginal(taken, values)
        return np.nan_to_num(logs[:, which], nan=-1e30)

    def evidence(points: np.ndarray) -> float:
        return float((special.logsumexp(log_likelihood(points), axis=0) - np.log(len(points))).sum())

    def points_from(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        half = rng.multivariate_normal(0 * mean, covariance, POINTS // 2, check_valid="ignore")
        return mean + np.r_[half, -half]

    # People start about as far apart as one person's data could tell, and on a log or logit scale at most 1.5.
    unbounded = np.repeat(
        [site.link == IDENTITY and site.role == "population" for site in sites], np.diff([0, *ends, len(centre)])
    )
    mean, covariance = (
        centre,
        np.diag(np.minimum(2 * n_people * linked.var(axis=0), np.where(unbounded, np.inf, 1.5**2))),
    )
    for _ in range(ROUNDS):
        weights = special.softmax(log_likelihood(points := points_from(mean, covariance)), axis=0).mean(axis=1)
        mean, covariance = weights @ points, np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))
    points, n_numbers = points_from(mean, covariance), len(mean)
    whole = evidence(points)
    if 2 * (whole - evidence(np.tile(centre, (POINTS, 1)))) < stats.chi2.isf(
        FALSE_ALARMS, n_numbers * (n_numbers + 3) / 2
    ):
        return ALIKE
    for column in reversed(range(n_numbers)):  # A spread that the data do not ask for is only the start's.
        fewer = np.where(np.arange(n_numbers) == column, mean, points)
        if (less := evidence(fewer)) > whole - LEAST_GAIN:
            points, whole = fewer, less
    people = points[rng.choice(POINTS, KEPT, p=special.softmax(log_likelihood(points), axis=0).mean(axis=1))]
    spread = pd.Series(people.std(axis=0), list(diagnostics.scalars(pooled.posterior)))
    return Heterogeneity(by_site(people - centre), spread[spread > 1e-9].to_dict()) if spread.max() > 1e-9 else ALIKE
