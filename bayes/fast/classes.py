"""Classes of hypotheses: all that the parameters see of one is its leaf count, size and basic mark."""

from typing import NamedTuple

import numpy as np

from bayes.fast.layout import distinct, squeezed
from bayes.fast.tables import Components, Factor
from bayes.spaces.space import HypothesisSpace

MAX_TABLES = 6  # Each is compiled on its own, so past this many, trials with different numbers of examples share one.
TOO_LARGE = "Fit fewer trials at once, let fewer parameters vary by participant, or use a smaller taxonomy."


class Context(NamedTuple):
    """What a trial shows before its queries, as sorted item numbers."""

    examples: tuple[int, ...]
    negatives: tuple[int, ...] = ()


class Classes:
    def __init__(self, space: HypothesisSpace) -> None:
        first, self.of_hypothesis = distinct(space._n_leaves, space._size, space._basic)
        self.size, self.basic = space._size[first], space._basic[first]
        self.share = space._n_leaves[first] / len(space.leaves)

    def __len__(self) -> int:
        return len(self.size)

    def components(
        self, of: np.ndarray, log_weight: np.ndarray, n_examples: np.ndarray, evidence: list[Factor], group: np.ndarray
    ) -> Components:
        """``of``, (row, component), gives each component's class."""
        size, basic, share = (squeezed(values[of]) for values in (self.size, self.basic, self.share))
        factors = tuple(
            Factor(*(squeezed(np.asarray(part, float)) for part in factor)) for factor in evidence if factor.power.any()
        )
        n_examples = squeezed(n_examples[:, None].astype(float))
        return Components(log_weight, size, np.log(size), basic, share, n_examples, factors, group)


def mean_mass(inside: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """inside / weight, and exactly 1 where only rounding says otherwise: a "no" there must stay impossible."""
    mass = inside / np.where(weight > 0, weight, 1)
    mass[mass > 1 - 1e-13] = 1
    return mass
