"""The generative model's posterior for one set of examples under many parameter values, in NumPy."""

import numpy as np

from bayes.core.arrays import NUMPY, Theta, at
from bayes.models.generalization.arrays import Examples, Hypotheses
from bayes.models.generalization.generative import posterior
from bayes.spaces.items import Items
from bayes.trials.design import Context

AT_ONCE = 4_000_000  # values in an array


def posterior_given(items: Items, h: Hypotheses, theta: Theta, context: Context) -> np.ndarray:
    """The posterior over hypotheses as (draw, hypothesis), where ``theta`` holds one value per draw."""
    examples = _examples(items, context.examples)
    negatives = _examples(items, context.negatives) if context.negatives else None
    n_draws, n_items = len(theta["noise"]), len(examples.mass) + (len(negatives.mass) if negatives else 0)
    parts = np.array_split(np.arange(n_draws), min(n_draws, 1 + n_draws * n_items * len(items.space) // AT_ONCE))
    return np.concatenate([posterior(NUMPY, at(theta, part, 2), h, examples, negatives) for part in parts])


def _examples(items: Items, given: tuple[int, ...]) -> Examples:
    """The examples' masses and counts. A label's mass is 0 or 1, so two rows serve for any number of labels."""
    numbers = np.array(given)
    if items.all_labels(numbers):
        held = items.label_mass(numbers).sum(axis=0)
        return Examples(np.array([[1.0], [0.0]]), np.array([held, len(numbers) - held]))
    distinct, times = np.unique(numbers, return_counts=True)
    return Examples(items.mass(distinct), times[:, None])
