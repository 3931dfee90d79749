"""A fitted model."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes.inference import diagnostics, export, questions
from bayes.inference.cautions import cautions
from bayes.inference.draws import Draws
from bayes.inference.levels import Levels
from bayes.inference.predictive import predictive
from bayes.inference.saving import save_fit
from bayes.trials.design import Labels, Question
from bayes.trials.trials import columns_named

By = str | Sequence[str] | None


class Fit:
    """What a model's ``fit`` and `load_fit` return.

    Attributes
    ----------
    model, trials
        What was fitted to what.
    posterior
        An `xarray.Dataset` over (chain, draw).
    info
        The sampler's settings. After ``method="importance"`` also ``pareto_k``, ``importance_ess``,
        ``log_marginal_likelihood`` and ``log_marginal_likelihood_se``. After NUTS, ``modes``: each mode's share of the
        posterior, and with several their standard errors, ``modes_se``. ``device`` is what the fit ran on.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> list(fit.posterior)
    ['sigma', 'lapse']
    """

    def __init__(self, draws: Draws) -> None:
        self.draws, self.posterior, self.info, self.trials = draws, draws.posterior, draws.info, draws.bound.trials
        self.model: Any = draws.bound.model

    @cached_property
    def idata(self) -> Any:
        """The posterior and the sampler's statistics, in the form that the installed ArviZ's functions take."""
        return export.as_arviz({"posterior": self.posterior, "sample_stats": self.draws.statistics})

    def to_arviz(self, by: str = "trial", *, draws: int | None = None, seed: int = 0) -> Any:
        """`idata` with the groups that ArviZ's ``loo``, ``compare`` and posterior predictive plots need.

        Parameters
        ----------
        by
            The unit of ``response`` in log_likelihood, observed_data and posterior_predictive: ``"trial"``,
            ``"participant"`` or, for small data, ``"answer"``. A unit's response is its number of yeses, or its mean
            rating.
        draws
            How many studies to simulate, from evenly spaced draws. By default one a draw, up to 100 million answers.
        seed
            For the simulation.

        Returns
        -------
        InferenceData or DataTree
            The first with ArviZ 0, and the second with ArviZ 1.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.to_arviz(draws=20)["log_likelihood"]["response"].dims
        ('chain', 'draw', 'trial')
        """
        groups = {"posterior": self.posterior, "sample_stats": self.draws.statistics}
        return export.as_arviz(groups | export.observations(self.draws, by, draws, seed))

    def summary(self, prob: float = 0.95, *, participants: bool = False) -> pd.DataFrame:
        """The estimates, with their diagnostics.

        Parameters
        ----------
        prob
            The intervals' probability.
        participants
            Add a row for each participant's effects.

        Returns
        -------
        DataFrame
            One row a parameter: mean, sd, the central interval (lower, upper), r_hat, ess_bulk, ess_tail and median.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.summary().index.tolist()
        ['sigma', 'lapse']
        """
        draws = self.draws.scalars(participants)
        rows = [(x.mean(), x.std(ddof=1), *diagnostics.interval(x.ravel(), prob)) for x in draws.values()]
        table = pd.DataFrame(rows, pd.Index(list(draws), name="parameter"), ["mean", "sd", "lower", "upper"])
        return table.join(self.draws.convergence).assign(median=[np.median(x) for x in draws.values()])

    def problems(self) -> list[str]:
        """Why this posterior should not be trusted.

        Returns
        -------
        list of str
            Each with a remedy. Empty where all checks pass.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.problems()
        []
        """
        return self.draws.problems() + self.cautions

    @cached_property
    def cautions(self) -> list[str]:
        """The problems that are not the sampler's."""
        return cautions(self.draws)

    def classes(self) -> xr.DataArray:
        """Which kind of person each participant is, for a model with ``classes``.

        Returns
        -------
        DataArray
            The posterior probability, over (participant, class). Class 1 is the largest.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.classes().shape
        (40, 1)
        """
        people = self.trials.table[columns_named(self.trials, "participant")[0]].drop_duplicates().to_numpy(object)
        membership = self.draws.membership
        coords = {"participant": people, "class": np.arange(1, membership.shape[1] + 1)}
        return xr.DataArray(membership, coords, ("participant", "class"), name="membership")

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
        """P(yes) on a new trial, averaged over the posterior.

        Parameters
        ----------
        examples, queries, negatives
            Labels, or the names of items.
        conditions
            A value for each column that the effects depend on, or that a custom model's function reads.
        participant
            One who was fitted. None or ``"new"`` is someone new, drawn from the population.
        prob
            The intervals' probability.

        Returns
        -------
        DataArray
            Over ``query``, with the central interval in the coords lower and upper.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.predict(["pug"], ["pug", "bus"]).round().values.tolist()
        [1.0, 0.0]
        """
        whom = {} if participant is None else {"participant": participant}
        question = Question.of(examples, negatives, queries, {**(conditions or {}), **whom})
        theta, labels = self.draws.theta(conditions, participant), np.array(question.queries, object)
        summaries = []
        apart = self.model.family != "choice"  # An option's chance depends on all the others.
        for part in np.array_split(labels, 1 + apart * len(labels) * len(self.draws) // 20_000_000):
            p = questions.p_yes(self.model, replace(question, queries=part.tolist()), theta)
            summaries.append([p.mean(axis=0), *diagnostics.interval(p, prob)])
        mean, lower, upper = np.concatenate(summaries, axis=1)
        coords = {"query": labels, "lower": ("query", lower), "upper": ("query", upper)}
        return xr.DataArray(mean, coords, "query", name="p_yes")

    def hypotheses(
        self,
        examples: Labels,
        negatives: Labels | None = None,
        *,
        conditions: Mapping[str, Any] | None = None,
        participant: object = None,
    ) -> xr.DataArray:
        """The posterior over hypotheses on a new trial, averaged over the draws, for a model that has hypotheses.

        A space of over 5,000 hypotheses gets fewer, evenly spaced draws: about 240 for all of WordNet.

        Parameters
        ----------
        examples, negatives, conditions, participant
            As for `predict`.

        Returns
        -------
        DataArray
            Over ``hypothesis``, best first, with each one's ``name``.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.hypotheses(["pug", "collie"])["name"].values[0]
        'dog'
        """
        theta = self.draws.theta(conditions, participant)
        return self.draws.bound.spec.learner.hypotheses(Question.of(examples, negatives), theta)

    def per_level(self, by: By = None, prob: float = 0.95) -> xr.Dataset:
        """People's and the model's mean response by example level and query level.

        Parameters
        ----------
        by
            Columns that split the cells further.
        prob
            The intervals' probability.

        Returns
        -------
        Dataset
            ``people`` and ``model``, each with ``_lower`` and ``_upper``, and ``n_answers``. Ratings are on their own
            scale, whose ends and axis label are in the attrs ``scale`` and ``label``. People's intervals allow for
            repeated answers from one participant.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.per_level(by="order")["model"].dims
        ('order', 'example_level', 'query_level')
        """
        levels = Levels(self.trials, by)
        return levels.dataset(self.draws.beside_people(levels, prob), self.model.spec.family)

    def log_likelihood(self, by: str = "trial") -> xr.DataArray:
        """The log likelihood at each draw.

        Parameters
        ----------
        by
            ``"trial"``, ``"participant"`` or, for small data, ``"answer"``. With classes, a trial's is given the
            person's other trials.

        Returns
        -------
        DataArray
            Over (chain, draw, ``by``).

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.log_likelihood("participant").sizes["participant"]
        40
        """
        return self.draws.labelled_log_likelihood(by)

    def posterior_predictive(self, *, by: By = None, draws: int = 100, seed: int = 0) -> xr.Dataset:
        """Simulate the whole study from the posterior, to set beside what people did.

        Parameters
        ----------
        by
            As for `per_level`.
        draws
            How many studies.
        seed
            For the simulation.

        Returns
        -------
        Dataset
            ``simulated`` (over ``draw``) and ``people``: mean responses as in `per_level`. ``simulated_trials`` and
            ``people_trials``: the share of trials by their mean response, ``trial_mean``, which shows whether answers
            within a trial go together as the model says.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.posterior_predictive(draws=20)["simulated"].sizes["draw"]
        20
        """
        rows = np.random.default_rng(seed).choice(len(self.draws), draws, replace=draws > len(self.draws))
        return predictive(self.draws.bound, self.draws.rows(rows), by, seed)

    def save(self, path: str | Path) -> None:
        """Write one netCDF file that holds all that `load_fit` needs: the posterior, the model and the trials.

        Parameters
        ----------
        path
            An earlier file there is replaced only once the new one is whole.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.save("fit.nc")
        """
        save_fit(self.draws, self.cautions, path)

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.4g}".format) if self.posterior else "No free parameters."
        return "\n".join([self._headline(), table, *self.problems()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(problem)}</p>" for problem in self.problems())
        return f"<b>{html.escape(self._headline())}</b>{self.summary().to_html(float_format='{:.4g}'.format)}{notes}"

    def _headline(self) -> str:
        return f"Fit to {self.trials.n_answers:,} answers in {len(self.trials):,} trials, {len(self.draws):,} draws"
