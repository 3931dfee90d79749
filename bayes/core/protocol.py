"""The protocol. A `Learner` says what is believed; the rest of `core` says how people answer and differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np
import xarray as xr
from scipy import sparse

from bayes.core.arrays import NUMPY, Array, Ops, Theta
from bayes.core.families import Family
from bayes.core.numbering import Sums, summing
from bayes.core.parameters import Parameter
from bayes.core.responses import Answers, Beliefs, Likelihood
from bayes.trials.design import Question
from bayes.trials.trials import Trials


class Backend(Protocol):
    """The sample statements of a generative model, so that one function runs in NumPyro and in PyMC."""

    ops: Ops

    def categorical(self, name: str, probabilities: Array) -> Array:
        """One draw a trial, from (trial, category)."""

    def bernoulli(self, name: str, probability: Array) -> Array:
        """One draw a trial."""

    def respond(self, name: str, belief: Array) -> None:
        """One response an answer, through the response layer."""


# Its theta holds a scalar, or one value a trial.
GenerativeModel = Callable[[Backend, Theta], None]


class Tables(ABC):
    """What a learner works out once for some trials. Trials with one number in ``group`` share their parameters.

    Only `beliefs` is needed. A learner whose answers within a trial go together overrides the rest.
    """

    def __init__(self, trials: Trials, group: np.ndarray) -> None:
        self.trials, self.group = trials, group

    @abstractmethod
    def beliefs(self) -> tuple[Beliefs, np.ndarray]:
        """The distinct outcomes, and each answer's."""

    def preferences(self) -> tuple[Beliefs, np.ndarray]:
        """As `beliefs`, for trials on which one query is chosen, in proportion to these."""
        return self.beliefs()

    def likelihood(self, value: np.ndarray, family: Family, in_logs: bool) -> tuple[Likelihood, sparse.csr_array]:
        """Of each row's number of yeses or rating from 0 to 1. With it, how often each answer takes each score."""
        return Answers.counted(*self.beliefs(), value, self.trials.counts, family, in_logs)

    def scorer(self, family: Family, in_logs: bool) -> Callable[[Ops, Theta, Array], Array]:
        """Each trial's log probability of responses that are not known in advance, given on a 0–1 scale."""
        (beliefs, outcome), counts = self.beliefs(), self.trials.counts
        by_trial = Sums.of(summing(self.trials.row_trial) @ sparse.diags_array(counts))
        return lambda ops, theta, value: by_trial.over(
            Answers(beliefs, outcome, value, counts, family, in_logs).scores(ops, theta)
        )

    def drawn(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        """Each answer's P(yes), given whatever its trial draws first."""
        beliefs, outcome = self.beliefs()
        return np.asarray(beliefs.p_yes(NUMPY, theta))[outcome]


class Learner(ABC):
    """A model's own part: its parameters, and its beliefs on any trials."""

    name: ClassVar[str]  # in reports and in a fit's file
    parameters: Sequence[Parameter]
    options: Mapping[str, Any]  # Its model's arguments that are not parameters.
    absent: Sequence[str] = ()  # Parameters that the user dropped from the equations.
    whole_trials = False  # A trial's answers are drawn and scored together.
    holds_code = False  # It runs the user's own code, which no file or fingerprint holds.
    reads_conditions = False  # Beliefs may depend on any column of the trials.
    undefined = "the model has no belief."  # What a NaN means.
    remedies: ClassVar[Mapping[frozenset[str], str]] = {}  # What tells two of its parameters apart.

    @abstractmethod
    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        """``constant`` holds the parameters that will never have another value. Bad input is refused here."""

    @abstractmethod
    def stored(self) -> dict[str, xr.Dataset]:
        """Its data, for a fit's file."""

    @abstractmethod
    def __str__(self) -> str:
        """What follows the model's name in a heading."""

    def generative_model(self, trials: Trials, constant: Mapping[str, float]) -> GenerativeModel:
        """The experiment, with every draw that the learner makes as a site."""
        beliefs, outcome = self.tables(trials, np.arange(len(trials)), constant).beliefs()
        return lambda backend, theta: backend.respond("response", beliefs.belief(backend.ops, theta)[outcome])

    def believe(self, question: Question, theta: Theta) -> np.ndarray | None:
        """(draw, query) for one value a draw, where the learner has a quicker way to it than through `tables`."""
        return None

    def hypotheses(self, question: Question, theta: Theta) -> xr.DataArray:
        """The posterior over hypotheses, averaged over one value a draw."""
        raise ValueError(f"A {self.name} model has no hypotheses. Use predict.")

    def model_checks(self, varying: Sequence[str], constant: Mapping[str, float], trials: Trials) -> list[str]:
        """About parameters that the data can say nothing of."""
        return []

    def columns_read(self, trials: Trials) -> list[str]:
        """The trials' further columns on which its beliefs depend. A stored fit keeps these."""
        return []

    def check_pymc(self) -> None:  # noqa: B027
        """Raise if the beliefs cannot be written in PyTensor."""
