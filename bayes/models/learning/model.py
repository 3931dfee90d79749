"""`LearningModel`, the public face of the Bayesian learner from feedback. Its equations are in `generative.py`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core.families import FamilyName
from bayes.core.parameters import Setting
from bayes.core.specification import Specification
from bayes.models.base import Model
from bayes.models.generalization import features
from bayes.models.learning.learner import FeedbackLearner
from bayes.spaces.items import Items, ItemsLike
from bayes.spaces.space import HypothesisSpace
from bayes.trials.design import Labels, Question

OF_RULES = ("literals", "ors", "nots", "dimensions", "trivial")


def prior_formula(space: HypothesisSpace, prior: str | None) -> str | None:
    """The formula that ``prior`` stands for. By default it has each feature of rules that adds to those before it."""
    if prior != "default":
        return prior
    table = space.features.filter(OF_RULES).select_dtypes("number").dropna(axis=1)
    kept: list[str] = []
    for name in table if "literals" in table else ():
        kept += [name] * int(np.linalg.matrix_rank(table[[*kept, name]].assign(constant=1)) > len(kept) + 1)
    return " + ".join(kept) or None


class LearningModel(Model):
    """Bayesian learning from feedback, with noisy labels and forgetting.

    Each parameter is a number (fixed), ``"infer"`` (the default prior) or a NumPyro distribution (your own prior).
    One that you leave out is fixed at its default, unless it has effects: then it is inferred. The defaults are 0 for
    noise, decay and lapse, and 0.5 for base_rate and guess.

    Parameters
    ----------
    space
        `HypothesisSpace.rules`, a `Taxonomy`, or any other `HypothesisSpace`.
    items
        A mapping from stimulus name to label (or a table of item and label), or percepts.
    noise, base_rate
        The chance, as the learner sees it, that a label is random, and that a random label is yes.
    decay
        The share of the evidence that is forgotten at each step. Feedback from k steps ago has the weight
        (1 − decay)^(k − 1).
    prior, **weights
        A formula over the hypotheses' features, whose weights are inferred unless you pass them, as for
        `GeneralizationModel`. For rules the default is ``"literals + ors + nots + dimensions + trivial"``, less any
        that the space has no use for. For other spaces, and with None, the prior has no features.
    lapse, guess, exponent, family, scale, precision, ends, effects, effect_priors, classes, by_class
        As for `GeneralizationModel`.

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> objects = pd.DataFrame({"item": list("abcd"), "colour": ["red", "blue"] * 2, "legs": [2, 2, 4, 4]})
    >>> model = bayes.LearningModel(bayes.HypothesisSpace.rules(objects), prior="literals", weight_literals=-2)
    >>> model.predict(["a"], ["c", "d"], negatives=["b"]).round(2).values.tolist()
    [0.89, 0.11]
    """

    def __init__(
        self,
        space: HypothesisSpace,
        items: ItemsLike = None,
        *,
        noise: Setting = "default",
        base_rate: Setting = "default",
        decay: Setting = "default",
        prior: str | None = "default",
        lapse: Setting = "default",
        guess: Setting = "default",
        exponent: Setting = "default",
        family: FamilyName = "binary",
        scale: Sequence[float] | None = None,
        precision: Setting | None = None,
        ends: Setting | None = None,
        effects: Mapping[str, str] | None = None,
        effect_priors: Mapping[str, dist.Distribution] | None = None,
        classes: int = 1,
        by_class: str | Sequence[str] | None = None,
        **weights: Setting,
    ) -> None:
        given = locals() | weights
        if not isinstance(space, HypothesisSpace):
            raise ValueError(
                f"The first argument is a {type(space).__name__}. Give a space, such as HypothesisSpace.rules(objects)."
            )
        self.space, self._prior, found = space, prior, Items(space, items)
        self._learner = learner = FeedbackLearner(found, prior_formula(space, prior))
        features.check_weights(LearningModel, weights, learner.features, learner.options["prior"])
        settings = dict.fromkeys(learner.features, "infer") | given
        spec = Specification(learner, settings, family, scale, effects, effect_priors, classes, by_class)
        super().__init__(spec, {"space": space, "items": found.labels if found.percepts is None else found.percepts})

    def hypotheses(self, examples: Labels, negatives: Labels | None = None) -> xr.DataArray:
        """The posterior over hypotheses after one step of feedback. Every parameter must be fixed.

        Parameters
        ----------
        examples, negatives
            The objects whose feedback was yes, and those whose feedback was no.

        Returns
        -------
        DataArray
            Over ``hypothesis``, best first, with each one's ``name``.

        Examples
        --------
        >>> import bayes
        >>> model = bayes.LearningModel(bayes.HypothesisSpace.from_sets({"even": [2, 4], "small": [1, 2]}), noise=0.5)
        >>> model.hypotheses([2], negatives=[1]).round(2).to_series().to_dict()
        {'even': 0.75, 'small': 0.25}
        """
        return self._learner.hypotheses(Question.of(examples, negatives), self._one_draw("hypotheses"))

    def _kept(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that a copy inherits, less the weights of any features that its prior no longer has."""
        arguments, space = super()._kept(changes) | {"prior": self._prior}, changes.get("space", self.space)
        weights = features.coded(space, prior_formula(space, changes.get("prior", self._prior)))
        return {name: x for name, x in arguments.items() if name in weights or name not in self._learner.features}
