"""Score encoders against people on held-out photos, and fit the map that is kept."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from perception.alignment import ridge
from perception.alignment.matching import by_photo
from perception.features.aligned import AlignedEncoder
from perception.features.cache import Cache
from perception.features.encoders import DEFAULT_ENCODER, DEFAULT_IMAGE_TEXT, Encoder
from perception.features.extraction import extract_features
from perception.features.joined import parts_of, side_by_side
from perception.features.lookup import as_encoder, other_layers
from perception.images import Images, find_images

DEFAULT_TO_ALIGN = f"{DEFAULT_IMAGE_TEXT}+facebook/dinov2-small+{DEFAULT_ENCODER}"
_RESAMPLES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """What `align` returns.

    Attributes
    ----------
    scores
        By encoder: Pearson's r with people over pairs of held-out photos, ``raw`` and ``aligned``, each with its 95%
        interval (``raw_low``, ``raw_high``, ...). The first row is the encoder that was asked for. The others are its
        parts, or the other layers of an SSLTT network.
    similarities
        Over ``(item, other)``: ``people``; the encoder's cosines, ``raw``; and ``aligned``, which is NaN but for
        pairs of one ``fold``, whose map saw no rating of either photo.
    encoder
        The aligned encoder, fitted to all the photos. Use it on new photos: on the rated ones it looks too good.
    penalty
        That fit's ridge penalty.

    Examples
    --------
    See `align`.
    """

    scores: pd.DataFrame
    similarities: xr.Dataset
    encoder: AlignedEncoder
    penalty: float

    @property
    def r(self) -> dict[str, float]:
        """``raw`` and ``aligned``, for the encoder that was asked for."""
        return {name: float(self.scores[name].iloc[0]) for name in ("raw", "aligned")}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the aligned encoder, whole or not at all, for `load_encoder`.

        Parameters
        ----------
        path
            A name that ends in ``.safetensors``. The file names the encoders that it builds on, and does not hold them.
        """
        if not os.fspath(path).endswith(".safetensors"):
            raise ValueError(f"The file is named {os.fspath(path)!r}. Give a name that ends in .safetensors.")
        self.encoder.write(path)

    def __repr__(self) -> str:
        return f"Alignment: r with people, on held-out photos\n{self.scores[['raw', 'aligned']].round(3).to_string()}"


def align(
    images: Images,
    similarities: Any,
    encoder: str | Encoder = DEFAULT_TO_ALIGN,
    *,
    seed: int = 0,
    cache: Cache = True,
    batch_size: int | None = None,
) -> Alignment:
    """Measure how well an encoder matches people's similarities, and learn a map that improves it for new photos.

    The map is a ridge regression from the features to an embedding of the similarities. The photos are dealt into
    five folds, and a pair is scored only where both of its photos were held out together.

    Parameters
    ----------
    images
        Whatever `find_images` takes.
    similarities
        From `bayes.read_similarities`, or a square DataFrame. Its names are the photos' ids, file names or stems.
    encoder
        An `Encoder` or a name. By default SigLIP, DINOv2 and ResNet-50, joined.
    seed
        Fixes the folds.
    cache, batch_size
        See `extract_features`.

    Returns
    -------
    Alignment

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from PIL import Image
    >>> import perception
    >>> periods = pd.Series({f"{n}.png": n for n in range(3, 23)})
    >>> for name, n in periods.items():
    ...     Image.fromarray(np.uint8(np.indices((64, 64))[0] % n * 255 // n)).save(name)
    >>> similar = periods.apply(lambda n: -(np.log(periods / n)).abs())
    >>> perception.align(list(periods.index), similar, "gist").r["aligned"] > 0.5
    True
    """
    photos = find_images(images)
    people = by_photo(similarities, list(photos))
    photos, encoder = {item: photos[item] for item in people.index}, as_encoder(encoder)
    parts = parts_of(encoder)
    if again := [part.name for part in parts if isinstance(part, AlignedEncoder)]:
        raise ValueError(
            f"{again[0]} is aligned already, and may have seen the ratings that would be held out. Align the encoders "
            "that it builds on."
        )
    features = {
        one.name: extract_features(photos, one, cache=cache, batch_size=batch_size).to_numpy().astype(float)
        for one in (*parts, *other_layers(encoder))
    }
    whole = side_by_side([features[part.name] for part in parts])
    other_encoders = {name: side_by_side([values]) for name, values in features.items() if name != encoder.name}
    truth, folds = people.to_numpy(), ridge.deal(len(people), seed)
    tables = {
        name: {"raw": ridge.cosines(values), "aligned": ridge.held_out(values, truth, folds, seed)}
        for name, values in ({encoder.name: whole} | other_encoders).items()
    }
    scores = {name: _scores(both, truth, folds, seed) for name, both in tables.items()}
    mapping, penalty = ridge.fit(whole, truth, seed)
    matrices = {name: (("item", "other"), table) for name, table in ({"people": truth} | tables[encoder.name]).items()}
    return Alignment(
        pd.DataFrame.from_dict(scores, orient="index").rename_axis("encoder"),
        xr.Dataset(matrices, {"item": list(photos), "other": list(photos), "fold": ("item", folds)}),
        AlignedEncoder(parts, mapping, name=f"{encoder.name}, aligned"),
        penalty,
    )


def _scores(tables: dict[str, np.ndarray], truth: np.ndarray, folds: np.ndarray, seed: int) -> dict[str, float]:
    """Return each table's r with its interval. Pairs that share a photo are dependent, so photos are resampled."""
    one, other = np.nonzero(ridge.within_folds(folds))
    times = np.random.default_rng(seed).multinomial(len(folds), np.ones(len(folds)) / len(folds), _RESAMPLES)
    pairs = np.arange(len(one))
    scores = {name: ridge.correlation(table[one, other], truth[one, other]) for name, table in tables.items()}
    for name, table in tables.items():
        both = np.stack([table[one, other], truth[one, other]])
        drawn = (both[:, pairs.repeat(counts[one] * counts[other])] for counts in times)
        r = [ridge.correlation(*sample) if sample.shape[1] > 2 else np.nan for sample in drawn]
        scores[f"{name}_low"], scores[f"{name}_high"] = pd.Series(r).quantile([0.025, 0.975])
    return scores
