"""The families: how a response is distributed around P(yes).

P(yes) is the mean response on a 0–1 scale, except for group means, where it is their median.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, get_args

import numpy as np
import numpyro.distributions as dist
from scipy import special

from bayes.core.arrays import Array, Ops, Theta
from bayes.core.numbering import ragged
from bayes.core.parameters import LOG, LOGIT, Parameter
from bayes.messages import listed
from bayes.trials.shapes import are_choices
from bayes.trials.trials import Trials, row_named

PRECISION = Parameter(
    "precision", 10.0, partial(dist.LogNormal, np.log(10), 1.5), LOG, "how closely ratings gather round P(yes)"
)
ENDS = Parameter("ends", 0.2, partial(dist.Beta, 1.0, 4.0), LOGIT, "the share of ratings at an end of the scale", True)
FAMILY_PARAMETERS = (PRECISION, ENDS)

EDGE = 1e-9  # Ratings within this share of a slider's end, but not at it, are scored as one event.


@dataclass(frozen=True)
class YesNo:
    """Bernoulli answers. ``value`` may be the share of yeses among several."""

    name: ClassVar[str] = "binary"
    low: ClassVar[float] = 0
    high: ClassVar[float] = 1
    ratings: ClassVar[bool] = False
    parameters: ClassVar[tuple[Parameter, ...]] = ()

    def log_prob(self, ops: Ops, theta: Theta, log_yes: Array, log_no: Array, value: Array) -> Array:
        return value * log_yes + (1 - value) * log_no

    def draw(self, rng: np.random.Generator, theta: Theta, p: Array, trials: Trials) -> np.ndarray:
        return rng.binomial(trials.counts.astype(int), p)

    def to_unit(self, responses: np.ndarray) -> np.ndarray:
        return responses


@dataclass(frozen=True)
class Choice(YesNo):
    """One of a trial's queries is chosen, and its response is 1. P(yes) is each one's chance: see `choices`."""

    name: ClassVar[str] = "choice"

    def log_prob(self, ops: Ops, theta: Theta, log_yes: Array, log_no: Array, value: Array) -> Array:
        return value * log_yes

    def draw(self, rng: np.random.Generator, theta: Theta, p: Array, trials: Trials) -> np.ndarray:
        row, filled = ragged(trials.row_trial)
        # NumPy gives the last slot whatever rounding leaves, so the spare slots go first.
        row, filled, chosen = row[:, ::-1], filled[:, ::-1], np.zeros(len(p), int)
        chances = np.asarray(p)[row] * filled
        drawn = rng.multinomial(trials.counts[trials.first_row].astype(int), chances / chances.sum(axis=1)[:, None])
        chosen[row[filled]] = drawn[filled]
        return chosen


@dataclass(frozen=True)
class Slider:
    """Continuous ratings: at one of the two ends with probability ``ends``, and otherwise beta distributed."""

    low: float
    high: float
    name: ClassVar[str] = "rating"
    ratings: ClassVar[bool] = True
    parameters: ClassVar[tuple[Parameter, ...]] = (PRECISION, ENDS)

    def log_prob(self, ops: Ops, theta: Theta, log_yes: Array, log_no: Array, value: Array) -> Array:
        xp, precision = ops.xp, theta["precision"]
        between = (value > 0) & (value < 1)
        inner = xp.where(between, value, 0.5)
        density = ops.gammaln(precision) - np.log(self.high - self.low)
        for log_p, share in ((log_yes, inner), (log_no, 1 - inner)):
            log_shape = log_p + xp.log(precision)
            shape, share = xp.exp(log_shape), xp.maximum(share, EDGE)
            # Γ(a) = Γ(a + 1) / a, which holds up where a underflows.
            density = density + (shape - 1) * xp.log(share) - ops.gammaln(shape + 1) + log_shape
            # A small shape puts much mass nearer to the end than a float can tell, so all that is one event.
            density = density + xp.where(share < 1.001 * EDGE, np.log(EDGE * (self.high - self.low)) - log_shape, 0.0)
        at_end = ops.log(theta["ends"]) + xp.where(value > 0, log_yes, log_no)
        return xp.where(between, ops.log(1 - theta["ends"]) + density, at_end)

    def draw(self, rng: np.random.Generator, theta: Theta, p: Array, trials: Trials) -> np.ndarray:
        inner = np.clip(_beta(rng, p, theta["precision"]), EDGE, 1 - EDGE)
        at_end = (rng.random(len(p)) < theta["ends"]) | (p == 0) | (p == 1)
        return self.low + (self.high - self.low) * np.where(at_end, rng.random(len(p)) < p, inner)

    def to_unit(self, responses: np.ndarray) -> np.ndarray:
        """NaN for a response that is not on the scale."""
        unit = ((responses - self.low) / (self.high - self.low)).round(14)
        return np.where((unit >= 0) & (unit <= 1), unit, np.nan)


@dataclass(frozen=True)
class Mean(Slider):
    """Group means, which are normal around P(yes) with the sd 1 / √precision, and censored at the scale's ends.

    That sd is inferred, so it covers the model's own error as well as the sampling of people.
    """

    name: ClassVar[str] = "mean"
    parameters: ClassVar[tuple[Parameter, ...]] = (
        replace(PRECISION, default=100.0, prior=partial(dist.LogNormal, np.log(100), 2.0)),
    )

    def log_prob(self, ops: Ops, theta: Theta, log_yes: Array, log_no: Array, value: Array) -> Array:
        xp, scale = ops.xp, theta["precision"] ** 0.5
        z = (value - xp.exp(log_yes)) * scale
        density = xp.log(scale / (self.high - self.low)) - z**2 / 2 - np.log(2 * np.pi) / 2
        return xp.where((value > 0) & (value < 1), density, ops.log_ndtr(xp.where(value > 0, -z, z)))

    def draw(self, rng: np.random.Generator, theta: Theta, p: Array, trials: Trials) -> np.ndarray:
        return self.low + (self.high - self.low) * rng.normal(p, theta["precision"] ** -0.5).clip(0, 1)


@dataclass(frozen=True)
class Points:
    """Ratings on evenly spaced points: beta-binomial."""

    low: float
    high: float
    steps: int
    name: ClassVar[str] = "rating"
    ratings: ClassVar[bool] = True
    parameters: ClassVar[tuple[Parameter, ...]] = (PRECISION,)

    def log_prob(self, ops: Ops, theta: Theta, log_yes: Array, log_no: Array, value: Array) -> Array:
        xp, precision, n = ops.xp, theta["precision"], float(self.steps)
        total = float(special.gammaln(n + 1)) + ops.gammaln(precision) - ops.gammaln(precision + n)
        for log_p, k in ((log_yes, n * value), (log_no, n * (1 - value))):
            log_shape = log_p + xp.log(precision)
            shape = xp.exp(log_shape)
            rising = log_shape + ops.gammaln(shape + xp.maximum(k, 1.0)) - ops.gammaln(shape + 1)
            total = total + xp.where(k > 0.5, rising, 0.0) - ops.gammaln(k + 1)
        return total

    def draw(self, rng: np.random.Generator, theta: Theta, p: Array, trials: Trials) -> np.ndarray:
        point = rng.binomial(self.steps, _beta(rng, p, theta["precision"]))
        return self.low + (self.high - self.low) * point / self.steps

    def to_unit(self, responses: np.ndarray) -> np.ndarray:
        """NaN for a response that is not on the scale."""
        point = self.steps * (responses - self.low) / (self.high - self.low)
        whole = point.round()
        return np.where((abs(point - whole) < 1e-6) & (whole >= 0) & (whole <= self.steps), whole / self.steps, np.nan)


Family = YesNo | Slider | Points
FamilyName = Literal["binary", "rating", "choice", "mean"]


def _beta(rng: np.random.Generator, mean: Array, precision: Array) -> Array:
    """Draw from the beta distribution with this mean and precision. A mean of 0 or 1 is returned as it is."""
    inner = np.clip(mean, 1e-12, 1 - 1e-12)
    return np.where(inner == mean, rng.beta(inner * precision, (1 - inner) * precision), mean)


def observed(family: Family, trials: Trials, scale: Sequence[float] | None) -> np.ndarray:
    """Each row's number of yeses, or its rating on a 0–1 scale."""
    if "response" not in trials.answers:
        raise ValueError("These trials are a design without responses. Read them with responses, or simulate.")
    if trials.ratings and not family.ratings:
        raise ValueError("These trials hold ratings. Give the model family='rating' or 'mean', and scale=(low, high).")
    if family.ratings and not trials.ratings:
        raise ValueError("The model is for ratings. Read the trials with read_trials(..., ratings=True).")
    unit = np.where(trials.counts > 0, family.to_unit(values := trials.answers["response"].to_numpy(float)), 0)
    if (bad := np.isnan(unit)).any():
        raise ValueError(
            f"{row_named(trials, bad.argmax())}: the rating {values[bad][0]:g} is not on the scale {scale}. "
            "State it as (low, high, step), with a step of 0 for a continuous slider."
        )
    if isinstance(family, Choice):
        chosen = np.bincount(trials.row_trial, unit)[trials.row_trial]
        if (bad := chosen != trials.counts).any():
            raise ValueError(
                f"{row_named(trials, bad.argmax())}: this trial has {chosen[bad][0]:g} chosen, where family='choice' "
                f"needs {trials.counts[bad][0]:g}. Give one row per trial, with examples, options and choice columns."
            )
    elif are_choices(trials.answers):
        raise ValueError(
            "These trials are choices of one option each, not yeses and noes. Give the model family='choice'."
        )
    return unit


