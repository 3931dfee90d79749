"""Does a hypothesis space let a word spread from two things of one context to the others?"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from sklearn.metrics import average_precision_score

import bayes


def context_generalization(space: bayes.HypothesisSpace, contexts: Mapping[str, str]) -> float:
    """Return the mean average precision with which the paper's Bayesian model finds the rest of a context.

    Every two categories of one context serve as examples, and all other categories are ranked by P(yes) under
    `bayes.GeneralizationModel` with the paper's sigma of 200. Those of the examples' context are the ones to find.

    Parameters
    ----------
    space
        A taxonomy, or the result of `bayes.cluster_hypotheses`.
    contexts
        Context by category. At least one context needs three categories.
    """
    model = bayes.GeneralizationModel(space, sigma=200)
    precisions = []
    for examples in example_pairs(contexts):
        queries = [category for category in contexts if category not in examples]
        wanted = [contexts[query] == contexts[examples[0]] for query in queries]
        # Queries in the same hypotheses tie, and rounding errors must not order them.
        p_yes = model.predict(list(examples), queries).to_numpy().round(10)
        precisions.append(average_precision_score(wanted, p_yes))
    return float(np.mean(precisions))


def example_pairs(contexts: Mapping[str, str]) -> list[tuple[str, str]]:
    """List the pairs of categories that share their context with a third."""
    members = [
        [category for category in contexts if contexts[category] == name] for name in sorted({*contexts.values()})
    ]
    pairs = [pair for group in members if len(group) > 2 for pair in combinations(group, 2)]
    if not pairs:
        raise ValueError(
            "No context has three categories, so two examples leave nothing to generalize to. "
            "Give larger contexts, or no taxonomy."
        )
    return pairs
