"""A small simulated study, for the examples in the docstrings."""

from functools import cache

import pandas as pd

from bayes.inference.fit import Fit
from bayes.models.generalization.model import GeneralizationModel
from bayes.spaces.taxonomy import Taxonomy


@cache
def example_fit() -> Fit:
    """A fit to try things on. Its 40 participants are simulated, with sigma = 3 and lapse = 0.1.

    Returns
    -------
    Fit
        With its ``model``, ``trials`` and taxonomy, ``model.space``. It is made once, in a few seconds.

    Examples
    --------
    >>> import bayes
    >>> bayes.example_fit().trials.n_answers
    600
    """
    groups = {"dog": ("pug", "collie", "beagle"), "cat": ("tabby", "siamese"), "animal": ("dog", "cat"), None: ("bus",)}
    taxonomy = Taxonomy.from_edges((child, parent) for parent, children in groups.items() for child in children)
    examples = {"one": "pug", "three pugs": "pug|pug|pug", "three dogs": "pug|collie|beagle"}
    queries = {"pug": "same", "collie": "basic", "beagle": "basic", "tabby": "superordinate", "bus": "other"}
    design = pd.DataFrame(
        [
            (person, "early" if person % 2 else "late", shown, level, query, kind)
            for person in range(1, 41)
            for level, shown in examples.items()
            for query, kind in queries.items()
        ],
        columns=["participant", "order", "examples", "example_level", "query", "query_level"],
    )
    trials = GeneralizationModel(taxonomy, sigma=3, lapse=0.1).simulate(design)
    return GeneralizationModel(taxonomy, sigma="infer", lapse="infer").fit(trials, method="importance", progress=False)
