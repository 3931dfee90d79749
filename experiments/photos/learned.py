"""A model whose hypotheses are clusters of the photos themselves, alone or joined to a taxonomy's nodes."""

from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes import GeneralizationModel, HypothesisSpace, cluster_hypotheses
from bayes.limits import check_memory
from bayes.models.generalization.features import coded
from bayes.spaces.items import Items

__all__ = ["learned_model"]

SIGMA_SHARE = 0.2  # The paper's sigma is 200 leaves of 1,000.
CLASSES_PER_PHOTO = 32
SMALLEST_NODE = 0.1  # photos
FEATURES = ("kind", "distinctiveness")


def learned_model(
    features: xr.DataArray,
    taxonomy: HypothesisSpace | None = None,
    percepts: xr.DataArray | None = None,
    **parameters: Any,
) -> GeneralizationModel:
    """Return the generalization model over hypotheses that come from the photos' own features.

    The hypotheses are each photo alone (``kind`` "photo"), each cluster of an average-linkage tree on cosine distance
    ("cluster"), and with a taxonomy its nodes ("taxonomy"). The photos are the world that examples are picked from, so
    every size is counted in photos: a node's is how many it is expected to hold.

    Parameters
    ----------
    features
        Of all photos, examples and queries alike, from `perception.extract_features`.
    taxonomy, percepts
        Nodes to join the clusters to, and the same photos' percepts over their leaves.
    **parameters
        For `bayes.GeneralizationModel`. By default sigma is a fifth of the photos, and the weights in the prior are 0:
        ``weight_kind_photo`` and ``weight_kind_taxonomy``, each against a cluster, and ``weight_distinctiveness``.

    Returns
    -------
    bayes.GeneralizationModel
        Its items are the photos.

    Examples
    --------
    >>> import xarray as xr
    >>> from experiments.photos.learned import learned_model
    >>> features = xr.DataArray([[1, 0], [1, 0.1], [0, 1]], {"item": ["a.jpg", "b.jpg", "c.jpg"]}, ("item", "feature"))
    >>> learned_model(features).hypotheses(["a", "b"])["name"].values[0]
    'a + b'
    """
    if (taxonomy is None) != (percepts is None):
        raise ValueError("A taxonomy is joined to the clusters through percepts. Give both, or neither.")
    photos = features["item"].to_numpy()
    if len(photos) < 2:
        raise ValueError("Hypotheses cannot be learned from one photo. Give more, as examples or as queries.")
    nodes, members = _clusters(features)
    # A leaf is a photo, or with a taxonomy a photo that shows one class, so that both kinds are sets of leaves.
    owner, chance = np.arange(len(photos)), np.ones(len(photos))
    if taxonomy is not None and percepts is not None:
        owner, shown, chance = _likeliest_classes(taxonomy, percepts, photos)
        held = taxonomy.membership[:, shown]
        theirs = taxonomy.nodes[["name", "weight", "basic"]].assign(size=held @ chance, kind="taxonomy")
        kept = theirs["size"].to_numpy() >= SMALLEST_NODE
        nodes = pd.concat([theirs[kept].assign(distinctiveness=0.0), nodes])
        members = sparse.vstack([held[kept], members[:, owner]])
    check_memory(len(photos) * len(owner), f"Hypotheses from {len(photos):,} photos", "Use fewer photos at a time.")
    leaves = [f"leaf {number}" for number in range(len(owner))]
    seen = np.zeros((len(photos), len(owner)))
    seen[owner, np.arange(len(owner))] = chance
    space = HypothesisSpace(nodes.set_axis(_distinct(nodes.index)), leaves, members)
    prior = parameters.get("prior", " + ".join(name for name in FEATURES if nodes[name].nunique() > 1) or None)
    defaults: dict[str, Any] = {"sigma": SIGMA_SHARE * len(photos), "prior": prior}
    defaults |= dict.fromkeys(coded(space, prior), 0.0)
    return GeneralizationModel(space, xr.DataArray(seen, {"item": photos, "leaf": leaves}), **defaults | parameters)


def _clusters(features: xr.DataArray) -> tuple[pd.DataFrame, sparse.csr_array]:
    """Return a table of the clusters, and which photos each one holds."""
    values, photos = features.transpose("item", ...).to_numpy().astype(float), features["item"].to_numpy()
    # Features that are all zero have no cosine. An added column makes such photos like each other and nothing else.
    tree = cluster_hypotheses(pd.DataFrame(np.column_stack([values, ~values.any(axis=1)])).rename(index=str))
    members = tree.membership[:, tree.leaves.astype(int).argsort()]
    members.sort_indices()
    rows, single = members.tolil().rows, tree.n_leaves == 1
    stems = [PurePosixPath(str(photo)).stem for photo in photos]
    columns = {
        "name": [
            " + ".join([stems[at] for at in row[:3]] + [f"{len(row) - 3:,} more"] * (len(row) > 3)) for row in rows
        ],
        "size": tree.sizes,
        "kind": np.where(single, "photo", "cluster"),
        "distinctiveness": tree.features["distinctiveness"].to_numpy(),
    }
    ids = [f"only {photos[row[0]]}" if len(row) == 1 else id_ for id_, row in zip(tree.ids, rows, strict=True)]
    kept = ~single | (columns["distinctiveness"] > 1e-6)  # No concept holds a photo and not its copy.
    return pd.DataFrame(columns, ids)[kept], members[kept]


def _likeliest_classes(taxonomy: HypothesisSpace, percepts: xr.DataArray, photos: np.ndarray) -> tuple[np.ndarray, ...]:
    """List each photo's likeliest classes in three arrays: the photo, the leaf, and P(leaf | photo)."""
    if len(lacking := pd.Index(photos).difference(percepts["item"].to_numpy())):
        raise ValueError(f"The percepts lack the photo {lacking[0]!r}. Give features and percepts of the same photos.")
    items = Items(taxonomy, percepts.sel(item=photos))
    chance = items.percept_rows(items.first_photo + np.arange(len(photos)))
    shown = np.argsort(-chance, axis=1, kind="stable")[:, :CLASSES_PER_PHOTO]
    chance = np.take_along_axis(chance, shown, axis=1)
    owner = np.indices(shown.shape)[0]
    return owner.ravel(), shown.ravel(), (chance / chance.sum(axis=1, keepdims=True)).ravel()


def _distinct(ids: pd.Index) -> pd.Index:
    """Make the ids unique, since a taxonomy may have a "cluster 1" of its own."""
    while ids.has_duplicates:
        ids = ids.where(~ids.duplicated(), ids + " (learned)")
    return ids
