"""Bayesian generalization from examples: hypothesis spaces, trials, the model, fitting and comparison.

Names load on first use, so that reading a taxonomy or trials does not start JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import bayes.plots as plots
    from bayes.inference.fit import Fit
    from bayes.inference.saving import load_fit
    from bayes.model.model import GeneralizationModel
    from bayes.spaces.clusters import cluster_hypotheses
    from bayes.spaces.items import read_items
    from bayes.spaces.percepts import read_percepts, write_percepts
    from bayes.spaces.space import HypothesisSpace
    from bayes.spaces.taxonomy import Taxonomy
    from bayes.trials.reader import read_trials
    from bayes.trials.trials import Trials
    from bayes.workflow.comparison import compare
    from bayes.workflow.recovery import recover
    from bayes.workflow.sweeps import sweep

__all__ = [
    "Fit",
    "GeneralizationModel",
    "HypothesisSpace",
    "Taxonomy",
    "Trials",
    "cluster_hypotheses",
    "compare",
    "load_fit",
    "plots",
    "read_items",
    "read_percepts",
    "read_trials",
    "recover",
    "sweep",
    "write_percepts",
]

_HOMES = {
    "Fit": "inference.fit",
    "GeneralizationModel": "model.model",
    "HypothesisSpace": "spaces.space",
    "Taxonomy": "spaces.taxonomy",
    "Trials": "trials.trials",
    "cluster_hypotheses": "spaces.clusters",
    "compare": "workflow.comparison",
    "load_fit": "inference.saving",
    "read_items": "spaces.items",
    "read_percepts": "spaces.percepts",
    "read_trials": "trials.reader",
    "recover": "workflow.recovery",
    "sweep": "workflow.sweeps",
    "write_percepts": "spaces.percepts",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return importlib.import_module("bayes.plots")
    if name in _HOMES:
        return getattr(importlib.import_module(f"bayes.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'bayes' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
