"""The same model in PyMC. It is PyTensor throughout, with no call into JAX, so PyMC's forked chains are safe."""

import math
from typing import Any

from bayes.maths.arrays import Ops
from bayes.maths.equations import scores
from bayes.model import priors
from bayes.model.binding import Binding
from bayes.model.generative import Dims, Problem, parameters

try:
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'PyMC is not installed. In a clone of blicket, run: pip install ".[pymc]"', name=error.name
    ) from None

PYTENSOR = Ops(pt, pt.gammaln, pt.sigmoid, pytensor.gradient.disconnected_grad)

# NumPyro's class: PyMC's class, and PyMC's names for NumPyro's arguments, in NumPyro's order.
TWINS = {
    "Beta": ("Beta", "alpha", "beta"),
    "Cauchy": ("Cauchy", "alpha", "beta"),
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


def to_pymc(binding: Binding, problem: Problem) -> "pm.Model":
    with pm.Model(coords=binding.effects.coords) as model:
        values = {name: _variable(name, priors.encode(problem.priors[name]), dims) for name, dims, _ in problem.sites}
        theta = parameters(PYTENSOR, problem, values, lambda name, x, dims: pm.Deterministic(name, x, dims=dims))
        theta = {name: pt.as_tensor(value, dtype="float64") for name, value in theta.items()}
        pm.Potential("response", (scores(PYTENSOR, theta, problem.likelihood) * problem.likelihood.counts).sum())
    return model


def _variable(name: str, prior: dict[str, Any], dims: Dims) -> Any:
    arguments = prior.get("arguments", {})
    if "Truncated" in prior.get("class", "") and "base_dist" in arguments:
        kind, inner = _twin(name, arguments["base_dist"])
        lower, upper = arguments.get("low"), arguments.get("high")
        return pm.Truncated(name, kind.dist(**inner), lower=lower, upper=upper, dims=dims or None)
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
            f"The prior of {name}, {priors.describe(prior)}, has no PyMC twin here. "
            f"Use one of {', '.join(TWINS)}, LogUniform or a truncated one."
        )
    kind, *names = TWINS[prior["class"]]
    values = (pt.as_tensor(value, dtype="float64") for value in prior["arguments"].values())
    return getattr(pm, kind), dict(zip(names, values, strict=True))
