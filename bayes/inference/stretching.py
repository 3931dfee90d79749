"""Coordinates for probabilities that are linear where the posterior lies, and logits only near 0 and 1.

P(yes) is linear in noise, lapse and the like, so where much data trades one for another, it does so along a straight
line. Logits bend that line into an arc, along which NUTS crawls and whose ends importance sampling misses. Stretched by
an amount A, the coordinate u stands for the probability (softplus(u) − softplus(u − A)) / A, which is u / A, softly
clipped. An amount of 0 leaves a logit as it is.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from bayes.core.arrays import Array

KNEE = 0.5  # posterior sds from an end of the range, within which a coordinate is a logit
MOST = 1e6


def logits(u: Array, amount: Array) -> tuple[Array, Array]:
    """With the log of their Jacobian."""
    a = jnp.where(amount > 0, amount, 1.0)
    log_width = jnp.log(-jnp.expm1(-a))

    def log_part(x: Array) -> Array:
        inner = a + log_width + jax.nn.log_sigmoid(x - a)
        return jnp.where(inner < -35, inner, jnp.log(jax.nn.softplus(jnp.maximum(inner, -35))))

    below, above = log_part(u), log_part(a - u)
    log_slope = jnp.log(a) + log_width + jax.nn.log_sigmoid(u) + jax.nn.log_sigmoid(a - u) - below - above
    return jnp.where(amount > 0, below - above, u), jnp.where(amount > 0, log_slope, 0.0).sum()


def suited(centre: np.ndarray, covariance: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The amounts for a normal approximation whose ``chosen`` places are logits, and its new centre and covariance."""
    p, q = (special.expit(sign * centre.clip(-300, 300)) for sign in (1, -1))
    a = (1 / (KNEE * p * q * np.sqrt(np.diag(covariance)))).clip(max=MOST)
    below, above = -np.expm1(-a * p), -np.expm1(-a * q)
    u, slope = a * p + np.log(below / above), a * p * q * (1 / below + 1 / above - 1)
    slope = np.where(chosen, slope, 1.0)
    return a * chosen, np.where(chosen, u, centre), covariance * np.outer(slope, slope)
