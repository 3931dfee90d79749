"""A posterior's draws, and the predictions and log likelihoods that follow from them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special

from bayes.core.arrays import JAX, NUMPY, Array, Theta, double_precision
from bayes.core.bound import BoundModel
from bayes.core.classes import SHARE, each_class
from bayes.core.families import Mean
from bayes.core.numbering import distinct_rows, summing
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.core.responses import Beliefs
from bayes.inference import diagnostics
from bayes.inference.batches import in_batches
from bayes.inference.levels import Levels
from bayes.limits import check_memory
from bayes.messages import suggest, warn
from bayes.tables import as_text

Values = dict[str, np.ndarray]


class Draws:
    """``posterior`` and the sampler's ``statistics`` are over (chain, draw); ``info`` is the sampler's record."""

    def __init__(self, bound: BoundModel, posterior: xr.Dataset, statistics: xr.Dataset, info: dict[str, Any]) -> None:
        self.bound, self.posterior, self.statistics, self.info = bound, posterior, statistics, info
        self.shape = posterior.sizes["chain"], posterior.sizes["draw"]

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def values(self) -> Values:
        """Each sample site's draws, with the chains joined. A model without sites gets one placeholder draw."""
        sites = self.bound.population.sites
        values = {site.name: self.posterior[site.name].to_numpy().reshape(-1, *site.shape) for site in sites}
        return values or {"unused": np.zeros(1)}

    def rows(self, rows: np.ndarray) -> list[Values]:
        return [{name: x[row] for name, x in self.values.items()} for row in rows]

    def evenly_spaced(self, most: int) -> np.ndarray:
        """The positions of at most ``most`` evenly spaced draws."""
        return np.linspace(0, len(self) - 1, min(len(self), most)).astype(int)

    def thinned(self, most: int) -> Values:
        return {name: x[self.evenly_spaced(most)] for name, x in self.values.items()}

    def replaced(self, values: Values, info: dict[str, Any]) -> "Draws":
        """A copy with other draws of some variables, given with their chains joined."""
        changed = {
            name: self.posterior[name].copy(data=x.reshape(self.posterior[name].shape)) for name, x in values.items()
        }
        return Draws(self.bound, self.posterior.assign(changed), self.statistics, info)

    def scalars(self, participants: bool) -> Values:
        """The draws of each number that a summary shows. The participants' own effects are optional."""
        varying = [term for term in self.bound.population.terms if term.level_dim]
        hidden = [term.z for term in varying] + [term.name for term in varying if not participants]
        return diagnostics.scalars(self.posterior.drop_vars(hidden))

    @cached_property
    def convergence(self) -> pd.DataFrame:
        return diagnostics.convergence(self.scalars(participants=True), self.info)

    def problems(self) -> list[str]:
        """Warnings from the sampler's diagnostics."""
        return diagnostics.problems(self.convergence, self.statistics, self.info)

    def theta(self, conditions: Mapping[str, Any] | None, participant: object) -> Theta:
        """The parameters of one new trial, with one value per draw.

        A new participant gets effects drawn from the population. With classes, each draw also samples the person's
        class.
        """
        effects, given, answers = self.bound.effects, dict(conditions or {}), self.bound.trials.answers
        if self.bound.spec.learner.reads_conditions:
            given = {name: x for name, x in given.items() if name in effects.table or name not in answers}
        terms, values = effects.at(given, participant), dict(self.values)
        rng = np.random.default_rng(self.info["seed"])
        for term in terms:
            if term.level_dim:  # Level −1, the last, is someone new.
                values[term.z] = np.concatenate([values[term.z], rng.normal(size=values[term.z][:, :1].shape)], axis=1)
        population = replace(self.bound.population, terms=terms)
        with double_precision():
            theta = {name: np.asarray(x) for name, x in jax.vmap(partial(population.theta, JAX))(values).items()}
        if theta.pop(SHARE, None) is not None:
            evenly = (rng.permutation(len(self)) + 0.5) / len(self)
            chosen = (self._chances(participant).cumsum(axis=1) > evenly[:, None]).argmax(axis=1)
            theta = {name: x[np.arange(len(self)), chosen] for name, x in theta.items()}
        return {name: x.ravel() for name, x in theta.items()}

    def mean_p_yes(self, mean: sparse.csr_array, by_class: bool = False) -> np.ndarray:
        """The mean P(yes) as (draw, cell) or (draw, class, cell), for up to 1,000 evenly spaced draws.

        ``mean`` is the matrix of `Levels` that averages the answers in each cell.
        """
        beliefs, outcome = self.bound.tables.beliefs()
        weights = mean @ sparse.diags_array(self.bound.trials.counts) @ summing(outcome, len(beliefs.group)).T
        values = self.thinned(1000)
        _check_memory(1000 * self.bound.population.n_classes * weights.shape[0])
        p = np.concatenate([_applied(weights, x) for x in in_batches(_p_yes, (self.bound.population, beliefs), values)])
        return p if by_class else (p * values.get(SHARE, np.ones(1))[..., None]).sum(axis=1)

    def beside_people(self, reported: "Draws", levels: Levels, prob: float) -> Values:
        """People's and the model's mean response in each cell. The model's interval is that of the reported draws."""
        model, people = self.mean_p_yes(levels.mean), levels.people(self.bound.responses, prob)
        if isinstance(self.bound.spec.family, Mean):  # Group means come without their standard errors.
            people |= dict.fromkeys(["people_lower", "people_upper"], people["people"])
        lower, upper = diagnostics.interval(reported.mean_p_yes(levels.mean), prob)
        return people | {"model": model.mean(axis=0), "model_lower": lower, "model_upper": upper}

    @cached_property
    def first_p_yes(self) -> np.ndarray:
        """The P(yes) of up to 1,000 answers at the first draw. `load_fit` recognises a user's function by it."""
        p = self.bound.p_yes(NUMPY, self.bound.population.theta(NUMPY, self.rows(np.arange(1))[0]))
        return np.asarray(p)[:: -(-len(p) // 1000)]

    def marginal(self, taken: sparse.csr_array, values: Values | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The log probability of sets of responses, with the classes summed out under their shares.

        Each row of ``taken`` counts the scores of one set. Returns the log probabilities as (draw, distinct row), and
        the number of each row among the distinct ones.
        """
        first, which = distinct_rows(taken)
        values = values or self.values
        _check_memory(len(next(iter(values.values()))) * len(first))
        batches = self._joint(taken[first], values)
        return np.concatenate([x[:, 0] if x.shape[1] == 1 else NUMPY.logsumexp(x, axis=1) for x in batches]), which

    def pointwise(self, by: str) -> tuple[np.ndarray, np.ndarray]:
        """As `marginal`, for each answer, trial or participant.

        With classes, an answer or a trial is scored conditionally on that person's other responses.
        """
        taken, trials = self.bound.scores_taken(by), self.bound.trials
        if by == "participant":
            return self.marginal(taken)
        return self.conditional(taken, trials.person[trials.row_trial if by == "answer" else ...])

    def conditional(self, taken: sparse.csr_array, person: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `marginal`, where each row is some of one ``person``'s responses, and the rest show their class."""
        if SHARE not in self.values:
            return self.marginal(taken)
        whole = self.bound.scores_taken("participant")[person]
        first, which = distinct_rows(sparse.hstack([whole, taken]).tocsr())
        both, number = self.marginal(sparse.vstack([whole[first], (whole - taken)[first]]).tocsr())
        return both[:, number[: len(first)]] - both[:, number[len(first) :]], which

    def labelled_log_likelihood(self, by: str) -> xr.DataArray:
        _check_memory(len(self) * self.bound.scores_taken(by).shape[0])
        values, which = self.pointwise(by)
        return self.bound.labelled(values.take(which, axis=1).reshape(*self.shape, -1), by, ("chain", "draw"))

    @cached_property
    def membership(self) -> np.ndarray:
        """The posterior chance that each participant is in each class, averaged over up to 1,000 draws."""
        batches = self._joint(self.bound.scores_taken("participant"), self.thinned(1000))
        total = np.sum([special.softmax(x, axis=1).sum(axis=0) for x in batches], axis=0)
        return (total / total.sum(axis=0)).T

    def _chances(self, participant: object) -> np.ndarray:
        """The chance that one person is in each class, as (draw, class). For a new person it is the shares."""
        people, name = self.bound.trials.table["participant"].drop_duplicates().tolist(), as_text(participant)
        if name in people:
            own = self.bound.scores_taken("participant")[[people.index(name)]]
            return special.softmax(np.concatenate(list(self._joint(own, self.values)))[..., 0], axis=1)
        if name not in ("", "new"):
            warn(f"The fit has no participant {name!r}, so predicts for a new one. {suggest(name, people)}")
        return self.values[SHARE]

    def _joint(self, taken: sparse.csr_array, values: Values) -> Iterator[np.ndarray]:
        """Yield log(share · P(row | class)) as (draw, class, row), one batch of draws at a time."""
        start = 0
        for scores in in_batches(_scores, Posterior(self.bound.population, self.bound.likelihood), values):
            rows, start = slice(start, start + len(scores)), start + len(scores)
            yield _applied(taken, scores) + (np.log(values[SHARE][rows, :, None]) if SHARE in values else 0)


def _check_memory(n_values: int) -> None:
    check_memory(n_values, "A value for every draw", "Go by trial or by participant, or draw fewer.")


def _applied(matrix: sparse.csr_array, batch: np.ndarray) -> np.ndarray:
    """Multiply a sparse matrix by the batch's last axis."""
    return (matrix @ batch.reshape(-1, batch.shape[-1]).T).T.reshape(*batch.shape[:-1], -1)


@jax.jit
def _p_yes(tables: tuple[Population, Beliefs], values: dict[str, Array]) -> Array:
    population, p_yes = tables[0], partial(tables[1].p_yes, JAX)
    return jax.vmap(lambda one: each_class(JAX, population.theta(JAX, one), p_yes, population.n_classes))(values)


@jax.jit
def _scores(posterior: Posterior, values: dict[str, Array]) -> Array:
    return jax.vmap(lambda one: posterior.scores(JAX, posterior.population.theta(JAX, one)))(values)
