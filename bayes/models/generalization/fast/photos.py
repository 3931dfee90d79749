"""Tables for percepts, whose masses are dense.

The product over a trial's d examples and negatives is a polynomial in noise. Its coefficients, in the basis
(1 − noise)^(d−k) · noise^k, are all positive, and are summed within each type once: a component is a (type, k).
With noise fixed a component is a type. Where the coefficients would outnumber the hypotheses, it is a hypothesis.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bayes.core.arrays import NUMPY, Array
from bayes.core.numbering import distinct, stacked
from bayes.limits import check_memory
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.fast.chunks import Gathered, empty
from bayes.models.generalization.fast.factoring import HUGE, factored
from bayes.models.generalization.fast.layout import Grid, in_buckets
from bayes.models.generalization.fast.tables import Cells, Components, Factor
from bayes.models.generalization.fast.types import MAX_TABLES, TOO_LARGE, Types, mean_mass
from bayes.models.generalization.generative import inside
from bayes.spaces.items import Items
from bayes.spaces.space import extension
from bayes.trials.design import Context

CHUNK = 500_000  # values at a time


class PhotoTables:
    def __init__(
        self, items: Items, h: Hypotheses, used: np.ndarray, noise: float | None, strength: float | None
    ) -> None:
        """``noise`` and ``strength`` are their values if they are constant, and otherwise None."""
        space, self.used, self.noise, self.strength = items.space, used, noise, strength
        self.types = Types(h)
        sets: dict[bytes, int] = {}
        same = [sets.setdefault(extension(space, at).tobytes(), len(sets)) for at in range(len(space))]
        kept, merged = distinct(self.types.of_hypothesis, np.array(same))
        self.of, self.weight = self.types.of_hypothesis[kept], np.bincount(merged, space.weights)
        self.bounds = self.of.searchsorted(np.arange(len(self.types) + 1))
        self.mass, self.share = np.ascontiguousarray(items.mass(used)[:, kept]), self.types.share[self.of]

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
        """One trial's items and responses in a fixed order, so that equal trials can be recognised."""
        order = np.lexsort([value, query])
        return np.array(shown.examples), np.array(shown.negatives, int), query[order], value[order]

    def sampled_rows(
        self, trials: Sequence[tuple[np.ndarray, ...]], group: np.ndarray
    ) -> tuple[Components, Gathered, np.ndarray, np.ndarray]:
        """Stack results of `whole_trial`. Return the components, and each query's mass, value and count."""
        examples, negatives, queries, values = zip(*trials, strict=True)
        shown = [Context(tuple(x), tuple(n)) for x, n in zip(examples, negatives, strict=True)]
        count = stacked([np.ones(len(asked)) for asked in queries], fill=0)
        mass = Gathered(self.mass, self.used.searchsorted(stacked(queries)))
        return self._hypotheses(shown, group), mass, stacked(values)[..., None], count[..., None]

    def _table(self, contexts: Sequence[Context], laid: Grid) -> Cells:
        shown = [contexts[kind] for kind in laid.kind]
        degree = max(len(context.examples) + len(context.negatives) for context in shown)
        terms = degree + 1 if self.noise is None else 1
        width = len(self.types) * terms
        if terms > 1 and width >= len(self.of):
            return Cells(self._hypotheses(shown, laid.group), Gathered(self.mass, laid.entry))
        huge = laid.entry.size * width > HUGE
        check_memory(laid.entry.size * width * (0.4 if huge else 1), "The model's tables", TOO_LARGE)
        log_weight, mass = empty((len(shown), width)), empty((*laid.entry.shape, width), np.float32 if huge else float)

        def fill(rows: slice) -> None:
            log_weight[rows], exact = self._summed(shown[rows], laid.entry[rows], terms)
            # Rounding must not make a "no" impossible.
            mass[rows] = np.where(exact < 1, exact.clip(max=1 - 2**-24), 1) if huge else exact

        self._in_chunks(fill, len(shown), max(laid.entry.shape[1], degree))
        k = np.tile(np.arange(terms), len(self.types))[None, None]
        one, zero = np.ones((1, 1, 1)), np.zeros((1, 1, 1))
        evidence = [Factor(one, zero, terms - 1 - k), Factor(zero, one, k)]
        of = np.repeat(np.arange(len(self.types)), terms)[None]
        components = self.types.components(of, log_weight, _n_examples(shown), evidence, laid.group)
        if components.n_examples.size > 1 or laid.group.any():
            return Cells(components, mass)
        if self.strength is None:
            return Cells(components, mass, factored(components, mass))
        return Cells(components, mass, factored(components, mass, self.strength, self.types))

    def _in_chunks(self, fill: Callable[[slice], None], n_rows: int, n_items: int) -> None:
        step = max(1, CHUNK // (len(self.of) * n_items))
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            list(pool.map(fill, (slice(start, start + step) for start in range(0, n_rows, step))))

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

    def _factors(self, shown: list[Context]) -> tuple[Gathered, Gathered]:
        """The mass and the share in the likelihood's factor for each example and negative, padded with factors of 1."""
        items = stacked([np.array(context.examples + context.negatives) for context in shown], fill=-1)
        negative = np.arange(items.shape[1]) >= _n_examples(shown)[:, None]
        index = self.used.searchsorted(items)
        if not negative.any():
            return Gathered(self.mass, index), Gathered(self.share[None], np.zeros((1, 1), int))
        first, which = distinct(index.ravel(), (role := negative + (items < 0) * 1).ravel())
        own, as_what = self.mass[index.ravel()[first]], role.ravel()[first, None]
        mass = np.select([as_what == 0, as_what == 1], [own, 1 - own], 1)
        share = np.array([self.share, 1 - self.share, np.ones_like(self.share)])
        return Gathered(mass, which.reshape(index.shape)), Gathered(share, role)

    def _log_weights(self, shown: list[Context], noise: float) -> Array:
        mass, share = (x.table[x.index] for x in self._factors(shown))
        return NUMPY.log(self.weight) + NUMPY.log(inside({"noise": np.asarray(noise)}, mass, share)).sum(axis=1)

    def _coefficients(self, shown: list[Context], terms: int) -> np.ndarray:
        """The polynomial's coefficients as (row, k, hypothesis).

        A factor of 1 is (1 − noise) + noise, so padding raises the degree and changes nothing else.
        """
        mass, share = (x.table[x.index] for x in self._factors(shown))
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
        """Components that are single hypotheses, for where summing within types is impossible or saves nothing."""
        if self.noise is None:
            log_weight, evidence = NUMPY.log(self.weight)[None], [Factor(*self._factors(shown), np.ones((1, 1, 1)))]
        else:
            check_memory(len(shown) * len(self.of) / 2, "The model's tables", TOO_LARGE)
            log_weight, evidence, noise = empty((len(shown), len(self.of))), [], self.noise

            def fill(rows: slice) -> None:
                log_weight[rows] = self._log_weights(shown[rows], noise)

            self._in_chunks(fill, len(shown), max(len(one.examples + one.negatives) for one in shown))
        return self.types.components(self.of[None], log_weight, _n_examples(shown), evidence, group)


def _n_examples(shown: Sequence[Context]) -> np.ndarray:
    return np.array([len(context.examples) for context in shown])
