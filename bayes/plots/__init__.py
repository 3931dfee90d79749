"""Figures. Each function returns a matplotlib Figure that pyplot does not track, and changes no global setting."""

from bayes.plots.checks import predictive
from bayes.plots.concepts import hypotheses
from bayes.plots.levels import classes, per_level, scatter
from bayes.plots.parameters import posterior, recovery
from bayes.plots.scores import comparison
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
