"""Ridge regression from features to an embedding of the similarities, and its cross-validation over photos."""

from collections.abc import Iterator

import numpy as np

from perception.features.joined import unit

N_FOLDS = 5
# As multiples of a photo's mean squared distance from the centre.
PENALTIES = np.logspace(-2, 2, 9)


def deal(n_photos: int, seed: int) -> np.ndarray:
    """Each photo's fold."""
    return np.random.default_rng(seed).permutation(n_photos) % N_FOLDS


def within_folds(folds: np.ndarray) -> np.ndarray:
    """(photo, photo): true for each pair of one fold, once."""
    return np.triu(folds[:, None] == folds, k=1)


def cosines(features: np.ndarray) -> np.ndarray:
    return unit(features) @ unit(features).T


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Pearson's r, and NaN where either side is constant."""
    return float(np.corrcoef(one, other)[0, 1]) if min(np.ptp(one), np.ptp(other)) > 1e-9 else np.nan


def fit(features: np.ndarray, similarities: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return weights, bias and penalty, so that cosines of ``features @ weights + bias`` follow the similarities.

    The penalty is the one that does best on held-out photos among these.
    """
    folds = deal(len(features), seed)
    predicted = np.zeros((len(PENALTIES), *similarities.shape))
    for test in (folds == fold for fold in range(N_FOLDS)):
        maps = _maps(features[~test], similarities[np.ix_(~test, ~test)], PENALTIES)
        for table, (weights, bias) in zip(predicted, maps, strict=True):
            table[np.ix_(test, test)] = cosines(features[test] @ weights + bias)
    pairs = within_folds(folds)
    scores = [correlation(table[pairs], similarities[pairs]) for table in predicted]
    penalty = PENALTIES[np.nan_to_num(scores, nan=-1).argmax()]
    return *next(_maps(features, similarities, np.array([penalty]))), float(penalty)


def held_out(features: np.ndarray, similarities: np.ndarray, folds: np.ndarray, seed: int) -> np.ndarray:
    """(photo, photo): each pair of one fold, by a map that saw no rating of either photo. Other pairs are NaN."""
    predicted = np.full(similarities.shape, np.nan)
    for test in (folds == fold for fold in range(N_FOLDS)):
        weights, bias, _ = fit(features[~test], similarities[np.ix_(~test, ~test)], seed)
        predicted[np.ix_(test, test)] = cosines(features[test] @ weights + bias)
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
    features: np.ndarray, similarities: np.ndarray, penalties: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weights and bias for each penalty, from one decomposition of the photos' dot products."""
    targets, centre = embedding(similarities), features.mean(axis=0)
    centred = features - centre
    values, vectors = np.linalg.eigh(centred @ centred.T)
    directions, loadings = centred.T @ vectors, vectors.T @ (targets - targets.mean(axis=0))
    for penalty in penalties:
        weights = directions @ (loadings / (values + penalty * max(values.mean(), 1e-12))[:, None])
        yield weights, targets.mean(axis=0) - centre @ weights
