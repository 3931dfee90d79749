"""decision="sample": each trial commits to one hypothesis, or to nearest, and so is scored and drawn whole."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from scipy import sparse

from bayes.core.arrays import NUMPY, Array, Ops, Theta, at
from bayes.core.families import Family, YesNo
from bayes.core.numbering import Sums, distinct, members, rounded_up, summing
from bayes.core.responses import Answers, Likelihood, lapsed, side
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.direct import posterior_given
from bayes.models.generalization.fast.equations import log_posterior
from bayes.models.generalization.fast.labels import LabelTables
from bayes.models.generalization.fast.layout import squeezed
from bayes.models.generalization.fast.outcomes import AveragedTables
from bayes.models.generalization.fast.photos import PhotoTables
from bayes.models.generalization.fast.tables import Components
from bayes.models.generalization.generative import inside


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Commitments(Likelihood):
    """Distinct whole trials. ``times`` answers with this ``value`` have this ``mass``: (row, slot, component)."""

    components: Components
    mass: Array
    value: Array
    times: Array
    nearest: tuple[Answers, Sums] | None  # The answers of people who use nearest, and each row's among them.
    counts: Array
    family: Family = field(metadata={"static": True})

    @property
    def group(self) -> Array:
        return self.components.group

    def scores(self, ops: Ops, theta: Theta) -> Array:
        """log Σ_h post(h | X) · Π_q P(response to q | h)."""
        own, share = at(theta, self.group, 2), self.components.h.share[:, None, :]
        chances = (lapsed(own, inside(own, side(self.mass, yes), side(share, yes)), yes) for yes in (True, False))
        log_yes, log_no = map(ops.log, chances)
        answers = self.times * self.family.log_prob(ops, own, log_yes, log_no, self.value)
        committed = ops.logsumexp(log_posterior(ops, theta, self.components) + answers.sum(axis=1))
        if self.nearest is None:
            return committed
        by_nearest = self.nearest[1].over(self.nearest[0].scores(ops, theta))
        return ops.log_mix(committed, by_nearest, at(theta, self.group)["exemplar"])


class SampledTables(AveragedTables):
    def likelihood(self, value: np.ndarray, family: Family, in_logs: bool) -> tuple[Likelihood, sparse.csr_array]:
        """With it, which score each trial takes."""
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
        trials, first = zip(*kept, *[kept[0]] * (rounded_up(len(kept)) - len(kept)), strict=True)
        components, mass, values, times = self.builder.commitments(trials, self.group[list(first)])
        if isinstance(family, YesNo) and isinstance(self.builder, LabelTables):
            # Yeses and noes of the same mass share a slot.
            halves = (len(trials), 2, -1, times.shape[2])
            yeses, times = (times * values).reshape(halves).sum(axis=2), times.reshape(halves).sum(axis=2)
            mass, values = np.array([1.0, 0.0])[None, :, None], yeses / np.maximum(times, 1)
        nearest = (answers, Sums.of((summing(design.trial) @ taken)[list(first)], multiple=4)) if answers else None
        by_trial = summing(np.array(number), len(trials)).T.tocsr()
        times = squeezed(times.astype(float))
        return Commitments(components, mass, values, times, nearest, by_trial.sum(axis=0), family), by_trial

    def scorer(self, family: Family, in_logs: bool) -> Callable[[Ops, Theta, Array], Array]:
        """Responses that are unknown cannot be counted, so this takes dense tables, with a slot for every answer."""
        design, dense = self.design, PhotoTables(self.items, self.design.used, None, None)
        asked = zip(design.context, members(design.trial), strict=True)
        trials = [dense.whole_trial(design.contexts[context], design.query[rows], rows) for context, rows in asked]
        components, mass, row, times = dense.commitments(trials, self.group)
        table, by_trial = Commitments(components, mass, row, times, None, times, family), Sums.of(summing(design.trial))

        def scores(ops: Ops, theta: Theta, value: Array) -> Array:
            answers = Answers(*self.beliefs(joint=False), value, times, family, in_logs) if self.nearest else None
            return replace(table, value=value[row], nearest=(answers, by_trial) if answers else None).scores(ops, theta)

        return scores

    def drawn(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        items, design, h = self.items, self.design, Hypotheses.of(self.items.space)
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
