"""`SimilarityModel`, and the parameters of its rules. The equations are in `rules.py`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core.families import FamilyName
from bayes.core.parameters import LOG, LOGIT, Parameter, Setting
from bayes.core.protocol import Learner, Tables, is_sampling
from bayes.core.specification import Specification
from bayes.messages import listed
from bayes.models.base import Model
from bayes.models.similarity.distances import Distances, Similar
from bayes.models.similarity.rules import RuleTables
from bayes.spaces.items import Items, ItemsLike
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.storage import items_stored
from bayes.trials.trials import Trials

SENSITIVITY = Parameter("sensitivity", 1.0, None, LOG, "how fast similarity falls with distance")
BACKGROUND = Parameter(
    "background",
    1.0,
    partial(dist.LogNormal, -1.0, 2.0),
    LOG,
    "the summed similarity at which a yes and a no are equally likely",
)
ALPHA = Parameter("alpha", 0.5, partial(dist.Beta, 1.0, 1.0), LOGIT, "the weight on similarity, against coverage")
RULES = {"max": (), "sum": (BACKGROUND,), "prototype": (), "coverage": (ALPHA,)}


class SimilarityLearner(Learner):
    name = "similarity"

    def __init__(self, items: Items, distances: Distances, rule: str, distance: str | None, decision: str) -> None:
        if rule not in RULES:
            raise ValueError(f"rule is {rule!r}. Use one of {listed(RULES)}.")
        if items.percepts is not None:
            raise ValueError("A similarity model takes no percepts. Give the photos' features as embeddings instead.")
        self.items, self.distances, self.rule = items, distances, rule
        self.whole_trials = self.by_threshold = is_sampling(decision)
        self.options = {"rule": rule, "distance": distance} | ({"decision": decision} if self.by_threshold else {})
        prior = partial(dist.LogNormal, -math.log(distances.typical()), 1.5)
        self.parameters = (replace(SENSITIVITY, prior=prior), *RULES[rule])

    def __str__(self) -> str:
        kind, leaves = self.distances.kind, len(self.items.space.leaves)
        source = "path lengths" if kind == "taxonomy" else f"{'log ' * self.distances.log}{kind}"
        return f"over {leaves:,} leaves, rule={self.rule!r}, from {source}" + ", decision='sample'" * self.by_threshold

    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        try:
            return RuleTables(trials, group, self.items, self.distances, self.rule)
        except ValueError as error:
            if self.distances.taxonomy is not None or "is unknown" not in str(error):
                raise
            raise ValueError(f"{error} The {self.distances.kind} must hold every item of the trials.") from None

    def stored(self) -> dict[str, xr.Dataset]:
        return items_stored(self.items) | self.distances.stored()


class SimilarityModel(Model):
    """Generalization by similarity to the examples, which is exp(−sensitivity · distance).

    Each parameter is a number (fixed), ``"infer"`` (the default prior) or a NumPyro distribution (your own prior).
    One that you leave out is fixed at its default, unless it has effects: then it is inferred.

    Parameters
    ----------
    similar
        What `read_similarities` returns; a `Taxonomy`, in which distance is path length; or embeddings by label (a
        DataFrame's rows, a DataArray or a mapping), between which it is Euclidean.
    items
        A mapping from stimulus name to label, or a table of item and label.
    rule
        ``"max"``: the nearest example. ``"sum"``: summed similarity, as in Nosofsky's generalized context model.
        ``"prototype"``: the examples' centre. ``"coverage"``: Osherson et al.'s similarity and coverage.
        Under every rule, a negative example lowers the belief in the items that resemble it.
    taxonomy
        Beside similarities or embeddings: categories of their items, for labels such as "mammal" and for coverage.
    distance
        For similarities, once scaled to run from 0 to 1: ``"linear"`` (the default) is 1 − s, and ``"log"`` −log s.
    sensitivity
        How fast similarity falls with distance.
    background
        For ``"sum"``: the summed similarity to the examples is set against this, plus the summed similarity to any
        negative examples. By default 1.
    alpha
        For ``"coverage"``: the weight on the nearest example, against coverage. By default 0.5.
    decision
        ``"average"``: answers are independent, given P(yes). ``"sample"``: one threshold is drawn for a whole trial,
        and the word covers each query whose belief lies above it.
    lapse, guess, exponent, family, scale, precision, ends, effects, effect_priors, classes, by_class
        As for `GeneralizationModel`.

    Examples
    --------
    >>> import bayes
    >>> line = bayes.SimilarityModel({"a": [0.0], "b": [1.0], "c": [3.0]}, rule="max", sensitivity=1)
    >>> line.predict(["a", "b"], ["b", "c"]).round(2).values.tolist()
    [1.0, 0.14]
    """

    def __init__(
        self,
        similar: Similar,
        items: ItemsLike = None,
        *,
        rule: Literal["max", "sum", "prototype", "coverage"] = "max",
        taxonomy: HypothesisSpace | None = None,
        distance: Literal["linear", "log"] | None = None,
        sensitivity: Setting = "default",
        background: Setting | None = None,
        alpha: Setting | None = None,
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
    ) -> None:
        distances = Distances(similar, taxonomy, distance)
        learner = SimilarityLearner(Items(distances.space, items), distances, rule, distance, decision)
        settings = {"lapse": lapse, "guess": guess, "exponent": exponent, "precision": precision, "ends": ends}
        for one, setting, its_rule in ((BACKGROUND, background, "sum"), (ALPHA, alpha, "coverage")):
            if setting is not None and rule != its_rule:
                raise ValueError(f"{one.name} is for rule={its_rule!r}. Leave it out.")
            settings[one.name] = "default" if setting is None else setting
        spec = Specification(
            learner, settings | {"sensitivity": sensitivity}, family, scale, effects, effect_priors, classes, by_class
        )
        super().__init__(spec, {"similar": similar, "items": learner.items.labels, "taxonomy": taxonomy})

    def _kept(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super()._kept(changes)
        dropped = RULES[arguments["rule"]] if changes.get("rule", arguments["rule"]) != arguments["rule"] else ()
        return arguments | {one.name: None for one in dropped}
