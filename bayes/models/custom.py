"""A model from a user's own function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import xarray as xr

from bayes.core.arrays import JAX, Array, Ops, Theta, at, double_precision
from bayes.core.families import FAMILY_PARAMETERS, FamilyName
from bayes.core.parameters import IDENTITY, Link, Parameter, Setting, checked_prior
from bayes.core.priors import UnsavedPrior
from bayes.core.protocol import Learner, Tables, is_sampling
from bayes.core.responses import RESPONSE_PARAMETERS, Beliefs
from bayes.core.specification import Specification
from bayes.messages import listed
from bayes.models.base import Model
from bayes.trials.trials import Trials, row_named

Believe = Callable[..., Any]
Function = Callable[[pd.DataFrame], Believe]

TRIED = 32  # draws from the priors at which a function is checked
ROUNDING = 1e-6
RESERVED = ("response", "chain", "draw", "trial", "answer", "class_share", "membership")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FunctionBeliefs(Beliefs):
    """The beliefs that a user's function gives. Every answer is an outcome of its own."""

    group: Array
    believe: Believe = field(metadata={"static": True})
    names: tuple[str, ...] = field(metadata={"static": True})

    def belief(self, ops: Ops, theta: Theta) -> Array:
        if ops is not JAX:
            with double_precision():
                return np.asarray(self.belief(JAX, theta))
        belief = self.unchecked(at({name: theta[name] for name in self.names}, self.group))
        nearest = jnp.where(belief < 0, 0.0, jnp.where(belief > 1, 1.0, belief))
        return jnp.where(jnp.abs(belief - nearest) <= ROUNDING, nearest, jnp.nan)

    def unchecked(self, theta: Theta) -> Array:
        return JAX.array(self.believe(**{name: JAX.array(value) for name, value in theta.items()}))


class FunctionTables(Tables):
    def __init__(self, trials: Trials, group: np.ndarray, believe: Believe, names: Sequence[str]) -> None:
        super().__init__(trials, group)
        self.function = FunctionBeliefs(group[trials.row_trial], believe, tuple(names))

    def beliefs(self) -> tuple[Beliefs, np.ndarray]:
        return self.function, np.arange(len(self.trials.answers))


