"""The log likelihood over a grid of parameter values."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import xarray as xr

from bayes.fast.tables import Likelihood
from bayes.inference.target import in_batches
from bayes.limits import check_memory
from bayes.maths.arrays import NEVER, Array
from bayes.maths.factored import log_likelihood
from bayes.messages import listed
from bayes.model.binding import Binding
from bayes.model.model import GeneralizationModel
from bayes.model.parameters import UNGUARDED, resolved
from bayes.tables import Source
from bayes.trials.trials import Trials
from bayes.workflow import parts

POINTS_A_PART = 1024


def sweep(
    model: GeneralizationModel,
    trials: Trials | Source,
    grid: Mapping[str, Sequence[float]],
    *,
    executor: Executor | None = None,
    store: str | Path | None = None,
) -> xr.DataArray:
    """The summed log likelihood at every combination of the values in ``grid``, with one dim a parameter.

    The model's other parameters must be fixed. ``executor`` and ``store`` are as for `compare`.
    """
    if not grid or not all(map(len, grid.values())) or not set(grid) <= set(model._settings):
        raise ValueError(f"grid must give values for one or more of {listed(model._settings, 12)}.")
    values = {name: [resolved(name, float(x), model.space) for x in axis] for name, axis in grid.items()}
    model.replace(**{name: axis[0] for name, axis in values.items()})._all_fixed("sweep")
    shape = [len(axis) for axis in values.values()]
    check_memory(np.prod(shape, dtype=float) * len(shape), "The grid", "Give fewer values.")
    points = np.array(list(itertools.product(*values.values())))
    free = model.replace(**dict.fromkeys(grid, "infer"))
    trials = free._bind(trials).trials
    mark = parts.fingerprint(free, trials) if store else ""
    jobs = []
    for start in range(0, len(points), POINTS_A_PART):
        some = dict(zip(grid, points[start : start + POINTS_A_PART].T.tolist(), strict=True))
        jobs.append(parts.Part(_swept, (free, trials, some), (mark, some)))
    totals = np.concatenate([part["total"] for part in parts.run(jobs, executor, store, "Sweeping")])
    totals = np.where(totals > NEVER / 2, totals, -np.inf)
    return xr.DataArray(totals.reshape(shape), values, list(values), name="log_likelihood")


def _swept(model: GeneralizationModel, trials: Trials, points: dict[str, list[float]]) -> xr.Dataset:
    unguarded = any(value in points.get(name, ()) for name, value in UNGUARDED)
    likelihood = Binding(model, trials).likelihood
    tables = (model._fixed, replace(likelihood, in_logs=likelihood.in_logs or unguarded))
    batches = in_batches(_totals, tables, {name: np.array(values) for name, values in points.items()})
    return xr.Dataset({"total": ("point", np.concatenate(list(batches)))})


@jax.jit
def _totals(tables: tuple[dict[str, Array], Likelihood], points: dict[str, Array]) -> Array:
    fixed, likelihood = tables
    return jax.vmap(lambda point: log_likelihood(fixed | point, likelihood))(points)
