"""Versioned netCDF files, written whole or not at all, and sealed with a checksum."""

import hashlib
import os
import sys
import uuid
from contextlib import nullcontext
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray as xr

# The seal is these words and the SHA-256 of the HDF5 data. It follows the data, where netCDF readers do not look.
SEAL = b"blicket sha256 "
SEAL_LENGTH = len(SEAL) + 64


def write_whole(data: xr.DataTree | xr.Dataset | xr.DataArray, path: str | Path) -> None:
    """Write beside ``path`` and then move into place, so that a failure leaves an earlier file intact."""
    path = Path(path).expanduser()
    # Made in memory, since HDF5 crashes the process when the disk fills under it.
    # Where a Dask cluster is in use, xarray would ask it for a lock on that memory, and fail.
    with sys.modules["dask"].config.set(scheduler="synchronous") if "distributed" in sys.modules else nullcontext():
        content = data.to_netcdf(engine="h5netcdf")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not from tempfile, whose files only their author may read, even after they are moved.
    staged = path.with_name(f".blicket-{uuid.uuid4().hex}.tmp")
    try:
        with staged.open("xb") as file:
            file.write(content)
            file.write(SEAL + hashlib.sha256(content).hexdigest().encode())
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        staged.unlink(missing_ok=True)


def _seal(path: Path, length: int) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(1 << 24, length - file.tell())):
            digest.update(block)
    return SEAL + digest.hexdigest().encode()


def _ending(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - SEAL_LENGTH))
        return file.read()


def is_sealed(path: str | Path) -> bool:
    """Whether a file ends in a checksum, which it loses when another program saves it again."""
    return _ending(Path(path).expanduser()).startswith(SEAL)


def read_whole(path: str | Path, kind: str) -> xr.DataTree:
    """Load a file into memory and close it."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no {kind} file {path}. Check the path.")
    if is_sealed(path) and _ending(path) != _seal(path, path.stat().st_size - SEAL_LENGTH):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum. Copy it again, or make it again.")
    try:
        with h5py.File(path) as file:
            dict(file.attrs)  # Where these are damaged, h5netcdf leaves a half-made object that prints a traceback.
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return tree.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is not a netCDF-4 {kind} file, or is damaged ({error}). Make it again.") from None


def check_format(attrs: dict, source: object, kind: str, newest: int) -> None:
    """Refuse a file of another kind, or of a later format version."""
    if attrs.get("blicket_format") != kind:
        found = f"blicket {attrs['blicket_format']}" if "blicket_format" in attrs else "something else"
        raise ValueError(f"{source} is not a blicket {kind} file: it holds {found}.")
    if (version := int(attrs.get("format_version", 1))) > newest:
        raise ValueError(
            f"{source} has {kind} format version {version}, and this blicket reads up to {newest}. Upgrade blicket."
        )


def pack(frame: pd.DataFrame) -> xr.Dataset:
    """A table as a dataset. Columns are numbered, since netCDF forbids many names, and text is stored once."""
    variables = {}
    for position, (name, column) in enumerate(frame.items()):
        attrs, values = {"name": name}, column.to_numpy()
        if not pd.api.types.is_numeric_dtype(column):
            category = pd.Categorical(column)
            values = category.codes.astype(np.int32)
            variables[f"text{position}"] = xr.Variable(f"level{position}", category.categories.to_numpy(object))
            attrs["categorical"] = int(isinstance(column.dtype, pd.CategoricalDtype))
        variables[f"column{position}"] = xr.Variable("row", values, attrs, encoding={"zlib": True, "complevel": 1})
    return xr.Dataset(variables, attrs={"n_columns": frame.shape[1]})


def unpack(dataset: xr.Dataset) -> pd.DataFrame:
    """The table that `pack` stored."""
    columns = {}
    for position in range(dataset.attrs["n_columns"]):
        column = dataset[f"column{position}"]
        values = column.to_numpy()
        if "categorical" in column.attrs:
            category = pd.Categorical.from_codes(values, dataset[f"text{position}"].values.tolist(), ordered=True)
            values = category if column.attrs["categorical"] else np.asarray(category, dtype=object)
        columns[column.attrs["name"]] = values
    return pd.DataFrame(columns)
