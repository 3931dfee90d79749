"""Ridge regression from features to an embedding of the similarities, and its cross-validation over photos."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from perception.features.aligned import AlignedMap
from perception.features.joined import unit

N_FOLDS = 5
# The ridge penalties, as multiples of a photo's mean squared distance from the centre.
PENALTIES = np.logspace(-2, 2, 9)
# The shares of a prediction's missing length to fill: see AlignedMap. Much helps where features outnumber photos.
NOVELTIES = (0.0, 0.5, 1.0)
SETTINGS = list(product(PENALTIES.tolist(), NOVELTIES))


def deal(n_photos: int, seed: int) -> np.ndarray:
    """Assign each photo to a fold at random."""
    return np.random.default_rng(seed).permutation(n_photos) % N_FOLDS


def within_folds(folds: np.ndarray) -> np.ndarray:
    """(photo, photo): true for each pair of one fold, once."""
    return np.triu(folds[:, None] == folds, k=1)


def cosines(features: np.ndarray) -> np.ndarray:
    return unit(features) @ unit(features).T


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Pearson's r, and NaN where either side is constant."""
    return float(np.corrcoef(one, other)[0, 1]) if min(np.ptp(one), np.ptp(other)) > 1e-9 else np.nan


def fit(features: np.ndarray, similarities: np.ndarray, seed: int) -> tuple[AlignedMap, float]:
    """Return a map under which cosines follow the similarities, and its penalty.

    The penalty and the novelty are those that do best on held-out photos among these.
    """
    folds = deal(len(features), seed)
    predicted = np.zeros((len(SETTINGS), *similarities.shape))
    for test in (folds == fold for fold in range(N_FOLDS)):
        maps = _maps(features[~test], similarities[np.ix_(~test, ~test)], SETTINGS)
        for table, mapping in zip(predicted, maps, strict=True):
            table[np.ix_(test, test)] = cosines(mapping(features[test]))
    pairs = within_folds(folds)
    scores = [correlation(table[pairs], similarities[pairs]) for table in predicted]
    best = SETTINGS[np.nan_to_num(scores, nan=-1).argmax()]
    return next(_maps(features, similarities, [best])), best[0]


def held_out(features: np.ndarray, similarities: np.ndarray, folds: np.ndarray, seed: int) -> np.ndarray:
    """(photo, photo): each pair of one fold, by a map that saw no rating of either photo. Other pairs are NaN."""
    predicted = np.full(similarities.shape, np.nan)
    for test in (folds == fold for fold in range(N_FOLDS)):
        mapping, _ = fit(features[~test], similarities[np.ix_(~test, ~test)], seed)
        predicted[np.ix_(test, test)] = cosines(mapping(features[test]))
    return predicted


def embedding(similarities: np.ndarray) -> np.ndarray:
    """Vectors whose dot products come closest to the similarities, scaled from 0 for the lowest pair to 1.

    The diagonal is seldom rated, so it is taken to be that of the most alike pair.
    """
    pairs = similarities[~np.eye(len(similarities), dtype=bool)]
    scaled = (similarities - pairs.min()) / (np.ptp(pairs) or 1)
    np.fill_diagonal(scaled, 1)
    values, vectors = np.linalg.eigh(scaled)
    kept = values > 1e-9 * values.max()
    return vectors[:, kept] * np.sqrt(values[kept])


def _maps(
    features: np.ndarray, similarities: np.ndarray, settings: Sequence[tuple[float, float]]
) -> Iterator[AlignedMap]:
    """Yield a map for each penalty and novelty, from one decomposition of the photos' dot products."""
    targets, centre = embedding(similarities), features.mean(axis=0)
    centred = features - centre
    values, vectors = np.linalg.eigh(centred @ centred.T)
    spread, real = values.mean(), values > 1e-9 * max(values.max(), 1e-9)
    values, vectors = values[real], vectors[:, real] / np.sqrt(values[real])
    axes, slopes = centred.T @ vectors, vectors.T @ targets
    for penalty, novelty in settings:
        kept = values / (values + penalty * spread)
        yield AlignedMap(centre, axes, slopes, targets.mean(axis=0), kept, np.array([novelty]))
