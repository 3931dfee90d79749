"""Tables for percepts, whose masses are dense.

The product over a trial's d examples and negatives is a polynomial in noise. Its coefficients, in the basis
(1 − noise)^(d−k) · noise^k, are all positive, and are summed within each class once: a component is a (class, k).
With noise fixed a component is a class. Where the coefficients would outnumber the hypotheses, it is a hypothesis.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayes.core.arrays import NUMPY, Array
from bayes.core.numbering import distinct, stacked
from bayes.limits import check_memory
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.fast.classes import MAX_TABLES, TOO_LARGE, Classes, mean_mass
from bayes.models.generalization.fast.factoring import factored, low_rank
from bayes.models.generalization.fast.layout import Grid, in_buckets
from bayes.models.generalization.fast.tables import Cells, Components, Factor
from bayes.models.generalization.generative import inside
from bayes.spaces.items import Items
from bayes.spaces.space import extension
from bayes.trials.design import Context

CHUNK = 2_000_000  # values at a time


class PhotoTables:
    def __init__(
        self, items: Items, h: Hypotheses, used: np.ndarray, noise: float | None, strength: float | None
    ) -> None:
        """``noise`` and ``strength`` are None unless they are constant."""
        space, self.used, self.noise, self.strength = items.space, used, noise, strength
        self.classes = Classes(h)
        sets: dict[bytes, int] = {}
        same = [sets.setdefault(extension(space, at).tobytes(), len(sets)) for at in range(len(space))]
        kept, merged = distinct(self.classes.of_hypothesis, np.array(same))
        self.of, self.weight = self.classes.of_hypothesis[kept], np.bincount(merged, space.weights)
        self.bounds = self.of.searchsorted(np.arange(len(self.classes) + 1))
        self.mass, self.share = np.ascontiguousarray(items.mass(used)[:, kept]), self.classes.share[self.of]

    def cells(
        self, contexts: Sequence[Context], context: np.ndarray, query: np.ndarray, group: np.ndarray
    ) -> tuple[tuple[Cells, ...], np.ndarray]:
        """The tables for requests of (context, query, group), and each request's cell."""
        n_examples = _n_examples(contexts)[context]
        degree = n_examples + np.array([len(shown.negatives) for shown in contexts])[context]
        bucket = distinct(n_examples, degree)[1]
        if bucket.max() >= MAX_TABLES:
            bucket = np.zeros_like(degree) if self.noise is not None else np.ceil(np.log2(degree))
        return in_buckets(partial(self._table, contexts), bucket, context, group, self.used.searchsorted(query))

    def whole_trial(self, shown: Context, query: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, ...]:
        order = np.lexsort([value, query])
        return np.array(shown.examples), np.array(shown.negatives, int), query[order], value[order]

    def commitments(
        self, trials: Sequence[tuple[np.ndarray, ...]], group: np.ndarray
    ) -> tuple[Components, np.ndarray, np.ndarray, np.ndarray]:
        """Components, and the mass, value and count of each slot: one for each query."""
        examples, negatives, queries, values = zip(*trials, strict=True)
        check_memory(4 * len(trials) * max(map(len, queries)) * len(self.of), "The model's tables", TOO_LARGE)
        shown = [Context(tuple(x), tuple(n)) for x, n in zip(examples, negatives, strict=True)]
        count = stacked([np.ones(len(asked)) for asked in queries], fill=0)
        mass = self.mass[self.used.searchsorted(stacked(queries))]
        return self._hypotheses(shown, group), mass, stacked(values)[..., None], count[..., None]

    def _table(self, contexts: Sequence[Context], laid: Grid) -> Cells:
        shown = [contexts[kind] for kind in laid.kind]
        degree = max(len(context.examples) + len(context.negatives) for context in shown)
        terms = degree + 1 if self.noise is None else 1
        width = len(self.classes) * terms
        if terms > 1 and width >= len(self.of):
            check_memory((laid.entry.size + len(shown) * degree) * len(self.of), "The model's tables", TOO_LARGE)
            return Cells(self._hypotheses(shown, laid.group), self.mass[laid.entry])
        check_memory(3 * laid.entry.size * width, "The model's tables", TOO_LARGE)
        log_weight, mass = np.empty((len(shown), width)), np.empty((*laid.entry.shape, width))
        step = max(1, CHUNK // (len(self.of) * max(laid.entry.shape[1], degree)))
        for start in range(0, len(shown), step):
            rows = slice(start, start + step)
            log_weight[rows], mass[rows] = self._summed(shown[rows], laid.entry[rows], terms)
        k = np.tile(np.arange(terms), len(self.classes))[None, None]
        one, zero = np.ones((1, 1, 1)), np.zeros((1, 1, 1))
        evidence = [Factor(one, zero, terms - 1 - k), Factor(zero, one, k)]
        of = np.repeat(np.arange(len(self.classes)), terms)[None]
        components = self.classes.components(of, log_weight, _n_examples(shown), evidence, laid.group)
        if components.n_examples.size > 1 or laid.group.any():
            return Cells(components, mass)
        if self.strength is None:
            return Cells(components, mass, factored(components, mass))
        whole = factored(components, mass, self.strength)
        return Cells(components, mass, whole._replace(low_rank=low_rank(whole.table, self.classes)))

    def _summed(self, shown: list[Context], queries: np.ndarray, terms: int) -> tuple[Array, np.ndarray]:
        """The components' log weights, (row, component), and masses, (row, query, component)."""
        starts = self.bounds[:-1]
        if self.noise is None:
            weights, scale = self._coefficients(shown, terms), np.zeros((len(shown), len(starts)))
        else:
            log_weights = self._log_weights(shown, self.noise)
            scale = np.maximum.reduceat(log_weights, starts, axis=1)
            weights = np.exp(log_weights - scale[:, self.of])[:, None]
        total = np.add.reduceat(weights, starts, axis=2).transpose(0, 2, 1)
        asked, weights = self.mass[queries], weights.transpose(0, 2, 1)
        held = [asked[..., a:b] @ weights[:, a:b] for a, b in zip(starts, self.bounds[1:], strict=True)]
        log_weight = (NUMPY.log(total) + scale[..., None]).reshape(len(shown), -1)
        return log_weight, mean_mass(np.concatenate(held, axis=2), total.reshape(len(shown), 1, -1))

    def _factors(self, shown: list[Context]) -> Factor:
        """One factor an example or negative, (row, factor, hypothesis), padded with factors of 1."""
        items = stacked([np.array(context.examples + context.negatives) for context in shown], fill=-1)
        negative = (np.arange(items.shape[1]) >= _n_examples(shown)[:, None])[..., None]
        mass, share = self.mass[self.used.searchsorted(items)], self.share[None, None]
        if negative.any():
            mass, share = np.where(negative, 1 - mass, mass), np.where(negative, 1 - share, share)
            mass[items < 0] = share[items < 0] = 1
        return Factor(mass, share, np.ones((1, 1, 1)))

    def _log_weights(self, shown: list[Context], noise: float) -> Array:
        mass, share, _ = self._factors(shown)
        return NUMPY.log(self.weight) + NUMPY.log(inside({"noise": np.asarray(noise)}, mass, share)).sum(axis=1)

    def _coefficients(self, shown: list[Context], terms: int) -> np.ndarray:
        """(row, k, hypothesis). A factor of 1 is (1 − noise) + noise, so it raises the degree and nothing else."""
        mass, share, _ = self._factors(shown)
        share = np.broadcast_to(share, mass.shape)
        coefficients = np.zeros((len(shown), terms, len(self.of)))
        coefficients[:, 0] = self.weight
        for at in range(terms - 1):
            a, b = (mass[:, at, None], share[:, at, None]) if at < mass.shape[1] else (1, 1)
            raised = coefficients[:, : at + 1] * b
            coefficients[:, : at + 1] *= a
            coefficients[:, 1 : at + 2] += raised
        return coefficients

    def _hypotheses(self, shown: list[Context], group: np.ndarray) -> Components:
        if self.noise is None:
            log_weight, evidence = np.tile(NUMPY.log(self.weight), (len(shown), 1)), [self._factors(shown)]
        else:
            log_weight, evidence = np.asarray(self._log_weights(shown, self.noise)), []
        return self.classes.components(self.of[None], log_weight, _n_examples(shown), evidence, group)


def _n_examples(shown: Sequence[Context]) -> np.ndarray:
    return np.array([len(context.examples) for context in shown])
