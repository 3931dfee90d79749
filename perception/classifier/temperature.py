"""Temperature scaling (Guo et al. 2017): one number that makes a classifier as sure as it is right."""

import numpy as np
from scipy import optimize, special

from perception.classifier.confusion import class_weights

_RANGE = (0.05, 20)


def fit_temperature(logits: np.ndarray, truth: np.ndarray) -> float:
    """Return the T for which softmax(logits / T) has the lowest log loss, with every class counting equally.

    The n labels are softened by 1 / (n + 2), after Platt. A few photos that are all classified rightly would
    otherwise drive T to zero, and every percept to certainty.
    """
    doubt = 1 / (len(truth) + 2)
    weights = class_weights(truth)
    target = (1 - doubt) * logits[np.arange(len(truth)), truth] + doubt * logits.mean(axis=1)

    def loss(log_temperature: float) -> float:
        inverse = np.exp(-log_temperature)
        return weights @ (special.logsumexp(inverse * logits, axis=1) - inverse * target)

    return float(np.exp(optimize.minimize_scalar(loss, bounds=np.log(_RANGE), method="bounded").x))
