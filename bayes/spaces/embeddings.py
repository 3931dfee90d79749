"""Embeddings: vectors by label."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bayes.messages import listed
from bayes.tables import as_text
from bayes.tables.cells import spelt_alike

Embeddings: TypeAlias = pd.DataFrame | xr.DataArray | Mapping[Hashable, ArrayLike]


def labelled_vectors(embeddings: Embeddings) -> pd.DataFrame:
    """Check embeddings in any of their forms, and return them as a table whose index holds the labels."""
    form = "Give vectors of one length by label: a DataFrame with the labels as its index, a DataArray or a dict."
    values: Any
    if isinstance(embeddings, xr.DataArray) and embeddings.ndim == 2 and embeddings.dims[0] in embeddings.coords:
        labels, values = embeddings[embeddings.dims[0]].to_numpy().tolist(), embeddings.to_numpy()
    elif isinstance(embeddings, pd.DataFrame):
        labels, values = embeddings.index.tolist(), embeddings.to_numpy()
    elif isinstance(embeddings, Mapping):
        labels, values = list(embeddings), list(embeddings.values())
    else:
        raise ValueError(f"The embeddings are not one labelled row each. {form}")
    try:
        values = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The embeddings are no table of numbers ({error}). {form}") from None
    if values.ndim != 2 or not values.size:
        raise ValueError(f"The embeddings have the shape {values.shape}. {form}")
    vectors = pd.DataFrame(values, index=spelt_alike(as_text(label) for label in labels))
    if (bad := ~np.isfinite(values).all(axis=1) | (vectors.index == "")).any():
        raise ValueError(f"The row of {listed(vectors.index[bad])} lacks a label or a finite number. Leave it out.")
    return vectors
