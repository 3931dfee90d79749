"""How much real people differ beyond what a model allows, so that simulated people can differ as much.

Each person is given their own value of every inferred parameter and effect, from a multivariate normal distribution on
the links' scales. That is fitted by Monte Carlo EM (Wei & Tanner 1990), with one set of points for all people, so that
a round costs one matrix product. A simulated person then takes the values of a real one, drawn from that person's
posterior. That keeps what is not normal about people, such as a few who are careless.
"""

import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from typing import Literal, NamedTuple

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
from bayes.messages import listed

POINTS = 1500
ROUNDS = 12
KEPT = 2000  # How many people's values are kept to draw from.
FALSE_ALARMS = 0.01  # How often people who are alike are found to differ.
LEAST_GAIN = 3.0  # The log likelihood, in nats, that the differences in one parameter must add to be kept.
BRACKETS = re.compile(r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")

People = Literal["observed", "alike"] | Mapping[str, float]


class Exposure(NamedTuple):
    """The conditions that the real people behind some offsets met, for one effect on ``parameter``.

    ``mean`` is (person, coefficient): the mean of the effect's columns over that person's trials.
    """

    parameter: str
    mean: np.ndarray
    within: bool  # Most people met several conditions, so that the data show each one's own effect.


class Heterogeneity(NamedTuple):
    """By site, ``offsets`` has what each of many people adds to the pooled estimate, on the scale of its link.

    ``sd`` is their spread, under the labels of `Fit.summary`, for the numbers in which people differ.
    """

    offsets: Values
    sd: dict[str, float]
    exposures: Mapping[str, Exposure] = {}

    def drawn(self, n_people: int, rng: np.random.Generator) -> Values:
        """The offsets of so many new people."""
        who = rng.integers(len(next(iter(self.offsets.values()))), size=n_people) if self.offsets else 0
        return {name: x[who] for name, x in self.offsets.items()}

    def without(self, sites: Collection[str]) -> "Heterogeneity":
        """People are then alike in these sites."""
        return Heterogeneity(
            {name: x for name, x in self.offsets.items() if name not in sites},
            {label: sd for label, sd in self.sd.items() if label.partition("[")[0] not in sites},
            {name: one for name, one in self.exposures.items() if name not in sites},
        )

    def around(self, effects: Collection[str], the_same: Collection[str] = ()) -> "Heterogeneity":
        """The same people, in a study where these effects have other values than the fitted ones.

        Each person keeps their distance from the others in the conditions that they really met, as in a residual
        bootstrap, so people differ as much as before. Their own effects, where the data showed them, get a random sign
        and so average 0. Effects that lay between people, and those listed as ``the_same``, get no offsets.
        """
        offsets, sd, alike = dict(self.offsets), dict(self.sd), []
        for name in filter(self.exposures.__contains__, effects):
            (parameter, mean, within), own = self.exposures[name], offsets[name].reshape(KEPT, -1)
            varies = within and name not in the_same
            new = varies * (own - own.mean(axis=0)) * np.random.default_rng(0).choice([-1, 1], (KEPT, 1))
            offsets[name] = new.reshape(offsets[name].shape)
            if (moved := ((own - new) * mean).sum(axis=1)).any():
                offsets[parameter] = offsets.get(parameter, 0) + moved
                sd |= {parameter: float(offsets[parameter].std())} if moved.std() > 1e-9 else {}
            alike += [name] * (not varies)
        return Heterogeneity(offsets, sd, self.exposures).without(alike)


ALIKE = Heterogeneity({}, {})


def assumed(
    people: People, bounds: Sequence[BoundModel], observed: Callable[[BoundModel], Heterogeneity], seed: int
) -> list[Heterogeneity]:
    """For each model, how a user's choice of ``people`` makes them differ, beyond what the model says itself."""
    if isinstance(people, Mapping):
        found = [stated(bound, people, seed) for bound in bounds]
        if unknown := [name for name in people if not any(name in one.sd for one in found)]:
            raise ValueError(f"people names {listed(unknown)}, which no model infers. Infer it, or leave it out.")
        return found
    if people not in ("observed", "alike"):
        raise ValueError(f"people is {people!r}. Use 'observed', 'alike', or spreads such as {{'sigma': 1.0}}.")
    return [observed(bound) if people == "observed" else ALIKE for bound in bounds]


def stated(bound: BoundModel, spreads: Mapping[str, float], seed: int) -> Heterogeneity:
    """Normal differences with these standard deviations, in those of the parameters that the model infers."""
    if bad := [name for name, sd in spreads.items() if not (isinstance(sd, Real) and 0 <= float(sd) < np.inf)]:
        raise ValueError(f"The spread of {bad[0]} is {spreads[bad[0]]!r}. Give a standard deviation, 0 or more.")
    own = {name: float(sd) for name, sd in spreads.items() if name in bound.spec.varying}
    # Evenly spaced quantiles have just the stated mean and spread, which a sample of them would not.
    quantiles, rng = stats.norm.ppf((np.arange(KEPT) + 0.5) / KEPT), np.random.default_rng(seed)
    return Heterogeneity({name: sd * rng.permutation(quantiles) for name, sd in own.items()}, own)


def described(spreads: Mapping[str, float]) -> str:
    return "standard deviations on the link scale: " + ", ".join(f"{name} {sd:.2g}" for name, sd in spreads.items())


def assumption(people: People, spreads: Mapping[str, float], modelled: bool, could_show: bool) -> str:
    """What was assumed about the simulated people, in a sentence.

    ``modelled`` is whether the model itself lets people differ, and ``could_show`` is from `can_show_people`.
    """
    if spreads:
        how = "as stated" if isinstance(people, Mapping) else "as those in the trials do"
        text = f"The simulated people differ {how} ({described(spreads)})"
        return text + (", and as the model's own terms say." if modelled else ".")
    if modelled:
        return "The simulated people differ only as the model's own terms say."
    if people == "observed" and could_show:
        return (
            "The simulated people are all alike, since those in the trials show no clear differences. A small pilot "
            "can miss them, so this may be a best case."
        )
    return (
        "The simulated people are all alike, which real people are not, so this is a best case. Give trials with "
        "people's responses, or state spreads, as in people={'sigma': 1} (--people sigma=1)."
    )


def models_people(bound: BoundModel) -> bool:
    """Whether the model lets people differ, by a class or by a term with a bar."""
    return bool(bound.spec.by_class or personal_terms(bound))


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
    priors = {name: x for name, x in spec.effect_priors.items() if not name.endswith(("_sd", "_cor"))}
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
    found = _estimate(draws)
    modelled = [*bound.spec.by_class, *(term.name.removesuffix(f"_{term.level_dim}") for term in personal_terms(bound))]
    # Differences in an effect that lies between people are differences in its parameter, which the model may have.
    between = [name for name, one in found.exposures.items() if one.parameter in modelled and not one.within]
    return found.without([*modelled, *between])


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
    chances = special.softmax(log_likelihood(points), axis=0).ravel() / n_people
    point, person = np.divmod(rng.choice(len(chances), KEPT, p=chances), n_people)
    spread = pd.Series(points[point].std(axis=0), list(diagnostics.scalars(pooled.posterior)))
    if spread.max() <= 1e-9:
        return ALIKE
    offsets, exposures = by_site(points[point] - centre), _exposures(pooled.bound, person)
    return Heterogeneity(offsets, spread[spread > 1e-9].to_dict(), exposures)


def _exposures(bound: BoundModel, people: np.ndarray) -> dict[str, Exposure]:
    found = {}
    for term in bound.effects.terms:
        if not term.offset:
            by_person = pd.DataFrame(term.columns[bound.effects.group]).groupby(bound.trials.person)
            within = bool((by_person.nunique().max(axis=1) > 1).mean() >= 0.5)
            found[term.name] = Exposure(term.parameter, by_person.mean().to_numpy()[people], within)
    return found
