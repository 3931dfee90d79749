"""The generative story of Jia et al. (2013). Arrays end in (item, hypothesis), and the parameters broadcast."""

import jax
import numpyro
import numpyro.distributions as dist

from bayes.core.arrays import JAX, Array, Ops, Theta, at, mix
from bayes.core.protocol import Language
from bayes.models.generalization.arrays import Experiment, Hypotheses, Shown, World


def teacher(theta: Theta, h: Hypotheses, world: World, n_examples: int) -> None:
    """How examples arise."""
    n_leaves = world.share_of_leaf.shape[1]
    concept = numpyro.sample("concept", dist.Categorical(logits=h.log_weight + log_prior(theta, h)))
    with numpyro.plate("example", n_examples):
        leaf = numpyro.sample("leaf", dist.Categorical(JAX.array(world.share_of_leaf)[concept]))
        seen = numpyro.sample("seen", dist.Categorical(inside(theta, jax.nn.one_hot(leaf, n_leaves), 1 / n_leaves)))
        numpyro.sample("label", dist.Categorical(JAX.array(world.confusion)[seen]))


def experiment(say: Language, theta: Theta, h: Hypotheses, design: Experiment) -> None:
    """How a learner who inverts `teacher` answers. ``theta`` holds a scalar or one value a trial."""
    ops, trial, each = say.ops, design.trial, slice(None)
    post = posterior(ops, at(theta, each, 2), h, design.examples, design.negatives)  # (trial, hypothesis)
    query = inside(at(theta, trial, 1), design.queries, h.share)  # (answer, hypothesis)
    if design.sample:  # One hypothesis serves the whole trial.
        hypothesis = say.categorical("hypothesis", post)
        belief = query[ops.xp.arange(len(trial)), hypothesis[trial]]
    else:
        belief = expected(post[trial], query)
    if design.alone is not None:  # The learner may go by the one nearest example instead.
        from_each = expected(posterior(ops, at(theta, each, 3), h, design.alone)[trial], query[:, None])
        nearest = ops.highest(from_each, design.alone.mass.shape[1])
        use_nearest = say.bernoulli("use_nearest", theta["exemplar"]) if design.sample else theta["exemplar"]
        belief = mix(belief, nearest, use_nearest[trial] if use_nearest.ndim else use_nearest)
    say.respond("response", belief)


def posterior(ops: Ops, theta: Theta, h: Hypotheses, examples: Shown, negatives: Shown | None = None) -> Array:
    """post(h | X): the prior times the evidence. NaN where no hypothesis allows the examples."""
    each = ops.log(inside(theta, examples.mass, h.share)) + log_picked(ops, theta, h)
    score = h.log_weight + log_prior(theta, h) + (examples.times * each).sum(axis=-2, keepdims=True)
    if negatives is not None:
        each = ops.log(inside(theta, 1 - negatives.mass, 1 - h.share))
        score = score + (negatives.times * each).sum(axis=-2, keepdims=True)
    return ops.xp.exp(ops.normalised(score[..., 0, :]))


def inside(theta: Theta, mass: Array, share: Array | float) -> Array:
    """The chance that an item lies in a hypothesis that holds ``share`` of all leaves."""
    return mix(mass, share, theta["noise"])


def log_picked(ops: Ops, theta: Theta, h: Hypotheses) -> Array:
    """The size principle: an example is picked from the hypothesis, or with chance ``weak`` from the whole world."""
    strong = -theta["strength"] * h.log_size
    return ops.log_mix(strong, -theta["strength"] * h.log_world, theta["weak"]) if "weak" in theta else strong


def log_prior(theta: Theta, h: Hypotheses) -> Array:
    """Up to a constant, and without weight(h). ``theta`` has no sigma where the prior has no size terms."""
    bias = sum((theta[weight] * feature for weight, feature in h.features.items()), theta["basic_bias"] * h.basic)
    return h.log_size - h.size / theta["sigma"] + bias if "sigma" in theta else bias


def expected(post: Array, values: Array) -> Array:
    """The division keeps a certainty at exactly 1."""
    return (post * values).sum(axis=-1) / post.sum(axis=-1)
