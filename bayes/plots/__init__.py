"""Figures, drawn with seaborn.

Each function returns a matplotlib Figure that pyplot does not track, and changes no global setting. A figure is about
as wide as a journal's column. To make it part of your own figure, pass ``ax``: an Axes, or for a figure of several
panels a SubFigure.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayes.plots.checks import predictive as predictive
    from bayes.plots.chosen_trials import design as design
    from bayes.plots.chosen_trials import information as information
    from bayes.plots.concepts import hypotheses as hypotheses
    from bayes.plots.learning import hypotheses_by_step as hypotheses_by_step
    from bayes.plots.learning import learning_curves as learning_curves
    from bayes.plots.levels import classes as classes
    from bayes.plots.levels import per_level as per_level
    from bayes.plots.levels import scatter as scatter
    from bayes.plots.parameters import posterior as posterior
    from bayes.plots.parameters import recovery as recovery
    from bayes.plots.parameters import weights as weights
    from bayes.plots.power_curve import power as power
    from bayes.plots.scores import comparison as comparison
    from bayes.plots.stimuli import arguments as arguments
    from bayes.plots.stimuli import gradients as gradients
    from bayes.plots.stimuli import number_game as number_game

_HOMES = {
    "arguments": "stimuli",
    "classes": "levels",
    "comparison": "scores",
    "design": "chosen_trials",
    "gradients": "stimuli",
    "hypotheses": "concepts",
    "hypotheses_by_step": "learning",
    "information": "chosen_trials",
    "learning_curves": "learning",
    "number_game": "stimuli",
    "per_level": "levels",
    "posterior": "parameters",
    "power": "power_curve",
    "predictive": "checks",
    "recovery": "parameters",
    "scatter": "levels",
    "weights": "parameters",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import a figure's module, and seaborn with it, when the figure is first asked for."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"bayes.plots.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'bayes.plots' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
