"""Classes can swap their labels without changing the posterior, so draws are relabelled before they are summarised."""

import numpy as np
from scipy import optimize

from bayes.core.classes import CLASS, SHARE
from bayes.core.population import Population

Values = dict[str, np.ndarray]

ROUNDS = 5


def profiles(population: Population, values: Values) -> np.ndarray:
    """(draw, class, parameter), on the links' scales."""
    return np.stack([site.link(values[site.name]) for site in population.sites if CLASS in site.dims], axis=-1)


def permuted(population: Population, values: Values, order: np.ndarray) -> Values:
    """``order`` is (draw, class): which of the draw's classes takes each label."""
    names = [site.name for site in population.sites if CLASS in site.dims]
    return values | {name: np.take_along_axis(values[name], order, axis=-1) for name in names}


def matched(found: np.ndarray, centre: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The order that brings each draw's profiles nearest to ``centre``, which like ``sd`` is (class, parameter)."""
    costs = (((found[:, None] - centre[:, None]) / sd[:, None]) ** 2).sum(axis=-1)
    return np.array([optimize.linear_sum_assignment(cost)[1] for cost in costs])


def relabelled(population: Population, values: Values) -> Values:
    """Each draw's classes are matched to the means of those matched so far, then ordered by their mean share."""
    found = profiles(population, values).clip(-1e6, 1e6)
    aligned = found[: max(2, len(found) // 20)]  # A stretch of one chain keeps its labels.
    for _ in range(ROUNDS):
        order = matched(found, aligned.mean(axis=0), aligned.std(axis=0) + 1e-9)
        aligned = np.take_along_axis(found, order[..., None], axis=1)
    largest = np.argsort(-np.take_along_axis(values[SHARE], order, axis=1).mean(axis=0))
    return permuted(population, values, order[:, largest])


def ordered(population: Population, values: Values) -> Values:
    """By the first parameter that differs by class. That rule is the same for a truth and for its posterior."""
    if SHARE not in values:
        return values
    return permuted(population, values, np.argsort(profiles(population, values)[..., 0], axis=-1))
