"""A model and its trials as pure JAX functions, for users' own larger models."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import JAX, NEVER, Array, Theta
from bayes.core.bound import BoundModel
from bayes.core.responses import Beliefs, Likelihood
from bayes.core.specification import Model
from bayes.messages import listed
from bayes.trials.trials import Trials


class CompiledModel:
    """What a model's ``compile`` returns.

    Both methods are pure, differentiable and jittable, in JAX's current precision. They take each parameter that is
    not fixed, or that has effects, as a scalar or as one value per trial. Priors and formulas play no part.
    """

    def __init__(self, model: Model, trials: Trials) -> None:
        self._model, self._trials = model, trials
        self._shared = BoundModel(model, trials, group=np.zeros(len(trials), int))
        self._on_device: dict[tuple[object, ...], Any] = {}
        _ = self._shared.tables  # Unknown labels are refused here.

    def p_yes(self, **values: Array) -> jax.Array:
        """P(yes) for each row of ``trials.to_frame()``.

        Parameters
        ----------
        **values
            Each parameter that is not fixed, as a scalar or as one value per trial.

        Returns
        -------
        jax.Array

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.compile(fit.trials).p_yes(sigma=3.0, lapse=0.1).shape
        (600,)
        """
        theta, bound = self._theta(values)
        return _p_yes(theta, *self._tables("beliefs", bound, lambda: bound.tables.beliefs()))

    def log_prob(self, **values: Array) -> jax.Array:
        """The log likelihood of all the responses: a scalar.

        Parameters
        ----------
        **values
            Each parameter that is not fixed, as a scalar or as one value per trial.

        Returns
        -------
        jax.Array

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.compile(fit.trials).log_prob(sigma=3.0, lapse=0.1).shape
        ()
        """
        theta, bound = self._theta(values)
        return _log_prob(theta, self._tables("likelihood", bound, lambda: bound.likelihood))

    def __repr__(self) -> str:
        return f"CompiledModel({', '.join(self._model.spec.varying)}) on {len(self._trials):,} trials"

    @cached_property
    def _separate(self) -> BoundModel:
        return BoundModel(self._model, self._trials, group=np.arange(len(self._trials)))

    def _theta(self, values: dict[str, Array]) -> tuple[Theta, BoundModel]:
        """Check the user's values, and return all the parameters with the bound model that suits their shapes."""
        if set(values) != set(self._model.spec.varying):
            raise ValueError(
                f"Pass exactly the model's free parameters, {listed(self._model.spec.varying) or 'none'}; got "
                f"{listed(values) or 'none'}. To vary another, build the model with it set to 'infer'."
            )
        values = {name: jnp.asarray(value, dtype=float) for name, value in values.items()}
        for name, value in values.items():
            if value.shape not in ((), (len(self._trials),)):
                raise ValueError(f"{name} has shape {value.shape}. Give a scalar, or {len(self._trials):,} values.")
        by_trial = any(value.ndim for value in values.values())
        fixed = {name: JAX.array(value) for name, value in self._model.spec.fixed.items()}
        return fixed | values, self._separate if by_trial else self._shared

    def _tables(self, name: str, bound: BoundModel, build: Callable[[], Any]) -> Any:
        """Build a table once for each precision, outside any trace of the user's that is under way."""
        key = (name, bound is self._shared, jnp.result_type(float))
        if key not in self._on_device:
            with jax.ensure_compile_time_eval():
                self._on_device[key] = jax.tree.map(jnp.asarray, build())
        return self._on_device[key]


# Inside a user's jit the tables are constants, and the barrier stops XLA from spending minutes folding them.


@jax.jit
def _p_yes(theta: Theta, beliefs: Beliefs, outcome: Array) -> jax.Array:
    return jax.lax.optimization_barrier(beliefs).p_yes(JAX, theta)[outcome].clip(0, 1)


@jax.jit
def _log_prob(theta: Theta, likelihood: Likelihood) -> jax.Array:
    total = jax.lax.optimization_barrier(likelihood).total(theta)
    return jnp.where(total < NEVER / 2, -jnp.inf, total)
