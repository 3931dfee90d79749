"""The beliefs, from the tables: belief(q) = (1 − exemplar) · joint(q) + exemplar · nearest(q).

joint(q) is the belief in a query given all the examples, and nearest(q) the highest belief given any one of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import JAX, Array, Ops, Theta, at, mix
from bayes.core.responses import Beliefs
from bayes.models.generalization.fast import equations, one_pass
from bayes.models.generalization.fast.tables import Cells


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TableBeliefs(Beliefs):
    """The beliefs about the outcomes. Cells are numbered down the columns of one table after another."""

    joint: tuple[Cells, ...]  # Empty where the belief is nearest's alone.
    joint_cell: Array | None  # (outcome,), or None where the outcomes are the cells
    singles: tuple[Cells, ...]  # For nearest; empty where exemplar is fixed at 0.
    single_cell: Array | None  # (outcome, example)
    group: Array

    def belief(self, ops: Ops, theta: Theta) -> Array:
        joint = partial(one_pass.joint, theta) if ops is JAX else partial(equations.joint, ops, theta)
        return self._blended(ops, theta, joint, mix, 1)

    def log_belief(self, ops: Ops, theta: Theta, yes: bool) -> Array:
        joint = partial(equations.log_joint, ops, theta, yes=yes)
        return self._blended(ops, theta, joint, ops.log_mix, 1 if yes else -1)

    def summed(self, theta: Theta, score: one_pass.Then, counts: Array) -> Array | None:
        own = one_pass.shared(theta)
        if own is None or self.singles or not all(cells.factored for cells in self.joint):
            return None
        ends = np.cumsum([cells.mass.shape[0] * cells.mass.shape[1] for cells in self.joint])
        parts = zip(self.joint, jnp.split(counts, ends[:-1], axis=1), strict=True)
        return jnp.stack([one_pass.through(score, own, *part).sum() for part in parts]).sum()

    def _blended(
        self, ops: Ops, theta: Theta, joint: Callable[[Cells], Array], blend: Callable[..., Array], sign: int
    ) -> Array:
        """Mix joint and nearest.

        A ``sign`` of −1 is for complements, where the nearest example has the lowest value.
        """

        def gathered(tables: tuple[Cells, ...], cell: Array | None) -> Array:
            values = ops.xp.concatenate([joint(cells).T.reshape((-1,)) for cells in tables])
            return values if cell is None else values[cell]

        if self.single_cell is None:
            return gathered(self.joint, self.joint_cell)
        nearest = sign * ops.highest(sign * gathered(self.singles, self.single_cell), self.single_cell.shape[1])
        if not self.joint:
            return nearest
        return blend(gathered(self.joint, self.joint_cell), nearest, at(theta, self.group)["exemplar"])
