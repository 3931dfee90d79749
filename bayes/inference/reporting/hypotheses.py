"""A posterior over hypotheses that prints as a table of their names."""

import html

import numpy as np
import pandas as pd
import xarray as xr

from bayes.spaces.space import HypothesisSpace

SHOWN = 10


class HypothesisPosterior(xr.DataArray):
    """A DataArray in every other way. Its labels are ids, such as WordNet's n02084071, which tell a reader nothing."""

    __slots__ = ()

    @classmethod
    def of(cls, space: HypothesisSpace, posterior: np.ndarray) -> "HypothesisPosterior":
        """Over ``hypothesis``, best first, or over (step, hypothesis) in the order of their highest values."""
        order = np.argsort(-np.atleast_2d(posterior).max(axis=0), kind="stable")
        coords = {
            "hypothesis": space.ids[order],
            "name": ("hypothesis", space.names.to_numpy()[order]),
            "n_leaves": ("hypothesis", space.n_leaves[order]),
        }
        return cls(posterior[..., order], coords, ("step", "hypothesis")[-posterior.ndim :], name="posterior")

    def __repr__(self) -> str:
        if (table := self._table()) is None:
            return super().__repr__()
        return f"{self._heading()}\n{table.to_string(float_format='{:.3g}'.format)}"

    def _repr_html_(self) -> str:
        if (table := self._table()) is None:
            return super()._repr_html_()
        return f"<b>{html.escape(self._heading())}</b>{table.to_html(float_format='{:.3g}'.format)}"

    def _table(self) -> pd.DataFrame | None:
        """None for what has been made from the posterior and is not one, such as its sum or one of its coords."""
        is_posterior = self.name == "posterior" and self.dims == ("hypothesis",) and "name" in self.coords
        return self[:SHOWN].to_dataframe() if is_posterior else None

    def _heading(self) -> str:
        return f"DataArray over {len(self):,} hypotheses" + f", of which these are the first {SHOWN}" * (
            len(self) > SHOWN
        )
