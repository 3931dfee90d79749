"""A study's answers, with what a model needs to read them."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayes import Taxonomy, Trials


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A study's answers, with what a model needs to read them.

    Attributes
    ----------
    trials : bayes.Trials
    taxonomy : bayes.Taxonomy
        The study's design, with its basic level marked.
    items : mapping of str to str, or None
        The label of each stimulus, or None where the trials name the labels themselves.
    citation : str
        The work to cite for the answers.
    """

    trials: Trials
    taxonomy: Taxonomy
    items: Mapping[str, str] | None
    citation: str

    def __repr__(self) -> str:
        return f"{self.citation}\n{self.trials!r}\n{self.taxonomy!r}"
