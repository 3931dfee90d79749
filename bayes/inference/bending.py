"""Coordinates in which one mode of a posterior is close to a standard normal distribution.

Data trade one parameter for another along lines that are straight in probabilities and rates. Logits and logs bend
those lines into arcs, along which NUTS crawls and whose ends importance sampling misses. So each place of the vector is
bent back, by a hyperbola, before the usual linear map. Both are fitted to points and the density's slopes at them, by
least Fisher divergence. A slope says far more than a point does, so a few points a dimension are enough.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from bayes.core.arrays import Array

MOST = 0.97  # A bend's two ends then differ 65 times in slope.
PENALTY = 0.01  # on the squares of a bend's size, of its knee in sds and of its log width
ITERATIONS = 60


class Bend(NamedTuple):
    """u = x + size · √(1 + x²), where x = (z − knee) / width, place by place."""

    size: Array
    knee: Array
    width: Array

    def forward(self, z: Array) -> Array:
        x = (z - self.knee) / self.width
        return x + self.size * (1 + x**2) ** 0.5

    def back(self, u: Array) -> Array:
        rest = 1 - self.size**2
        return self.knee + self.width * (u - self.size * (u**2 + rest) ** 0.5) / rest

    def slope(self, z: Array) -> Array:
        x = (z - self.knee) / self.width
        return (1 + self.size * x / (1 + x**2) ** 0.5) / self.width

    def curvature(self, z: Array) -> Array:
        """The derivative of the slope's log."""
        return self.size / (self.width**2 * (1 + ((z - self.knee) / self.width) ** 2) ** 1.5 * self.slope(z))


class Frame(NamedTuple):
    """The vector z is bend.back(centre + axes @ position). Leading axes of either are points."""

    bend: Bend
    centre: Array
    axes: Array
    inverse: Array

    @classmethod
    def normal(cls, centre: np.ndarray, covariance: np.ndarray) -> "Frame":
        axes = np.linalg.cholesky(covariance)
        return cls(Bend(0 * centre, centre, np.ones_like(centre)), 0 * centre, axes, np.linalg.inv(axes))

    def vector(self, position: Array) -> Array:
        return self.bend.back(self.centre + position @ self.axes.T)

    def position(self, z: Array) -> Array:
        return (self.bend.forward(z) - self.centre) @ self.inverse.T

    def log_slope(self, z: Array, xp: Any = np) -> Array:
        """The log Jacobian of the bend."""
        return xp.log(self.bend.slope(z)).sum(axis=-1)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Of the vector, where positions are standard normal."""
        normal = -((self.position(z) ** 2).sum(axis=-1) + z.shape[-1] * np.log(2 * np.pi)) / 2
        return np.asarray(normal + self.log_slope(z) + np.linalg.slogdet(self.inverse)[1])

    def fitted(self, z: np.ndarray, scores: np.ndarray) -> "Frame":
        """To points, with the gradient of the log density at each. A direction that they miss stays as it is."""
        n_places, usable = z.shape[1], (np.abs(scores) < 1e12).all(axis=1)
        if not usable.any():
            return self
        z, scores = self._with_own_shape(z[usable], scores[usable])
        mean, sd = z.mean(axis=0), z.std(axis=0)

        def bend(free: np.ndarray) -> Bend:
            return Bend(MOST * np.tanh(free[0]), mean + sd * free[1], 2 * sd * np.exp(free[2]))

        def bent(free: np.ndarray) -> np.ndarray:
            one = bend(free)
            both = np.array([one.forward(z), (scores - one.curvature(z)) / one.slope(z)])
            return both - both.mean(axis=1, keepdims=True)

        def divergence(flat: np.ndarray) -> tuple[float, np.ndarray]:
            """The axes are the best for each bend, so the gradient may hold them still."""
            u, g = both = bent(free := flat.reshape(3, -1))
            inverse = np.linalg.inv(axes := _best_axes(u, g))
            residual = u @ inverse.T + g @ axes
            pull = np.array([residual @ inverse, residual @ axes.T])
            slopes = [
                ((bent(free + step) - both) * pull).sum(axis=(0, 1)) / 1e-7 for step in 1e-7 * np.eye(3)[..., None]
            ]
            total = (residual**2).sum() + (PENALTY * free**2).sum()
            return np.log(total + 1), 2 * (np.array(slopes) + PENALTY * free).ravel() / (total + 1)

        options, bounds = {"maxiter": ITERATIONS, "ftol": 1e-4}, [(-3, 3)] * 3 * n_places
        try:
            end = optimize.minimize(divergence, np.zeros(3 * n_places), jac=True, bounds=bounds, options=options)
            axes = _best_axes(*bent(free := end.x.reshape(3, -1)))
            return Frame(bend(free), bend(free).forward(z).mean(axis=0), axes, np.linalg.inv(axes))
        except np.linalg.LinAlgError:  # A ridge too thin for double precision.
            return self

    def _with_own_shape(self, z: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """More points, a step each way along each axis from the middle, with this frame's own change in slope."""
        bend, steps = self.bend, np.r_[np.eye(z.shape[1]), -np.eye(z.shape[1])]
        own = np.asarray(self.vector(self.position(z).mean(axis=0) + steps))
        slopes = ((scores - bend.curvature(z)) / bend.slope(z)).mean(axis=0) - steps @ self.inverse
        return np.r_[z, own], np.r_[scores, bend.curvature(own) + slopes * bend.slope(own)]


def _best_axes(points: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A root of the geometric mean of the points' covariance and the inverse of the scores'. Both are centred."""
    root = np.linalg.cholesky(points.T @ points)
    values, vectors = np.linalg.eigh((whitened := scores @ root).T @ whitened)
    return root @ vectors * values.clip(min=1e-12 * values[-1]) ** -0.25
