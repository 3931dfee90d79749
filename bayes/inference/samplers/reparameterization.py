"""Coordinates in which one mode of a posterior is close to a standard normal distribution.

Data trade one parameter for another along lines that are straight in probabilities and rates. Logits and logs bend
those lines into arcs, along which NUTS crawls and whose ends importance sampling misses. So each coordinate is first
reparameterized by a hyperbola, the *warp*, and then by the usual linear map. Both are fitted to points and to the log
density's gradients there, by least Fisher divergence (Hyvärinen 2005). A gradient says far more than a point does, so a
few points per dimension are enough.

With three classes, the warp gives 4.6 times the effective draws per second. The whole preconditioner gives 3 times
those of NumPyro's dense mass matrix with 14 parameters, and 12 times with three classes (docs/samplers.md).
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy import optimize

from bayes.core.arrays import Array
from bayes.core.posterior import Posterior
from bayes.inference.samplers.density import evaluated
from bayes.inference.samplers.optimization import Mode

MOST_WARP = 0.97  # A warp's two ends then differ in slope by a factor of 65.
PENALTY = 0.01  # on the squares of a warp's size, of its knee in sds and of its log width
ITERATIONS = 60
ROUNDS = 8  # of fitting to its own draws
ENOUGH = 0.01  # nats: a gain too small to go on for


class Warp(NamedTuple):
    """u = x + size · √(1 + x²), where x = (z − knee) / width, coordinate by coordinate."""

    size: Array
    knee: Array
    width: Array

    def forward(self, z: Array) -> Array:
        x = (z - self.knee) / self.width
        return x + self.size * (1 + x**2) ** 0.5

    def back(self, u: Array) -> Array:
        rest = 1 - self.size**2
        return self.knee + self.width * (u - self.size * (u**2 + rest) ** 0.5) / rest

    def derivative(self, z: Array) -> Array:
        x = (z - self.knee) / self.width
        return (1 + self.size * x / (1 + x**2) ** 0.5) / self.width

    def curvature(self, z: Array) -> Array:
        """The derivative of the log of `derivative`."""
        return self.size / (self.width**2 * (1 + ((z - self.knee) / self.width) ** 2) ** 1.5 * self.derivative(z))


class Preconditioner(NamedTuple):
    """The vector z is warp.back(centre + axes @ position). Leading axes of either are points."""

    warp: Warp
    centre: Array
    axes: Array
    inverse: Array

    @classmethod
    def normal(cls, centre: np.ndarray, covariance: np.ndarray) -> "Preconditioner":
        axes = np.linalg.cholesky(covariance)
        return cls(Warp(0 * centre, centre, np.ones_like(centre)), 0 * centre, axes, np.linalg.inv(axes))

    @classmethod
    def around(cls, posterior: Posterior, mode: Mode, rng: np.random.Generator) -> "Preconditioner":
        """Start from the Laplace approximation, and fit it to its own draws for as long as that brings it nearer."""
        now = best = cls.normal(mode.centre, mode.covariance)
        half, bound = rng.normal(size=(4 + 2 * len(mode.centre), len(mode.centre))), -np.inf
        for _ in range(ROUNDS):
            energies, gradients = evaluated(posterior, z := np.asarray(now.vector(np.r_[half, -half])))
            if not (gain := (new := -(energies + now.log_density(z)).mean()) - bound) > 0:
                break
            best, bound = now, new
            if gain < ENOUGH:
                break
            now = now.fitted(z, gradients)
        return best

    def fitted_to_draws(self, posterior: Posterior, z: np.ndarray) -> "Preconditioner":
        some = evenly(z, 64 + 8 * z.shape[1])
        return self.fitted(some, evaluated(posterior, some)[1])

    def vector(self, position: Array, held: Array | None = None) -> Array:
        return self.warp.back(self.centre + position @ self.axes.T)

    def position(self, z: Array) -> Array:
        return (self.warp.forward(z) - self.centre) @ self.inverse.T

    def log_jacobian(self, z: Array, xp: Any = np) -> Array:
        """The log Jacobian of the warp."""
        return xp.log(self.warp.derivative(z)).sum(axis=-1)

    def log_factor(self, z: Array) -> Array:
        return -self.log_jacobian(z, jnp)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Of the vector, where positions are standard normal."""
        normal = -((self.position(z) ** 2).sum(axis=-1) + z.shape[-1] * np.log(2 * np.pi)) / 2
        return np.asarray(normal + self.log_jacobian(z) + np.linalg.slogdet(self.inverse)[1])

    def fitted(self, z: np.ndarray, gradients: np.ndarray) -> "Preconditioner":
        """To points, with the gradient of the log density at each. A direction that they miss stays as it is."""
        n_coordinates, usable = z.shape[1], (np.abs(gradients) < 1e12).all(axis=1)
        if not usable.any():
            return self
        z, gradients = self._with_own_shape(z[usable], gradients[usable])
        mean, sd = z.mean(axis=0), z.std(axis=0)

        def warp(free: np.ndarray) -> Warp:
            return Warp(MOST_WARP * np.tanh(free[0]), mean + sd * free[1], 2 * sd * np.exp(free[2]))

        def warped(free: np.ndarray) -> np.ndarray:
            one = warp(free)
            both = np.array([one.forward(z), (gradients - one.curvature(z)) / one.derivative(z)])
            return both - both.mean(axis=1, keepdims=True)

        def divergence(flat: np.ndarray) -> tuple[float, np.ndarray]:
            """The axes are the best for each warp, so the gradient may hold them still."""
            u, g = both = warped(free := flat.reshape(3, -1))
            inverse = np.linalg.inv(axes := _best_axes(u, g))
            residual = u @ inverse.T + g @ axes
            by_value = np.array([residual @ inverse, residual @ axes.T])
            changes = [
                ((warped(free + step) - both) * by_value).sum(axis=(0, 1)) / 1e-7
                for step in 1e-7 * np.eye(3)[..., None]
            ]
            total = (residual**2).sum() + (PENALTY * free**2).sum()
            return np.log(total + 1), 2 * (np.array(changes) + PENALTY * free).ravel() / (total + 1)

        options, bounds = {"maxiter": ITERATIONS, "ftol": 1e-4}, [(-3, 3)] * 3 * n_coordinates
        try:
            end = optimize.minimize(divergence, np.zeros(3 * n_coordinates), jac=True, bounds=bounds, options=options)
            axes = _best_axes(*warped(free := end.x.reshape(3, -1)))
            return Preconditioner(warp(free), warp(free).forward(z).mean(axis=0), axes, np.linalg.inv(axes))
        except np.linalg.LinAlgError:  # A ridge too thin for double precision.
            return self

    def _with_own_shape(self, z: np.ndarray, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add a point on either side of the middle along each axis, with the gradient that the present fit implies."""
        warp, steps = self.warp, np.r_[np.eye(z.shape[1]), -np.eye(z.shape[1])]
        own = np.asarray(self.vector(self.position(z).mean(axis=0) + steps))
        changes = ((gradients - warp.curvature(z)) / warp.derivative(z)).mean(axis=0) - steps @ self.inverse
        return np.r_[z, own], np.r_[gradients, warp.curvature(own) + changes * warp.derivative(own)]


def evenly(z: np.ndarray, most: int) -> np.ndarray:
    """At most so many rows, evenly spaced."""
    return z[np.linspace(0, len(z) - 1, min(len(z), most)).astype(int)]


def _best_axes(points: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """A root of the geometric mean of the points' covariance and the inverse of the gradients'. Both are centred."""
    root = np.linalg.cholesky(points.T @ points)
    values, vectors = np.linalg.eigh((whitened := gradients @ root).T @ whitened)
    return root @ vectors * values.clip(min=1e-12 * values[-1]) ** -0.25
