"""What can be wrong with a fit whose sampler did its job."""

import numpy as np
import pandas as pd

from bayes.core.arrays import NUMPY
from bayes.core.classes import SHARE
from bayes.core.families import Mean
from bayes.core.numbering import distinct
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.messages import listed
from bayes.trials.reader import example_sets
from bayes.trials.trials import split_labels

LEAST_EXPLAINED = 0.01  # of the responses' variance
CLEARLY_IN = 0.7  # the probability from which a person counts as clearly in a class


def model_checks(draws: Draws) -> list[str]:
    """Each problem as a message with its remedy."""
    checks = (_one_answer, _explains_nothing, _confounded, _skewed, _idle_classes)
    return [text for check in (*checks * bool(draws.bound.population.sites), _means) if (text := check(draws))]


def _means(draws: Draws) -> str | None:
    if not isinstance(draws.bound.spec.family, Mean):
        return None
    return (
        "These responses are group means, which say nothing about individuals: an average of different people can "
        "look like a learner that none of them is."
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


def _explains_nothing(draws: Draws) -> str | None:
    """Sets the predictions at the posterior's medians against predicting the mean response every time."""
    bound, counts = draws.bound, draws.bound.trials.counts
    medians = {name: np.median(x, axis=0) for name, x in draws.values.items()}
    predicted = np.asarray(bound.p_yes(NUMPY, bound.population.theta(NUMPY, medians)))
    observed = bound.responses / np.maximum(counts, 1)
    (own, together), (_, variance) = np.cov(predicted, observed, aweights=counts, ddof=0)
    if (
        min(own, variance) < 1e-20
        or np.average((observed - predicted) ** 2, weights=counts) < (1 - LEAST_EXPLAINED) * variance
    ):
        return None
    text = "This fit explains next to nothing: it predicts the responses no better than their overall mean does. "
    if together < -0.2 * (own * variance) ** 0.5:
        ends = "the ends of the scale are" if bound.trials.ratings else "yes and no are"
        return text + f"People accept what the model rejects, so check whether {ends} reversed."
    return (
        text
        + "Check that the responses, examples and queries were read from the right columns, or infer more parameters."
    )


def _confounded(draws: Draws) -> str | None:
    """A condition that splits the trials as their stimuli do takes up whatever the model gets wrong about those."""
    table, effects = draws.bound.trials.table, draws.bound.effects
    if not effects.conditions or draws.bound.trials.has_feedback:
        return None

    def counted(column: str) -> pd.Series:
        return table[column].map({cell: len(split_labels(cell)) for cell in table[column].unique()}).astype(int)

    factors: dict[str, pd.Series | np.ndarray] = {}
    if "negatives" in table:
        factors |= {
            "having negative examples": counted("negatives") > 0,
            "the number of negatives": counted("negatives"),
        }
    factors |= {"the number of examples": counted("examples"), "the set of examples": example_sets(table)}
    if "example_level" in table:
        factors["example_level"] = table["example_level"]
    for name in sorted(effects.conditions - {"examples", "negatives", "example_level"}):
        own = pd.factorize(effects.table[name])[0]
        for factor, values in factors.items():
            other = pd.factorize(values, use_na_sentinel=False)[0]
            if own.max() == other.max() == len(distinct(own, other)[0]) - 1:
                return (
                    f"{name} splits the trials just as {factor} does. Its effect therefore includes whatever the model "
                    f"gets wrong about {factor}, and is no test of {name} itself. Cross the two in the design."
                )
    return None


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


def _idle_classes(draws: Draws) -> str | None:
    if SHARE not in draws.values:
        return None
    if not len(idle := np.flatnonzero((draws.membership > CLEARLY_IN).sum(axis=0) == 0)):
        return None
    return (
        f"Nobody is clearly in class {', '.join(map(str, idle + 1))}, so the data do not show "
        f"{draws.membership.shape[1]} kinds of people. Compare with fewer classes, by method='kfold' (--folds 4)."
    )
