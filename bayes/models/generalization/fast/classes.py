"""Classes of hypotheses: all that the parameters see of one is its leaf count, size and basic mark."""

import numpy as np

from bayes.core.arrays import Array
from bayes.core.numbering import distinct
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.fast.layout import squeezed
from bayes.models.generalization.fast.tables import Components, Factor
from bayes.spaces.space import HypothesisSpace

MAX_TABLES = 6  # Each is compiled on its own, so past this many, trials with different numbers of examples share one.
TOO_LARGE = "Fit fewer trials at once, let fewer parameters vary by participant, or use a smaller taxonomy."


class Classes:
    def __init__(self, space: HypothesisSpace) -> None:
        first, self.of_hypothesis = distinct(space.n_leaves, space.sizes, space.basic)
        self.size, self.basic = space.sizes[first], space.basic[first]
        self.share = space.n_leaves[first] / len(space.leaves)

    def __len__(self) -> int:
        return len(self.size)

    def components(
        self, of: np.ndarray, log_weight: Array, n_examples: np.ndarray, evidence: list[Factor], group: np.ndarray
    ) -> Components:
        """``of``, (row, component), gives each component's class."""
        size, basic, share = (squeezed(values[of]) for values in (self.size, self.basic, self.share))
        factors = tuple(
            Factor(*(squeezed(np.asarray(part, float)) for part in factor)) for factor in evidence if factor.power.any()
        )
        n_examples = squeezed(n_examples[:, None].astype(float))
        return Components(Hypotheses(log_weight, size, np.log(size), basic, share), n_examples, factors, group)


def mean_mass(inside: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """inside / weight, and exactly 1 where only rounding says otherwise: a "no" there must stay impossible."""
    mass = inside / np.where(weight > 0, weight, 1)
    mass[mass > 1 - 1e-13] = 1
    return mass
