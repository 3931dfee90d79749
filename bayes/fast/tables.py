"""The shapes of the fast path's tables. An axis along which an array is constant may have length 1."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax

from bayes.maths.arrays import Array
from bayes.maths.families import Family


class Factor(NamedTuple):
    """((1 − noise) · mass + noise · share) ^ power, each (row, factor, component)."""

    mass: Array
    share: Array
    power: Array


class Components(NamedTuple):
    """Sums of hypotheses, (row, component). A row is one set of examples under one group's parameters."""

    log_weight: Array
    size: Array
    log_size: Array
    basic: Array
    share: Array  # |h| / K
    n_examples: Array
    evidence: tuple[Factor, ...]  # The part of the examples' likelihood that is not yet in log_weight.
    group: Array  # (row,)


class Skeleton(NamedTuple):
    """A few components that stand for all of a factored table's, wherever sigma is at least ``least_sigma``."""

    least_sigma: Array
    kept: Array  # Their places among the components.
    table: Array


class Factored(NamedTuple):
    """A table whose rows share their components, laid out for `bayes.maths.factored`."""

    reference: Array  # (component,): the log of a typical f, moved into the weights to keep products in range
    table: Array  # (component, (2 + query) · row): weight, then weight · share, then weight · mass of each query
    skeleton: Skeleton | None = None


class Cells(NamedTuple):
    """``mass``, (row, query, component), is the query's mass averaged over the component's hypotheses."""

    components: Components
    mass: Array
    factored: Factored | None = None


class Beliefs(NamedTuple):
    """What P(yes) of each outcome needs. Cells are counted down the columns of one table after another."""

    joint: tuple[Cells, ...]
    joint_cell: Array  # (outcome,), or None where the outcomes are the cells
    singles: tuple[Cells, ...]  # For nearest; empty where exemplar is fixed at 0.
    single_cell: Array  # (outcome, example)
    group: Array  # (outcome,)


class Commitments(NamedTuple):
    """Distinct whole trials. ``count`` answers with this ``value`` have this ``mass``: (row, slot, component)."""

    components: Components
    mass: Array
    value: Array
    count: Array
    answer: Array  # (row, slot): the outcomes that score the trial under nearest
    answer_count: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Likelihood:
    """The log likelihood is ``counts · scores``."""

    beliefs: Beliefs
    value: Array  # The outcomes' ratings on a 0–1 scale. None for yes and no: the scores are all noes, then all yeses.
    commitments: Commitments | None
    counts: Array
    family: Family = field(metadata={"static": True})
    in_logs: bool = field(metadata={"static": True})
