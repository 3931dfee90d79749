"""The log likelihood over a grid of parameter values."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path

import jax
import numpy as np
import xarray as xr

from bayes.core.arrays import NEVER, Array
from bayes.core.bound import BoundModel
from bayes.core.responses import Likelihood
from bayes.core.specification import Model
from bayes.inference.batches import in_batches
from bayes.limits import check_memory
from bayes.messages import listed
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials
from bayes.workflow import parts

POINTS_PER_PART = 1024


def sweep(
    model: Model,
    trials: Trials | Source,
    grid: Mapping[str, Sequence[float]],
    *,
    executor: Executor | None = None,
    store: str | Path | None = None,
) -> xr.DataArray:
    """The summed log likelihood at every combination of some parameters' values.

    Parameters
    ----------
    model
        Its other parameters must be fixed.
    trials
        With responses.
    grid
        The values to try, by parameter.
    executor, store
        As for `compare`.

    Returns
    -------
    DataArray
        With one dim per parameter.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> bayes.sweep(fit.model, fit.trials, {"sigma": [1, 3, 30], "lapse": [0.1]}).idxmax("sigma").item()
    3.0
    """
    known = model.spec.parameters
    if not grid or not all(map(len, grid.values())) or not set(grid) <= set(known):
        raise ValueError(f"grid must give values for one or more of {listed(known, 12)}.")
    values = {name: [known[name].resolved(float(x)) for x in axis] for name, axis in grid.items()}
    for end in (max, min):  # Building the model at both ends of the grid refuses values that it cannot take.
        fixed = model.replace(**{name: end(axis) for name, axis in values.items()})
    fixed.spec.all_fixed("sweep")
    shape = [len(axis) for axis in values.values()]
    check_memory(np.prod(shape, dtype=float) * len(shape), "The grid", "Give fewer values.")
    points = np.array(list(itertools.product(*values.values())))
    trials = as_trials(trials, model.spec.family.ratings)
    mark = parts.fingerprint(fixed, trials) if store else ""
    jobs = []
    for start in range(0, len(points), POINTS_PER_PART):
        some = dict(zip(grid, points[start : start + POINTS_PER_PART].T.tolist(), strict=True))
        jobs.append(parts.Part(_swept, (fixed, trials, some), (mark, some)))
    totals = np.concatenate([part["total"] for part in parts.run(jobs, executor, store, "Sweeping")])
    totals = np.where(totals > NEVER / 2, totals, -np.inf)
    return xr.DataArray(totals.reshape(shape), values, list(values), name="log_likelihood")


def _swept(model: Model, trials: Trials, points: dict[str, list[float]]) -> xr.Dataset:
    tables = (model.spec.fixed, BoundModel(model, trials, swept=points).likelihood)
    batches = in_batches(_totals, tables, {name: np.array(values) for name, values in points.items()})
    return xr.Dataset({"total": ("point", np.concatenate(list(batches)))})


@jax.jit
def _totals(tables: tuple[dict[str, Array], Likelihood], points: dict[str, Array]) -> Array:
    fixed, likelihood = tables
    return jax.vmap(lambda point: likelihood.total(fixed | point))(points)
