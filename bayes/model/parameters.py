"""The parameters: their ranges, links and default priors, and what a user may pass for each."""

import math
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import numpyro.distributions as dist
from scipy import special

from bayes.maths.arrays import Array, Ops
from bayes.spaces.space import HypothesisSpace

Setting: TypeAlias = float | Literal["infer"] | dist.Distribution

POSITIVE = ("sigma", "precision")
REAL = ("strength", "basic_bias")
# All others are probabilities.

# At these values no lapse keeps P(yes) away from 0 and 1, so answers must be scored in logs.
UNGUARDED = (("lapse", 0), ("guess", 0), ("guess", 1))


def bounds(name: str) -> tuple[float, float]:
    return (-math.inf, math.inf) if name in REAL else (0, math.inf if name in POSITIVE else 1)


def link(name: str, value: Array) -> Array:
    """The scale on which effects add up."""
    return value if name in REAL else np.log(value) if name in POSITIVE else special.logit(value)


def shifted(ops: Ops, name: str, value: Array, shift: Array) -> Array:
    """The value after adding ``shift`` on the scale of `link`."""
    if name in REAL:
        return value + shift
    if name in POSITIVE:
        return value * ops.xp.exp(shift)
    return ops.sigmoid(ops.log(value) - ops.log(1 - value) + shift)


def default_prior(name: str, space: HypothesisSpace) -> dist.Distribution:
    if name == "sigma":
        smallest, largest = math.log(space._size.min()), math.log(space._size.max())
        return dist.LogNormal((smallest + largest) / 2, max(1.5, (largest - smallest) / 3))
    if name == "precision":
        return dist.LogNormal(math.log(10), 1.5)
    if name in REAL:
        return dist.Normal(1.0, 1.0) if name == "strength" else dist.Normal(0.0, 2.0)
    shapes = {"noise": (1.0, 9.0), "lapse": (1.0, 9.0), "guess": (2.0, 2.0), "exemplar": (1.0, 1.0), "ends": (1.0, 4.0)}
    return dist.Beta(*shapes[name])


def resolved(name: str, setting: Any, space: HypothesisSpace) -> float | dist.Distribution:
    """A fixed value, or a prior."""
    if isinstance(setting, str) and setting == "infer":
        return default_prior(name, space)
    if isinstance(setting, dist.Distribution):
        return checked_prior(name, setting, *bounds(name))
    value = setting.item() if np.size(setting) == 1 and hasattr(setting, "item") else setting
    if not isinstance(value, Real):
        raise ValueError(f"{name} is {setting!r}. Give a number, 'infer', or a NumPyro distribution.")
    number, (low, high) = float(value), bounds(name)
    if not (math.isfinite(number) and low <= number <= high) or (name in POSITIVE and number == 0):
        allowed = "a finite number" + ("" if name in REAL else " above 0" if name in POSITIVE else " from 0 to 1")
        raise ValueError(f"{name} is {number:g}. It must be {allowed}.")
    return number


def checked_prior(name: str, prior: object, low: float, high: float) -> dist.Distribution:
    if not isinstance(prior, dist.Distribution) or prior.shape() != () or prior.is_discrete:
        raise ValueError(f"The prior of {name} must be one continuous NumPyro distribution over a single number.")
    lowest = float(getattr(prior.support, "lower_bound", -math.inf))
    highest = float(getattr(prior.support, "upper_bound", math.inf))
    if lowest < low or highest > high:
        example = "Beta(1, 9)" if high == 1 else "LogNormal(0, 1)"
        raise ValueError(
            f"The prior of {name} runs from {lowest:g} to {highest:g}, but {name} lies from {low:g} to {high:g}. "
            f"Use one such as {example}."
        )
    return prior
