"""The shapes of the fast path's tables. An axis along which an array is constant may have length 1."""

from typing import NamedTuple

from bayes.core.arrays import Array
from bayes.models.generalization.arrays import Hypotheses
from bayes.models.generalization.fast.chunks import Gathered


class Factor(NamedTuple):
    """((1 − noise) · mass + noise · share) ^ power, each (row, factor, component)."""

    mass: Array | Gathered
    share: Array | Gathered
    power: Array


class Components(NamedTuple):
    """Sums of hypotheses, (row, component). A row is one set of examples under one group's parameters."""

    h: Hypotheses
    n_examples: Array
    evidence: tuple[Factor, ...]  # The part of the examples' likelihood that is not yet in log_weight.
    group: Array  # (row,)


class LowRank(NamedTuple):
    """A few components that stand for all of a factored table's, wherever sigma is at least ``least_sigma``."""

    least_sigma: Array
    kept: Array  # Their positions among the components.
    table: Array


class Factored(NamedTuple):
    """A table whose rows share their components, laid out for `one_pass`."""

    reference: Array  # (component,): the log of a typical f, moved into the weights to keep products in range
    # (component, (2 + query) · row): weight, weight · share, and weight · mass of each query. None where it is huge.
    table: Array | None
    low_rank: LowRank | None = None


class Cells(NamedTuple):
    """A table. ``mass`` is (row, query, component): the query's mass, averaged over the component's hypotheses."""

    components: Components
    mass: Array | Gathered
    factored: Factored | None = None
