"""NumPyro priors as plain data: to print them, to save them without pickle, and to hand them to PyMC."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import transforms

from bayes.core.correlations import Correlations


class Priors(dict[str, dist.Distribution]):
    """Priors by site. They compare and hash by value, so that JAX compiles once for all models with the same ones."""

    @cached_property
    def _key(self) -> str:
        texts = {name: repr(encode(prior)) for name, prior in self.items()}
        return repr({name: id(self[name]) if "'unsaved'" in text else text for name, text in texts.items()})

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Priors) and self._key == other._key


class UnsavedPrior(dist.Distribution):
    """In a loaded fit, this replaces a prior that the user wrote, of which only the name could be stored."""

    pytree_aux_fields = ("description",)
    support = dist.constraints.unit_interval  # Within every parameter's range.

    def __init__(self, description: str) -> None:
        self.description = description
        super().__init__()

    def sample(self, *_: Any, **__: Any) -> Any:
        raise ValueError(
            f"The prior {self.description} is not one of NumPyro's own, so it was not saved with the fit. "
            "To sample again, build the model with that prior."
        )

    log_prob = sample


def encode(value: Any) -> Any:
    """A prior as JSON data: its class's name and its arguments."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, list | tuple):
        return [encode(part) for part in value]
    if not isinstance(value, dist.Distribution | transforms.Transform):
        return np.asarray(value, dtype=float).tolist()
    if isinstance(value, dist.LKJ | Correlations):
        return {
            "class": "LKJ",
            "arguments": {"dimension": value.dimension, "concentration": encode(value.concentration)},
        }
    kind = type(value)
    if getattr(dist, kind.__name__, getattr(transforms, kind.__name__, None)) is kind:
        names = [name for name in inspect.signature(kind).parameters if name not in ("validate_args", "domain")]
        try:
            return {"class": kind.__name__, "arguments": {name: encode(getattr(value, name)) for name in names}}
        except (AttributeError, TypeError, NotImplementedError):
            pass
    return {"unsaved": getattr(value, "description", kind.__name__)}


def decode(data: Any) -> Any:
    """The inverse of `encode`. Only NumPyro's own distributions and transforms are ever built."""
    if "'unsaved'" in repr(data):
        return UnsavedPrior(describe(data))
    if isinstance(data, list):
        return [decode(part) for part in data] if any(isinstance(part, dict) for part in data) else np.array(data)
    if not isinstance(data, dict):
        return data
    kind = getattr(dist, data["class"], getattr(transforms, data["class"], None))
    if not (isinstance(kind, type) and issubclass(kind, dist.Distribution | transforms.Transform)):
        raise ValueError(f"This NumPyro has no distribution {data['class']!r}. Upgrade NumPyro.")
    return kind(**{name: decode(argument) for name, argument in data["arguments"].items()})


def describe(data: Any) -> str:
    """An encoded prior as one would type it."""
    if isinstance(data, dict):
        return data.get("unsaved") or f"{data['class']}({', '.join(map(describe, data['arguments'].values()))})"
    if isinstance(data, list):
        return f"[{', '.join(map(describe, data))}]"
    return f"{data:.3g}" if isinstance(data, float) else str(data)
