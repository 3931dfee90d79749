"""The confusion matrix P(true | predicted) under equally likely classes, and accuracies that count classes equally."""

import numpy as np


def class_weights(truth: np.ndarray) -> np.ndarray:
    """Return one weight per photo, such that every class counts equally and the weights sum to 1."""
    weights = 1 / np.bincount(truth)[truth]
    return weights / weights.sum()


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of right answers, averaged over classes."""
    return float(class_weights(truth) @ (truth == predicted))


def top5_accuracy(truth: np.ndarray, scores: np.ndarray) -> float:
    """The share of photos whose class is among the five of highest score, averaged over classes. Ties count against."""
    at_least_as_high = (scores >= scores[np.arange(len(truth)), truth, None]).sum(axis=1)
    return float(class_weights(truth) @ (at_least_as_high <= 5))


def smoothed_confusion(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Estimate ``A[true, predicted]`` = P(true | predicted), whose columns sum to 1.

    The rows P(predicted | true), which do not depend on how many photos a class has, get interpolated
    smoothing (Kneser & Ney 1995). Bayes' rule with equally likely classes turns them into columns. Every class must
    occur in `truth`.
    """
    counts = np.bincount(truth * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)
    # Ney's discount n1 / (n1 + 2 n2), and the continuation counts, each with one added, so that no cell is zero
    # even where the classifier made no mistake.
    once, twice = np.sum(counts == 1) + 1, np.sum(counts == 2) + 1
    discount = once / (once + 2 * twice)
    seen = counts > 0
    continuation = (seen.sum(axis=0) + 1) / (seen.sum() + n_classes)
    smoothed = counts - discount * seen + discount * np.outer(seen.sum(axis=1), continuation)
    likelihood = smoothed / counts.sum(axis=1, keepdims=True)
    return likelihood / likelihood.sum(axis=0)


def perplexity(confusion: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> float:
    """The effective number of classes among which the confusion matrix leaves the true one. 1 is perfect."""
    return float(np.exp(-class_weights(truth) @ np.log(confusion[truth, predicted])))
