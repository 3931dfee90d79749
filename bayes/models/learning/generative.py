"""The generative model: how a learner who guesses, and is then told the answer, comes to know a concept.

`concept_learning` is the whole model for one episode, in plain NumPyro. The functions after it are its steps one by
one, written for NumPy, JAX and PyTensor, and the tables are built from them.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from bayes.core.arrays import NEVER, Array, Ops, Theta
from bayes.models.generalization.generative import inside


def concept_learning(mass: Array, features: Array, step: Array, feedback: Array, response: Array | None) -> None:
    """Bayesian learning from noisy labels, with forgetting.

    mass      (answer, hypothesis): 1 where a rule, such as "blue and large", holds of the object that is asked about
    features  (hypothesis, feature): what makes a rule more or less likely beforehand, such as its length
    step      (answer,): when the answer is given. The feedback of a step comes after its answers
    feedback  (answer,): the object's true label, 1 or 0, or NaN on a test trial
    response  (answer,): 1 for yes and 0 for no, or None to draw it
    """
    weights = numpyro.sample("weights", dist.Normal(0, 3).expand(features.shape[1:]))
    noise = numpyro.sample("noise", dist.Beta(1, 4))  # the chance that a label is random, as the learner sees it
    decay = numpyro.sample("decay", dist.Beta(1, 9))  # the share of the evidence that is forgotten at each step
    lapse = numpyro.sample("lapse", dist.Beta(1, 9))  # the chance of answering at random

    # Each hypothesis gives the label yes a chance. The objects are not picked from it, so there is no size principle.
    yes = (1 - noise) * mass + noise / 2
    log_likelihood = (feedback == 1)[:, None] * jnp.log(yes) + (feedback == 0)[:, None] * jnp.log(1 - yes)
    # The last step's feedback counts in full, and earlier feedback less and less.
    lag = step[:, None] - step
    memory = (lag > 0) * (1 - decay) ** jnp.maximum(lag - 1, 0)
    # Bayes' rule gives the learner's posterior at each answer, as (answer, hypothesis).
    posterior = jax.nn.softmax(features @ weights + memory @ log_likelihood, axis=1)
    belief = (posterior * mass).sum(axis=1)
    numpyro.sample("response", dist.Bernoulli((1 - lapse) * belief + lapse / 2), obs=response)


def log_prior(theta: Theta, log_weight: Array, features: Mapping[str, Array]) -> Array:
    """The log prior, up to a constant. ``features`` go by the names of their weights."""
    return sum((theta[weight] * feature for weight, feature in features.items()), log_weight)


def log_label(ops: Ops, theta: Theta, mass: Any, label: Any) -> Array:
    """The log chance of a label, which is 1 for yes and −1 for no. A test trial has 0, and counts for nothing."""
    yes, no = (1 + label) / 2, (1 - label) / 2
    own, by_chance = (yes * x + no * (1 - x) for x in (mass, theta["base_rate"]))
    return abs(label) * ops.log(inside(theta, own, by_chance))


def retained(theta: Theta) -> Array:
    """The share of the evidence that outlasts one step."""
    return 1 - theta["decay"]


def after_steps(ops: Ops, share: Array, n_steps: Array) -> Array:
    """The share that outlasts so many steps. In logs, 0 to the power 0 has a finite gradient."""
    return ops.xp.exp(n_steps * ops.log(share))


def faded(ops: Ops, log_likelihood: Array, share: Array) -> Array:
    """The log likelihood of which a share is remembered. What was impossible stays so, unless all is forgotten."""
    return ops.xp.where(log_likelihood < NEVER / 2, NEVER * ops.xp.sign(share), share * log_likelihood)
