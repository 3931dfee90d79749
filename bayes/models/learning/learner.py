"""The learning model's `Learner`: its parameters, its tables, and its posterior over hypotheses at each step."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core.arrays import ALL, NUMPY, Array, Theta, at
from bayes.core.numbering import members
from bayes.core.parameters import LOGIT, Parameter
from bayes.core.protocol import Learner, Tables
from bayes.inference.reporting.hypotheses import HypothesisPosterior
from bayes.models.generalization import features
from bayes.models.learning import generative
from bayes.models.learning.beliefs import BayesianBeliefs
from bayes.models.learning.lanes import SequenceTables, labels_of, laid_out, queries_of
from bayes.spaces.items import Items
from bayes.spaces.storage import items_stored
from bayes.trials.design import Question
from bayes.trials.trials import Trials

PARAMETERS = (
    Parameter("noise", 0.0, partial(dist.Beta, 1.0, 4.0), LOGIT, "the chance that a label is taken to be random", True),
    Parameter("base_rate", 0.5, partial(dist.Beta, 2.0, 2.0), LOGIT, "the chance that a random label is yes", True),
    Parameter("decay", 0.0, partial(dist.Beta, 1.0, 9.0), LOGIT, "the share of the evidence forgotten at each step"),
)
AT_ONCE = 200_000  # values in an array over draws and hypotheses


class FeedbackLearner(Learner):
    name = "learning"
    sequential = True
    undefined = (
        "no hypothesis agrees with all the feedback before this. Infer noise, or add a hypothesis that does, such as a "
        "longer rule."
    )
    remedies: ClassVar = {
        frozenset(("noise", "decay")): "use longer episodes, since noise slows the start and decay lowers the end",
        frozenset(("decay", "lapse")): "add test trials after a gap, which only decay responds to",
    }

    def __init__(self, items: Items, prior: str | None) -> None:
        self.items, self.options, self.features = items, {"prior": prior}, features.coded(items.space, prior)
        self.parameters = (*PARAMETERS, *(features.weight(name, x) for name, x in self.features.items()))

    def __str__(self) -> str:
        return f"over {len(self.items.space):,} hypotheses" + f", prior={self.options['prior']!r}" * bool(self.features)

    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        used, item = np.unique(queries_of(self.items, trials), return_inverse=True)
        lanes, outcome = laid_out(trials, item, group)
        certain = constant.get("noise") == 0 or constant.get("base_rate") in (0, 1)
        beliefs = BayesianBeliefs.of(lanes, self.items.mass(used).T, self.items.space.weights, self.features, certain)
        return SequenceTables(trials, group, beliefs, outcome)

    def hypotheses(self, question: Question, theta: Theta) -> xr.DataArray:
        *_, last = self._posteriors(question.as_episode(), [theta])
        return HypothesisPosterior.of(self.items.space, last)

    def hypotheses_by_step(self, episode: Trials, thetas: Sequence[Theta]) -> xr.DataArray:
        *posteriors, _ = self._posteriors(episode, thetas)
        found = HypothesisPosterior.of(self.items.space, np.array(posteriors))
        return found.assign_coords(step=episode.table["step"].to_numpy())

    def model_checks(self, varying: Sequence[str], constant: Mapping[str, float], trials: Trials) -> list[str]:
        idle = ["base_rate", *["decay"] * (self.items.percepts is None)] if constant.get("noise") == 0 else []
        found = [f"noise is fixed at 0, so the data cannot inform {x}. Infer noise too." for x in idle if x in varying]
        return found + features.confounded(self.features, {}, varying)

    def stored(self) -> dict[str, xr.Dataset]:
        return items_stored(self.items)

    def _posteriors(self, episode: Trials, thetas: Sequence[Theta]) -> Iterator[np.ndarray]:
        """The posterior before each step and after the last, averaged over the draws of that step's parameters."""
        item, label, steps = queries_of(self.items, episode), labels_of(episode), episode.table["step"].to_numpy()
        evidence: Array = np.zeros(len(self.items.space))
        log_weight = NUMPY.log(self.items.space.weights)
        thinned = slice(None, None, 1 + len(thetas[0]["noise"]) * len(evidence) // AT_ONCE)

        def posterior(theta: Theta) -> np.ndarray:
            score = NUMPY.normalised(generative.log_prior(theta, log_weight, self.features) + evidence)
            if np.isnan(score).any():
                raise ValueError(f"In this space {self.undefined}")
            return np.exp(score).mean(axis=0)

        skipped = np.diff(steps, prepend=steps[0] - 1) - 1
        for rows, n_skipped, draws in zip(members(episode.row_trial), skipped, thetas, strict=True):
            theta = at(at(draws, thinned), ALL, 1)
            share = generative.retained(theta)
            evidence = generative.faded(NUMPY, evidence, generative.after_steps(NUMPY, share, n_skipped))
            yield posterior(theta)
            evidence = generative.faded(NUMPY, evidence, share)
            for mass, own in zip(self.items.mass(item[rows]), label[rows], strict=True):
                evidence = evidence + generative.log_label(NUMPY, theta, mass, own)
        yield posterior(theta)
