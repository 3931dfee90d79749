"""A fit as it may be shared: with only the columns that it needs, and without ids that identify people."""

import warnings
from collections.abc import Sequence

import numpy as np
import xarray as xr

from bayes.core.bound import BoundModel
from bayes.inference.draws import Draws
from bayes.trials.privacy import shareable


def shared(both: Sequence[Draws], used: Sequence[str], keep: Sequence[str]) -> list[Draws]:
    """Sets of draws of one bound model, each bound to the trials that `privacy.shareable` leaves."""
    private = both[0].bound
    with warnings.catch_warnings(action="ignore"):  # The fit has already given these warnings.
        needed = [*private.effects.table, *private.spec.learner.columns_read(private.trials), *used]
        public = BoundModel(private.model, shareable(private.trials, needed, keep))
        _ = public.effects
    if np.array_equal(public.effects.group, private.effects.group) and "tables" in vars(private):
        public.tables = private.tables
    copies = [Draws(public, _relabelled(x.posterior, private, public), x.statistics, x.info) for x in both]
    for old, new in zip(both, copies, strict=True):
        if "convergence" in vars(old) and new.posterior.equals(old.posterior):  # With many people it takes seconds.
            new.convergence = old.convergence
    return copies


def _relabelled(posterior: xr.Dataset, private: BoundModel, public: BoundModel) -> xr.Dataset:
    """A grouping's levels are sorted by their labels, so new labels may put them in another order."""
    orders = {}
    for old, new in zip(private.effects.terms, public.effects.terms, strict=True):
        if old.level_dim:
            orders[old.level_dim] = np.empty(posterior.sizes[old.level_dim], int)
            orders[old.level_dim][new.level[public.effects.group]] = old.level[private.effects.group]
    return posterior.isel(orders).assign_coords(public.coords)
