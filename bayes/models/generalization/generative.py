"""The generative model: how a learner who is shown examples of a new word answers questions about it.

`word_learning` is the model of Jia et al. (2013), in plain NumPyro. The functions after it are the same steps one by
one, each with its extensions, and `experiment` puts them together. They are written once for NumPy, JAX and PyTensor:
``ops`` holds the array functions, and ``theta`` the parameters by name.

`fit` takes the "fast path", in the folder ``fast``: the same probabilities, rearranged so that answers and hypotheses
that are alike are worked out only once. The tests hold it to `word_learning`, and to `experiment` for the extensions.
"""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from bayes.core.arrays import ALL, JAX, Array, Ops, Theta, at, mix
from bayes.core.protocol import Backend
from bayes.models.generalization.arrays import Examples, Experiment, Hypotheses, World


def word_learning(members: Array, percepts: Array, examples: Array, queries: Array, response: Array | None) -> None:
    """The model of Jia et al. (2013), with priors on its parameters and with lapses.

    members   (hypothesis, leaf): 1 where a candidate meaning, such as "dog", covers a leaf, such as "pug"
    percepts  (item, leaf): the chance that an item is each leaf. For a label, that is 1 at its own leaf
    examples  (trial, example) and queries (trial, query): the items' numbers
    response  (trial, query): 1 for yes and 0 for no, or None to draw it

    docs/model.md works through each line with numbers.
    """
    size, n_leaves = members.sum(axis=1), members.shape[1]
    # The researcher's priors. Sigma's has the median √n_leaves, and Beta(1, 9) expects a chance of about 10%.
    sigma = numpyro.sample("sigma", dist.LogNormal(jnp.log(n_leaves) / 2, 1.5))  # the size that a word tends to cover
    noise = numpyro.sample("noise", dist.Beta(1, 9))  # the chance of taking an item for a random leaf
    lapse = numpyro.sample("lapse", dist.Beta(1, 9))  # the chance of answering at random
    guess = numpyro.sample("guess", dist.Beta(2, 2))  # the chance that a random answer is yes

    # The learner's Erlang prior, size · exp(−size / sigma), favours hypotheses whose size is about sigma.
    log_prior = jnp.log(size) - size / sigma
    # Confusion: the chance that each item lies inside each hypothesis, as (item, hypothesis).
    inside = (1 - noise) * percepts @ members.T + noise * size / n_leaves
    # The size principle: each example is picked at random from the hypothesis, so small ones explain it better.
    # inside[examples] is (trial, example, hypothesis), and the sum of logs multiplies over a trial's examples.
    log_likelihood = jnp.log(inside[examples] / size).sum(axis=1)
    # Bayes' rule, as (trial, hypothesis): softmax undoes the logs, and scales prior · likelihood to sum to 1.
    posterior = jax.nn.softmax(log_prior + log_likelihood, axis=1)
    # The belief that the word covers a query is the posterior of the hypotheses that it lies in.
    # (trial, 1, hypothesis) times (trial, query, hypothesis), summed over hypotheses, is (trial, query).
    belief = (posterior[:, None, :] * inside[queries]).sum(axis=2)
    numpyro.sample("response", dist.Bernoulli((1 - lapse) * belief + lapse * guess), obs=response)


def log_prior(theta: Theta, h: Hypotheses) -> Array:
    """The Erlang prior, up to a constant, with a bonus for the basic level and a weight for each feature.

    ``theta`` has no sigma where the user dropped size from the prior.
    """
    bias = sum((theta[weight] * feature for weight, feature in h.features.items()), theta["basic_bias"] * h.basic)
    return h.log_size - h.size / theta["sigma"] + bias if "sigma" in theta else bias


def inside(theta: Theta, mass: Array, share: Array | float) -> Array:
    """The chance that an item lies in a hypothesis: its ``mass`` there, or under noise the hypothesis's ``share``."""
    return mix(mass, share, theta["noise"])


