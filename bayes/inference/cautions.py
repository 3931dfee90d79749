"""What can be wrong with a fit whose sampler did its job."""

import numpy as np
from scipy import stats

from bayes.core.arrays import NUMPY
from bayes.core.classes import SHARE
from bayes.core.families import Mean
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.messages import listed
from bayes.trials.reader import example_sets

FALSE_ALARMS = 0.005  # a fit, where everyone is alike
TOO_NARROW = 1.3  # The least factor on an interval's width that is worth a warning.
STEP = 0.5  # posterior sds


def cautions(draws: Draws) -> list[str]:
    checks = (_one_answer, _skewed, _people_differ, _idle_classes) if draws.bound.population.sites else ()
    return [text for check in (*checks, _means) if (text := check(draws))]


def _means(draws: Draws) -> str | None:
    if not isinstance(draws.bound.spec.family, Mean):
        return None
    text = (
        "These responses are group means, which say nothing about individuals: an average of different people can "
        "look like a learner that none of them is."
    )
    factors = _too_narrow(draws, example_sets(draws.bound.trials.table))
    return text + (
        f" The model's errors also go together within a set of examples, so the intervals of {listed(factors)} are "
        f"too narrow, by up to {max(factors.values()):.1f} times."
        if factors
        else ""
    )


def _one_answer(draws: Draws) -> str | None:
    trials = draws.bound.trials
    asked = trials.counts > 0
    shares = draws.bound.responses[asked] / trials.counts[asked]
    if np.ptp(shares) or not (trials.ratings or shares[0] in (0, 1)):
        return None
    said = f"{trials.answers['response'].iloc[0]:g}" if trials.ratings else "yes" if shares[0] else "no"
    return (
        f"Every answer is {said}, so the estimates say little about how people generalize. "
        "Check that the right column was read as the response."
    )


def _skewed(draws: Draws) -> str | None:
    found = {}
    for name, x in draws.scalars(participants=False).items():
        lower, upper = diagnostics.interval(x.ravel(), 0.95)
        if lower < upper and not lower <= x.mean() <= upper:
            found[name] = f"{np.median(x):.3g}"
    if not found:
        return None
    return (
        f"The mean of {listed(found)} lies outside its own 95% interval, because of a long tail. "
        f"Quote the median: {', '.join(found.values())}."
    )


def _too_narrow(draws: Draws, unit: np.ndarray) -> dict[str, float]:
    """By what factor each interval is too narrow, if any, where the trials of a unit such as a person go together.

    Each unit pulls an estimate by the slope of its log likelihood along it. Were all alike, the squared pulls would
    sum to the curvature there, and their ratio is the square of that factor.
    """
    bound, sites, n_units = draws.bound, draws.bound.population.sites, unit.max() + 1
    if not sites or n_units < 3 or any(site.role in ("z", "share") for site in sites):
        return {}
    linked = np.column_stack([site.link(draws.values[site.name]).reshape(len(draws), -1) for site in sites])
    if not np.isfinite(linked).all() or not linked.std(axis=0).all():
        return {}
    typical, ends = np.median(linked, axis=0), np.cumsum([site.n_free for site in sites])

    def scores(point: np.ndarray) -> np.ndarray:
        parts = zip(sites, np.split(point, ends[:-1]), strict=True)
        values = {site.name: site.link.inverse(x).reshape(site.shape) for site, x in parts}
        return np.asarray(bound.likelihood.scores(NUMPY, bound.population.theta(NUMPY, values)))

    by_trial, counts = bound.scores_taken("trial"), bound.likelihood.counts
    apart = bound.scores_taken("answer") if isinstance(bound.spec.family, Mean) else by_trial
    middle, factors = scores(typical), {}
    directions = np.atleast_2d(np.cov(linked.T)) / linked.std(axis=0, ddof=1)[:, None]
    for at, site in enumerate(sites):
        if site.role != "population":
            continue
        up, down = (scores(typical + sign * STEP * directions[ends[at] - 1]) for sign in (1, -1))
        slope, curvature = (up - down) / (2 * STEP), -counts @ (up + down - 2 * middle) / STEP**2
        ratio = np.bincount(unit, by_trial @ slope).var() * n_units / max(curvature, 1)
        pulls = (apart @ slope) ** 2
        # A few odd trials or means can make up the whole sum, which leaves it few degrees of freedom.
        freedom = 2 / (2 / (n_units - 1) + (pulls**2).sum() / max(pulls.sum() ** 2, 1e-300))
        if ratio > max(TOO_NARROW**2, stats.chi2.isf(FALSE_ALARMS / len(sites), freedom) / freedom):
            factors[site.name] = ratio**0.5
    return factors


def _people_differ(draws: Draws) -> str | None:
    bound = draws.bound
    if "participant" not in bound.trials.table or isinstance(bound.spec.family, Mean):
        return None
    if not (factors := _too_narrow(draws, bound.trials.person)):
        return None
    worst = max(factors, key=factors.__getitem__)
    formula = " + ".join(filter(None, [bound.spec.effects.get(worst), "(1 | participant)"]))
    return (
        f"People differ more than this model allows, so the intervals of {listed(factors)} are too narrow, by up to "
        f"{factors[worst]:.1f} times. Fit effects={{{worst!r}: {formula!r}}} (--effect '{worst} ~ {formula}') or "
        "classes=3 (--classes 3), and compare."
    )


def _idle_classes(draws: Draws) -> str | None:
    if SHARE not in draws.values:
        return None
    membership = draws.membership
    own = membership.argmax(axis=1) == np.arange(membership.shape[1])[:, None]
    if not len(idle := np.flatnonzero((own * (membership.T > 0.7)).sum(axis=1) == 0)):
        return None
    return (
        f"Nobody is clearly in class {', '.join(map(str, idle + 1))}, so the data do not show {membership.shape[1]} "
        "kinds of people. Compare with fewer classes, by method='kfold'."
    )
