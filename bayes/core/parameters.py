"""Parameters as values: each one's default, default prior, link and meaning, and what a user may pass for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import numpyro.distributions as dist
from scipy import special

from bayes.core.arrays import NUMPY, Array, Ops

Setting: TypeAlias = float | Literal["infer", "default"] | dist.Distribution


@dataclass(frozen=True)
class Link:
    """A parameter's range, which decides the scale on which effects add up: the identity, a log or a logit."""

    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, prior: dist.Distribution) -> "Link":
        support = prior.support
        return cls(float(getattr(support, "lower_bound", -math.inf)), float(getattr(support, "upper_bound", math.inf)))

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.high - self.low)

    def __call__(self, value: Array, ops: Ops = NUMPY) -> Array:
        above = ops.log(value - self.low) if math.isfinite(self.low) else 0 * value
        below = ops.log(self.high - value) if math.isfinite(self.high) else 0 * value
        return value if self == IDENTITY else above - below

    def inverse(self, linked: np.ndarray) -> np.ndarray:
        if self.bounded:
            return self.low + (self.high - self.low) * special.expit(linked)
        if math.isfinite(self.low):
            return self.low + np.exp(linked)
        return self.high - np.exp(-linked) if math.isfinite(self.high) else linked

    def shifted(self, ops: Ops, value: Array, shift: Array) -> Array:
        """The value after adding ``shift`` on this scale."""
        low, high = self.low, self.high
        if self.bounded:
            return low + (high - low) * ops.sigmoid(self(value, ops) + shift)
        if math.isfinite(low):
            return low + (value - low) * ops.xp.exp(shift)
        return high - (high - value) * ops.xp.exp(-shift) if math.isfinite(high) else value + shift

    def slope(self, value: Array) -> Array:
        """The derivative of the inverse link at this value of the parameter, up to a constant factor."""
        return (value - self.low if math.isfinite(self.low) else value**0) * (
            self.high - value if math.isfinite(self.high) else 1
        )


IDENTITY, LOG, LOGIT = Link(), Link(0), Link(0, 1)


@dataclass(frozen=True)
class Parameter:
    """One parameter's declaration. ``prior`` is a function, so that no JAX array is made on import."""

    name: str
    default: float
    prior: Callable[[], dist.Distribution] | None
    link: Link
    meaning: str
    forgives: bool = False  # Whether fixing it at an end of its range can make a response impossible.
    optional: bool = False  # Whether it is left out of theta, to save work, while it is fixed at its default.

    @property
    def typical(self) -> float:
        """A value strictly inside the range."""
        return self.default if self.link.low < self.default < self.link.high else (self.link.low + self.link.high) / 2

    def at_fault(self, value: float) -> bool:
        """Whether fixing the parameter at this value could be why a response is impossible."""
        return self.forgives and value in (self.link.low, self.link.high)

    def resolved(self, setting: Any) -> float | dist.Distribution:
        """Check what the user passed for this parameter, and return it as a fixed value or a prior."""
        if isinstance(setting, dist.Distribution):
            return checked_prior(self.name, setting, self.link)
        if isinstance(setting, str) and setting == "infer":
            if self.prior is None:
                raise ValueError(f"{self.name} has no default prior. Give one, as in {self.name}=dist.Normal(0, 1).")
            return self.prior()
        value = setting.item() if np.size(setting) == 1 and hasattr(setting, "item") else setting
        if not isinstance(value, Real):
            raise ValueError(f"{self.name} is {setting!r}. Give a number, 'infer', or a NumPyro distribution.")
        number, low, high = float(value), self.link.low, self.link.high
        if not (low <= number <= high if self.link.bounded else low < number < high):
            ends = f" above {low:g}" * math.isfinite(low) + f" below {high:g}" * math.isfinite(high)
            allowed = f" from {low:g} to {high:g}" if self.link.bounded else ends
            raise ValueError(f"{self.name} is {number:g}. It must be a finite number{allowed}.")
        return number


def checked_prior(name: str, prior: object, allowed: Link) -> dist.Distribution:
    if not isinstance(prior, dist.Distribution) or prior.shape() != () or prior.is_discrete:
        raise ValueError(f"The prior of {name} must be one continuous NumPyro distribution over a single number.")
    if (own := Link.of(prior)).low < allowed.low or own.high > allowed.high:
        raise ValueError(
            f"The prior of {name} runs from {own.low:g} to {own.high:g}, but {name} lies from {allowed.low:g} to "
            f"{allowed.high:g}. Use one such as {'Beta(1, 9)' if allowed.bounded else 'LogNormal(0, 1)'}."
        )
    return prior
