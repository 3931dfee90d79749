"""A fitted model."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.inference import diagnostics
from bayes.inference.levels import Levels
from bayes.inference.target import double_precision, in_batches
from bayes.limits import check_memory
from bayes.maths import direct, equations
from bayes.maths.arrays import Array
from bayes.maths.direct import Labels
from bayes.maths.factored import JAX
from bayes.model.binding import Binding, summing
from bayes.model.generative import Problem, parameters
from bayes.trials.trials import Trials

if TYPE_CHECKING:
    from bayes.model.model import GeneralizationModel

By = str | Sequence[str] | None


class Fit:
    """What `GeneralizationModel.fit` and `load_fit` return.

    Attributes
    ----------
    model, trials
        What was fitted to what.
    posterior
        An `xarray.Dataset` over (chain, draw).
    info
        The sampler's settings. After ``method="importance"`` also ``pareto_k``, ``importance_ess``,
        ``log_marginal_likelihood`` and ``log_marginal_likelihood_se``.
    """

    def __init__(self, binding: Binding, posterior: xr.Dataset, statistics: xr.Dataset, info: dict[str, Any]) -> None:
        self.model: GeneralizationModel = binding.model
        self.trials: Trials = binding.trials
        self.posterior, self.info = posterior, info
        self._binding, self._statistics = binding, statistics

    @cached_property
    def idata(self) -> Any:
        """The posterior and the sampler's statistics, in the form that the installed ArviZ's functions take."""
        groups: dict[str, Any] = {"posterior": self.posterior, "sample_stats": self._statistics}
        if metadata.version("arviz").startswith("0."):
            import arviz

            return arviz.InferenceData(**groups)
        return xr.DataTree.from_dict(groups)

    def summary(self, prob: float = 0.95, *, participants: bool = False) -> pd.DataFrame:
        """One row a parameter: mean, sd, the central interval (lower, upper), r_hat, ess_bulk and ess_tail.

        ``participants`` adds a row for each participant's effects.
        """
        draws = self._scalars(participants)
        rows = [(x.mean(), x.std(ddof=1), *diagnostics.interval(x.ravel(), prob)) for x in draws.values()]
        table = pd.DataFrame(rows, pd.Index(list(draws), name="parameter"), ["mean", "sd", "lower", "upper"])
        return table.join(self._convergence)

    def problems(self) -> list[str]:
        """Why this posterior should not be trusted, each with a remedy. Empty where all checks pass."""
        return diagnostics.problems(self._convergence, self._statistics, self.info)

    def predict(
        self,
        examples: Labels,
        queries: Labels,
        negatives: Labels | None = None,
        *,
        conditions: Mapping[str, Any] | None = None,
        participant: object = None,
        prob: float = 0.95,
    ) -> xr.DataArray:
        """The posterior mean of P(yes) over ``query``, with its central interval in the coords lower and upper.

        Parameters
        ----------
        conditions
            A value for each column that the effects depend on.
        participant
            One who was fitted. None or ``"new"`` is someone new, drawn from the population.
        """
        items, labels = self.model._items, direct.texts(queries)
        shown, numbers = direct.context(items, examples, negatives), items.find(labels)
        theta = self._theta(conditions, participant)
        summaries = []
        for part in np.array_split(numbers, 1 + len(numbers) * self._n_draws // 20_000_000):
            chunks = direct.in_chunks(theta, max(len(items.space), len(part)))
            p = np.concatenate([direct.p_yes(items, chunk, shown, part) for chunk in chunks])
            summaries.append([p.mean(axis=0), *diagnostics.interval(p, prob)])
        mean, lower, upper = np.concatenate(summaries, axis=1)
        coords = {"query": np.array(labels, object), "lower": ("query", lower), "upper": ("query", upper)}
        return xr.DataArray(mean, coords, "query", name="p_yes")

    def hypotheses(
        self,
        examples: Labels,
        negatives: Labels | None = None,
        *,
        conditions: Mapping[str, Any] | None = None,
        participant: object = None,
    ) -> xr.DataArray:
        """The posterior over ``hypothesis``, best first, averaged over the draws. Arguments as for `predict`.

        A space of over 5,000 hypotheses gets fewer, evenly spaced draws: about 240 for all of WordNet.
        """
        items = self.model._items
        shown = direct.context(items, examples, negatives)
        step = 1 + self._n_draws * len(items.space) // 20_000_000
        theta = {name: values[::step] for name, values in self._theta(conditions, participant).items()}
        chunks = direct.in_chunks(theta, len(items.space))
        total = np.sum([direct.posterior(items, chunk, shown).sum(axis=0) for chunk in chunks], axis=0)
        return direct.ranked(items, total / total.sum())

    def per_level(self, by: By = None, prob: float = 0.95) -> xr.Dataset:
        """People's and the model's mean response by example level and query level, and by the columns ``by``.

        Returns
        -------
        Dataset
            ``people`` and ``model``, each with ``_lower`` and ``_upper``, and ``n_answers``. Ratings are put on a 0–1
            scale. People's intervals allow for repeated answers from one participant.
        """
        levels = Levels(self.trials, by)
        model = self._mean_p_yes(levels.mean)
        lower, upper = diagnostics.interval(model, prob)
        fitted = {"model": model.mean(axis=0), "model_lower": lower, "model_upper": upper}
        return levels.dataset(levels.people(self._binding.responses, prob) | fitted)

    def log_likelihood(self, by: str = "trial") -> xr.DataArray:
        """The log likelihood at each draw, by ``"trial"``, ``"participant"`` or, for small data, ``"answer"``."""
        values = self._log_likelihood(self._binding.tally(by))
        values = values.reshape(self.posterior.sizes["chain"], self.posterior.sizes["draw"], -1)
        return self._binding.labelled(values, by, ("chain", "draw"))

    def posterior_predictive(self, *, by: By = None, draws: int = 100, seed: int = 0) -> xr.Dataset:
        """Simulate the whole study ``draws`` times from the posterior, to set beside what people did.

        Returns
        -------
        Dataset
            ``simulated`` (over ``draw``) and ``people``: mean responses as in `per_level`. ``simulated_trials`` and
            ``people_trials``: the share of trials by their mean response, ``trial_mean``, which shows whether answers
            within a trial go together as the model says.
        """
        from bayes.workflow.checks import predictive

        rows = np.random.default_rng(seed).choice(self._n_draws, draws, replace=draws > self._n_draws)
        return predictive(self._binding, [{name: x[row] for name, x in self._draws.items()} for row in rows], by, seed)

    def save(self, path: str | Path) -> None:
        """Write one netCDF file that holds all that `load_fit` needs: the posterior, the model and the trials."""
        from bayes.inference.saving import save_fit

        save_fit(self, path)

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.4g}".format) if self.posterior else "No free parameters."
        return "\n".join([self._headline(), table, *self.problems()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(problem)}</p>" for problem in self.problems())
        return f"<b>{html.escape(self._headline())}</b>{self.summary().to_html(float_format='{:.4g}'.format)}{notes}"

    def _headline(self) -> str:
        return f"Fit to {self.trials.n_answers:,} answers in {len(self.trials):,} trials, {self._n_draws:,} draws"

    def _scalars(self, participants: bool) -> dict[str, np.ndarray]:
        varying = [term.name for term in self._binding.effects.terms if term.level_dim]
        hidden = [f"{name}_z" for name in varying] + ([] if participants else varying)
        return diagnostics.scalars(self.posterior.drop_vars(hidden))

    @cached_property
    def _convergence(self) -> pd.DataFrame:
        draws = self._scalars(participants=True)
        rows = [diagnostics.convergence(x, self.info) for x in draws.values()]
        return pd.DataFrame(rows, list(draws), ["r_hat", "ess_bulk", "ess_tail"], dtype=float)

    @property
    def _n_draws(self) -> int:
        return self.posterior.sizes["chain"] * self.posterior.sizes["draw"]

    @cached_property
    def _draws(self) -> dict[str, np.ndarray]:
        """The sample sites' values, with chains joined. The unused entry gives a model without any its one draw."""
        sites = self._binding.prior.sites
        draws = {name: self.posterior[name].to_numpy().reshape(-1, *shape) for name, _, shape in sites}
        return draws or {"unused": np.zeros(1)}

    def _theta(self, conditions: Mapping[str, Any] | None, participant: object) -> dict[str, np.ndarray]:
        """The parameters of one new trial, one value a draw."""
        terms, draws = self._binding.effects.at(conditions, participant), dict(self._draws)
        rng = np.random.default_rng(self.info["seed"])
        for term in terms:
            if term.level_dim:  # Level −1, the last, is someone new.
                z = draws[f"{term.name}_z"]
                draws[f"{term.name}_z"] = np.concatenate([z, rng.normal(size=z[:, :1].shape)], axis=1)
        problem = replace(self._binding.prior, terms=terms)
        with double_precision():
            theta = jax.vmap(lambda values: parameters(JAX, problem, values))(draws)
            return {name: np.asarray(value).ravel() for name, value in theta.items()}

    def _mean_p_yes(self, mean: sparse.csr_array) -> np.ndarray:
        """(draw, cell) for up to 1,000 evenly spaced draws, where ``mean`` is as in `Levels`."""
        beliefs, outcome = self._binding.tabulator.beliefs()
        weights = mean @ sparse.diags_array(self.trials._counts) @ summing(outcome, len(beliefs.group)).T
        draws = {name: x[:: -(-self._n_draws // 1000)] for name, x in self._draws.items()}
        return _applied(weights, in_batches(_p_yes, (self._binding.prior, beliefs), draws), min(self._n_draws, 1000))

    def _log_likelihood(self, tally: sparse.csr_array) -> np.ndarray:
        """(draw, row of the tally)."""
        problem = replace(self._binding.prior, likelihood=self._binding.likelihood)
        return _applied(tally, in_batches(_scores, problem, self._draws), self._n_draws)


def _applied(matrix: sparse.csr_array, batches: Iterator[np.ndarray], n_draws: int) -> np.ndarray:
    check_memory(n_draws * matrix.shape[0], "A value for every draw", "Go by trial or by participant, or draw fewer.")
    return np.concatenate([(matrix @ batch.T).T for batch in batches])


@jax.jit
def _p_yes(tables: tuple[Problem, Any], draws: dict[str, Array]) -> Array:
    return jax.vmap(lambda values: equations.p_yes(JAX, parameters(JAX, tables[0], values), tables[1]))(draws)


@jax.jit
def _scores(problem: Problem, draws: dict[str, Array]) -> Array:
    return jax.vmap(lambda values: equations.scores(JAX, parameters(JAX, problem, values), problem.likelihood))(draws)
