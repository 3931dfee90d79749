"""A fit's draws for other programs: as a plain table, and in the form that the installed ArviZ's functions take."""

from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.core.arrays import NUMPY
from bayes.core.numbering import summing
from bayes.inference.draws import Draws

MAX_SIMULATED = 100_000_000  # answers, which take some ten seconds


def as_frame(draws: Draws, participants: bool) -> pd.DataFrame:
    """See `Fit.to_frame`."""
    index = pd.MultiIndex.from_product(map(range, draws.shape), names=["chain", "draw"])
    return pd.DataFrame({name: x.ravel() for name, x in draws.scalars(participants).items()}, index)


def as_arviz(groups: dict[str, Any]) -> Any:
    if metadata.version("arviz").startswith("0."):
        import arviz

        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def observations(draws: Draws, reported: Draws, by: str, n_draws: int | None, seed: int) -> dict[str, xr.Dataset]:
    """ArviZ's three groups about ``response``, all over the one dim ``by``. Studies are simulated from ``reported``."""
    bound, trials, (n_chains, length) = draws.bound, draws.bound.trials, draws.shape
    log_likelihood = draws.labelled_log_likelihood(by)
    unit = {"answer": np.arange(len(trials.answers)), "trial": trials.row_trial}.get(
        by, trials.person[trials.row_trial]
    )
    pooled = summing(unit)
    if trials.ratings:
        pooled = sparse.diags_array(1 / np.bincount(unit)) @ pooled
    dtype = float if trials.ratings else np.int32
    wanted = MAX_SIMULATED // len(unit) if n_draws is None else n_draws
    kept = np.linspace(0, length - 1, np.clip(wanted // n_chains, 1, length)).astype(int)
    simulated, rng = np.empty((n_chains, len(kept), pooled.shape[0]), dtype), np.random.default_rng(seed)
    for chain in range(n_chains):
        for at, values in enumerate(reported.rows(chain * length + kept)):
            simulated[chain, at] = pooled @ bound.simulate(bound.population.theta(NUMPY, values), rng)
    observed = log_likelihood[0, 0].copy(data=(pooled @ trials.answers["response"].to_numpy(float)).astype(dtype))
    sampled = {"chain": draws.posterior["chain"], "draw": draws.posterior["draw"]}
    groups = {
        "log_likelihood": log_likelihood.assign_coords(sampled),
        "observed_data": observed,
        "posterior_predictive": log_likelihood.assign_coords(sampled)[:, kept].copy(data=simulated),
    }
    return {name: values.to_dataset(name="response") for name, values in groups.items()}
