"""The posterior's modes, from several starts: about one optimiser start in eight stalls on a plateau."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from bayes.core.population import Posterior
from bayes.inference.target import by_participant, potential_and_gradient

STARTS = 6
WITHIN = 6.0  # nats below the best, past which a mode holds next to no mass
# SciPy's own ftol is relative to the log likelihood, and so with much data stops partway along a narrow valley.
STOP = {"ftol": 1e-13, "gtol": 1e-3}


@dataclass(frozen=True)
class Mode:
    """A Laplace approximation, over the places of the vector that are not by participant."""

    centre: np.ndarray
    covariance: np.ndarray
    log_mass: float


def find_modes(posterior: Posterior, rng: np.random.Generator) -> list[Mode]:
    """The modes that matter, best first, with every participant's effects held at 0."""
    searched = ~by_participant(posterior.population)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        z = np.zeros(len(searched))
        z[searched] = point
        value, gradient = (np.asarray(part) for part in potential_and_gradient(posterior, z))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e300, np.zeros_like(point)
        return float(value), gradient[searched]

    if not searched.any():
        return [Mode(np.zeros(0), np.zeros((0, 0)), 0.0)]
    starts = [np.zeros(searched.sum()), *rng.uniform(-2.5, 2.5, (STARTS - 1, searched.sum()))]
    found = [optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=STOP) for start in starts]
    found.sort(key=lambda result: result.fun)
    if found[0].fun > 1e25:
        raise ValueError("No parameter values were found that allow these responses. Infer lapse, or widen the priors.")
    modes: list[Mode] = []
    for result in found:
        offsets = ((result.x - mode.centre, mode.covariance) for mode in modes)
        if result.fun > found[0].fun + 3 * WITHIN or any(d @ np.linalg.solve(c, d) < 4 for d, c in offsets):
            continue
        hessian = optimize.approx_fprime(result.x, lambda x: objective(x)[1], 1e-5).reshape(len(result.x), -1)
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        variance = 1 / np.maximum(np.abs(curvature), 0.05)
        # A search that gave up on a slope found no mode, and its curvature would mislead the samplers.
        if modes and (result.jac @ axes) ** 2 @ variance > 1:
            continue
        modes.append(Mode(result.x, (axes * variance) @ axes.T, np.log(variance).sum() / 2 - result.fun))
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - WITHIN]
