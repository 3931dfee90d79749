"""A model bound to trials: labels resolved, effects evaluated, tables built and responses checked."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import numpyro.distributions as dist
import xarray as xr
from scipy import sparse

from bayes.fast.design import Design, resolve
from bayes.fast.outcomes import Tabulator
from bayes.fast.tables import Likelihood
from bayes.maths.arrays import NEVER, NUMPY
from bayes.maths.direct import NO_HYPOTHESIS
from bayes.maths.equations import scores
from bayes.maths.families import YesNo
from bayes.messages import listed, warn
from bayes.model.effects import Effects
from bayes.model.generative import Dims, Problem
from bayes.model.parameters import checked_prior
from bayes.tables import where
from bayes.trials.trials import Trials

if TYPE_CHECKING:
    from bayes.model.model import GeneralizationModel


class Binding:
    def __init__(self, model: "GeneralizationModel", trials: Trials, group: np.ndarray | None = None) -> None:
        """``group`` overrides which trials share their parameters; by default the effects decide."""
        self.model, self.trials, self._group = model, trials, group
        self.design: Design = resolve(model._items, trials)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.model.effects, self.trials)

    @cached_property
    def tabulator(self) -> Tabulator:
        group = self.effects.group if self._group is None else self._group
        return Tabulator(self.model._items, self.design, self.model._structure, group)

    def with_responses(self, trials: Trials) -> "Binding":
        """The same design with other responses, sharing the tables."""
        other = Binding(self.model, trials, self._group)
        other.effects, other.tabulator = self.effects, self.tabulator
        return other

    @cached_property
    def responses(self) -> np.ndarray:
        """Each row's number of yeses, or its rating on a 0–1 scale."""
        answers, family = self.trials._answers, self.model._family
        if "response" not in answers:
            raise ValueError("These trials are a design without responses. Read them with responses, or simulate.")
        values = answers["response"].to_numpy(float)
        if isinstance(family, YesNo):
            if self.trials._ratings:
                raise ValueError("These trials hold ratings. Give the model family='rating' and scale=(low, high).")
            return values
        if not self.trials._ratings:
            raise ValueError("The model is for ratings. Read the trials with read_trials(..., ratings=True).")
        unit = family.to_unit(values)
        if (bad := np.isnan(unit)).any():
            raise ValueError(
                f"{where(answers, answers.index[bad][0])}: the rating {values[bad][0]:g} is not on the scale "
                f"{self.model.scale}. State it as (low, high, step), with a step of 0 for a continuous slider."
            )
        return unit

    def refuse_counts(self) -> None:
        if self.model.decision == "sample" and (self.trials._counts != 1).any():
            raise ValueError(
                "decision='sample' needs each person's answers, since one hypothesis serves a whole trial, and "
                "these trials hold counts (n_answers). Give one row an answer, or use decision='average'."
            )

    @cached_property
    def _scored(self) -> tuple[Likelihood, sparse.csr_array]:
        self.refuse_counts()
        return self.tabulator.likelihood(self.responses, self.trials._counts)

    @property
    def likelihood(self) -> Likelihood:
        return self._scored[0]

    def tally(self, by: str) -> sparse.csr_array:
        """How often each answer, trial or participant takes each of the likelihood's scores."""
        if by not in ("answer", "trial", "participant"):
            raise ValueError(f"by is {by!r}. Use 'answer', 'trial' or 'participant'.")
        tally, sample = self._scored[1], self.model.decision == "sample"
        if by == "answer":
            if sample:
                raise ValueError("Under decision='sample' a trial's answers are scored together. Use by='trial'.")
            return tally
        tally = tally if sample else summing(self.design.trial) @ tally
        if by == "participant":
            self.trials._columns("participant")
            return summing(self.trials._person) @ tally
        return tally

    def labelled(self, values: np.ndarray, by: str, leading: Dims = ()) -> xr.DataArray:
        """Log likelihoods, one for each row of `tally`, with their labels."""
        table = self.trials.table
        if by == "participant":
            coords = {by: table[by].drop_duplicates().to_numpy(object)}
        else:
            rows = table if by == "trial" else self.trials._answers
            names = {"participant": "participant", "trial": "trial_id", "query": "query"}
            coords = {by: np.arange(len(rows))} | {
                names[name]: (by, rows[name].to_numpy(object)) for name in names if name in rows
            }
        values = np.where(values < NEVER / 2, -np.inf, values)
        return xr.DataArray(values, coords, (*leading, by), name="log_likelihood")

    @cached_property
    def prior(self) -> Problem:
        """The problem without its likelihood."""
        model, coords = self.model, self.effects.coords
        sites: dict[str, tuple[dist.Distribution, Dims]] = {name: (prior, ()) for name, prior in model._free.items()}
        for term in self.effects.terms:
            # Scaled so that a numeric condition's unit does not change what the default prior says.
            spread = 1.0 if term.contrast_dims else float(term.columns[self.effects.group].std()) or 1.0
            if term.level_dim is None:
                sites[term.name] = dist.Normal(0.0, 1.5 / spread), term.contrast_dims
            else:
                sites[f"{term.name}_sd"] = dist.HalfNormal(1.0 / spread), term.contrast_dims
                sites[f"{term.name}_z"] = dist.Normal(0.0, 1.0), (term.level_dim, *term.contrast_dims)
        settable = [name for name in sites if name not in model._free and not name.endswith("_z")]
        if unknown := [name for name in model.effect_priors if name not in settable]:
            raise ValueError(f"effect_priors names {listed(unknown)}. The effects are: {listed(settable) or 'none'}.")
        priors = {name: prior for name, (prior, _) in sites.items()}
        for name, prior in model.effect_priors.items():
            priors[name] = checked_prior(name, prior, 0 if name.endswith("_sd") else -np.inf, np.inf)
        layout = tuple((name, dims, tuple(len(coords[dim]) for dim in dims)) for name, (_, dims) in sites.items())
        return Problem(dict(model._fixed), priors, self.effects.terms, None, layout)  # type: ignore[arg-type]

    @cached_property
    def problem(self) -> Problem:
        """Ready to sample: no answer is impossible."""
        problem = replace(self.prior, likelihood=self.likelihood)
        if (never := self.impossible()).any():
            raise ValueError(
                f"{self._first_row(never)}: this response is impossible under the model, because "
                f"{self._at_their_limits()}. Infer lapse (lapse='infer'), or fix it above 0, as in lapse=0.05."
            )
        self._warn_of_idle_parameters()
        return problem

    def impossible(self) -> np.ndarray:
        """Which observed scores are log 0. That is the same everywhere inside the free parameters' ranges."""
        return (self.fixed_scores(dict.fromkeys(self.model._free, 0.5)) < NEVER / 2) & (self.likelihood.counts > 0)

    def fixed_scores(self, values: Mapping[str, float]) -> np.ndarray:
        result = scores(NUMPY, {**self.model._fixed, **values}, self.likelihood)
        if np.isnan(result).any():
            raise ValueError(f"{self._first_row(np.isnan(result))}: {NO_HYPOTHESIS}")
        return result

    def _first_row(self, marked: np.ndarray) -> str:
        at = (self._scored[1] @ marked.astype(float) > 0).argmax()
        answers = self.trials._answers
        return where(answers, answers.index[self.trials._first[at] if self.model.decision == "sample" else at])

    def _at_their_limits(self) -> str:
        names = [name for name in ("lapse", "noise", "guess", "ends") if self.model._fixed.get(name) in (0, 1)]
        return " and ".join(f"{name} is fixed at {self.model._fixed[name]:g}" for name in names)

    def _warn_of_idle_parameters(self) -> None:
        model = self.model
        if "basic_bias" in model._varying and not model.space._basic.any():
            warn("No hypothesis is marked basic, so the data say nothing of basic_bias. Add a basic column, or fix it.")
        if "guess" in model._varying and model._fixed.get("lapse") == 0:
            warn("lapse is fixed at 0, so the data say nothing of guess. Infer lapse, or fix guess.")


def summing(number: np.ndarray, n: int | None = None) -> sparse.csr_array:
    """The matrix that sums rows with the same number, of which there are ``n``."""
    rows = np.arange(len(number))
    return sparse.csr_array((np.ones(len(number)), (number, rows)), shape=(n or number.max() + 1, len(number)))
