"""How much the estimates owe to the priors, by power-scaling (Kallioinen, Paananen, Bürkner & Vehtari 2023).

Raising every prior to a power makes it weaker or stronger. The posterior under that prior comes from weighting the
draws, with no new fit. It is the model's own draws that are weighted: the reported medians are theirs, and weighting
the wider robust draws would overstate how far a prior moves them. The priors are raised on the links' scales, where a
weaker prior is always a wider one. On a parameter's own scale a flat prior would not change.
"""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special, stats

from bayes.inference.diagnostics import pareto_limit
from bayes.inference.draws import Draws
from bayes.inference.intervals.links import Links
from bayes.inference.samplers.importance import smoothed

POWERS = {"weaker_priors": 0.5, "stronger_priors": 2.0}
NUDGE = 1.01  # The sensitivity is a derivative, taken between this power and its inverse.
NOTABLE = 0.05  # Kallioinen et al.'s threshold.
COLUMNS = ["median", *POWERS, "sensitivity", "verdict"]


def sensitivity(draws: Draws, reported: Draws) -> pd.DataFrame:
    """See `Fit.sensitivity`."""
    own, robust = draws.scalars(participants=False), reported.scalars(participants=False)
    table = pd.DataFrame(np.nan, pd.Index(list(own), name="parameter"), COLUMNS)
    if not own:
        return table
    log_prior = Links(draws.bound.population).log_prior(draws.values)
    table["median"] = [np.median(x) for x in robust.values()]
    for column, power in POWERS.items():
        log_weights, k = smoothed((power - 1) * log_prior)
        if k <= pareto_limit(len(draws)):
            table[column] = [_weighted_median(x.ravel(), np.exp(log_weights)) for x in own.values()]
    weaker, stronger = (special.softmax((power - 1) * log_prior).reshape(draws.shape) for power in (1 / NUDGE, NUDGE))
    for name, x in own.items():
        # Normal scores keep a long tail from deciding the distance, and make it the same on any scale.
        scores = stats.norm.ppf((stats.rankdata(x) - 0.5) / x.size).reshape(x.shape)
        distance = array_stats.power_scale_sense(scores, weaker, stronger, 1 / NUDGE, NUDGE)
        # The distance is relative to the spread of the draws, and a reader sees the robust spread.
        table.loc[name, "sensitivity"] = distance * stats.iqr(x) / stats.iqr(robust[name])
    return table.assign(
        verdict=np.where(table["sensitivity"] < NOTABLE, "the priors hardly matter", "the priors matter")
    )


def _weighted_median(x: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(x)
    return float(np.interp(0.5, weights[order].cumsum() - weights[order] / 2, x[order]))
