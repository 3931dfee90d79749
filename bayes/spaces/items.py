"""Items: what examples and queries name, and mass(x, h), the chance that an item lies in a hypothesis."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.limits import check_memory
from bayes.messages import listed, quoted
from bayes.spaces.lookup import Lookup, Spellings, spelt_as
from bayes.spaces.percepts import checked
from bayes.spaces.space import HypothesisSpace, label_mass
from bayes.tables import Source, as_text, read_table, where

ItemsLike: TypeAlias = Mapping[Any, Any] | pd.Series | xr.DataArray | Source | None


def read_items(source: Source) -> dict[str, str]:
    """Read what each stimulus shows.

    Parameters
    ----------
    source
        A file or a DataFrame with the columns item and label.

    Returns
    -------
    dict
        Each stimulus's label, for a model's ``items``.

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> bayes.read_items(pd.DataFrame({"item": ["01.jpg"], "label": ["pug"]}))
    {'01.jpg': 'pug'}
    """
    table = read_table(source, ["item", "label"])
    if (blank := (table[["item", "label"]] == "").any(axis=1)).any():
        raise ValueError(f"{where(table, blank.idxmax())} lacks its item or its label. Fill it in, or remove the row.")
    if (again := table.duplicated("item") & ~table.duplicated(["item", "label"])).any():
        row = again.idxmax()
        raise ValueError(f"{where(table, row)} gives {quoted(table['item'][row])} a second label. Keep one.")
    return dict(zip(table["item"], table["label"], strict=True))


class Items:
    """Resolves labels to item numbers: the space's own numbers first, then one for each row of the percepts."""

    def __init__(self, space: HypothesisSpace, items: ItemsLike) -> None:
        self.space = space
        self.first_photo = len(space) + len(space.leaves)
        self.labels: dict[str, str] = {}
        self.percepts: xr.DataArray | None = None
        if isinstance(items, xr.DataArray):
            self.percepts = _aligned(checked(items), space)
        elif isinstance(items, Mapping | pd.Series):
            self.labels = {as_text(item): as_text(label) for item, label in items.items()}
        elif isinstance(items, str | Path | pd.DataFrame):
            self.labels = read_items(items)
        elif items is not None:
            raise ValueError(
                f"items is a {type(items).__name__}. Give a mapping from stimulus name to label, or percepts: "
                "an xarray.DataArray with the dims (item, leaf)."
            )
        self.labelled = {item: self._label_of(item) for item in self.labels}

    def _label_of(self, item: str) -> int:
        try:
            return self.space.lookup.find(self.labels[item])
        except ValueError as error:
            raise ValueError(f"The item {quoted(item)} is not in the taxonomy. {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lookup"}

    @cached_property
    def lookup(self) -> Lookup:
        if self.percepts is None:
            if not self.labels:
                return self.space.lookup
            return self.space.lookup.after([self.labelled.items])
        ids = self.percepts["item"].values.tolist()
        photos = list(zip(ids, range(self.first_photo, self.first_photo + len(ids)), strict=True))
        tiers: list[Spellings] = [
            lambda: photos,
            lambda: ((PurePosixPath(id_).name, number) for id_, number in photos),
            lambda: ((PurePosixPath(id_).stem, number) for id_, number in photos),
        ]

        def describe(number: int) -> str:
            return ids[number - self.first_photo] if number >= self.first_photo else self.space.lookup.describe(number)

        return self.space.lookup.after(tiers, describe)

    def find(self, labels: Iterable[str]) -> np.ndarray:
        return np.array([self.lookup.find(label) for label in labels], dtype=int)

    def all_labels(self, numbers: np.ndarray) -> bool:
        return bool((numbers < self.first_photo).all())

    def label_mass(self, numbers: np.ndarray) -> sparse.csr_array:
        """The masses as a sparse (item, hypothesis) array, for items that are all labels."""
        return label_mass(self.space, numbers)

    def mass(self, numbers: np.ndarray) -> np.ndarray:
        """The masses as a dense (item, hypothesis) array."""
        check_memory(len(numbers) * len(self.space), "The items' masses", "Use fewer items or a smaller taxonomy.")
        photo = numbers >= self.first_photo
        mass = np.empty((len(numbers), len(self.space)))
        mass[~photo] = self.label_mass(numbers[~photo]).toarray()
        if photo.any():
            percepts = self.percept_rows(numbers[photo])
            # Rounding must not leave a sliver outside a hypothesis that holds every leaf the photo could be.
            whole = (percepts > 0) @ self.space.holders == (percepts > 0).sum(1, keepdims=True)
            mass[photo] = np.where(whole, 1.0, np.minimum(percepts @ self.space.holders, 1.0))
        return mass

    def expected_mass(self, numbers: np.ndarray, posterior: np.ndarray) -> np.ndarray:
        """(draw, item): Σ_h posterior(draw, h) · mass(item, h), without the dense masses."""
        photo = numbers >= self.first_photo
        expected = np.empty((len(posterior), len(numbers)))
        expected[:, ~photo] = (self.label_mass(numbers[~photo]) @ posterior.T).T
        if photo.any():
            by_leaf = self.space.holders @ posterior.T
            columns = np.flatnonzero(photo)
            for chunk in np.array_split(columns, 1 + len(columns) * len(by_leaf) // 4_000_000):
                expected[:, chunk] = (self.percept_rows(numbers[chunk]) @ by_leaf).T
        return expected

    def percept_rows(self, numbers: np.ndarray) -> np.ndarray:
        assert self.percepts is not None
        rows = self.percepts.to_numpy()[numbers - self.first_photo].astype(float)
        return rows / rows.sum(1, keepdims=True)


def _aligned(percepts: xr.DataArray, space: HypothesisSpace) -> xr.DataArray:
    """Put the percepts' leaves in the space's order, and in its Unicode form."""
    theirs = percepts.get_index("leaf")
    if not theirs.isin(space.leaves).all():
        theirs = pd.Index(spelt_as(theirs, space.leaves), dtype=object)
        percepts = percepts.assign_coords(leaf=theirs)
    extra, lacking = theirs.difference(space.leaves), space.leaves.difference(theirs)
    if len(extra) or len(lacking):
        raise ValueError(
            "The percepts' leaves are not the taxonomy's. "
            + (f"Only in the percepts: {listed(extra, 5)}. " if len(extra) else "")
            + (f"Only in the taxonomy: {listed(lacking, 5)}. " if len(lacking) else "")
            + "They are joined by id: use the taxonomy of the classifier's classes, such as "
            "Taxonomy.imagenet() or Taxonomy.wordnet(leaves=percepts.leaf.values)."
        )
    return percepts if theirs.equals(space.leaves) else percepts.sel(leaf=space.leaves)
