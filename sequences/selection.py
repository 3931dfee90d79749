"""Choose the objects of an experiment, and hold some out."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from sequences.clips import require_columns


def select_objects(
    frames: pd.DataFrame,
    contexts: Mapping[str, str],
    *,
    min_objects: int = 2,
    max_objects: int | None = None,
    balance: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """Give each frame its context, and balance the data as in the paper's section III-A.

    Parameters
    ----------
    frames
        From `read_clips`.
    contexts
        Context by category. Categories that it does not name are left out.
    min_objects
        Leave out categories with fewer objects. The paper's value is 100.
    max_objects
        Keep at most so many objects of each category, drawn at random. With `balance`, the default is the count of
        the smallest category.
    balance
        Leave out categories at random until all contexts have equally many.

    Returns
    -------
    pandas.DataFrame
        The frames that are kept, with the column ``context``. A warning names whatever is left out.
    """
    require_columns(frames, "category", "object")
    if max_objects is not None and max_objects < 1:
        raise ValueError(f"max_objects is {max_objects}. Give at least 1.")
    rng = np.random.default_rng(seed)
    context_of = pd.Series({str(category): str(context) for category, context in contexts.items()}).sort_index()
    objects = frames.drop_duplicates("object")
    counts = objects["category"].value_counts().reindex(context_of.index, fill_value=0)
    enough = counts >= max(min_objects, 1)
    kept = context_of[enough]
    if kept.nunique() < 2:
        raise ValueError(
            f"Only {kept.nunique()} context(s) have a category with at least {min_objects} objects, and two are "
            "needed. Name the categories as their folders are named, add objects, or lower min_objects."
        )
    _warn_left_out(counts.index[counts == 0], "have a context but no frames")
    _warn_left_out(counts.index[(counts > 0) & ~enough], f"have fewer than {min_objects} objects")

    if balance:
        even = kept.groupby(kept).sample(n=kept.value_counts().min(), random_state=rng)
        _warn_left_out(kept.index.difference(even.index), "would make their context larger than the others")
        kept = even
    objects = objects[objects["category"].isin(kept.index)]
    limit = max_objects or (counts[kept.index].min() if balance else len(objects))
    chosen = objects["object"][_shuffled_rank(objects, rng) < limit]
    if max_objects is None and len(chosen) < len(objects):
        warnings.warn(
            f"Each category keeps {limit} objects, as many as {counts[kept.index].idxmin()!r} has, which leaves out "
            f"{len(objects) - len(chosen)} of {len(objects)}. To keep more, raise min_objects or set max_objects.",
            stacklevel=2,
        )
    frames = frames[frames["object"].isin(chosen)].reset_index(drop=True)
    return frames.assign(context=frames["category"].map(kept))


def split_objects(
    frames: pd.DataFrame, test_fraction: float = 0.4, *, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out whole objects of every category, so that no test frame shows an object that was trained on.

    Parameters
    ----------
    test_fraction
        The share of each category's objects, rounded, with at least one on either side. The paper's frames divide
        about 60 to 40.

    Returns
    -------
    train, test : pandas.DataFrame
    """
    require_columns(frames, "category", "object")
    if not 0 < test_fraction < 1:
        raise ValueError(f"test_fraction is {test_fraction}. Give a share above 0 and below 1, such as 0.4.")
    objects = frames.drop_duplicates("object")
    counts = objects.groupby("category")["object"].transform("size")
    if (counts < 2).any():
        raise ValueError(
            f"The category {objects['category'][counts < 2].iloc[0]!r} has one object, which cannot be both "
            "trained and tested on. Add an object, or leave the category out."
        )
    n_test = (counts * test_fraction).round().clip(1, counts - 1).to_numpy()
    held_out = frames["object"].isin(objects["object"][_shuffled_rank(objects, np.random.default_rng(seed)) < n_test])
    return frames[~held_out].reset_index(drop=True), frames[held_out].reset_index(drop=True)


def _shuffled_rank(objects: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Number each category's objects from 0, in a random order."""
    lots = pd.Series(rng.permutation(len(objects)))
    return lots.groupby(objects["category"].to_numpy()).rank().to_numpy() - 1


def _warn_left_out(categories: pd.Index, reason: str) -> None:
    if len(categories):
        names = ", ".join(categories[:8]) + (", ..." if len(categories) > 8 else "")
        warnings.warn(f"Left out {len(categories)} of the categories, which {reason}: {names}.", stacklevel=3)
