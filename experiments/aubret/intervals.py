"""Means and intervals over seeds."""

import pandas as pd
import xarray as xr
from scipy import stats


def over_seeds(values: xr.DataArray) -> pd.DataFrame:
    """Tabulate the mean, the SD and Student's 95% interval over ``seed``, for each cell that was measured."""
    cells = [dim for dim in values.dims if dim != "seed"]
    groups = values.to_series().dropna().groupby(cells, sort=False)
    table = groups.agg(mean="mean", sd="std", n_seeds="count")
    reach = stats.t.ppf(0.975, table["n_seeds"] - 1) * table["sd"] / table["n_seeds"] ** 0.5
    return table.assign(low=table["mean"] - reach, high=table["mean"] + reach).reset_index()
