"""A posterior's draws, and what the model makes of each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.core.arrays import JAX, NUMPY, Array, Theta, double_precision
from bayes.core.bound import BoundModel
from bayes.core.numbering import distinct_rows, summing
from bayes.core.population import Population, Posterior
from bayes.core.responses import Beliefs
from bayes.inference import diagnostics
from bayes.inference.target import in_batches
from bayes.limits import check_memory


class Draws:
    """``posterior`` and the sampler's ``statistics`` are over (chain, draw); ``info`` is the sampler's record."""

    def __init__(self, bound: BoundModel, posterior: xr.Dataset, statistics: xr.Dataset, info: dict[str, Any]) -> None:
        self.bound, self.posterior, self.statistics, self.info = bound, posterior, statistics, info
        self.shape = posterior.sizes["chain"], posterior.sizes["draw"]

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        """The sample sites' values, with chains joined. The unused entry gives a model without any its one draw."""
        sites = self.bound.population.sites
        values = {site.name: self.posterior[site.name].to_numpy().reshape(-1, *site.shape) for site in sites}
        return values or {"unused": np.zeros(1)}

    def rows(self, rows: np.ndarray) -> list[dict[str, np.ndarray]]:
        return [{name: x[row] for name, x in self.values.items()} for row in rows]

    def scalars(self, participants: bool) -> dict[str, np.ndarray]:
        varying = [term for term in self.bound.population.terms if term.level_dim]
        hidden = [term.z for term in varying] + [term.name for term in varying if not participants]
        return diagnostics.scalars(self.posterior.drop_vars(hidden))

    @cached_property
    def convergence(self) -> pd.DataFrame:
        draws = self.scalars(participants=True)
        rows = [diagnostics.convergence(x, self.info) for x in draws.values()]
        return pd.DataFrame(rows, list(draws), ["r_hat", "ess_bulk", "ess_tail"], dtype=float)

    def problems(self) -> list[str]:
        return diagnostics.problems(self.convergence, self.statistics, self.info)

    def theta(self, conditions: Mapping[str, Any] | None, participant: object) -> Theta:
        """The parameters of one new trial, one value a draw."""
        effects, given = self.bound.effects, dict(conditions or {})
        if self.bound.spec.learner.reads_conditions:
            given = {
                name: x for name, x in given.items() if name in effects.table or name not in self.bound.trials.answers
            }
        terms, values = effects.at(given, participant), dict(self.values)
        rng = np.random.default_rng(self.info["seed"])
        for term in terms:
            if term.level_dim:  # Level −1, the last, is someone new.
                values[term.z] = np.concatenate([values[term.z], rng.normal(size=values[term.z][:, :1].shape)], axis=1)
        population = replace(self.bound.population, terms=terms)
        with double_precision():
            theta = jax.vmap(lambda one: population.theta(JAX, one))(values)
            return {name: np.asarray(value).ravel() for name, value in theta.items()}

    def mean_p_yes(self, mean: sparse.csr_array) -> np.ndarray:
        """(draw, cell) for up to 1,000 evenly spaced draws, where ``mean`` is as in `Levels`."""
        beliefs, outcome = self.bound.tables.beliefs()
        weights = mean @ sparse.diags_array(self.bound.trials.counts) @ summing(outcome, len(beliefs.group)).T
        values = {name: x[:: -(-len(self) // 1000)] for name, x in self.values.items()}
        return _applied(weights, in_batches(_p_yes, (self.bound.population, beliefs), values), min(len(self), 1000))

    @cached_property
    def first_p_yes(self) -> np.ndarray:
        """Up to 1,000 answers' P(yes) at the first draw, by which a model's code is known again."""
        p = self.bound.p_yes(NUMPY, self.bound.population.theta(NUMPY, self.rows(np.arange(1))[0]))
        return np.asarray(p)[:: -(-len(p) // 1000)]

    def log_likelihood(self, taken: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """For rows of `BoundModel.scores_taken`: (draw, distinct row), and which of those each row is."""
        first, which = distinct_rows(taken)
        posterior = Posterior(self.bound.population, self.bound.likelihood)
        return _applied(taken[first], in_batches(_scores, posterior, self.values), len(self)), which

    def labelled_log_likelihood(self, by: str) -> xr.DataArray:
        taken = self.bound.scores_taken(by)
        _check_room(len(self) * taken.shape[0])
        values, which = self.log_likelihood(taken)
        return self.bound.labelled(values.take(which, axis=1).reshape(*self.shape, -1), by, ("chain", "draw"))


def _check_room(n_values: int) -> None:
    check_memory(n_values, "A value for every draw", "Go by trial or by participant, or draw fewer.")


def _applied(matrix: sparse.csr_array, batches: Iterator[np.ndarray], n_draws: int) -> np.ndarray:
    _check_room(n_draws * matrix.shape[0])
    return np.concatenate([(matrix @ batch.T).T for batch in batches])


@jax.jit
def _p_yes(tables: tuple[Population, Beliefs], values: dict[str, Array]) -> Array:
    return jax.vmap(lambda one: tables[1].p_yes(JAX, tables[0].theta(JAX, one)))(values)


@jax.jit
def _scores(posterior: Posterior, values: dict[str, Array]) -> Array:
    return jax.vmap(lambda one: posterior.likelihood.scores(JAX, posterior.population.theta(JAX, one)))(values)
