"""Tables whose rows share their components, laid out as one matrix for `one_pass`."""

import numpy as np
from scipy.linalg import interpolative

from bayes.core.arrays import NEVER
from bayes.models.generalization.fast.chunks import empty
from bayes.models.generalization.fast.tables import Components, Factored, LowRank
from bayes.models.generalization.fast.types import Types

WORTHWHILE = 1_000_000  # values in a table, below which a low-rank table costs more to compile than it saves
HUGE = 64_000_000  # values in a table, past which it is kept once, in single precision
LEAST_SIGMA = 0.04  # The low-rank table holds for sigmas from this share of the largest size up.
BAND = 4  # Only sizes up to this many least sigmas are combined. Their priors are within e^4, so little cancels.
ROWS = 32  # The table is transposed this many rows at a time, which fit in the processor's cache.


def factored(
    components: Components, mass: np.ndarray, strength: float = 1.0, types: Types | None = None
) -> Factored | None:
    """Lay out a table whose rows all have the same components and number of examples.

    ``strength`` need only be a typical value. If ``types`` are given, it must be fixed and the components must run
    through those types in equal blocks; a low-rank table is then added. A huge table without one gives None.
    """
    (n_rows, n_queries, width), h = mass.shape, components.h
    kept, combination = _low_rank(types, mass.size > HUGE) if types and mass.size >= WORTHWHILE else ((), None)
    if combination is None and mass.size > HUGE:
        return None
    reference = (1 - strength * components.n_examples[0]) * h.log_size[0]
    columns = np.arange(width).reshape(len(types or [0]), -1)[list(kept)].ravel()
    whole, few = (empty((n, 2 + n_queries, n_rows)) for n in (width * (mass.size <= HUGE), len(columns)))
    for start in range(0, n_rows, ROWS):
        rows = slice(start, start + ROWS)
        top = (log_weight := h.log_weight[rows] + reference).max(axis=1, keepdims=True)
        weight = np.where(top < NEVER / 2, 0, np.exp(log_weight - top)).T
        block = np.empty((width, 2 + n_queries, len(top)))
        block[:, 0], block[:, 1], block[:, 2:] = weight, weight * h.share.T, mass[rows].T * weight[:, None]
        whole[..., rows] = block[: len(whole)]
        if combination is not None:
            few[..., rows] = (combination @ block.reshape(combination.shape[1], -1)).reshape(len(few), -1, len(top))
    low_rank = LowRank(LEAST_SIGMA * h.size.max(), columns, few.reshape(len(few), -1)) if len(few) else None
    return Factored(reference, whole.reshape(width, -1) if len(whole) else None, low_rank)


def _low_rank(types: Types, rough: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Choose a few types to stand for all. Return them, and the (kept type, type) matrix that combines them.

    At a fixed strength, all that tells the small types apart is exp(−size / sigma). For every large sigma at once,
    that is one fixed combination of its values in about a dozen of them, to a relative error of 10⁻¹². The
    interpolative decomposition (Cheng, Gimbutas, Martinsson & Rokhlin 2005) finds those types and that combination.
    With ``rough`` it keeps fewer types, and is only as accurate as a table in single precision.
    """
    least_sigma = LEAST_SIGMA * types.size.max()
    in_band = (types.size <= BAND * least_sigma) & ~types.basic.astype(bool)
    band, others = np.flatnonzero(in_band), np.flatnonzero(~in_band)
    if len(band) < 2:
        return band[:0], None
    rates = (np.polynomial.chebyshev.chebpts2(64) + 1) / (2 * least_sigma)
    decays = np.exp(-np.outer(rates, types.size[band]))
    rank, order, rest = interpolative.interp_decomp(decays, 1e-9 if rough else 1e-15, rand=False)
    kept = np.r_[band[order[:rank]], others]
    if len(kept) > 0.7 * len(types):
        return band[:0], None
    combination = np.eye(len(types))[kept]
    combination[:rank, band[order[rank:]]] = rest
    return kept, combination
