"""Optimization towards the posterior's modes, and the Laplace approximation at each optimum."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from bayes.core.arrays import Array
from bayes.core.posterior import Posterior
from bayes.inference.samplers import density

WITHIN = 6.0  # nats. A mode that is further below the best one holds next to no mass.
MOST_MODES = 6
# SciPy's own ftol is relative to the log likelihood, and so with much data stops partway along a narrow valley.
PRECISE = {"ftol": 1e-13, "gtol": 1e-3, "maxcor": 60}


@dataclass(frozen=True)
class Mode:
    """A Laplace approximation, over the coordinates that are not by participant."""

    centre: np.ndarray
    covariance: np.ndarray
    log_mass: float

    def distance(self, points: Array) -> float:
        """How many standard deviations away the nearest of these points is."""
        offsets = np.atleast_2d(points - self.centre).T
        return float((offsets * np.linalg.solve(self.covariance, offsets)).sum(axis=0).min() ** 0.5)


class Optimum(NamedTuple):
    point: np.ndarray
    energy: float  # The negative log posterior.


class Search:
    """The optima found so far, best first. Every participant's effects are held at 0."""

    options = PRECISE
    considered = 3 * WITHIN  # nats below the best optimum. A lower but wider one may still hold mass.

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.searched = posterior, ~density.by_participant(posterior.population)
        self.optima: list[Optimum] = []

    @property
    def best(self) -> Optimum:
        return self.optima[0]

    def whole(self, point: np.ndarray) -> np.ndarray:
        """The samplers' vector for a point of the search."""
        z = np.zeros(len(self.searched))
        z[self.searched] = point
        return z

    def objective(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The energy and its gradient."""
        value, gradient = map(np.asarray, density.potential_and_gradient(self.posterior, self.whole(point)))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e300, np.zeros_like(point)
        return float(value), gradient[self.searched]

    def energy(self, point: np.ndarray) -> float:
        return self.objective(point)[0]

    def optimum(self, start: np.ndarray, options: dict[str, float], axes: np.ndarray | None = None) -> Optimum:
        """Run L-BFGS from the start, along the given axes."""
        directions = np.eye(len(start)) if axes is None else axes

        def along(steps: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.objective(start + directions @ steps)
            return value, gradient @ directions

        end = optimize.minimize(along, 0 * start, jac=True, method="L-BFGS-B", options=options)
        return Optimum(start + directions @ end.x, end.fun)

    def optimize(self, starts: Iterable[np.ndarray]) -> None:
        """Add the optimum that each start leads to."""
        for start in starts:
            self.add(self.optimum(start, self.options))

    def add(self, optimum: Optimum) -> None:
        self.optima = sorted([*self.optima, optimum], key=lambda one: one.energy)

    def laplace(self, point: np.ndarray) -> Mode:
        hessian = optimize.approx_fprime(point, lambda x: self.objective(x)[1], 1e-5).reshape(len(point), -1)
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        variance = 1 / np.maximum(np.abs(curvature), 0.05)
        return Mode(point, (axes * variance) @ axes.T, np.log(variance).sum() / 2 - self.energy(point))

    def is_in(self, mode: Mode, point: np.ndarray) -> bool:
        """Whether the point is too close to a mode to count as another."""
        return mode.distance(point) < 2

    def modes(self) -> list[Mode]:
        """The distinct modes that hold some mass, best first."""
        modes: list[Mode] = []
        for point, energy in self.optima:
            if energy > self.best.energy + self.considered or len(modes) == 3 * MOST_MODES:
                break
            if self.options is not PRECISE and not any(self.is_in(mode, point) for mode in modes):
                point = self.optimum(point, PRECISE).point
            if any(self.is_in(mode, point) for mode in modes):
                continue
            mode, gradient = self.laplace(point), self.objective(point)[1]
            # An optimization that gave up on a slope found no mode, and its curvature would mislead the samplers.
            if not modes or gradient @ mode.covariance @ gradient <= 1:
                modes.append(mode)
        modes.sort(key=lambda mode: -mode.log_mass)
        return [mode for mode in modes[:MOST_MODES] if mode.log_mass > modes[0].log_mass - WITHIN]
