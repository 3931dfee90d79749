"""Check the unlearned confusion matrix against the other estimates, and against real refits."""

import time
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import xarray as xr

from perception import Classifier
from perception.classifier.adagrad import Regression, Sample, descend
from perception.classifier.confusion import accuracy, perplexity, smoothed_confusion
from perception.classifier.linear import feature_values, labels_of
from perception.classifier.training import split
from perception.classifier.unlearning import unlearn

REFITS = 10


def compare_confusions(
    classifier: Classifier,
    train: xr.DataArray,
    test: xr.DataArray,
    *,
    train_labels: Sequence[str] | None = None,
    test_labels: Sequence[str] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate one classifier's confusion matrix in four ways, smooth each alike, and score each on test photos.

    Parameters
    ----------
    classifier
        What ``train_classifier(train, train_labels, seed=seed)`` returned.
    train, test
        Features. Labels are the photos' folders unless they are given.

    Returns
    -------
    pandas.DataFrame
        By ``estimate`` (training, validation, unlearned, ten refits): the ``accuracy`` that it implies, the test
        ``perplexity`` of P(true | predicted), and the ``seconds`` that it takes beyond training the classifier.
    """
    leaves, training, validation = split(train, train_labels, seed)
    settings = classifier.diagnostics

    def refit(sample: Sample) -> Regression:
        epochs = descend(sample, settings["learning_rate"], settings["penalty"], seed)
        return next(islice(epochs, int(settings["epochs"]) - 1, None))

    regression = refit(training) if "epochs" in settings and leaves == classifier.leaves else None
    if regression is None or not np.allclose(
        regression.weights.numpy()[:, :-1] / training.scale, classifier.weights, atol=0.01 * classifier.weights.std()
    ):
        raise ValueError("The classifier was not trained on these features with this seed. Give the ones it was.")

    def cross_validated() -> np.ndarray:
        order = np.lexsort((np.random.default_rng(seed).random(len(training.rows)), training.truth))
        fold = np.argsort(order) % REFITS
        predicted = np.empty(len(fold), int)
        for left_out in (fold == number for number in np.unique(fold)):
            model = refit(training.take(training.rows[~left_out]))
            predicted[left_out] = model.predict(training.take(training.rows[left_out]))
        return predicted

    estimates: dict[str, tuple[Sample, Callable[[], np.ndarray]]] = {
        "training": (training, lambda: regression.predict(training)),
        "validation": (validation, lambda: regression.predict(validation)),
        "unlearned": (training, lambda: unlearn(regression, training, settings["validation_accuracy"])[0]),
        "ten refits": (training, cross_validated),
    }
    truth = classifier.positions(labels_of(test, test_labels))
    top = classifier.logits(feature_values(test)).argmax(axis=1)
    rows = {}
    for name, (sample, predict) in estimates.items():
        start = time.perf_counter()
        predicted = predict()
        confusion = smoothed_confusion(sample.truth, predicted, len(leaves))
        seconds = time.perf_counter() - start
        rows[name] = accuracy(sample.truth, predicted), perplexity(confusion, truth, top), seconds
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["accuracy", "perplexity", "seconds"])
    return table.rename_axis("estimate")
