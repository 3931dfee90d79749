"""A model, resolved: its learner, each parameter's fixed value or prior, its family and its effects."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import numpyro.distributions as dist
import pandas as pd

from bayes.core import priors
from bayes.core.arrays import Theta
from bayes.core.effects.formulas import parse
from bayes.core.families import ENDS, FAMILY_PARAMETERS, Choice, Mean, choose_family
from bayes.core.protocol import Learner
from bayes.core.responses import GUESS, RESPONSE_PARAMETERS
from bayes.limits import MAX_CLASSES, whole_number
from bayes.messages import listed, suggest


class Specification:
    """A model's checked arguments. ``settings`` holds what the user passed, and the rest take their defaults."""

    def __init__(
        self,
        learner: Learner,
        settings: Mapping[str, Any],
        family: str,
        scale: Sequence[float] | None,
        effects: Mapping[str, str] | None,
        effect_priors: Mapping[str, dist.Distribution] | None,
        classes: int,
        by_class: str | Sequence[str] | None,
    ) -> None:
        self.learner, self.family, self.scale = (
            learner,
            choose_family(family, scale),
            None if scale is None else tuple(scale),
        )
        self.effects, self.effect_priors = dict(effects or {}), dict(effect_priors or {})
        for one in FAMILY_PARAMETERS:
            if one.name not in [own.name for own in self.family.parameters] and settings.get(one.name) is not None:
                uses = "continuous ratings" if one is ENDS else "ratings and means"
                raise ValueError(f"{one.name} is for {uses}. Leave it out.")
        declared = (*learner.parameters, *RESPONSE_PARAMETERS, *self.family.parameters)
        self.parameters = {one.name: one for one in declared}
        optional = [one.name for one in self.family.parameters if settings.get(one.name) is None]
        self.unstated = [
            name for name in self.parameters if name in optional or _is_default(settings.get(name, "default"))
        ]
        # An effect is measured from its parameter's value, so a value that nobody chose would decide the effect.
        inferred = [*self.effects, *(one.name for one in self.family.parameters)]
        given = {**settings} | {
            name: "infer" if name in inferred else self.parameters[name].default for name in self.unstated
        }
        self.settings = {name: one.resolved(given[name]) for name, one in self.parameters.items()}
        for name, formula in self.effects.items():
            if name not in self.settings:
                raise ValueError(f"effects names {name!r}, which is not a parameter. {suggest(name, self.settings)}")
            if self.fixed.get(name) in (self.parameters[name].link.low, self.parameters[name].link.high):
                raise ValueError(f"{name} is fixed at {self.fixed[name]:g}, where no effect can move it. Infer it.")
            if any(block.factors for block in parse(name, formula)) and classes != 1:
                raise ValueError(
                    f"classes={classes} and the term with a bar on {name} both describe how people differ. Keep one."
                )
        self._divide(classes, [by_class] if isinstance(by_class, str) else by_class)
        self.left_out = {
            one.name: one.default for one in declared if one.optional and self.constant.get(one.name) == one.default
        }
        self.settings = {name: setting for name, setting in self.settings.items() if name not in self.left_out}
        if "exponent" in self.settings and learner.whole_trials and not learner.by_threshold:
            raise ValueError("exponent is for decision='average'. Leave it at 1 under decision='sample'.")
        if isinstance(self.family, Choice) and learner.by_threshold:
            raise ValueError("A choice is a trial's one answer, so nothing goes together with it. Leave out decision.")
        if isinstance(self.family, Choice) and self.constant.get("guess") != GUESS.default:
            raise ValueError(
                "guess has no part in a choice, where a lapse makes every option equally likely. Leave it out."
            )
        if isinstance(self.family, Mean) and (learner.whole_trials or self.by_class):
            raise ValueError(
                "Group means are averages over people and over what each of them samples. With family='mean', leave "
                "out classes and decision='sample'."
            )
        # A choice is a trial's one response, so there is nothing to score together with it.
        self.whole_trials = learner.whole_trials and not isinstance(self.family, Choice)

    def _divide(self, classes: int, by_class: Sequence[str] | None) -> None:
        """Check the number of classes, and work out which parameters differ between them."""
        if (classes := whole_number("classes", classes, 1)) > MAX_CLASSES:
            raise ValueError(f"classes is {classes}. Give a whole number from 1 to {MAX_CLASSES}.")
        self.classes, self._listed = classes, None if by_class is None else list(by_class)
        if held := [name for name in by_class or () if name not in self.free]:
            raise ValueError(f"by_class names {listed(held)}, which is not inferred. {suggest(held[0], self.free)}")
        self.by_class = [name for name in self.free if classes > 1 and (by_class is None or name in by_class)]
        if classes > 1 and not self.by_class:
            raise ValueError(
                f"With classes={classes}, some parameter must differ by class. Infer one, or set classes=1."
            )

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that were given a number. For one with effects, that is its value at the reference level."""
        return {name: value for name, value in self.settings.items() if isinstance(value, float)}

    @property
    def free(self) -> dict[str, dist.Distribution]:
        return {name: value for name, value in self.settings.items() if not isinstance(value, float)}

    @property
    def constant(self) -> dict[str, float]:
        """The fixed parameters without effects, which have the same value on every trial."""
        return {name: value for name, value in self.fixed.items() if name not in self.effects}

    @property
    def varying(self) -> list[str]:
        return [name for name in self.settings if name not in self.constant]

    @property
    def arguments(self) -> dict[str, Any]:
        """What the model's constructor takes, beside the learner's data."""
        family = {"family": self.family.name, "scale": self.scale}
        effects: dict[str, Any] = {"effects": self.effects, "effect_priors": self.effect_priors}
        effects |= {"classes": self.classes, "by_class": self._listed}
        return {**dict.fromkeys(self.learner.absent), **self.settings, **self.learner.options, **family, **effects}

    def all_fixed(self, method: str, responses: bool = True) -> Theta:
        """The parameters' values, for a ``method`` that needs them all fixed.

        A method that involves no ``responses`` does not need the family's own parameters.
        """
        idle = [one.name for one in self.family.parameters if not responses]
        if varying := [name for name in self.varying if name not in idle]:
            raise ValueError(
                f"{method} needs every parameter fixed and no effects, and {listed(varying)} is not. Give "
                f"numbers, as in model.replace({varying[0]}=0.5), or fit the model and use the fit."
            )
        return {name: np.asarray(value) for name, value in self.fixed.items()}

    def described(self) -> pd.Series:
        """Each parameter's value or prior, written as one would type it."""
        lines = dict.fromkeys(self.learner.absent, "= None")
        for name, setting in (self.settings | self.effect_priors).items():
            line = f"= {setting:g}" if name in self.fixed else f"~ {priors.describe(priors.encode(setting))}"
            line += f", in {self.classes} classes" * (name in self.by_class)
            lines[name] = line + (f", by {self.effects[name]}" if name in self.effects else "")
        return pd.Series(lines)


def _is_default(setting: object) -> bool:
    return isinstance(setting, str) and setting == "default"


@runtime_checkable
class Model(Protocol):
    """All that inference and the workflow know of a model."""

    spec: Specification

    def replace(self, **changes: Any) -> Self: ...
