"""Tables whose rows share their components, laid out as one matrix for `one_pass`."""

import numpy as np
from scipy.linalg import interpolative

from bayes.core.arrays import NEVER, Array
from bayes.models.generalization.fast.classes import Classes
from bayes.models.generalization.fast.tables import Components, Factored, LowRank

WORTHWHILE = 1_000_000  # values in a table, below which a low-rank table costs more to compile than it saves
LEAST_SIGMA = 0.04  # of the largest size
BAND = 4  # times the least sigma: the sizes up to there have priors within e^4 of each other, so little cancels


def factored(components: Components, mass: np.ndarray, strength: float = 1.0) -> Factored:
    """For a table whose rows all have the same components and number of examples, and a typical ``strength``."""
    reference = (1 - strength * components.n_examples[0]) * components.h.log_size[0]
    log_weight = components.h.log_weight + reference
    top = log_weight.max(axis=1, keepdims=True)
    weight = np.where(top < NEVER / 2, 0, np.exp(log_weight - top)).T
    table = np.empty((len(weight), 2 + mass.shape[1], len(mass)))
    table[:, 0], table[:, 1] = weight, weight * components.h.share.T
    for start in range(0, len(mass), 32):  # In blocks that fit the cache, as this transposes the table.
        rows = slice(start, start + 32)
        table[:, 2:, rows] = mass[rows].T * weight[:, None, rows]
    return Factored(reference, table.reshape(len(weight), -1))


def low_rank(table: Array, classes: Classes) -> LowRank | None:
    """For a table factored at a fixed strength, whose components run through the classes in equal blocks.

    All that tells the small classes apart is then exp(−size / sigma). For every large sigma at once, that is one fixed
    combination of its values in about a dozen of them, to a relative error of 10⁻¹². The interpolative decomposition
    finds those classes and that combination.
    """
    least_sigma = LEAST_SIGMA * classes.size.max()
    in_band = (classes.size <= BAND * least_sigma) & ~classes.basic.astype(bool)
    band, others = np.flatnonzero(in_band), np.flatnonzero(~in_band)
    if table.size < WORTHWHILE or len(band) < 2:
        return None
    rates = (np.polynomial.chebyshev.chebpts2(64) + 1) / (2 * least_sigma)
    rank, order, rest = interpolative.interp_decomp(np.exp(-np.outer(rates, classes.size[band])), 1e-15, rand=False)
    kept = np.r_[band[order[:rank]], others]
    if len(kept) > 0.7 * len(classes):
        return None
    combination = np.eye(len(classes))[kept]
    combination[:rank, band[order[rank:]]] = rest
    places = np.arange(len(table)).reshape(len(classes), -1)[kept].ravel()
    return LowRank(least_sigma, places, (combination @ table.reshape(len(classes), -1)).reshape(len(places), -1))
