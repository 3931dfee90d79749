"""Label switching: classes can swap their labels without changing the posterior.

So each draw's classes are matched to those of the others before they are summarised, in the manner of Stephens (2000).
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from bayes.core.arrays import Array
from bayes.core.classes import CLASS, SHARE
from bayes.core.population import Population

Values = dict[str, np.ndarray]

ROUNDS = 5


class Relabelling(NamedTuple):
    """Other labels for the classes in the vector: coordinate i becomes z[source[i]] − z[base[i]], where z[−1] is 0.

    The base is for the shares, which the vector holds as log ratios to the last one.
    """

    source: Array
    base: Array

    @classmethod
    def by(cls, population: Population, orders: np.ndarray) -> "Relabelling":
        """``orders`` is (relabelling, class): which class takes each label."""
        zero = sum(site.n_free for site in population.sites)
        source, start = np.tile(np.arange(zero), (len(orders), 1)), 0
        base = np.full_like(source, zero)
        for site in population.sites:
            own = slice(start, start := start + site.n_free)
            if CLASS in site.dims:
                coordinates = np.r_[own, zero][orders]
                source[:, own] = coordinates[:, : site.n_free]
                base[:, own] = coordinates[:, -1:] if site.role == "share" else zero
        return cls(source, base)

    def of(self, z: Array, xp: Any = np) -> Array:
        """(..., relabelling, coordinate)."""
        padded = xp.concatenate([z, 0 * z[..., :1]], axis=-1)
        return padded[..., self.source] - padded[..., self.base]


def likely_orders(population: Population, z: np.ndarray, like: np.ndarray) -> np.ndarray:
    """(order, class): the order that makes a vector's classes most like another's, and those a swap or two away."""
    if (n_classes := population.n_classes) == 1:
        return np.zeros((1, 1), int)
    sites = population.sites
    by_class = np.repeat([CLASS in site.dims and site.role != "share" for site in sites], [s.n_free for s in sites])
    found, wanted = (x[by_class].reshape(-1, n_classes).T for x in (z, like))
    orders = {tuple(matched(found[None], wanted, np.ones_like(wanted))[0]): None}
    for _ in range(2 if n_classes <= 6 else 1):
        for order, (a, b) in itertools.product(list(orders), itertools.combinations(range(n_classes), 2)):
            orders[tuple(order[{a: b, b: a}.get(at, at)] for at in range(n_classes))] = None
    return np.array(list(orders))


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
    """Match each draw's classes to the means of those matched so far, and then order them by their mean share."""
    found = profiles(population, values).clip(-1e6, 1e6)
    aligned = found[: max(2, len(found) // 20)]  # A stretch of one chain keeps its labels.
    for _ in range(ROUNDS):
        order = matched(found, aligned.mean(axis=0), aligned.std(axis=0) + 1e-9)
        aligned = np.take_along_axis(found, order[..., None], axis=1)
    largest = np.argsort(-np.take_along_axis(values[SHARE], order, axis=1).mean(axis=0))
    return permuted(population, values, order[:, largest])


def ordered(population: Population, values: Values) -> Values:
    """Order the classes by the first parameter that differs, a rule that suits a true value and its posterior alike."""
    if SHARE not in values:
        return values
    return permuted(population, values, np.argsort(profiles(population, values)[..., 0], axis=-1))
