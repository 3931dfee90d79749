"""What a trained network's layers know about objects that it has not seen."""

import os
from collections.abc import Mapping

import numpy as np
import pandas as pd
import psutil
import torch
import xarray as xr

from perception.devices import find_device, memory_advice
from perception.ssltt.checkpoint import load_network
from perception.ssltt.footage import Footage, read_in_order, ready_footage, to_inputs
from perception.ssltt.losses import unit_rows
from sequences.clips import require_columns

# For each label: (what the positive shares with the anchor, what it must not share), and the same for the foil.
TRIPLETS = {
    "context": (("context", "frame"), ("world", "context")),
    "context_other_category": (("context", "category"), ("world", "context")),
    "category": (("category", "frame"), ("context", "category")),
    "instance": (("object", "frame"), ("category", "object")),
}
# Similarities this close are a tie: equal embeddings need not give equal sums in 32 bits.
TIE = 1e-6


@memory_advice("the embeddings")
def embed(
    checkpoint: str | os.PathLike[str],
    frames: Footage | pd.DataFrame,
    *,
    device: str = "auto",
    workers: int = 0,
    progress: bool = True,
) -> dict[str, np.ndarray]:
    """Return each layer's activity for each frame, uncropped.

    Parameters
    ----------
    checkpoint
        A file that `train` wrote.
    frames
        A table from `sequences`, or the result of `load_footage`.

    Returns
    -------
    dict
        Arrays (frame, feature) by layer: see `load_encoder` for the names.
    """
    target = find_device(device, apple=False)
    network = load_network(checkpoint).to(target)
    if isinstance(frames, pd.DataFrame):
        require_columns(frames, "path")
        frames = Footage(frames, network.settings.image_size)
    footage = ready_footage(frames, network.settings, device, workers, progress)
    layers: dict[str, np.ndarray] = {}
    with torch.no_grad():
        for rows, batch in read_in_order(footage, workers, "Embedding" if progress else None):
            found = network.layers(to_inputs(batch, target))
            layers = layers or _allocate(len(footage), {name: activity.shape[1] for name, activity in found.items()})
            for name, activity in found.items():
                layers[name][rows] = activity.cpu().numpy()
    return layers


