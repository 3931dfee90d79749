"""Train a classifier on the user's own classes, and estimate its confusion by unlearning."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from perception.classifier.adagrad import Sample, tune
from perception.classifier.confusion import accuracy, smoothed_confusion, top5_accuracy
from perception.classifier.linear import Classifier, encoder_fields, feature_values, labels_of
from perception.classifier.temperature import fit_temperature
from perception.classifier.unlearning import unlearn

MAX_CLASSES = 10_000  # the confusion matrix is dense
VALIDATION_SHARE = 0.2
MAX_VALIDATION_PER_CLASS = 50


def train_classifier(features: xr.DataArray, labels: Sequence[str] | None = None, *, seed: int = 0) -> Classifier:
    """Fit multinomial logistic regression by minibatch Adagrad, as in Jia et al. (2013).

    A fifth of each class, from 1 to 50 photos, is held out. It chooses the learning rate, the penalty, the number
    of epochs, the temperature, and the step by which training photos are unlearned for the confusion matrix.
    Classes may differ in size: the result treats them as equally likely.

    Parameters
    ----------
    features
        From `extract_features`. They are read in batches, and may be mapped from a file larger than memory.
    labels
        One leaf id per photo. By default, the name of its folder.
    seed
        Fixes the held-out photos and the order of the batches.
    """
    leaves, training, validation = split(features, labels, seed)
    regression = tune(training, validation, seed)
    logits = regression.logits(validation)
    validation_accuracy = accuracy(validation.truth, logits.argmax(axis=1))
    unlearned, rho = unlearn(regression, training, validation_accuracy)
    weights = regression.weights.numpy()[:, :-1] / training.scale
    return Classifier(
        weights=weights,
        bias=regression.weights.numpy()[:, -1] - weights @ training.mean,
        leaves=leaves,
        names=leaves,
        temperature=fit_temperature(logits, validation.truth),
        confusion=smoothed_confusion(training.truth, unlearned, len(leaves)),
        diagnostics={
            "n_training_photos": len(training.rows),
            "n_validation_photos": len(validation.rows),
            "learning_rate": regression.learning_rate,
            "penalty": regression.penalty,
            "epochs": regression.epochs,
            "training_accuracy": accuracy(training.truth, regression.predict(training)),
            "validation_accuracy": validation_accuracy,
            "validation_top5_accuracy": top5_accuracy(validation.truth, logits),
            "unlearned_accuracy": accuracy(training.truth, unlearned),
            "rho": rho,
        },
        **encoder_fields(features.attrs),
    )


def split(features: xr.DataArray, labels: Sequence[str] | None, seed: int) -> tuple[tuple[str, ...], Sample, Sample]:
    """Return the sorted classes, the training rows and the validation rows."""
    values = feature_values(features)
    classes, codes, counts = np.unique(labels_of(features, labels), return_inverse=True, return_counts=True)
    leaves = tuple(classes.tolist())
    if not 2 <= len(leaves) <= MAX_CLASSES:
        raise ValueError(
            f"The photos fall into {len(leaves):,} class(es), and training takes 2 to {MAX_CLASSES:,}. "
            "Lay them out as FOLDER/CLASS/photo.jpg."
        )
    if counts.min() < 2:
        raise ValueError(f"Class {leaves[counts.argmin()]!r} has one photo. Each needs at least two, better twenty.")
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
    rank = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
    held_out = rank < np.repeat(np.clip(np.rint(VALIDATION_SHARE * counts), 1, MAX_VALIDATION_PER_CLASS), counts)
    training = Sample.standardised(values, codes, len(leaves), np.sort(shuffled[~held_out]))
    return leaves, training, training.take(np.sort(shuffled[held_out]))
