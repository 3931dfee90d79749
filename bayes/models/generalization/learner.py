"""The generalization model's side of the protocol: its parameters, its tables, and its beliefs about one question."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core.arrays import Theta, at, mix
from bayes.core.parameters import IDENTITY, LOG, LOGIT, Parameter
from bayes.core.protocol import Learner, Story, Tables
from bayes.models.generalization import generative
from bayes.models.generalization.arrays import Experiment, Hypotheses
from bayes.models.generalization.direct import posterior_given
from bayes.models.generalization.fast.outcomes import AveragedTables
from bayes.models.generalization.fast.sampled import SampledTables
from bayes.spaces.items import Items
from bayes.spaces.storage import items_stored
from bayes.trials.design import Context, Question, resolve
from bayes.trials.trials import Trials

SIGMA = Parameter("sigma", 200.0, None, LOG, "the size of hypothesis that the prior favours")
NOISE = Parameter("noise", 0.0, partial(dist.Beta, 1.0, 9.0), LOGIT, "the chance of taking an item for any leaf", True)
STRENGTH = Parameter("strength", 1.0, partial(dist.Normal, 1.0, 1.0), IDENTITY, "the power of the size principle")
BASIC_BIAS = Parameter("basic_bias", 0.0, partial(dist.Normal, 0.0, 2.0), IDENTITY, "the basic level's log prior bonus")
EXEMPLAR = Parameter("exemplar", 0.0, partial(dist.Beta, 1.0, 1.0), LOGIT, "the weight on the one nearest example")

AT_ONCE = 2_000_000  # values in an array over draws and hypotheses


class BayesianLearner(Learner):
    name = "generalization"
    undefined = (
        "no hypothesis holds all these examples and none of the negatives. "
        "Give noise a value above 0, or add a hypothesis that does."
    )
    remedies: ClassVar = {
        frozenset(("sigma", "strength")): "vary the number of examples, which strength responds to and sigma does not",
        frozenset(
            ("noise", "lapse")
        ): "add trials with an example that does not fit the rest, which only noise forgives",
    }

    def __init__(self, items: Items, decision: str, size_prior: bool) -> None:
        if decision not in ("average", "sample"):
            raise ValueError(f"decision is {decision!r}. Use 'average' or 'sample'.")
        self.items, self.options, self.whole_trials = items, {"decision": decision}, decision == "sample"
        low, high = math.log(items.space.sizes.min()), math.log(items.space.sizes.max())
        sigma = replace(SIGMA, prior=partial(dist.LogNormal, (low + high) / 2, max(1.5, (high - low) / 3)))
        self.parameters = (*[sigma] * size_prior, NOISE, STRENGTH, BASIC_BIAS, EXEMPLAR)
        self.absent = () if size_prior else ("sigma",)
        self.h = Hypotheses.of(items.space)

    def __str__(self) -> str:
        return f"over {len(self.items.space):,} hypotheses, decision={self.options['decision']!r}"

    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        if self.absent:  # The quick ways with a fixed strength rest on the size prior.
            constant = {name: value for name, value in constant.items() if name != "strength"}
        return (SampledTables if self.whole_trials else AveragedTables)(trials, group, self.items, constant)

    def story(self, trials: Trials, constant: Mapping[str, float]) -> Story:
        design = Experiment.of(
            self.items, resolve(self.items, trials), constant.get("exemplar") != 0, self.whole_trials
        )
        return partial(generative.experiment, h=Hypotheses.of(self.items.space), design=design)

    def believe(self, question: Question, theta: Theta) -> np.ndarray:
        shown = question.context(self.items)
        queries, place = np.unique(self.items.find(question.queries), return_inverse=True)  # Repeats tie exactly.

        def joint(theta: Theta, given: Context) -> np.ndarray:
            post = self._posterior(theta, given)
            mass, share = self.items.expected_mass(queries, post), (post @ self.h.share)[:, None]
            return np.asarray(generative.inside(at(theta, slice(None), 1), mass, share))

        parts = []
        for some in _in_chunks(theta, max(len(self.items.space), len(queries))):
            parts.append(joint(some, shown))
            if some["exemplar"].any():
                nearest = np.max([joint(some, Context((example,))) for example in set(shown.examples)], axis=0)
                parts[-1] = np.asarray(mix(parts[-1], nearest, some["exemplar"][:, None]))
        # Certainties tie at exactly 1, whatever order their sums were rounded in.
        belief = np.concatenate(parts)
        return np.where(belief > 1 - 1e-13, 1.0, belief)[:, place]

    def hypotheses(self, question: Question, theta: Theta) -> xr.DataArray:
        space, shown = self.items.space, question.context(self.items)
        thinned = at(theta, slice(None, None, 1 + len(theta["noise"]) * len(space) // (10 * AT_ONCE)))
        total = np.sum([self._posterior(some, shown).sum(axis=0) for some in _in_chunks(thinned, len(space))], axis=0)
        order = np.argsort(-total, kind="stable")
        coords = {
            "hypothesis": space.ids[order],
            "name": ("hypothesis", space.names.to_numpy()[order]),
            "n_leaves": ("hypothesis", space.n_leaves[order]),
        }
        return xr.DataArray(total[order] / total.sum(), coords, "hypothesis", name="posterior")

    def cautions(self, varying: Sequence[str]) -> list[str]:
        idle = "basic_bias" in varying and not self.items.space.basic.any()
        return [
            "No hypothesis is marked basic, so the data say nothing of basic_bias. Add a basic column, or fix it."
        ] * idle

    def stored(self) -> dict[str, xr.Dataset]:
        return items_stored(self.items)

    def _posterior(self, theta: Theta, shown: Context) -> np.ndarray:
        post = posterior_given(self.items, self.h, theta, shown)
        if np.isnan(post).any():
            raise ValueError(f"In this space {self.undefined}")
        return post


def _in_chunks(theta: Theta, width: int) -> Iterator[Theta]:
    """Few enough draws at a time for arrays of (draw, ``width``)."""
    step = max(1, AT_ONCE // width)
    return (at(theta, slice(start, start + step)) for start in range(0, len(theta["noise"]), step))