def log_size_principle(ops: Ops, theta: Theta, h: Hypotheses) -> Array:
    """The log chance of picking one particular example: 1 / size, to the power ``strength``.

    With the chance ``weak``, it was picked from the whole world instead (Navarro, Dry & Lee 2012).
    """
    strong = -theta["strength"] * h.log_size
    return ops.log_mix(strong, -theta["strength"] * h.log_world, theta["weak"]) if "weak" in theta else strong


def posterior(ops: Ops, theta: Theta, h: Hypotheses, examples: Examples, negatives: Examples | None = None) -> Array:
    """Bayes' rule, over the last axis. A negative example must lie outside. NaN where no hypothesis is possible."""
    each = ops.log(inside(theta, examples.mass, h.share)) + log_size_principle(ops, theta, h)
    score = h.log_weight + log_prior(theta, h) + (examples.times * each).sum(axis=-2, keepdims=True)
    if negatives is not None:
        each = ops.log(inside(theta, 1 - negatives.mass, 1 - h.share))
        score = score + (negatives.times * each).sum(axis=-2, keepdims=True)
    return ops.xp.exp(ops.normalised(score[..., 0, :]))


def averaged(post: Array, values: Array) -> Array:
    """The mean over hypotheses. Dividing by the posterior's sum keeps a certainty at exactly 1."""
    return (post * values).sum(axis=-1) / post.sum(axis=-1)


def nearest_example(ops: Ops, theta: Theta, h: Hypotheses, alone: Examples, trial: Array, query: Array) -> Array:
    """Each answer's highest belief, if each of its trial's examples in turn were the only one."""
    from_each = averaged(posterior(ops, at(theta, ALL, 3), h, alone)[trial], query[:, None])
    return ops.highest(from_each, alone.mass.shape[1])


def experiment(backend: Backend, theta: Theta, h: Hypotheses, design: Experiment) -> None:
    """`word_learning` with every extension, for NumPyro or PyMC, whichever ``backend`` is.

    A parameter is a scalar or has one value per trial. ``at(theta, rows, n)`` takes those rows' values, and gives them
    n more axes so that they broadcast.
    """
    ops, trial = backend.ops, design.trial  # Each answer's trial.
    post = posterior(ops, at(theta, ALL, 2), h, design.examples, design.negatives)  # (trial, hypothesis)
    query = inside(at(theta, trial, 1), design.queries, h.share)  # (answer, hypothesis)
    if design.sample:  # The learner draws one hypothesis, and answers the whole trial by it.
        hypothesis = backend.categorical("hypothesis", post)
        belief = query[ops.xp.arange(len(trial)), hypothesis[trial]]
    else:
        belief = averaged(post[trial], query)
    if design.alone is not None:  # With the chance or the weight `exemplar`, the nearest example decides instead.
        use_nearest = backend.bernoulli("use_nearest", theta["exemplar"]) if design.sample else theta["exemplar"]
        nearest = nearest_example(ops, theta, h, design.alone, trial, query)
        belief = mix(belief, nearest, use_nearest[trial] if use_nearest.ndim else use_nearest)
    backend.respond("response", belief)  # Lapses and the response itself are the same for every model.


def teacher(theta: Theta, h: Hypotheses, world: World, n_examples: int) -> None:
    """How examples arise, which is what the learner's posterior inverts (Jia et al. 2013, section 2)."""
    n_leaves = world.share_of_leaf.shape[1]
    concept = numpyro.sample("concept", dist.Categorical(logits=h.log_weight + log_prior(theta, h)))
    with numpyro.plate("example", n_examples):
        leaf = numpyro.sample("leaf", dist.Categorical(JAX.array(world.share_of_leaf)[concept]))
        seen = numpyro.sample("seen", dist.Categorical(inside(theta, jax.nn.one_hot(leaf, n_leaves), 1 / n_leaves)))
        numpyro.sample("label", dist.Categorical(JAX.array(world.confusion)[seen]))
