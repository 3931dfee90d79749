"""A model bound to trials: what it predicts for them, how likely their responses are, and new responses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from bayes.core.arrays import NEVER, NUMPY, Array, Ops, Theta, at
from bayes.core.choices import ChoiceTables
from bayes.core.classes import CLASS, SHARE, each_class
from bayes.core.effects.design import Effects
from bayes.core.families import Choice, observed
from bayes.core.numbering import Sums, summing
from bayes.core.population import Dims, Population
from bayes.core.posterior import Posterior
from bayes.core.protocol import Tables
from bayes.core.responses import UNGUARDED, Likelihood
from bayes.core.specification import Model
from bayes.core.thresholds import ThresholdTables
from bayes.messages import warn
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials, columns_named, row_named


class BoundModel:
    """A model together with the trials that it predicts, scores or simulates.

    The methods take ``theta``, in which each parameter is a scalar or has one value per group of trials. ``group``
    numbers the trials that share their parameters; by default the effects decide. ``swept`` holds the values that a
    sweep will try, so that the tables do not take those parameters for constants.
    """

    def __init__(
        self,
        model: Model,
        trials: Trials | Source,
        responses: bool | None = True,
        *,
        group: np.ndarray | None = None,
        swept: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        self.model, self.spec, self._group, swept = model, model.spec, group, swept or {}
        self.trials = as_trials(trials, model.spec.family.ratings, responses)
        self.constant = {
            name: value for name, value in (self.spec.left_out | self.spec.constant).items() if name not in swept
        }
        self.in_logs = any(value in swept.get(name, [self.constant.get(name)]) for name, value in UNGUARDED)

    def p_yes(self, ops: Ops, theta: Theta) -> Array:
        """Each answer's P(yes). With classes it is their average, weighted by their shares."""
        beliefs, outcome = self.tables.beliefs()
        p = each_class(ops, theta, partial(beliefs.p_yes, ops), self.spec.classes)
        return (theta[SHARE] @ p if SHARE in theta else p[0])[outcome]

    def log_prob(self, theta: Theta, by: str) -> xr.DataArray:
        return self.labelled(self.scores_taken(by) @ self._scores(theta), by)

    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        """One response for each row of the trials."""
        self.refuse_counts()
        if SHARE in theta:
            shares, person = np.asarray(theta[SHARE]), self.trials.person[self.trials.row_trial]
            member = rng.choice(len(shares), person.max() + 1, p=shares / shares.sum())
            responses = each_class(NUMPY, theta, partial(self.simulate, rng=rng), len(shares))
            return np.asarray(responses)[member[person], np.arange(len(person))]
        p = self.defined(self.tables.drawn(theta, rng))
        own = at(theta, self.tables.group[self.trials.row_trial])
        return self.spec.family.draw(rng, own, p.clip(0, 1), self.trials)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.spec.effects, {name: one.link for name, one in self.spec.parameters.items()}, self.trials)

    @cached_property
    def population(self) -> Population:
        if self.spec.by_class and "participant" not in self.trials.table:
            raise ValueError("classes are kinds of people, and these trials have no participant column. Add one.")
        return Population.of(self.spec, self.effects)

    @property
    def coords(self) -> dict[str, list[Any]]:
        """The labels along the dims of the posterior's variables."""
        classes = {CLASS: list(range(1, self.spec.classes + 1))} if self.spec.by_class else {}
        return classes | self.effects.coords

    @cached_property
    def tables(self) -> Tables:
        group = self.effects.group if self._group is None else self._group
        tables = self.spec.learner.tables(self.trials, group, self.constant)
        if self.spec.learner.by_threshold:
            return ThresholdTables(tables)
        return ChoiceTables(tables) if isinstance(self.spec.family, Choice) else tables

    @cached_property
    def responses(self) -> np.ndarray:
        """Each row's number of yeses, or its rating on a 0–1 scale."""
        return observed(self.spec.family, self.trials, self.spec.scale)

    @property
    def likelihood(self) -> Likelihood:
        return self._scored[0]

    def scores_taken(self, by: str) -> sparse.csr_array:
        """How often each of the likelihood's scores occurs in each answer, trial or participant, as a matrix."""
        if by not in ("answer", "trial", "participant"):
            raise ValueError(f"by is {by!r}. Use 'answer', 'trial' or 'participant'.")
        taken, whole = self._scored[1], self.spec.whole_trials
        if by == "answer":
            if whole:
                raise ValueError("Under decision='sample' a trial's answers are scored together. Use by='trial'.")
            if isinstance(self.spec.family, Choice):
                raise ValueError("A choice is one answer to a whole trial. Use by='trial'.")
            return taken
        taken = taken if whole else summing(self.trials.row_trial) @ taken
        if by == "participant":
            columns_named(self.trials, "participant")
            return summing(self.trials.person) @ taken
        return taken

    def labelled(self, values: np.ndarray, by: str, leading: Dims = ()) -> xr.DataArray:
        """Log likelihoods, one for each row of `scores_taken`, with their labels."""
        table = self.trials.table
        if by == "participant":
            coords = {by: table[by].drop_duplicates().to_numpy(object)}
        else:
            rows = table if by == "trial" else self.trials.answers
            names = {"participant": "participant", "trial": "trial_id", "query": "query"}
            coords = {by: np.arange(len(rows))} | {
                names[name]: (by, rows[name].to_numpy(object)) for name in names if name in rows
            }
        values[values < NEVER / 2] = -np.inf
        return xr.DataArray(values, coords, (*leading, by), name="log_likelihood")

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior given all the trials. Impossible responses are refused, and the model checks warn here."""
        posterior, spec = self.posterior_of(np.ones(len(self.trials), bool)), self.spec
        if (never := self.impossible()).any():
            ends = {name: x for name, x in spec.fixed.items() if spec.parameters[name].at_fault(x)}
            causes = " and ".join(f"{name} is fixed at {ends[name]:g}" for name in sorted(ends))
            raise ValueError(
                f"{self._first_row(never)}: this response is impossible under the model, because {causes}. "
                "Infer lapse (lapse='infer'), or fix it above 0, as in lapse=0.05."
            )
        for problem in spec.learner.model_checks(spec.varying, self.constant, self.trials):
            warn(problem)
        if "guess" in spec.varying and spec.fixed.get("lapse") == 0:
            warn("lapse is fixed at 0, so the data cannot inform guess. Infer lapse, or fix guess.")
        return posterior

    def posterior_of(self, counted: np.ndarray) -> Posterior:
        """The posterior given only the ``counted`` trials, without the checks of `posterior`.

        The other trials stay in the tables with a count of 0, so that all folds have one shape and compile once.
        """
        likelihood, people = self.likelihood, None
        if not counted.all():
            likelihood = replace(likelihood, counts=self.scores_taken("trial").T @ counted.astype(float))  # type: ignore[type-var]
        if self.population.n_classes > 1:
            kept = summing(self.trials.person) @ sparse.diags_array(counted.astype(float)) @ self.scores_taken("trial")
            people = Sums.of(kept, multiple=4, dense=True)
        return Posterior(self.population, likelihood, people)

    def impossible(self) -> np.ndarray:
        """Mark the observed scores that are log 0. They are the same for any values inside the parameters' ranges."""
        return (self._scores(self._typical) < NEVER / 2) & (self.likelihood.counts > 0)

    def check_design(self) -> None:
        """Refuse trials that cannot be simulated."""
        self.refuse_counts()
        self.defined(self.p_yes(NUMPY, self._typical))

    def defined(self, p: Array) -> np.ndarray:
        """Return the probabilities, or raise an error that names the first row for which the learner has no belief."""
        if np.isnan(p).any():
            raise ValueError(f"{row_named(self.trials, np.isnan(p).argmax())}: {self.spec.learner.undefined}")
        return np.asarray(p)

    def refuse_counts(self) -> None:
        if self.spec.whole_trials and (self.trials.counts != 1).any():
            raise ValueError(
                "decision='sample' needs each person's answers, since the answers of a trial go together, and "
                "these trials hold counts (n_answers). Give one row per answer, or use decision='average'."
            )

    @cached_property
    def _scored(self) -> tuple[Likelihood, sparse.csr_array]:
        self.refuse_counts()
        return self.tables.likelihood(self.responses, self.spec.family, self.in_logs)

    @property
    def _typical(self) -> Theta:
        typical = {name: self.spec.parameters[name].typical for name in self.spec.free}
        return {name: np.asarray(value) for name, value in (self.spec.fixed | typical).items()}

    def _scores(self, theta: Theta) -> np.ndarray:
        result = np.asarray(self.likelihood.scores(NUMPY, theta))
        if np.isnan(result).any():
            raise ValueError(f"{self._first_row(np.isnan(result))}: {self.spec.learner.undefined}")
        return result

    def _first_row(self, marked: np.ndarray) -> str:
        """Name, for a message, the first row of the trials that has one of the marked scores."""
        first = (self._scored[1] @ marked.astype(float) > 0).argmax()
        return row_named(self.trials, self.trials.first_row[first] if self.spec.whole_trials else first)
