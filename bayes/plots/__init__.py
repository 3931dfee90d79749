"""Figures. Each function returns a matplotlib Figure that pyplot does not track, and changes no global setting."""

from bayes.plots.checks import predictive
from bayes.plots.concepts import hypotheses
from bayes.plots.levels import classes, per_level, scatter
from bayes.plots.parameters import posterior, recovery
from bayes.plots.scores import comparison

__all__ = ["classes", "comparison", "hypotheses", "per_level", "posterior", "predictive", "recovery", "scatter"]