@memory_advice("the odd-one-out test")
def odd_one_out(
    embeddings: Mapping[str, np.ndarray],
    frames: pd.DataFrame,
    *,
    n_triplets: int = 10,
    seed: int = 0,
    device: str = "auto",
) -> xr.DataArray:
    """Return how often an anchor and its positive are more alike than either is with a foil. Chance is 1/3.

    Similarity is the cosine, a tie counts as wrong, and a positive is never the anchor itself.

    ========================  ================================  ===================================
    label                     positive                          foil
    ========================  ================================  ===================================
    context                   same context                      another context
    context_other_category    same context, another category    another context
    category                  same category                     same context, another category
    instance                  same object                       same category, another object
    ========================  ================================  ===================================

    Parameters
    ----------
    embeddings
        Arrays (frame, feature) by layer, as from `embed`. All layers are given the same triplets.
    frames
        The ``context``, ``category`` and ``object`` of each frame.
    n_triplets
        Triplets drawn for each frame as the anchor.

    Returns
    -------
    xarray.DataArray
        Dims ``(label, layer)``. A frame without a positive or a foil is not used as an anchor. A label for which
        no frame has both gets NaN.
    """
    triplets, target = draw_triplets(frames, n_triplets, seed), find_device(device, apple=False)
    accuracy = np.full((len(triplets), len(embeddings)), np.nan)
    for column, (layer, values) in enumerate(embeddings.items()):
        if np.ndim(values) != 2 or len(values) != len(frames) or not np.isfinite(values).all():
            raise ValueError(f"The layer {layer!r} needs one row of finite numbers for each of {len(frames)} frames.")
        unit = unit_rows(torch.tensor(np.ascontiguousarray(values), device=target))
        for row, rows in enumerate(triplets.values()):
            if len(rows):
                parts = torch.from_numpy(rows).to(unit.device).split(max(1, _at_once(unit) // unit.shape[1]))
                accuracy[row, column] = int(sum(_n_right(unit, part) for part in parts)) / len(rows)
    return xr.DataArray(accuracy, {"label": list(triplets), "layer": list(embeddings)}, name="odd_one_out")


def sparsity(embeddings: Mapping[str, np.ndarray]) -> xr.DataArray:
    """Return the share of units with zero activity, averaged over frames, by ``layer``."""
    shares = [np.mean(np.asarray(values) == 0) for values in embeddings.values()]
    return xr.DataArray(shares, {"layer": list(embeddings)}, name="sparsity")


def tsne(embedding: np.ndarray, *, n_points: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Lay out a random sample of one layer's embeddings in the plane, by t-SNE on cosine distance.

    Returns
    -------
    pandas.DataFrame
        ``x`` and ``y``, indexed by the positions of the frames drawn.
    """
    from sklearn.manifold import TSNE

    rows = np.sort(np.random.default_rng(seed).permutation(len(embedding))[:n_points])
    if len(rows) < 4:
        raise ValueError(f"t-SNE of {len(rows)} frame(s) shows nothing. Give at least 4.")
    layout = TSNE(perplexity=min(30, (len(rows) - 1) / 3), metric="cosine", init="random", random_state=seed % 2**32)
    return pd.DataFrame(layout.fit_transform(embedding[rows]), index=rows, columns=["x", "y"])


def draw_triplets(frames: pd.DataFrame, n_triplets: int, seed: int) -> dict[str, np.ndarray]:
    """Return, by label, rows of (anchor, positive, foil), each drawn evenly from the frames that qualify."""
    nesting = ["context", "category", "object"]
    require_columns(frames, *nesting)
    if n_triplets < 1:
        raise ValueError(f"n_triplets is {n_triplets}. Give at least 1.")
    if (n_contexts := frames.groupby("category")["context"].nunique()).max() > 1:
        raise ValueError(f"The category {n_contexts.idxmax()!r} is in several contexts. Give each category one.")
    groups = {level: frames.groupby(nesting[: depth + 1]).ngroup().to_numpy() for depth, level in enumerate(nesting)}
    # In this order every group is a run of frames within its parent's run.
    order = np.argsort(groups["object"], kind="stable")
    groups = {level: group[order] for level, group in groups.items()}
    groups |= {"world": np.zeros(len(frames)), "frame": np.arange(len(frames))}
    start = {level: np.searchsorted(group, group) for level, group in groups.items()}
    size = {level: np.searchsorted(group, group, "right") - start[level] for level, group in groups.items()}

    rng, triplets = np.random.default_rng(seed), {}
    for label, roles in TRIPLETS.items():
        possible = np.logical_and.reduce([size[inside] > size[outside] for inside, outside in roles])
        anchors = np.repeat(np.flatnonzero(possible), n_triplets)
        members = [anchors]
        for inside, outside in roles:
            drawn = start[inside][anchors] + rng.integers((size[inside] - size[outside])[anchors])
            members.append(drawn + (drawn >= start[outside][anchors]) * size[outside][anchors])
        triplets[label] = order[np.column_stack(members)]
    return triplets


def _allocate(n_frames: int, widths: dict[str, int]) -> dict[str, np.ndarray]:
    if (needed := 4 * n_frames * sum(widths.values())) > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"The embeddings of {n_frames:,} frames need {needed / 1e9:,.0f} GB, and {free / 1e9:,.0f} GB is free. "
            "Embed fewer objects."
        )
    return {name: np.empty((n_frames, width), np.float32) for name, width in widths.items()}


def _at_once(unit: torch.Tensor) -> int:
    """Return how many numbers to gather at a time: enough to busy a GPU, or few enough for a CPU's cache."""
    return 2**26 if unit.is_cuda else 2**17


def _n_right(unit: torch.Tensor, triplets: torch.Tensor) -> torch.Tensor:
    anchor, positive, foil = (unit.index_select(0, rows) for rows in triplets.T)
    rival = torch.maximum(torch.linalg.vecdot(anchor, foil), torch.linalg.vecdot(positive, foil))
    return (torch.linalg.vecdot(anchor, positive) > rival + TIE).sum()
