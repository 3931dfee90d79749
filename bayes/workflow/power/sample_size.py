"""The number of participants at which a simulated power curve reaches 80%.

A test statistic grows as the square root of the sample size n, so the studies' outcomes are fitted by

    power(n) = Φ(Φ⁻¹(0.8) + slope · (√(n / needed) − 1))

The interval for ``needed`` comes from its profile likelihood. It is widened where the curve fits the outcomes worse
than chance explains, as in quasi-likelihood.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

WANTED = 0.8
REACH = 2  # The interval must lie between half of the smallest size that was simulated and twice the largest.
NEAREST = 3  # The curve is fitted to this many sizes, since it need not have the same shape far from 80%.
SLOPES = np.geomspace(0.3, 12, 200)  # It is 2.8 for a z test at 5%.


class Needed(NamedTuple):
    """An estimate, with a 95% interval for the error of simulation alone."""

    participants: int
    lower: int
    upper: int


def needed(sizes: ArrayLike, power: ArrayLike, sets: int, multiple: int = 1) -> Needed | None:
    """Rounded up to a ``multiple``. It is None where these sizes, in rising order, do not pin the number down."""
    sizes, power = np.asarray(sizes, float), np.asarray(power, float)
    if len(sizes) < 2:
        return None
    nearest = np.argsort(np.abs(np.arange(len(sizes)) + 0.5 - (power < WANTED).sum()), kind="stable")[:NEAREST]
    n, share = sizes[nearest], power[nearest]
    candidates = np.geomspace(sizes[0] / REACH, sizes[-1] * REACH, 1000)
    z = stats.norm.ppf(WANTED) + SLOPES[:, None] * (np.sqrt(n / candidates[:, None, None]) - 1)
    log_likelihood = sets * (share * special.log_ndtr(z) + (1 - share) * special.log_ndtr(-z)).sum(axis=2)
    saturated = -sets * (special.entr(share) + special.entr(1 - share)).sum()
    deviance = 2 * (saturated - log_likelihood.max(axis=1))
    dispersion = max(1, deviance.min()) if len(n) > 2 else 1
    plausible = np.flatnonzero(deviance - deviance.min() <= dispersion * stats.chi2.ppf(0.95, 1))
    if plausible[0] == 0 or plausible[-1] == len(candidates) - 1:
        return None
    found = candidates[[deviance.argmin(), plausible[0], plausible[-1]]]
    return Needed(*(multiple * np.ceil(found / multiple).astype(int)).tolist())


def in_words(sizes: ArrayLike, power: ArrayLike, found: Needed | None) -> str:
    """The number needed, or else why there is none and what to simulate next."""
    sizes, power = np.asarray(sizes), np.asarray(power)
    if found:
        beyond = not sizes[0] <= found.participants <= sizes[-1]
        return (
            f"About {found.participants:,} participants give 80% (the simulation's 95% interval: {found.lower:,} to "
            f"{found.upper:,})." + " That is outside the sizes that were simulated, so check it there." * beyond
        )
    if (power >= WANTED).all():
        return f"The smallest size, {sizes[0]:,}, already reaches 80%. To find the number needed, add smaller sizes."
    if (power < WANTED).all():
        return f"No size up to {sizes[-1]:,} reaches 80%. To find the number needed, add larger sizes."
    return "These studies do not pin down the number needed for 80%. Simulate more studies, at sizes near that power."
