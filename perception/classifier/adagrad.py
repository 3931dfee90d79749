"""Multinomial logistic regression by minibatch Adagrad (Jia et al. 2013, section 4.3).

Features are only ever read a few rows at a time, so they may be a memory map larger than memory.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional
from tqdm.auto import tqdm

from perception.classifier.confusion import class_weights

# Adagrad's first step moves every weight by the learning rate, so rates are divided by the root of their number.
LEARNING_RATES = (0.1, 0.3, 1.0)
PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1)
MAX_EPOCHS = 30
_PATIENCE = 2
_MIN_GAIN = 1e-3
_BATCH = 128
_MIN_STEPS_PER_EPOCH = 10
_CHUNK_VALUES = 2**22


@dataclass(frozen=True)
class Sample:
    """Some rows of a labelled feature array, served standardised and with a last column of ones for the bias."""

    features: np.ndarray
    labels: np.ndarray
    n_classes: int
    rows: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def standardised(cls, features: np.ndarray, labels: np.ndarray, n_classes: int, rows: np.ndarray) -> "Sample":
        """Take the mean and the scale of each feature from these rows."""
        groups = _groups(rows, _chunk_size(features.shape[1]))
        mean = sum(features[group].sum(axis=0, dtype=float) for group in groups) / len(rows)
        variance = sum(((features[group] - mean) ** 2).sum(axis=0) for group in groups) / len(rows)
        if not np.isfinite(variance).all():
            raise ValueError("The features hold NaN or infinity. Compute them again.")
        if not np.any(variance):
            raise ValueError("All training photos have the same features. Give different photos.")
        # Without the floor, a unit that hardly ever fires would be blown up into noise.
        scale = np.sqrt(variance + 0.01 * np.mean(variance))
        return cls(features, labels, n_classes, rows, np.asarray(mean, np.float32), scale.astype(np.float32))

    def take(self, rows: np.ndarray) -> "Sample":
        """Other rows of the same array, on the same scale."""
        return replace(self, rows=rows)

    @cached_property
    def truth(self) -> np.ndarray:
        """The label of each of these rows."""
        return self.labels[self.rows]

    @cached_property
    def log_prior(self) -> torch.Tensor:
        """The log of each class's share, up to a constant."""
        return torch.from_numpy(np.bincount(self.truth, minlength=self.n_classes)).float().log()

    def read(self, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Return inputs ``(row, feature + 1)`` and labels."""
        inputs = np.ones((len(rows), len(self.mean) + 1), np.float32)
        np.divide(self.features[rows] - self.mean, self.scale, out=inputs[:, :-1])
        return torch.from_numpy(inputs), torch.from_numpy(self.labels[rows])

    def chunks(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Read all rows in order."""
        return map(self.read, _groups(self.rows, _chunk_size(max(len(self.mean), self.n_classes))))


@dataclass(frozen=True)
class Regression:
    """Weights ``(class, feature + 1)`` for equally likely classes, and Adagrad's summed squared gradients for them."""

    weights: torch.Tensor
    squared_gradients: torch.Tensor
    learning_rate: float
    penalty: float
    epochs: int

    def logits(self, sample: Sample) -> np.ndarray:
        """Return an array ``(row, class)``."""
        return np.concatenate([inputs @ self.weights.T for inputs, _ in sample.chunks()])

    def predict(self, sample: Sample) -> np.ndarray:
        """Return the top class of each row."""
        return np.concatenate([(inputs @ self.weights.T).argmax(1) for inputs, _ in sample.chunks()])

    def log_loss(self, sample: Sample) -> float:
        """The mean negative log probability of the true class, with every class counting equally."""
        losses = [functional.cross_entropy(x @ self.weights.T, y, reduction="none") for x, y in sample.chunks()]
        return float(np.concatenate(losses) @ class_weights(sample.truth))


def descend(sample: Sample, learning_rate: float, penalty: float, seed: int) -> Iterator[Regression]:
    """Yield the regression after each epoch, without end.

    The classes' log shares are added to the logits in training. That leaves the weights to describe equally
    likely classes, as percepts must.
    """
    generator = np.random.default_rng(seed)
    weights = torch.zeros(sample.n_classes, len(sample.mean) + 1)
    optimiser = torch.optim.Adagrad([weights], lr=learning_rate, weight_decay=penalty)
    batch = min(_BATCH, math.ceil(len(sample.rows) / _MIN_STEPS_PER_EPOCH))
    for epoch in itertools.count(1):
        for rows in _groups(generator.permutation(sample.rows), batch):
            inputs, labels = sample.read(np.sort(rows))
            weights.grad = residuals(inputs @ weights.T + sample.log_prior, labels).T @ inputs / batch
            optimiser.step()
        yield Regression(weights.clone(), optimiser.state[weights]["sum"].clone(), learning_rate, penalty, epoch)


def residuals(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """The gradient of the log loss in the logits: the softmax u minus the one-hot label t."""
    difference = logits.softmax(dim=1)
    difference[torch.arange(len(labels)), labels] -= 1
    return difference


def tune(training: Sample, validation: Sample, seed: int) -> Regression:
    """Return the learning rate, penalty and epoch with the lowest log loss on the validation rows."""
    best: tuple[float, Regression] | None = None
    grid = list(itertools.product(LEARNING_RATES, PENALTIES))
    for rate, penalty in tqdm(grid, desc="classifier", unit="setting", disable=None, leave=False, delay=1):
        lowest, last_gain = math.inf, 0
        for regression in descend(training, rate / math.sqrt(len(training.mean)), penalty, seed):
            loss = regression.log_loss(validation)
            if best is None or loss < best[0]:
                best = loss, regression
            if loss < lowest - _MIN_GAIN:
                lowest, last_gain = loss, regression.epochs
            if regression.epochs >= min(last_gain + _PATIENCE, MAX_EPOCHS):
                break
    assert best is not None
    return best[1]


def _groups(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _chunk_size(width: int) -> int:
    return max(1, _CHUNK_VALUES // width)