class CustomLearner(Learner):
    name = "custom"
    holds_code = reads_conditions = True
    undefined = "the function's belief is not between 0 and 1 here. Bound it, as with jax.nn.sigmoid."

    def __init__(self, function: Function, settings: Mapping[str, Any], decision: str) -> None:
        if not callable(function):
            raise ValueError(f"The first argument is {function!r}. Give a function of the trials' rows.")
        if taken := [name for name in settings if name in RESERVED]:
            raise ValueError(f"A custom model has no argument {listed(taken)}, and no parameter may have that name.")
        self.whole_trials = self.by_threshold = is_sampling(decision)
        if self.by_threshold and "threshold" in settings:
            raise ValueError("Under decision='sample' the model draws its own threshold. Rename your parameter.")
        self.function, self.label = function, getattr(function, "__name__", type(function).__name__)
        self.options = {"decision": decision} if self.by_threshold else {}
        self.parameters = [_declared(name, setting) for name, setting in settings.items()]
        self.settings = {one.name: one.resolved(settings[one.name]) for one in self.parameters}

    def __str__(self) -> str:
        return f"from the function {self.label}" + ", decision='sample'" * self.by_threshold

    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        rows = trials.to_frame().drop(columns="response", errors="ignore")
        with double_precision():
            try:
                believe = self.function(rows)
            except (KeyError, AttributeError) as error:
                error.add_note(f"The rows have the columns {listed(rows, 20)}. predict takes others in conditions=.")
                raise
            self._check_arguments(believe)
            tables = FunctionTables(trials, group, believe, list(self.settings))
            self._check_beliefs(tables.function, trials)
            self._check_jax(tables.function, len(rows), by_answer=bool(group.any()), constant=constant)
        return tables

    def stored(self) -> dict[str, xr.Dataset]:
        return {"model": xr.Dataset(attrs={"function": self.label})}

    def columns_read(self, trials: Trials) -> list[str]:
        """Find the columns that the function needs: those without which it fails or gives other beliefs."""
        rows = trials.to_frame().drop(columns="response", errors="ignore")
        tried = {name: _tried(setting, seed)[:3] for seed, (name, setting) in enumerate(self.settings.items())}

        def beliefs(rows: pd.DataFrame) -> np.ndarray | None:
            try:
                believe = self.function(rows.copy())
                return np.array([believe(**{name: JAX.array(x[at]) for name, x in tried.items()}) for at in range(3)])
            except Exception:  # The user's own code may raise anything.
                return None

        with double_precision():
            if (whole := beliefs(rows)) is None:  # The fit was opened without its function.
                return list(rows)
            for name in list(rows):
                fewer = beliefs(rows.drop(columns=name))
                rows = rows.drop(columns=name) if fewer is not None and np.array_equal(fewer, whole) else rows
        return list(rows)

    def check_pymc(self) -> None:
        raise ValueError("A CustomModel's function is written in JAX, so it cannot go to PyMC. Use NumPyro.")

    def _check_arguments(self, believe: object) -> None:
        """Check that the user's function returned a function of exactly the model's parameters."""
        if not callable(believe):
            raise ValueError(
                f"{self.label} returned a {type(believe).__name__}. It must return a function from the parameters to "
                "the beliefs, as in: return lambda slope: jnp.exp(-slope * gap)."
            )
        wanted = inspect.signature(believe).parameters.values()
        named = [one for one in wanted if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
        if lacking := [one.name for one in named if one.default is one.empty and one.name not in self.settings]:
            if lacking[0] in [one.name for one in (*RESPONSE_PARAMETERS, *FAMILY_PARAMETERS)]:
                raise ValueError(
                    f"{lacking[0]} is applied after the belief. Leave it out of {self.label}, or rename it."
                )
            raise ValueError(
                f"{self.label}'s parameter {listed(lacking)} has no prior. Give the model one or a number, as in "
                f"{lacking[0]}=dist.Normal(0, 1)."
            )
        if len(named) == len(wanted) and (
            extra := [name for name in self.settings if name not in {x.name for x in named}]
        ):
            raise ValueError(
                f"{self.label} takes no parameter {listed(extra)}. It takes {listed(x.name for x in named)}."
            )

    def _check_beliefs(self, beliefs: FunctionBeliefs, trials: Trials) -> None:
        """Check at several draws from the priors that there is one belief per row, from 0 to 1."""
        tried = {name: _tried(setting, seed) for seed, (name, setting) in enumerate(self.settings.items())}
        for draw in range(TRIED if any(np.ptp(values) for values in tried.values()) else 1):
            theta = {name: values[draw] for name, values in tried.items()}
            belief = np.asarray(beliefs.unchecked(theta))
            if belief.shape != (len(trials.answers),):
                raise ValueError(
                    f"{self.label}'s beliefs have the shape {belief.shape}. They must have one value for each of the "
                    f"{len(trials.answers):,} rows."
                )
            if (bad := ~(np.abs(belief - 0.5) <= 0.5 + ROUNDING)).any():
                values = ", ".join(f"{name}={value:.3g}" for name, value in theta.items())
                raise ValueError(
                    f"{row_named(trials, bad.argmax())}: {self.label}({values}) gives the belief {belief[bad][0]:.3g}. "
                    "A belief lies between 0 and 1: bound it, as with jax.nn.sigmoid, or narrow the priors."
                )

    def _check_jax(self, beliefs: FunctionBeliefs, n_rows: int, by_answer: bool, constant: Mapping[str, float]) -> None:
        """Check that JAX can trace the function, and that its gradient is finite."""
        theta = {one.name: np.asarray(one.default) for one in self.parameters}
        if not (
            moving := {
                name: np.full(n_rows, x) if by_answer else x for name, x in theta.items() if name not in constant
            }
        ):
            return
        try:
            shape = jax.eval_shape(beliefs.unchecked, theta | moving).shape
            gradients = jax.grad(lambda moved: beliefs.unchecked(theta | moved).sum())(moving)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise ValueError(
                f"JAX cannot trace {self.label} ({type(error).__name__}). Where a parameter enters, use jax.numpy in "
                "place of NumPy and math, and jnp.where in place of if."
            ) from error
        if shape != (n_rows,):
            raise ValueError(f"With parameters by row, {self.label}'s beliefs have the shape {shape}.")
        if rough := [name for name, gradient in gradients.items() if not np.isfinite(gradient).all()]:
            raise ValueError(
                f"{self.label} has no finite gradient by {listed(rough)}. A power, root or log of exactly 0 is the "
                "usual cause: replace those zeros with jnp.where before taking it."
            )


def _tried(setting: float | dist.Distribution, seed: int) -> np.ndarray:
    """The values of one parameter at which the function is checked."""
    if isinstance(setting, float | UnsavedPrior):
        return np.full(TRIED, setting if isinstance(setting, float) else 0.5)
    return np.asarray(setting.sample(jax.random.key(seed), (TRIED,)), float)


def _declared(name: str, setting: Any) -> Parameter:
    """Declare a user's parameter. Its link follows from its prior's support, and its default is the prior's median."""
    meaning = "a parameter of the user's function"
    if isinstance(setting, UnsavedPrior):
        return Parameter(name, 0.5, None, IDENTITY, meaning)
    if not isinstance(setting, dist.Distribution):
        return Parameter(
            name, float(Parameter(name, 0.0, None, IDENTITY, meaning).resolved(setting)), None, IDENTITY, meaning
        )
    prior = checked_prior(name, setting, IDENTITY)
    return Parameter(name, float(np.median(_tried(prior, 0))), None, Link.of(prior), meaning)


class CustomModel(Model):
    """Your own model of what a learner believes. It gets lapses, ratings, effects and the whole workflow.

    Parameters
    ----------
    function
        It is called once for each set of trials, with `Trials.to_frame` less ``response``. It returns a function,
        written in ``jax.numpy``, from the parameters to the belief in each row's query, from 0 to 1. A parameter
        arrives as a scalar, or where it has effects as one value per row.
    decision
        As for `SimilarityModel`.
    lapse, guess, exponent, family, scale, precision, ends, effects, effect_priors, classes, by_class
        As for `GeneralizationModel`.
    **parameters
        A number or a NumPyro prior for each of the function's parameters. Effects act on the scale that the prior's
        support implies: the log if it is bounded on one side, the logit if on both, and else the value itself.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> import bayes
    >>> def closeness(rows):
    ...     gap = (rows["query"].astype(float) - rows["examples"].astype(float)).abs().to_numpy()
    ...     return lambda slope: jnp.exp(-slope * gap)
    >>> bayes.CustomModel(closeness, slope=0.5).predict([10], [10, 12]).round(2).values.tolist()
    [1.0, 0.37]
    """

    def __init__(
        self,
        function: Function,
        *,
        lapse: Setting = "default",
        guess: Setting = "default",
        exponent: Setting = "default",
        decision: Literal["average", "sample"] = "average",
        family: FamilyName = "binary",
        scale: Sequence[float] | None = None,
        precision: Setting | None = None,
        ends: Setting | None = None,
        effects: Mapping[str, str] | None = None,
        effect_priors: Mapping[str, dist.Distribution] | None = None,
        classes: int = 1,
        by_class: str | Sequence[str] | None = None,
        **parameters: float | dist.Distribution,
    ) -> None:
        learner = CustomLearner(function, parameters, decision)
        settings = {"lapse": lapse, "guess": guess, "exponent": exponent, "precision": precision, "ends": ends}
        spec = Specification(learner, settings | parameters, family, scale, effects, effect_priors, classes, by_class)
        super().__init__(spec, {"function": function})
