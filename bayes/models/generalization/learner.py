"""The generalization model's `Learner`: its parameters, its tables, and its beliefs about one question."""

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
from bayes.core.protocol import GenerativeModel, Learner, Tables, is_sampling
from bayes.inference.reporting.hypotheses import HypothesisPosterior
from bayes.models.generalization import features, generative
from bayes.models.generalization.arrays import Experiment, Hypotheses, world_size
from bayes.models.generalization.direct import posterior_given
from bayes.models.generalization.fast.outcomes import AveragedTables
from bayes.models.generalization.fast.sampled import SampledTables
from bayes.spaces.items import Items
from bayes.spaces.storage import items_stored
from bayes.trials.design import Context, Question, resolve
from bayes.trials.trials import Trials, split_labels

PARAMETERS = (
    SIGMA := Parameter("sigma", 200.0, None, LOG, "the size of hypothesis that the prior favours"),
    Parameter("noise", 0.0, partial(dist.Beta, 1.0, 9.0), LOGIT, "the chance of taking an item for any leaf", True),
    Parameter("strength", 1.0, partial(dist.Normal, 1.0, 1.0), IDENTITY, "the power of the size principle"),
    Parameter(
        "weak", 0.0, partial(dist.Beta, 1.0, 1.0), LOGIT, "the chance that an example came from anywhere", optional=True
    ),
    Parameter("basic_bias", 0.0, partial(dist.Normal, 0.0, 2.0), IDENTITY, "the basic level's log prior bonus"),
    Parameter("exemplar", 0.0, partial(dist.Beta, 1.0, 1.0), LOGIT, "the weight on the one nearest example"),
)
# The low-rank table was derived for these parameters, and is used only while every other one is at its default.
LOW_RANK = ("sigma", "noise", "strength", "basic_bias", "exemplar")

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

    def __init__(self, items: Items, decision: str, size_prior: bool, prior: str | None) -> None:
        self.items, self.options, self.whole_trials = items, {"decision": decision}, is_sampling(decision)
        self.options |= {} if prior is None else {"prior": prior}
        self.features = features.coded(items.space, prior)
        low, high = math.log(items.space.sizes.min()), math.log(items.space.sizes.max())
        prior_of_sigma = partial(dist.LogNormal, (low + high) / 2, max(1.5, (high - low) / 3))
        sigma = replace(SIGMA, default=min(SIGMA.default, world_size(items.space) / 5), prior=prior_of_sigma)
        self.parameters = (*[sigma] * size_prior, *(one for one in PARAMETERS if one is not SIGMA))
        self.parameters += tuple(features.weight(name, values) for name, values in self.features.items())
        self.absent = () if size_prior else ("sigma",)
        self.h = Hypotheses.of(items.space, self.features)

    def __str__(self) -> str:
        return f"over {len(self.items.space):,} hypotheses" + "".join(f", {x}={y!r}" for x, y in self.options.items())

    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        others = [one for one in self.parameters if one.name not in LOW_RANK]
        if self.absent or self.features or any(constant.get(one.name) != one.default for one in others):
            # The tables build a low-rank table only for a constant strength, so leaving strength out turns it off.
            constant = {name: value for name, value in constant.items() if name != "strength"}
        return (SampledTables if self.whole_trials else AveragedTables)(trials, group, self.items, self.h, constant)

    def generative_model(self, trials: Trials, constant: Mapping[str, float]) -> GenerativeModel:
        design = Experiment.of(
            self.items, resolve(self.items, trials), constant.get("exemplar") != 0, self.whole_trials
        )
        return partial(generative.experiment, h=Hypotheses.of(self.items.space, self.features), design=design)

    def believe(self, question: Question, theta: Theta) -> np.ndarray:
        context = question.context(self.items)
        queries, number = np.unique(self.items.find(question.queries), return_inverse=True)  # Repeats get equal values.

        def joint(theta: Theta, given: Context) -> np.ndarray:
            post = self._posterior(theta, given)
            mass, share = self.items.expected_mass(queries, post), (post @ self.h.share)[:, None]
            return np.asarray(generative.inside(at(theta, slice(None), 1), mass, share))

        parts = []
        for some in _in_chunks(theta, max(len(self.items.space), len(queries))):
            parts.append(joint(some, context))
            if some["exemplar"].any():
                nearest = np.max([joint(some, Context((example,))) for example in set(context.examples)], axis=0)
                parts[-1] = np.asarray(mix(parts[-1], nearest, some["exemplar"][:, None]))
        # A certain belief is made exactly 1, so that rounding cannot break a tie between two of them.
        belief = np.concatenate(parts)
        return np.where(belief > 1 - 1e-13, 1.0, belief)[:, number]

    def hypotheses(self, question: Question, theta: Theta) -> xr.DataArray:
        space, context = self.items.space, question.context(self.items)
        thinned = at(theta, slice(None, None, 1 + len(theta["noise"]) * len(space) // (10 * AT_ONCE)))
        total = np.sum([self._posterior(some, context).sum(axis=0) for some in _in_chunks(thinned, len(space))], axis=0)
        return HypothesisPosterior.of(space, total / total.sum())

    def model_checks(self, varying: Sequence[str], constant: Mapping[str, float], trials: Trials) -> list[str]:
        space, found = self.items.space, []
        if "basic_bias" in varying and not space.basic.any():
            found.append(
                "No hypothesis is marked basic, so the data cannot inform basic_bias. Add a basic column, or fix it."
            )
        if {"weak", "strength"} <= {*varying}:
            found.append("weak=1 is the same as strength=0, so the data can hardly tell the two apart. Fix one.")
        for idle, (cause, value) in (("weak", ("strength", 0)), ("strength", ("weak", 1))):
            if idle in varying and constant.get(cause) == value:
                found.append(f"{cause} is fixed at {value}, so the data cannot inform {idle}. Fix that instead.")
        others = {"sigma": space.sizes, "basic_bias": space.basic}
        if self.features and len({len(split_labels(cell)) for cell in trials.answers["examples"].unique()}) == 1:
            others["strength"] = np.log(space.sizes)
        return found + features.confounded(self.features, others, varying)

    def stored(self) -> dict[str, xr.Dataset]:
        return items_stored(self.items)

    def _posterior(self, theta: Theta, context: Context) -> np.ndarray:
        post = posterior_given(self.items, self.h, theta, context)
        if np.isnan(post).any():
            raise ValueError(f"In this space {self.undefined}")
        return post


def _in_chunks(theta: Theta, width: int) -> Iterator[Theta]:
    """Split the draws into chunks that are small enough for arrays of (draw, ``width``)."""
    step = max(1, AT_ONCE // width)
    return (at(theta, slice(start, start + step)) for start in range(0, len(theta["noise"]), step))
