"""A space and its items as datasets, for a fit's file."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.netcdf import pack, unpack
from bayes.spaces.items import Items, ItemsLike
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.taxonomy import Taxonomy
from bayes.tables import as_text


def items_stored(items: Items) -> dict[str, xr.Dataset]:
    """The groups that hold a space and its items. The caller adds its own attributes to the group ``model``."""
    space = items.space
    nodes = space.to_frame().assign(synonyms=space.synonyms, basic=space.basic).reset_index()
    links = space.up if isinstance(space, Taxonomy) else space.membership
    groups = {
        "model": xr.Dataset(attrs={"taxonomy": int(isinstance(space, Taxonomy))}),
        "hypotheses": pack(nodes),
        "leaves": pack(space.leaves.to_frame()),
        # In a taxonomy, child to parent; otherwise hypothesis to leaf.
        "links": pack(pd.DataFrame(dict(zip(("from", "to"), links.nonzero(), strict=True)))),
    }
    if space.on_line:
        groups["model"].attrs["on_line"] = 1
    if space.features.shape[1]:
        groups["features"] = pack(space.features.reset_index(drop=True).apply(_without_gaps))
    if items.percepts is not None:
        plain = items.percepts.reset_coords(drop=True).drop_attrs().drop_encoding()
        groups["percepts"] = plain.to_dataset(name="percepts")
    elif items.labels:
        groups["items"] = pack(pd.DataFrame({"item": list(items.labels), "label": list(items.labels.values())}))
    return groups


def _without_gaps(column: pd.Series) -> pd.Series:
    """Prepare a feature for netCDF, which has no missing value for text, so that a gap becomes an empty string."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column if column.notna().all() else column.astype(object).map(as_text)
    return column.astype(float) if pd.api.types.is_numeric_dtype(column) else column.map(as_text)


def stored_space(groups: Mapping[str, xr.Dataset]) -> HypothesisSpace:
    nodes = unpack(groups["hypotheses"]).set_index("hypothesis").drop(columns="n_leaves")
    links = unpack(groups["links"])
    if "features" in groups:
        nodes = nodes.join(unpack(groups["features"]).set_axis(nodes.index))
    if not groups["model"].attrs["taxonomy"]:
        leaves = unpack(groups["leaves"])["leaf"]
        membership = sparse.csr_array((np.ones(len(links)), (links["from"], links["to"])), (len(nodes), len(leaves)))
        return HypothesisSpace(nodes, leaves, membership, "on_line" in groups["model"].attrs)
    # Each node first stands alone, which keeps the nodes in their order.
    edges = pd.DataFrame({"child": nodes.index[links["from"]], "parent": nodes.index[links["to"]]})
    return Taxonomy(pd.concat([nodes.rename_axis("child").reset_index().assign(parent=""), edges]))


def stored_items(groups: Mapping[str, xr.Dataset]) -> ItemsLike:
    if "items" in groups:
        return unpack(groups["items"])
    return groups["percepts"]["percepts"] if "percepts" in groups else None
