"""Grouping hypotheses into types, which this package's docstring defines."""

from typing import Any

import numpy as np

from bayes.core.arrays import Array
from bayes.core.numbering import distinct
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.fast.chunks import Gathered
from bayes.models.generalization.fast.layout import squeezed
from bayes.models.generalization.fast.tables import Components, Factor

MAX_TABLES = 6  # Each is compiled on its own, so past this many, trials with different numbers of examples share one.
TOO_LARGE = "Fit fewer trials at once, let fewer parameters vary by participant, or use a smaller taxonomy."


class Types:
    def __init__(self, h: Hypotheses) -> None:
        first, self.of_hypothesis = distinct(h.share, h.size, h.basic, *h.features.values())
        self.size, self.basic, self.share = (np.asarray(values)[first] for values in (h.size, h.basic, h.share))
        self.features, self.log_world = {name: np.asarray(x)[first] for name, x in h.features.items()}, h.log_world

    def __len__(self) -> int:
        return len(self.size)

    def components(
        self, of: np.ndarray, log_weight: Array, n_examples: np.ndarray, evidence: list[Factor], group: np.ndarray
    ) -> Components:
        """Build `Components` from ``of``, which gives the type of each (row, component)."""
        size, basic, share = (squeezed(values[of]) for values in (self.size, self.basic, self.share))
        factors = tuple(Factor(*map(_compact, factor)) for factor in evidence if factor.power.any())
        n_examples = squeezed(n_examples[:, None].astype(float))
        features = {name: squeezed(values[of]) for name, values in self.features.items()}
        h = Hypotheses(log_weight, size, np.log(size), basic, share, features, np.array(self.log_world))
        return Components(h, n_examples, factors, group)


def _compact(part: Array | Gathered) -> Any:
    return part if isinstance(part, Gathered) else squeezed(np.asarray(part, float))


def mean_mass(inside: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """inside / weight, rounded to exactly 1 where it is within rounding error, so that a no stays impossible."""
    mass = inside / np.where(weight > 0, weight, 1)
    mass[mass > 1 - 1e-13] = 1
    return mass
