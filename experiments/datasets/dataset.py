"""A study's answers, with what a model needs to read them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

import bayes
from bayes.spaces.similarities import Similarities


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A study's answers, with what a model needs to read them.

    Attributes
    ----------
    trials : bayes.Trials
    taxonomy : bayes.Taxonomy
        The study's design, with its basic level marked. For a study of numbers, a `bayes.HypothesisSpace` over them,
        and for a study of learning the rules over its objects.
    items : mapping of str to str, or None
        The label of each stimulus, or None where the trials name the labels themselves.
    citation : str
        The work to cite for the answers.
    similarities
        People's similarities of the leaves, where the study has them.
    responses : dict
        The ``family`` and ``scale`` of a model for these responses. Empty for yes and no.
    objects : DataFrame or None
        For a study of learning, each object's features.
    """

    trials: bayes.Trials
    taxonomy: Any
    items: Mapping[str, str] | None
    citation: str
    similarities: Similarities | None = None
    responses: Mapping[str, Any] = field(default_factory=dict)
    objects: pd.DataFrame | None = None

    @cached_property
    def space(self) -> bayes.HypothesisSpace:
        """The taxonomy's hypotheses, and the clusters of the similarities if there are any."""
        if self.similarities is None:
            return self.taxonomy
        return bayes.cluster_hypotheses(self.similarities, self.taxonomy)

    def __repr__(self) -> str:
        return f"{self.citation}\n{self.trials!r}\n{self.taxonomy!r}"


def one_category(name: str, members: Iterable[str]) -> bayes.Taxonomy:
    return bayes.Taxonomy.read(pd.DataFrame({"child": list(members), "parent": name}))
