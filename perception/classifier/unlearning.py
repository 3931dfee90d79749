"""Leave-one-out predictions without refitting: take each training photo's own gradient step back.

With u the softmax, t the one-hot label and H Adagrad's summed squared gradients, the unlearned logits are

    z_k + rho · (u_k − t_k) · Σ_d x_d² / H_kd

(Jia et al. 2013, section 4.3). The step climbs the photo's loss: it lowers the true class and raises the others.
"""

from collections.abc import Iterator

import numpy as np
import torch

from perception.classifier.adagrad import Regression, Sample, residuals
from perception.classifier.confusion import class_weights


def unlearn(regression: Regression, training: Sample, target_accuracy: float) -> tuple[np.ndarray, float]:
    """Return each training row's top class once it is unlearned, and the rho that gives the target accuracy.

    A row is right until rho reaches the point where another class overtakes its own, and wrong from there on.
    So rho is a quantile of those points, and needs no search.
    """
    turning_points = np.concatenate([_turning_point(*chunk) for chunk in _steps(regression, training)])
    order = np.argsort(turning_points)
    errors = np.concatenate([[0], np.cumsum(class_weights(training.truth)[order])])
    n_wrong = np.abs(errors - (1 - target_accuracy)).argmin()
    points = np.concatenate([[0], turning_points[order], [np.inf]])
    last_wrong, first_right = points[n_wrong], points[n_wrong + 1]
    rho = float((last_wrong + first_right) / 2 if np.isfinite(first_right) else 2 * points[np.isfinite(points)].max())
    predicted = [(logits + rho * step).argmax(dim=1) for logits, step, _ in _steps(regression, training)]
    return np.concatenate(predicted), rho


def _steps(regression: Regression, training: Sample) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Yield logits, their change for rho = 1, and labels, a chunk of rows at a time."""
    sums = regression.squared_gradients
    inverse = torch.where(sums > 0, 1 / sums, 0)  # a constant feature never had a gradient
    for inputs, labels in training.chunks():
        logits = (inputs @ regression.weights.T).double()  # in float32, u − t is zero for a confident photo
        yield logits, residuals(logits + training.log_prior, labels) * (inputs**2 @ inverse.T), labels


def _turning_point(logits: torch.Tensor, step: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    own = labels[:, None]
    lead, closing = logits.gather(1, own) - logits, step - step.gather(1, own)
    return (lead / closing).scatter(1, own, torch.inf).amin(dim=1).clamp(min=0)
