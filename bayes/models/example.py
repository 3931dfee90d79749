"""Small simulated studies, for the examples in the docstrings."""

from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from bayes.inference.fit import Fit
from bayes.models.generalization.model import GeneralizationModel
from bayes.models.learning.model import LearningModel
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.taxonomy import Taxonomy


@cache
def example_fit(study: Literal["words", "learning"] = "words") -> Fit:
    """A fit to try things on, whose participants are simulated.

    Parameters
    ----------
    study
        ``"words"``: 40 people generalize words, with sigma = 3 and lapse = 0.1. ``"learning"``: 20 people learn two
        concepts from feedback, with noise = 0.4, decay = 0.1, lapse = 0.1 and weight_literals = −1.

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
    if study not in ("words", "learning"):
        raise ValueError(f"study is {study!r}. Use 'words' or 'learning'.")
    return _words() if study == "words" else _learning()


def _learning() -> Fit:
    objects = pd.DataFrame({"colour": ["blue", "blue", "red", "red"], "shape": ["circle", "square"] * 2})
    objects["item"] = objects["colour"] + " " + objects["shape"]
    concepts, rng = {"blue": [1, 1, 0, 0], "blue circle or red square": [1, 0, 0, 1]}, np.random.default_rng(0)
    rows = [
        (person, name, step, objects["item"][shown], labels[shown])
        for person in range(1, 21)
        for name, labels in concepts.items()
        for step, shown in enumerate(rng.integers(4, size=16), 1)
    ]
    design = pd.DataFrame(rows, columns=["participant", "episode", "step", "query", "feedback"])
    model = LearningModel(HypothesisSpace.rules(objects), prior="literals", noise="infer", decay="infer", lapse="infer")
    trials = model.simulate(design, values={"noise": 0.4, "decay": 0.1, "lapse": 0.1, "weight_literals": -1})
    return model.fit(trials, method="importance", progress=False)


def _words() -> Fit:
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
