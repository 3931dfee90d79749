"""Figures. Each function returns a matplotlib Figure that pyplot does not track, and changes no global setting."""

import importlib
from typing import TYPE_CHECKING, Any

from bayes.plots.checks import predictive
from bayes.plots.concepts import hypotheses
from bayes.plots.levels import classes, per_level, scatter
from bayes.plots.parameters import posterior, recovery
from bayes.plots.scores import comparison

if TYPE_CHECKING:
    from bayes.plots.studies import arguments, gradients, number_game, weights

__all__ = [
    "arguments",
    "classes",
    "comparison",
    "gradients",
    "hypotheses",
    "number_game",
    "per_level",
    "posterior",
    "predictive",
    "recovery",
    "scatter",
    "weights",
]


def __getattr__(name: str) -> Any:
    """The figures of `studies` load on first use, since they alone need JAX."""
    if name in __all__:
        return getattr(importlib.import_module("bayes.plots.studies"), name)
    raise AttributeError(f"module 'bayes.plots' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
