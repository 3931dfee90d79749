"""What a model must provide. A `Learner` gives the beliefs, and the rest of `core` turns them into responses."""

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
        """Draw one category per trial, from probabilities over (trial, category)."""

    def bernoulli(self, name: str, probability: Array) -> Array:
        """Draw a 0 or a 1 for each trial."""

    def uniform(self, name: str) -> Array:
        """Draw a number from 0 to 1 for each trial."""

    def respond(self, name: str, belief: Array) -> None:
        """Draw or observe the response to each query, given the belief in it."""


# Its theta holds a scalar, or one value per trial.
GenerativeModel = Callable[[Backend, Theta], None]


class Tables(ABC):
    """What a learner works out once for some trials. Trials with one number in ``group`` share their parameters.

    A subclass must define `beliefs`. It overrides the other methods only if a trial's answers are not independent.
    """

    def __init__(self, trials: Trials, group: np.ndarray) -> None:
        self.trials, self.group = trials, group

    @abstractmethod
    def beliefs(self) -> tuple[Beliefs, np.ndarray]:
        """The beliefs about the distinct outcomes, and the number of each answer's outcome."""

    def preferences(self) -> tuple[Beliefs, np.ndarray]:
        """As `beliefs`, for trials on which one query is chosen with a chance in proportion to these values."""
        return self.beliefs()

    def likelihood(self, value: np.ndarray, family: Family, in_logs: bool) -> tuple[Likelihood, sparse.csr_array]:
        """The likelihood of the responses, and a matrix of how often each of its scores occurs in each row.

        ``value`` holds each row's number of yeses, or its rating on a 0–1 scale.
        """
        return Answers.counted(*self.beliefs(), value, self.trials.counts, family, in_logs)

    def scorer(self, family: Family, in_logs: bool) -> Callable[[Ops, Theta, Array], Array]:
        """A function that gives each trial's log probability of any responses on a 0–1 scale."""
        (beliefs, outcome), counts = self.beliefs(), self.trials.counts
        by_trial = Sums.of(summing(self.trials.row_trial) @ sparse.diags_array(counts))
        return lambda ops, theta, value: by_trial.over(
            Answers(beliefs, outcome, value, counts, family, in_logs).scores(ops, theta)
        )

    def drawn(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        """Each answer's P(yes), after drawing anything that the learner samples per trial, such as a hypothesis."""
        beliefs, outcome = self.beliefs()
        return np.asarray(beliefs.p_yes(NUMPY, theta))[outcome]


def is_sampling(decision: str) -> bool:
    """Whether a user's ``decision`` makes the answers of a trial go together."""
    if decision not in ("average", "sample"):
        raise ValueError(f"decision is {decision!r}. Use 'average' or 'sample'.")
    return decision == "sample"


class Learner(ABC):
    """A model's own part: its parameters, and its beliefs on any trials."""

    name: ClassVar[str]  # in reports and in a fit's file
    parameters: Sequence[Parameter]
    options: Mapping[str, Any]  # Its model's arguments that are not parameters.
    absent: Sequence[str] = ()  # Parameters that the user dropped from the equations.
    whole_trials = False  # A trial's answers are drawn and scored together.
    by_threshold = False  # They go together because one threshold serves the trial: see `thresholds`.
    sequential = False  # A trial depends on the trials before it, so leaving out one trial is no fair test.
    holds_code = False  # It runs the user's own code, which no file or fingerprint holds.
    reads_conditions = False  # Beliefs may depend on any column of the trials.
    undefined = "the model has no belief."  # Ends the error message where a belief is NaN.
    remedies: ClassVar[Mapping[frozenset[str], str]] = {}  # Advice on a design that separates two parameters.

    @abstractmethod
    def tables(self, trials: Trials, group: np.ndarray, constant: Mapping[str, float]) -> Tables:
        """Build the tables, and refuse bad input. ``constant`` holds the parameters that never change value."""

    @abstractmethod
    def stored(self) -> dict[str, xr.Dataset]:
        """The learner's own data, such as its hypothesis space, as groups for a fit's file."""

    @abstractmethod
    def __str__(self) -> str:
        """What follows the model's name in a heading."""

    def generative_model(self, trials: Trials, constant: Mapping[str, float]) -> GenerativeModel:
        """The generative model of these trials, in which every draw that the learner makes is a sample site."""
        beliefs, outcome = self.tables(trials, np.arange(len(trials)), constant).beliefs()

        def model(backend: Backend, theta: Theta) -> None:
            if self.by_threshold:
                belief = beliefs.covered(backend.ops, theta, outcome, backend.uniform("threshold")[trials.row_trial])
            else:
                belief = beliefs.belief(backend.ops, theta)[outcome]
            backend.respond("response", belief)

        return model

    def believe(self, question: Question, theta: Theta) -> np.ndarray | None:
        """The beliefs about one question as (draw, query), or None if there is no quicker way than `tables`."""
        return None

    def hypotheses(self, question: Question, theta: Theta) -> xr.DataArray:
        """The posterior over hypotheses, averaged over the draws in ``theta``."""
        raise ValueError(f"The {self.name} model has no hypotheses. Use predict.")

    def hypotheses_by_step(self, episode: Trials, thetas: Sequence[Theta]) -> xr.DataArray:
        """As `hypotheses`, before each step of one episode. ``thetas`` has the draws of each step's parameters."""
        raise ValueError(f"The {self.name} model has no hypotheses. Use learning_curves.")

    def model_checks(self, varying: Sequence[str], constant: Mapping[str, float], trials: Trials) -> list[str]:
        """Warnings about inferred parameters that these trials cannot inform."""
        return []

    def columns_read(self, trials: Trials) -> list[str]:
        """The trials' further columns on which its beliefs depend. A stored fit keeps these."""
        return []

    def check_pymc(self) -> None:  # noqa: B027
        """Raise if the beliefs cannot be written in PyTensor."""