def choose_family(family: str, scale: Sequence[float] | None) -> Family:
    """The family that a user's ``family`` and ``scale`` stand for."""
    if family not in get_args(FamilyName):
        raise ValueError(f"family is {family!r}. Use one of {listed(get_args(FamilyName))}.")
    if family in ("binary", "choice"):
        if scale is not None:
            raise ValueError("A scale is for ratings. Add family='rating', or leave the scale out.")
        return YesNo() if family == "binary" else Choice()
    if scale is None or len(scale) not in (2, 3) or not np.isfinite(scale).all() or scale[0] >= scale[1]:
        raise ValueError(
            f"family={family!r} needs scale=(low, high) or (low, high, step), and got {scale}. For instance (1, 7) "
            "for seven points, or (0, 100, 0) for a continuous slider."
        )
    low, high = float(scale[0]), float(scale[1])
    if family == "mean":
        return Mean(low, high)
    whole = low.is_integer() and high.is_integer() and high - low > 1
    step = scale[2] if len(scale) == 3 else int(whole)
    if step == 0:
        return Slider(low, high)
    steps = (high - low) / step
    if round(steps) < 1 or abs(steps - round(steps)) > 1e-6:
        raise ValueError(f"Steps of {step:g} do not lead from {low:g} to {high:g}. Correct the scale.")
    return Points(low, high, round(steps))
