"""A bound model in PyMC. It is PyTensor throughout, with no call into JAX, so PyMC's forked chains are safe."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bayes.core import correlations, priors
from bayes.core.arrays import NUMPY, Array, Ops, Step, Theta, at
from bayes.core.bound import BoundModel
from bayes.core.population import Dims
from bayes.core.posterior import Posterior
from bayes.core.programs.response import ResponseSite

try:
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pymc.distributions.dist_math import normal_lcdf
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'PyMC is not installed. In a clone of blicket, run: pip install ".[pymc]"', name=error.name
    ) from None


def _scan(step: Step, shared: Theta, state: list[Array], inputs: Sequence[Array]) -> Array:
    def once(*values: Any) -> list[Any]:
        rows, before = values[: len(inputs)], list(values[len(inputs) :][: len(state)])
        after: Any
        after, result = step(dict(zip(shared, values[len(rows) + len(state) :], strict=True)), before, *rows)
        return [*(pt.specify_shape(new, old.type.shape) for new, old in zip(after, before, strict=True)), result]

    starts = [*(pt.as_tensor(np.asarray(x)) for x in state), None]
    # Newer versions of PyTensor return the results without a dict of updates, and those between warn of that.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        found: Any = pytensor.scan(once, [pt.as_tensor(x) for x in inputs], starts, list(shared.values()))
    return (found[0] if isinstance(found, tuple) else found)[-1]


PYTENSOR = Ops(
    pt,
    partial(pt.as_tensor, dtype="float64"),
    pt.gammaln,
    pt.sigmoid,
    partial(normal_lcdf, 0.0, 1.0),
    pytensor.gradient.disconnected_grad,
    scan=_scan,
)

# For each NumPyro distribution: PyMC's equivalent, and its names for the arguments in NumPyro's order.
TWINS = {
    "Beta": ("Beta", "alpha", "beta"),
    "Cauchy": ("Cauchy", "alpha", "beta"),
    "Dirichlet": ("Dirichlet", "a"),
    "Exponential": ("Exponential", "lam"),
    "Gamma": ("Gamma", "alpha", "beta"),
    "HalfCauchy": ("HalfCauchy", "beta"),
    "HalfNormal": ("HalfNormal", "sigma"),
    "InverseGamma": ("InverseGamma", "alpha", "beta"),
    "Kumaraswamy": ("Kumaraswamy", "a", "b"),
    "Laplace": ("Laplace", "mu", "b"),
    "Logistic": ("Logistic", "mu", "s"),
    "LogNormal": ("LogNormal", "mu", "sigma"),
    "Normal": ("Normal", "mu", "sigma"),
    "StudentT": ("StudentT", "nu", "mu", "sigma"),
    "Uniform": ("Uniform", "lower", "upper"),
    "Weibull": ("Weibull", "beta", "alpha"),
}


def to_pymc(bound: BoundModel, observed: bool, explicit: bool) -> "pm.Model":
    site = ResponseSite(bound, observed)
    with pm.Model(coords=bound.coords) as model:
        theta = _parameters(bound)
        if explicit:
            theta = site.each_trials(theta, lambda shares, n: pm.Categorical("membership", shares, shape=n))
            bound.spec.learner.generative_model(bound.trials, bound.constant)(_PyMC(site, theta), theta)
            return model

        def logp(theta: Theta, value: Any) -> Array:
            if isinstance(value, pt.TensorConstant) and np.array_equal(value.data, site.observed):  # type: ignore[arg-type]
                return site.observed_by_trial(PYTENSOR, theta)
            return site.by_trial(PYTENSOR, theta, value)

        _response("response", site, theta, logp, bound.simulate)
    return model


def for_sampling(bound: BoundModel, posterior: Posterior) -> "pm.Model":
    """The model that `fit` samples. Its likelihood is one potential, since ``posterior`` may omit some trials."""
    with pm.Model(coords=bound.coords) as model:
        pm.Potential("response", posterior.total(PYTENSOR, _parameters(bound)))
    return model


def _parameters(bound: BoundModel) -> Theta:
    population = bound.population
    values = {
        site.name: _variable(site.name, priors.encode(population.priors[site.name]), site.dims)
        for site in population.sites
    }
    return population.theta(PYTENSOR, values, lambda name, value, dims: pm.Deterministic(name, value, dims=dims))


class _PyMC:
    """The `Backend` that runs a generative model in PyMC."""

    ops = PYTENSOR

    def __init__(self, site: ResponseSite, theta: Theta) -> None:
        self.site, self.theta = site, theta

    def categorical(self, name: str, probabilities: Array) -> Array:
        return pm.Categorical(name, probabilities, shape=len(self.site.bound.trials))

    def bernoulli(self, name: str, probability: Array) -> Array:
        return pm.Bernoulli(name, probability, shape=len(self.site.bound.trials))

    def uniform(self, name: str) -> Array:
        return pm.Uniform(name, shape=len(self.site.bound.trials))

    def respond(self, name: str, belief: Array) -> None:
        site = self.site
        _response(
            name,
            site,
            {**at(self.theta, site.bound.trials.row_trial), "": belief},  # No parameter has this name.
            lambda own, value: site.by_answer(PYTENSOR, own, own[""], value),
            lambda own, rng: site.draw(own, site.p_yes(NUMPY, own, own[""]), rng),
        )


def _response(
    name: str,
    site: ResponseSite,
    theta: Theta,
    logp: Callable[[Theta, Array], Array],
    draw: Callable[[Theta, np.random.Generator], np.ndarray],
) -> None:
    """Add the responses as one variable. The distribution's first argument only tells PyMC how many there are."""
    ranks = {key: value.ndim for key, value in theta.items()}
    axes = [f"({','.join(f'axis{at}_{axis}' for axis in range(rank))})" for at, rank in enumerate(ranks.values())]
    n_answers = len(site.bound.trials.answers)

    def random(_: np.ndarray, *values: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        own = {key: np.reshape(x, x.shape[x.ndim - ranks[key] :]) for key, x in zip(ranks, values, strict=True)}
        shape = () if size is None else tuple(size)
        return np.reshape([draw(own, rng) for _ in range(math.prod(shape))], (*shape, n_answers))

    pm.CustomDist(
        name,
        np.zeros(n_answers),
        *theta.values(),
        logp=lambda value, _, *values: logp(dict(zip(ranks, values, strict=True)), value),
        random=random,
        signature=",".join(["(answer)", *axes]) + "->(answer)",
        dtype=np.dtype(site.dtype).name,
        observed=site.observed,
    )


def _variable(name: str, prior: dict[str, Any], dims: Dims) -> Any:
    """Add a PyMC variable whose prior equals an encoded NumPyro prior."""
    arguments = prior.get("arguments", {})
    if "Truncated" in prior.get("class", "") and "base_dist" in arguments:
        kind, inner = _twin(name, arguments["base_dist"])
        lower, upper = arguments.get("low"), arguments.get("high")
        return pm.Truncated(name, kind.dist(**inner), lower=lower, upper=upper, dims=dims or None)
    if prior.get("class") == "LKJ":
        shapes = correlations.beta_shapes(k := arguments["dimension"], arguments["concentration"])
        partials = 2 * pm.Beta(f"{name}_partial", shapes, shapes) - 1
        return pm.Deterministic(name, correlations.from_partials(PYTENSOR, partials, k), dims=dims)
    if prior.get("class") == "LogUniform":
        low, high = arguments["low"], arguments["high"]
        variable = pm.Uniform(name, low, high, dims=dims or None)
        pm.Potential(f"{name}_prior", (math.log((high - low) / math.log(high / low)) - pt.log(variable)).sum())
        return variable
    kind, arguments = _twin(name, prior)
    return kind(name, **arguments, dims=dims or None)


def _twin(name: str, prior: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if prior.get("class") not in TWINS:
        raise ValueError(
            f"The prior of {name}, {priors.describe(prior)}, has no known equivalent in PyMC. "
            f"Use one of {', '.join(TWINS)}, LogUniform or a truncated one."
        )
    kind, *names = TWINS[prior["class"]]
    values = (pt.as_tensor(value, dtype="float64") for value in prior["arguments"].values())
    return getattr(pm, kind), dict(zip(names, values, strict=True))
