"""blicket, and what a user would write instead. Each is set up from a workload and gives a function of a point.

The function returns the log likelihood and its gradient, in single precision. Noise is fixed where the point lacks it.
"""

import runpy
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.infer.util import log_density

from bayes.core.bound import BoundModel
from experiments.speed.workload import TRUTH, Dense, Workload

Point = dict[str, np.float32]
Gradient = Callable[[Point], Any]


def _differentiated(log_likelihood: Callable[[Point, Any], Any], data: Any) -> Gradient:
    function, data = jax.jit(jax.value_and_grad(log_likelihood)), jax.device_put(data)
    return lambda point: jax.block_until_ready(function(point, data))


def blicket(workload: Workload, names: list[str]) -> Gradient:
    model = workload.model(**dict.fromkeys(names, "infer"))
    likelihood = BoundModel(model, workload.trials).likelihood
    return _differentiated(lambda point, data: data.total(model.spec.fixed | point), likelihood)


def _inside(point: Any, data: Dense) -> Any:
    noise = point.get("noise", np.float32(TRUTH["noise"]))
    return (1 - noise) * data.mass + noise * data.size / data.size.max()


def _answers(xp: Any, belief: Any, data: Dense) -> Any:
    """The log likelihood of the answers, given the beliefs as (trial, query)."""
    p = np.float32(1 - TRUTH["lapse"]) * belief + np.float32(TRUTH["lapse"] / 2)
    return (data.yeses * xp.log(p) + data.noes * xp.log1p(-p)).sum()


def _direct(xp: Any, softmax: Callable[..., Any], point: Any, data: Dense) -> Any:
    """The log likelihood as one would write it with dense arrays, in JAX or PyTensor."""
    inside = _inside(point, data)
    evidence = xp.log(inside / data.size)[data.examples].sum(1)
    posterior = softmax(evidence + (xp.log(data.n_nodes * data.size) - data.size / point["sigma"]), axis=1)
    return _answers(xp, xp.take_along_axis(posterior @ inside.T, data.queries, axis=1), data)


def direct_numpyro(workload: Workload, names: list[str]) -> Gradient:
    def model(data: Dense) -> None:
        flat = numpyro.distributions.ImproperUniform(numpyro.distributions.constraints.positive, (), ())
        numpyro.factor(
            "response", _direct(jnp, jax.nn.softmax, {name: numpyro.sample(name, flat) for name in names}, data)
        )

    return _differentiated(lambda point, data: log_density(model, (data,), {}, point)[0], workload.dense())


def direct_pymc(workload: Workload, names: list[str]) -> Gradient:
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    data = jax.tree.map(pt.as_tensor, workload.dense())
    with pytensor.config.change_flags(floatX="float32"), pm.Model() as model:
        pm.Potential("response", _direct(pt, pt.special.softmax, {name: pm.Flat(name) for name in names}, data))
    compiled: list[Any] = []

    def gradient(point: Point) -> Any:
        if not compiled:
            with pytensor.config.change_flags(floatX="float32"):
                compiled.append(model.compile_fn([model.logp(), model.dlogp()], inputs=model.value_vars))
        value, derivatives = compiled[0](point)
        return value, dict(zip(names, derivatives, strict=True))

    return gradient


def memo_lang(workload: Workload, names: list[str]) -> Gradient:
    data = workload.dense()
    domains = zip(("Trial", "Query", "Hypothesis"), (*data.queries.shape, len(data.size)), strict=True)
    source = Path(__file__).parent / "data" / "learner.memo"
    belief = runpy.run_path(str(source), {name: jnp.arange(n) for name, n in domains})["belief"]

    def log_likelihood(point: Point, data: Dense) -> Any:
        inside = _inside(point, data)
        score = (
            jnp.log(inside / data.size)[data.examples].sum(1)
            + jnp.log(data.n_nodes * data.size)
            - data.size / point["sigma"]
        )
        return _answers(jnp, belief(jnp.exp(score - score.max(axis=1, keepdims=True)), inside, data.queries), data)

    return _differentiated(log_likelihood, data)


def available() -> dict[str, Callable[[Workload, list[str]], Gradient]]:
    optional = {"PyMC": ("pymc", direct_pymc), "memo": ("memo", memo_lang)}
    installed = {name: contender for name, (module, contender) in optional.items() if find_spec(module)}
    return {"blicket": blicket, "NumPyro": direct_numpyro, **installed}
