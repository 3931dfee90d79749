"""Descents to the posterior's modes from given starts, and the Laplace approximations at their ends."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from bayes.core.posterior import Posterior
from bayes.inference import labels, target

WITHIN = 6.0  # nats below the best, past which a mode holds next to no mass
MOST = 6
# SciPy's own ftol is relative to the log likelihood, and so with much data stops partway along a narrow valley.
STOP = {"ftol": 1e-13, "gtol": 1e-3, "maxcor": 60}
# For the many descents that classes need, of which the best are then finished.
ROUGH = STOP | {"ftol": 1e-7, "maxcor": 20}
SAME = {False: 2.0, True: 5.0}  # sds apart, by whether there are classes, whose posteriors have many shallow dips


@dataclass(frozen=True)
class Mode:
    """A Laplace approximation, over the places of the vector that are not by participant."""

    centre: np.ndarray
    covariance: np.ndarray
    log_mass: float


class End(NamedTuple):
    x: np.ndarray
    fun: float


class Search:
    """The ends of all descents so far, lowest first."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.places = posterior, ~target.by_participant(posterior.population)
        self.classes = posterior.population.n_classes > 1
        self.evaluate = target.evaluator(posterior)
        self.ends: list[End] = []

    @property
    def best(self) -> End:
        return self.ends[0]

    def whole(self, point: np.ndarray) -> np.ndarray:
        z = np.zeros(len(self.places))
        z[self.places] = point
        return z

    def objective(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = map(np.asarray, self.evaluate(self.whole(point)))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e300, np.zeros_like(point)
        return float(value), gradient[self.places]

    def energy(self, point: np.ndarray) -> float:
        return self.objective(point)[0]

    def lowest(
        self, start: np.ndarray, options: dict[str, float], axes: np.ndarray | None = None, known: Mode | None = None
    ) -> End:
        """Downhill from the start, along the axes. It stops short where it is sure to reach the known mode."""
        directions = np.eye(len(start)) if axes is None else axes

        def along(steps: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.objective(start + directions @ steps)
            return value, gradient @ directions

        def check(intermediate_result: optimize.OptimizeResult) -> None:
            point, no_better = start + directions @ intermediate_result.x, intermediate_result.fun > self.best.fun
            if known and no_better and np.abs(point - known.centre).max() < 0.5 and self.among(point, [known]):
                raise StopIteration

        end = optimize.minimize(
            along, 0 * start, jac=True, method="L-BFGS-B", options=options, callback=known and check
        )
        return End(start + directions @ end.x, end.fun)

    def descend(self, starts: Iterable[np.ndarray]) -> None:
        known = None
        for start in starts:
            if self.ends and not self.classes and (known is None or known.centre is not self.best.x):
                known = self.laplace(self.best.x)
            self.add([self.lowest(start, ROUGH if self.classes else STOP, known=known)])

    def add(self, ends: list[End]) -> None:
        self.ends = sorted(self.ends + ends, key=lambda end: end.fun)

    def laplace(self, point: np.ndarray) -> Mode:
        hessian = optimize.approx_fprime(point, lambda x: self.objective(x)[1], 1e-5).reshape(len(point), -1)
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        variance = 1 / np.maximum(np.abs(curvature), 0.05)
        return Mode(point, (axes * variance) @ axes.T, np.log(variance).sum() / 2 - self.energy(point))

    def among(self, point: np.ndarray, modes: list[Mode]) -> bool:
        """Whether the point is close to one of the modes, however its classes are labelled."""
        population = self.posterior.population
        for mode in modes:
            orders = labels.likely_orders(population, point, mode.centre)
            offsets = (labels.Swap.by(population, orders).of(point) if self.classes else point[None]) - mode.centre
            if (offsets.T * np.linalg.solve(mode.covariance, offsets.T)).sum(axis=0).min() < SAME[self.classes] ** 2:
                return True
        return False

    def modes(self) -> list[Mode]:
        """The distinct ones."""
        modes: list[Mode] = []
        for point, energy in self.ends:
            if energy > self.best.fun + (2 if self.classes else 3) * WITHIN or len(modes) == 3 * MOST:
                break
            if self.classes and not self.among(point, modes):
                point = self.lowest(point, STOP).x
            if self.among(point, modes):
                continue
            mode, slope = self.laplace(point), self.objective(point)[1]
            # A search that gave up on a slope found no mode, and its curvature would mislead the samplers.
            if not modes or slope @ mode.covariance @ slope <= 1:
                modes.append(mode)
        modes.sort(key=lambda mode: -mode.log_mass)
        return [mode for mode in modes[:MOST] if mode.log_mass > modes[0].log_mass - WITHIN]
