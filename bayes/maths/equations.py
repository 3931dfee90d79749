"""The model's equations, on the tables of the fast path. ``theta`` holds a scalar, or one value a group of trials.

inside(x, h) = (1 − noise) · mass(x, h) + noise · |h| / K
prior(h)     ∝ weight(h) · |h| · exp(−|h| / sigma) · exp(basic_bias · [h is basic])
post(h | X)  ∝ prior(h) · Π_{x∈X} inside(x, h) / |h|^strength · Π_{x∈N} (1 − inside(x, h))
joint(q)     = Σ_h post(h | X) · inside(q, h)
nearest(q)   = max over x∈X of joint(q), given x as the only example
belief(q)    = (1 − exemplar) · joint(q) + exemplar · nearest(q)
P(yes)       = (1 − lapse) · belief(q) + lapse · guess
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from bayes.fast.tables import Beliefs, Cells, Commitments, Components, Likelihood
from bayes.maths.arrays import NEVER, Array, Ops
from bayes.maths.families import Family

Theta = Mapping[str, Array]

# The parameters that the posterior over hypotheses depends on.
POSTERIOR = ("sigma", "noise", "strength", "basic_bias")


def mix(a: Array, b: Array, share: Array) -> Array:
    return (1 - share) * a + share * b


def log_prior(theta: Theta, size: Array, log_size: Array, basic: Array) -> Array:
    """Up to a constant, and without weight(h). ``theta`` has no sigma where the prior has no size terms."""
    bias = theta["basic_bias"] * basic
    return log_size - size / theta["sigma"] + bias if "sigma" in theta else bias


def log_score(ops: Ops, theta: Theta, components: Components) -> Array:
    """The part of a component's unnormalised log posterior that holds the parameters."""
    c = components
    noise, theta = _at(theta, c.group, 2)["noise"], _at(theta, c.group, 1)
    score = log_prior(theta, c.size, c.log_size, c.basic) - theta["strength"] * c.n_examples * c.log_size
    for factor in c.evidence:
        score = score + (factor.power * ops.log(mix(factor.mass, factor.share, noise))).sum(axis=1)
    return score


def log_posterior(ops: Ops, theta: Theta, components: Components) -> Array:
    """(row, component). NaN where no hypothesis allows the examples."""
    score = log_score(ops, theta, components) + components.log_weight
    total = ops.logsumexp(score)
    return score - (total + ops.xp.where(total < NEVER / 2, np.nan, 0.0))[:, None]


def joint(ops: Ops, theta: Theta, cells: Cells) -> Array:
    """(row, query)."""
    score = log_score(ops, theta, cells.components) + cells.components.log_weight
    top = ops.stop_gradient(score.max(axis=1))[:, None]
    weights = ops.xp.exp(score - top)
    total = weights.sum(axis=1)[:, None] + ops.xp.where(top < NEVER / 2, np.nan, 0.0)
    share = (weights * cells.components.share).sum(axis=1)[:, None]
    return mix(ops.weigh(cells.mass, weights), share, _at(theta, cells.components.group, 1)["noise"]) / total


def p_yes(ops: Ops, theta: Theta, beliefs: Beliefs) -> Array:
    """(outcome,)."""
    own, joint_of = _at(theta, beliefs.group, 0), partial(ops.shortcut or partial(joint, ops), theta)
    belief = _gathered(ops, joint_of, beliefs.joint, beliefs.joint_cell)
    if beliefs.singles:
        singles = _gathered(ops, joint_of, beliefs.singles, beliefs.single_cell)
        belief = mix(belief, ops.highest(singles, beliefs.single_cell.shape[1]), own["exemplar"])
    return mix(belief, own["guess"], own["lapse"])


def scores(ops: Ops, theta: Theta, likelihood: Likelihood) -> Array:
    """The log probability of each distinct answer, or under ``decision="sample"`` of each distinct trial."""
    family, beliefs, trials = likelihood.family, likelihood.beliefs, likelihood.commitments
    if trials is not None and not beliefs.singles:
        return _committed(ops, theta, trials, family)
    if likelihood.in_logs:
        log_yes, log_no = (_log_p_answer(ops, theta, beliefs, yes) for yes in (True, False))
    else:
        # Under decision="sample" these are the answers of the people who use nearest.
        p = p_yes(ops, theta if trials is None else {**theta, "exemplar": 1.0}, beliefs)
        log_yes, log_no = ops.log(p), ops.log(1 - p)
    if likelihood.value is None:
        answers = ops.xp.concatenate([log_no, log_yes])
    else:
        answers = family.log_prob(ops, _at(theta, beliefs.group, 0), log_yes, log_no, likelihood.value)
    if trials is None:
        return answers
    by_nearest = (answers[trials.answer] * trials.answer_count).sum(axis=1)
    exemplar = _at(theta, trials.components.group, 0)["exemplar"]
    return ops.log_mix(_committed(ops, theta, trials, family), by_nearest, exemplar)


def _committed(ops: Ops, theta: Theta, trials: Commitments, family: Family) -> Array:
    """log Σ_h post(h | X) · Π_q P(response to q | h), for each distinct trial."""
    own, share = _at(theta, trials.components.group, 2), trials.components.share[:, None, :]
    yes = mix(mix(trials.mass, share, own["noise"]), own["guess"], own["lapse"])
    no = mix(mix(1 - trials.mass, 1 - share, own["noise"]), 1 - own["guess"], own["lapse"])
    answers = trials.count * family.log_prob(ops, own, ops.log(yes), ops.log(no), trials.value)
    return ops.logsumexp(log_posterior(ops, theta, trials.components) + answers.sum(axis=1))


def _log_p_answer(ops: Ops, theta: Theta, beliefs: Beliefs, yes: bool) -> Array:
    """log P(yes) or log P(no), in logs throughout: without lapses, either can be too small for a float."""

    def side(p: Array) -> Array:
        return p if yes else 1 - p

    def log_joint(cells: Cells) -> Array:
        c = cells.components
        inside = mix(side(cells.mass), side(c.share[:, None, :]), _at(theta, c.group, 2)["noise"])
        return ops.logsumexp(log_posterior(ops, theta, c)[:, None, :] + ops.log(inside))

    own, sign = _at(theta, beliefs.group, 0), 1 if yes else -1
    belief = _gathered(ops, log_joint, beliefs.joint, beliefs.joint_cell) if beliefs.joint else None
    if beliefs.singles:
        singles = _gathered(ops, log_joint, beliefs.singles, beliefs.single_cell)
        nearest = sign * ops.highest(sign * singles, beliefs.single_cell.shape[1])
        belief = nearest if belief is None else ops.log_mix(belief, nearest, own["exemplar"])
    return ops.log_mix(belief, ops.log(side(own["guess"])), own["lapse"])


def _gathered(ops: Ops, function: Callable[[Cells], Array], tables: tuple[Cells, ...], cell: Array | None) -> Array:
    if not tables:
        return 0.0
    values = ops.xp.concatenate([function(cells).T.reshape((-1,)) for cells in tables])
    return values if cell is None else values[cell]


def _at(theta: Theta, group: Array, trailing: int) -> Theta:
    """Each row's parameters, with ``trailing`` more axes of length 1."""
    index = (slice(None), *[None] * trailing)
    return {name: value[group][index] if getattr(value, "ndim", 0) else value for name, value in theta.items()}
