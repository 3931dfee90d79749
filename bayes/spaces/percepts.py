"""Percepts: P(true leaf | item), with the dims (item, leaf), and their file."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bayes.messages import listed
from bayes.netcdf import check_format, read_whole, write_whole
from bayes.tables import as_text

FORMAT = {"blicket_format": "percepts", "format_version": 1}


def checked(percepts: xr.DataArray, source: object = "The percepts") -> xr.DataArray:
    """Percepts as (item, leaf) with text ids, once they are known to be probabilities."""
    check_format(FORMAT | percepts.attrs, source, "percepts", newest=1)
    if set(percepts.dims) != {"item", "leaf"} or not {"item", "leaf"} <= set(percepts.coords):
        raise ValueError(f"{source} must have the dims 'item' and 'leaf', each with its ids; found {percepts.dims}.")
    ids = {dim: pd.Index([as_text(id_) for id_ in percepts[dim].values], dtype=object) for dim in ("item", "leaf")}
    for dim, index in ids.items():
        if index.has_duplicates:
            raise ValueError(f"{source}: the {dim} {listed(index[index.duplicated()])} occurs twice. Keep one.")
    percepts = percepts.transpose("item", "leaf").assign_coords(ids)
    values = percepts.to_numpy()
    bad = ~(np.abs(values.sum(1, dtype=float) - 1) <= 1e-2) | (values.min(1) < 0)
    if bad.any():
        raise ValueError(
            f"{source}: the row of {listed(ids['item'][bad])} is not a set of probabilities (its sum is "
            f"{values[bad][0].sum():.4g}). Each row must be 0 or more and sum to 1: apply a softmax, or normalise."
        )
    return percepts


def read_percepts(path: str | Path) -> xr.DataArray:
    """Read a percepts file, as `write_percepts` or ``blicket perceive`` wrote it.

    Parameters
    ----------
    path
        The netCDF file.

    Returns
    -------
    DataArray
        P(true leaf | item), over (item, leaf).

    Examples
    --------
    >>> import xarray as xr
    >>> import bayes
    >>> percepts = xr.DataArray([[0.9, 0.1]], {"item": ["01.jpg"], "leaf": ["pug", "tabby"]})
    >>> bayes.write_percepts(percepts, "percepts.nc")
    >>> bayes.read_percepts("percepts.nc").shape
    (1, 2)
    """
    tree = read_whole(path, "percepts")
    if "blicket_format" in tree.attrs:
        check_format(tree.attrs, path, "percepts", newest=1)
    if len(tree.data_vars) != 1:
        raise ValueError(f"{path} is not a percepts file: it must hold one variable, with the dims item and leaf.")
    return checked(next(iter(tree.to_dataset().data_vars.values())), path)


def write_percepts(percepts: xr.DataArray, path: str | Path) -> None:
    """Write percepts as netCDF, whole or not at all.

    Parameters
    ----------
    percepts
        P(true leaf | item), over (item, leaf).
    path
        The file.

    Examples
    --------
    >>> import xarray as xr
    >>> import bayes
    >>> percepts = xr.DataArray([[0.9, 0.1]], {"item": ["01.jpg"], "leaf": ["pug", "tabby"]})
    >>> bayes.write_percepts(percepts, "percepts.nc")
    """
    write_whole(checked(percepts).rename("percepts").assign_attrs(FORMAT), path)
