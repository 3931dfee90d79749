"""ALCOVE (Kruschke 1992), for two categories: exemplars, learned attention, and learning from errors.

There is one unit j for each object. Attention a starts equal and sums to 1, the weights v start at 0, and y is ±1.

act_j  = exp(−specificity · Σ_d a_d · |x_d − object_jd|)
out    = Σ_j v_j · act_j,    belief = logistic(2 · gain · out),    error = y · max(1 − y · out, 0)
v_j   += rate · error · act_j
a_d    = max(0, a_d − attention_rate · 2 · specificity · Σ_j error · v_j · act_j · |x_d − object_jd|)

The paper has an output for each category. With two, each is the other's negative, which gives the factors of 2. Where
a step has several objects, their changes are summed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import xarray as xr

from bayes.core.arrays import Array, Ops, Theta, at, mix
from bayes.core.families import FamilyName
from bayes.core.parameters import LOG, LOGIT, Parameter, Setting
from bayes.core.protocol import Learner, Tables
from bayes.core.specification import Specification
from bayes.limits import check_memory
from bayes.models.base import Model
from bayes.models.learning.lanes import Lanes, SequenceBeliefs, SequenceTables, laid_out, queries_of
from bayes.netcdf import pack
from bayes.spaces.items import Items, ItemsLike
from bayes.spaces.objects import read_objects
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.storage import items_stored
from bayes.tables import Source
from bayes.trials.trials import Trials

# The defaults are those of the paper's simulation of the six types.
PARAMETERS = (
    Parameter("specificity", 6.5, partial(dist.LogNormal, 1.8, 0.6), LOG, "how fast similarity falls with distance"),
    Parameter("gain", 2.0, partial(dist.LogNormal, 0.4, 0.6), LOG, "how firmly the output decides the answer"),
    Parameter("rate", 0.03, partial(dist.Beta, 2.0, 10.0), LOGIT, "how fast the exemplars' weights are learnt"),
    Parameter("attention_rate", 0.0033, partial(dist.Beta, 1.0, 50.0), LOGIT, "how fast attention is learnt"),
)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AlcoveBeliefs(SequenceBeliefs):
    """``objects`` is (feature, unit), and ``shown`` (position, feature, slot, lane)."""

    lanes: Lanes
    objects: Array
    shown: Array
    group: Array

    def log_odds(self, ops: Ops, theta: Theta) -> Array:
        xp, lanes, (n_features, n_units) = ops.xp, self.lanes, self.objects.shape
        own = at({one.name: theta[one.name] for one in PARAMETERS}, lanes.group)
        # The state is the weights, as (unit, lane), and then the attention to each feature.
        fresh = [np.zeros((n_units, n_lanes := lanes.group.shape[1])), *np.full((n_features, n_lanes), 1 / n_features)]

        def step(_: Theta, state: list[Array], shown: Array, y: Array, goes_on: Array, *parameters: Array) -> tuple:
            specificity, rate, attention_rate = parameters
            weight, attention = goes_on * state[0], [mix(1 / n_features, a, goes_on) for a in state[1:]]  # type: ignore[arg-type]
            apart = [xp.minimum(abs(shown[d] - self.objects[d, :, None, None]), 1) for d in range(n_features)]
            active = xp.exp(
                -specificity * sum(a * x for a, x in zip(attention, apart, strict=True))
            )  # (unit, slot, lane)
            out = (drive := weight[:, None] * active).sum(axis=0)
            error = y * xp.maximum(1 - y * out, 0)
            changes = [attention_rate * 2 * specificity * (error * (drive * x).sum(axis=0)).sum(axis=0) for x in apart]
            attention = [xp.maximum(a - change, 0) for a, change in zip(attention, changes, strict=True)]
            return [weight + rate * (error * active).sum(axis=1), *attention], out

        rows = [xp.broadcast_to(own[name], lanes.group.shape) for name in ("specificity", "rate", "attention_rate")]
        out = ops.scan(step, {}, fresh, (self.shown, lanes.label, lanes.goes_on, *rows))
        return 2 * at({"gain": theta["gain"]}, lanes.group[:, None])["gain"] * out


class AlcoveLearner(Learner):
    name = "ALCOVE"
    sequential = True
    parameters = PARAMETERS
    undefined = "ALCOVE's weights have grown without bound. Lower rate, or raise specificity."

    def __init__(self, objects: pd.DataFrame, items: ItemsLike) -> None:
        if isinstance(items, xr.DataArray):
            raise ValueError("ALCOVE takes no percepts. Give the photos' features as the objects' columns instead.")
        self.objects, self.options = objects, {}
        self.items = Items(HypothesisSpace.from_sets({item: [item] for item in objects.index}), items)
        # Numbers run from 0 to 1. Categories are whole numbers, so that any two are 1 apart once that is the most.
        scaled = ((x - x.min()) / np.ptp(x) if x.dtype.kind == "f" else x.factorize()[0] for _, x in objects.items())
        self.coordinates = np.array(list(scaled), float)

    def __str__(self) -> str:
        return f"over {len(self.objects):,} objects"

    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        lanes, outcome = laid_out(trials, queries_of(self.items, trials) % len(self.objects), group)
        n_values = np.size(lanes.item) * sum(self.coordinates.shape) + 16 * self.coordinates.size * lanes.item[0].size
        check_memory(n_values, "ALCOVE's weights", "Fit fewer episodes at once, or give fewer objects.")
        shown = self.coordinates[:, lanes.item].swapaxes(0, 1)
        beliefs = AlcoveBeliefs(lanes, self.coordinates.copy(), shown, lanes.outcome_group())
        return SequenceTables(trials, group, beliefs, outcome)

    def stored(self) -> dict[str, xr.Dataset]:
        return items_stored(self.items) | {"objects": pack(self.objects.reset_index())}


class AlcoveModel(Model):
    """ALCOVE (Kruschke 1992), which learns from its errors which exemplars, and which features, predict the label.

    Each parameter is a number (fixed), ``"infer"`` (the default prior) or a NumPyro distribution (your own prior).
    ALCOVE's own four are inferred unless you pass them.

    Parameters
    ----------
    objects
        A file or a DataFrame with a column ``item``, and one for each feature. A feature of numbers is scaled to run
        from 0 to 1. Any two values of a feature of text are 1 apart.
    items
        A mapping from stimulus name to object, or a table of item and label.
    specificity
        How fast an exemplar's similarity falls with distance: the paper's c.
    gain
        How firmly the output decides the answer: the paper's φ.
    rate, attention_rate
        How fast the exemplars' weights and the attention to each feature are learnt, from 0 to 1.
    lapse, guess, exponent, family, scale, precision, ends, effects, effect_priors, classes, by_class
        As for `GeneralizationModel`.

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> objects = pd.DataFrame({"item": list("abcd"), "colour": ["red", "blue"] * 2, "legs": [2, 2, 4, 4]})
    >>> model = bayes.AlcoveModel(objects, specificity=2, gain=2, rate=0.5, attention_rate=0.01)
    >>> model.predict(["a"], ["c", "d"], negatives=["b"]).round(2).values.tolist()
    [0.64, 0.36]
    """

    def __init__(
        self,
        objects: Source,
        items: ItemsLike = None,
        *,
        specificity: Setting = "infer",
        gain: Setting = "infer",
        rate: Setting = "infer",
        attention_rate: Setting = "infer",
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
    ) -> None:
        settings = dict(locals())
        if isinstance(objects, HypothesisSpace):
            raise ValueError("ALCOVE has no hypotheses. Give it the table of objects from which the rules were made.")
        learner = AlcoveLearner(read_objects(objects), items)
        self.objects = learner.objects
        spec = Specification(learner, settings, family, scale, effects, effect_priors, classes, by_class)
        super().__init__(spec, {"objects": learner.objects, "items": learner.items.labels})

    def _kept(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """A copy keeps a value of "default" too, since leaving it out would infer the parameter."""
        own = {one.name: self.spec.settings[one.name] for one in PARAMETERS}
        return own | super()._kept(changes)
