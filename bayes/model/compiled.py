"""A model and its trials as pure JAX functions, for users' own larger models."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes.maths import equations
from bayes.maths.arrays import NEVER, Array
from bayes.maths.factored import JAX, log_likelihood
from bayes.messages import listed
from bayes.model.binding import Binding
from bayes.trials.trials import Trials

if TYPE_CHECKING:
    from bayes.model.model import GeneralizationModel


class CompiledModel:
    """What `GeneralizationModel.compile` returns.

    Both methods are pure, differentiable and jittable, in JAX's current precision. They take each parameter that is
    not fixed, or that has effects, as a scalar or as one value a trial. Priors and formulas play no part.
    """

    def __init__(self, model: "GeneralizationModel", trials: Trials) -> None:
        self._model, self._trials = model, trials
        self._shared = Binding(model, trials, np.zeros(len(trials), int))
        self._on_device: dict[tuple[object, ...], Any] = {}

    def p_yes(self, **values: Array) -> jax.Array:
        """P(yes) for each row of ``trials.to_frame()``."""
        theta, binding = self._theta(values)
        return _p_yes(theta, *self._tables("beliefs", binding, binding.tabulator.beliefs))

    def log_prob(self, **values: Array) -> jax.Array:
        """The log likelihood of all the responses: a scalar."""
        theta, binding = self._theta(values)
        return _log_prob(theta, self._tables("likelihood", binding, lambda: binding.likelihood))

    def __repr__(self) -> str:
        return f"CompiledModel({', '.join(self._model._varying)}) on {len(self._trials):,} trials"

    @cached_property
    def _separate(self) -> Binding:
        return Binding(self._model, self._trials, np.arange(len(self._trials)))

    def _theta(self, values: dict[str, Array]) -> tuple[dict[str, Array], Binding]:
        if set(values) != set(self._model._varying):
            raise ValueError(
                f"Pass exactly the model's free parameters, {listed(self._model._varying) or 'none'}; got "
                f"{listed(values) or 'none'}. To vary another, build the model with it set to 'infer'."
            )
        values = {name: jnp.asarray(value, dtype=float) for name, value in values.items()}
        for name, value in values.items():
            if value.shape not in ((), (len(self._trials),)):
                raise ValueError(f"{name} has shape {value.shape}. Give a scalar, or {len(self._trials):,} values.")
        by_trial = any(value.ndim for value in values.values())
        return self._model._fixed | values, self._separate if by_trial else self._shared

    def _tables(self, name: str, binding: Binding, build: Callable[[], Any]) -> Any:
        key = (name, binding is self._shared, jnp.result_type(float))
        if key not in self._on_device:
            with jax.ensure_compile_time_eval():
                self._on_device[key] = jax.tree.map(jnp.asarray, build())
        return self._on_device[key]


# Inside a user's jit the tables are constants, and the barrier stops XLA from spending minutes folding them.


@jax.jit
def _p_yes(theta: dict[str, Array], beliefs: Any, outcome: Array) -> jax.Array:
    return equations.p_yes(JAX, theta, jax.lax.optimization_barrier(beliefs))[outcome].clip(0, 1)


@jax.jit
def _log_prob(theta: dict[str, Array], likelihood: Any) -> jax.Array:
    total = log_likelihood(theta, jax.lax.optimization_barrier(likelihood))
    return jnp.where(total < NEVER / 2, -jnp.inf, total)
