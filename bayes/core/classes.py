"""Latent classes, or kinds of people. Each person belongs to one class, which is summed out:

P(a person's answers) = Σ_c share_c · Π_trials P(trial | class c's parameters, shifted by the effects)
"""

from collections.abc import Callable

import jax

from bayes.core.arrays import JAX, Array, Ops, Theta

CLASS, SHARE = "class", "class_share"
CONCENTRATION = 2.0  # of the shares' Dirichlet prior. Above 1, so that no mode of the posterior has an empty class.


def each_class(ops: Ops, theta: Theta, function: Callable[[Theta], Array], n_classes: int) -> Array:
    """Apply the function to each class's parameters, and stack the results. A model without classes has one."""
    if SHARE not in theta:
        return function(theta)[None]
    own = {name: value for name, value in theta.items() if name != SHARE}
    if ops is JAX:
        return jax.vmap(function)(own)
    return ops.xp.stack([function({name: value[at] for name, value in own.items()}) for at in range(n_classes)])


def with_shares(ops: Ops, theta: Theta, log_probabilities: Array) -> Array:
    """Add the log of each class's share to log probabilities whose first axis runs over the classes."""
    return log_probabilities + ops.xp.log(theta[SHARE])[:, None]
