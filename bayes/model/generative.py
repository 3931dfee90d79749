"""The generative model. The likelihood's equations are in `bayes.maths.equations`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import jax
import numpyro
import numpyro.distributions as dist

from bayes.fast.tables import Likelihood
from bayes.maths.arrays import Array, Ops
from bayes.maths.equations import Theta
from bayes.maths.factored import JAX, log_likelihood
from bayes.model.effects import Term
from bayes.model.parameters import shifted

Dims = tuple[str, ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """A model and its data as one JAX value, so that problems of the same shape share compiled code."""

    fixed: dict[str, Array]
    priors: dict[str, dist.Distribution]
    terms: tuple[Term, ...]
    likelihood: Likelihood
    # Each sample site's name, dims and shape.
    sites: tuple[tuple[str, Dims, tuple[int, ...]], ...] = field(metadata={"static": True})


def generalization(problem: Problem) -> None:
    """The NumPyro model: parameters from their priors, then the responses."""
    values = {
        name: numpyro.sample(name, problem.priors[name].expand(shape).to_event()) for name, _, shape in problem.sites
    }
    theta = parameters(JAX, problem, values, lambda name, value, _: numpyro.deterministic(name, value))
    numpyro.factor("response", log_likelihood(theta, problem.likelihood))


def parameters(
    ops: Ops,
    problem: Problem,
    values: Mapping[str, Array],
    record: Callable[[str, Array, Dims], Array] = lambda name, value, dims: value,
) -> Theta:
    """The parameters, given the sample sites' values. One with effects gets a value for each group of trials."""
    theta = {**problem.fixed, **values}
    shifts: dict[str, Array] = {}
    for term in problem.terms:
        if term.level_dim is None:
            effect = theta.pop(term.name)
        else:
            # Non-centred: each participant's effect is sd · z, with z standard normal.
            scaled = theta.pop(f"{term.name}_sd") * theta.pop(f"{term.name}_z")
            effect = record(term.name, scaled, (term.level_dim, *term.contrast_dims))[term.level]
        shift = (term.columns * effect).sum(axis=1) if term.contrast_dims else term.columns[:, 0] * effect
        shifts[term.parameter] = shifts.get(term.parameter, 0.0) + shift
    return theta | {name: shifted(ops, name, theta[name], shift) for name, shift in shifts.items()}
