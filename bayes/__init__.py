"""Bayesian generalization from examples: hypothesis spaces, trials, models, fitting and comparison.

Names load on first use, so that reading a taxonomy or trials does not start JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import bayes.plots as plots
    from bayes.inference.fit import Fit
    from bayes.models.custom import CustomModel
    from bayes.models.example import example_fit
    from bayes.models.generalization.model import GeneralizationModel
    from bayes.models.learning.alcove import AlcoveModel
    from bayes.models.learning.model import LearningModel
    from bayes.models.loading import load_fit
    from bayes.models.similarity.model import SimilarityModel
    from bayes.spaces.clusters import cluster_hypotheses
    from bayes.spaces.items import read_items
    from bayes.spaces.percepts import read_percepts, write_percepts
    from bayes.spaces.similarities import read_similarities
    from bayes.spaces.space import HypothesisSpace
    from bayes.spaces.taxonomy import Taxonomy
    from bayes.trials.privacy import participant_codes
    from bayes.trials.reader import read_trials
    from bayes.trials.trials import Trials
    from bayes.workflow.comparison import compare
    from bayes.workflow.design import informative_trials
    from bayes.workflow.power.curve import power
    from bayes.workflow.recovery import recover
    from bayes.workflow.sweeps import sweep

__all__ = [
    "AlcoveModel",
    "CustomModel",
    "Fit",
    "GeneralizationModel",
    "HypothesisSpace",
    "LearningModel",
    "SimilarityModel",
    "Taxonomy",
    "Trials",
    "cluster_hypotheses",
    "compare",
    "example_fit",
    "informative_trials",
    "load_fit",
    "participant_codes",
    "plots",
    "power",
    "read_items",
    "read_percepts",
    "read_similarities",
    "read_trials",
    "recover",
    "sweep",
    "write_percepts",
]

_HOMES = {
    "AlcoveModel": "models.learning.alcove",
    "CustomModel": "models.custom",
    "Fit": "inference.fit",
    "GeneralizationModel": "models.generalization.model",
    "HypothesisSpace": "spaces.space",
    "LearningModel": "models.learning.model",
    "SimilarityModel": "models.similarity.model",
    "Taxonomy": "spaces.taxonomy",
    "Trials": "trials.trials",
    "cluster_hypotheses": "spaces.clusters",
    "compare": "workflow.comparison",
    "example_fit": "models.example",
    "informative_trials": "workflow.design",
    "load_fit": "models.loading",
    "participant_codes": "trials.privacy",
    "power": "workflow.power.curve",
    "read_items": "spaces.items",
    "read_percepts": "spaces.percepts",
    "read_similarities": "spaces.similarities",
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
