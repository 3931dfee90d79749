"""The tables for decision="sample", under which a trial is scored and drawn whole."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bayes.core.arrays import NUMPY, Array, Ops, Theta, at
from bayes.core.choices import Chances
from bayes.core.families import Family, YesNo
from bayes.core.numbering import Sums, distinct, distinct_rows, members, summing
from bayes.core.responses import Answers, Beliefs, Likelihood, lapsed
from bayes.models.generalization.direct import posterior_given
from bayes.models.generalization.fast.choice_likelihood import SampledChoices
from bayes.models.generalization.fast.hypothesis_sampling import ByHypothesis, Counted, SampledTrials
from bayes.models.generalization.fast.labels import LabelTables
from bayes.models.generalization.fast.layout import in_blocks, squeezed
from bayes.models.generalization.fast.outcomes import AveragedTables
from bayes.models.generalization.fast.photos import PhotoTables
from bayes.models.generalization.generative import inside


class SampledTables(AveragedTables):
    def likelihood(self, value: np.ndarray, family: Family, in_logs: bool) -> tuple[Likelihood, sparse.csr_array]:
        """The likelihood of the distinct whole trials, and a matrix that gives each trial its score."""
        design, answers, taken = self.design, None, None
        if self.nearest:
            answers, taken = Answers.counted(*self.beliefs(joint=False), value, self.trials.counts, family, in_logs)
        seen: dict[tuple[object, ...], tuple[tuple[np.ndarray, ...], tuple[bytes, ...]]] = {}
        numbers: dict[tuple[object, ...], int] = {}
        kept: list[tuple[Any, ...]] = []
        number = []
        for trial, (context, rows) in enumerate(zip(design.context, members(design.trial), strict=True)):
            rows = rows[np.lexsort([value[rows], design.query[rows]])]
            key = (context, design.query[rows].tobytes(), value[rows].tobytes())
            if key not in seen:
                parts = self.builder.whole_trial(design.contexts[context], design.query[rows], value[rows])
                seen[key] = parts, tuple(part.tobytes() for part in parts)
            parts, content = seen[key]
            scored = b"" if taken is None else np.sort(taken.indices[rows]).tobytes()
            number.append(numbers.setdefault((self.group[trial], content, scored), len(numbers)))
            if number[-1] == len(kept):
                kept.append((parts, trial))
        counted = isinstance(family, YesNo) and isinstance(self.builder, LabelTables)
        laid, position = in_blocks(self.group[[trial for _, trial in kept]] * counted)
        trials, first = zip(*(kept[row] for row in laid.ravel()), strict=True)
        components, mass, values, times = self.builder.sampled_rows(trials, self.group[list(first)])
        group, nearest = self.group[list(first)], None
        if answers is not None:
            nearest = answers, Sums.of((summing(design.trial) @ taken)[list(first)], multiple=4, dense=True)
        table: Counted | ByHypothesis
        if counted:
            used, context = np.unique(design.context[list(first)], return_inverse=True)
            query = design.query[self.trials.first_row[list(first)]]
            cells = self.builder.cells([design.contexts[at] for at in used], context, query, group)
            table = Counted.of(components, times * values, times * (1 - values), laid.shape[1], *cells)
        else:
            table = ByHypothesis.of(components, mass, values, squeezed(times.astype(float)), family)
        by_trial = summing(position[number], len(trials)).T.tocsr()
        return SampledTrials(table, nearest, group, by_trial.sum(axis=0)), by_trial

    def preferences(self) -> tuple[Beliefs, np.ndarray]:
        design, nearest, by_nearest = self.design, None, np.zeros(len(self.design.query), int)
        if self.nearest:
            nearest, by_nearest = Chances.of(*self.beliefs(joint=False), design.trial)
        asked = members(design.trial)
        offered = distinct_rows(sparse.csr_array((np.ones(len(design.query)), (design.trial, design.query))))[1]
        first, outcome = distinct(*(x[design.trial] for x in (design.context, self.group, offered)), design.query)
        trials = [
            self.builder.whole_trial(
                design.contexts[design.context[at]], design.query[asked[at]], 1.0 * (asked[at] == row)
            )
            for row, at in zip(first, design.trial[first], strict=True)
        ]
        group = self.group[design.trial[first]]
        components, mass, own, times = self.builder.sampled_rows(trials, group)
        return SampledChoices(components, mass, own, times, nearest, by_nearest[first], group), outcome

    def scorer(self, family: Family, in_logs: bool) -> Callable[[Ops, Theta, Array], Array]:
        """A function that scores any responses. They cannot be counted in advance, so each answer gets a slot."""
        design, dense = self.design, PhotoTables(self.items, self.h, self.design.used, None, None)
        asked = zip(design.context, members(design.trial), strict=True)
        trials = [dense.whole_trial(design.contexts[context], design.query[rows], rows) for context, rows in asked]
        components, mass, row, times = dense.sampled_rows(trials, self.group)
        by_trial, unused = Sums.of(summing(design.trial)), np.zeros(0)

        def scores(ops: Ops, theta: Theta, value: Array) -> Array:
            answers = Answers(*self.beliefs(joint=False), value, unused, family, in_logs) if self.nearest else None
            table = ByHypothesis(components, mass, value[row], times, family)
            return SampledTrials(table, (answers, by_trial) if answers else None, self.group, unused).scores(ops, theta)

        return scores

    def drawn(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        items, design, h = self.items, self.design, self.h
        by_trial = {name: np.broadcast_to(value, len(self.group)) for name, value in at(theta, self.group).items()}
        chosen, uniform = np.empty(len(self.group), int), rng.random(len(self.group))
        for shown, trials in zip(design.contexts, members(design.context), strict=True):
            for part in np.array_split(trials, 1 + len(trials) * len(items.space) // 2_000_000):
                first, row = distinct(self.group[part])
                cumulative = posterior_given(items, h, at(by_trial, part[first]), shown).cumsum(axis=1)[row]
                above = cumulative > uniform[part, None] * cumulative[:, -1:]
                chosen[part] = np.where(above.any(axis=1), above.argmax(axis=1), -1)
        asked, query = np.unique(design.query, return_inverse=True)
        hypothesis, own = chosen[design.trial], at(theta, self.group[design.trial])
        mass = (items.label_mass(asked) if items.all_labels(asked) else items.mass(asked))[query, hypothesis]
        p = np.where(hypothesis < 0, np.nan, lapsed(own, inside(own, mass, h.share[hypothesis])))
        if (uses_nearest := rng.random(len(self.group)) < by_trial["exemplar"]).any():
            beliefs, outcome = self.beliefs(joint=False)
            p = np.where(uses_nearest[design.trial], beliefs.p_yes(NUMPY, theta)[outcome], p)
        return p
