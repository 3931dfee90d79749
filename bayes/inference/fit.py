"""A fitted model."""

import html
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayes.core import simulation
from bayes.inference import estimates, export, learning, questions
from bayes.inference.draws import Draws
from bayes.inference.intervals.units import describe_intervals, lack_people
from bayes.inference.levels import Levels
from bayes.inference.model_checks import model_checks
from bayes.inference.reporting import bayes_factors, contrasts, methods, sensitivity
from bayes.inference.sharing import shared
from bayes.inference.simulation import heterogeneity, new_people
from bayes.inference.simulation.predictive import predictive
from bayes.limits import whole_number
from bayes.messages import warn
from bayes.storage.fits import Results, write_fit
from bayes.tables import Source
from bayes.trials.design import Labels, Question
from bayes.trials.people import likely_participant
from bayes.trials.privacy import redacted
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials, columns_named

By = str | Sequence[str] | None


class Fit:
    """What a model's ``fit`` and `load_fit` return.

    Attributes
    ----------
    model, trials
        What was fitted to what.
    posterior
        An `xarray.Dataset` over (chain, draw). By default its draws are robust: see `intervals`.
    model_posterior
        The model's own posterior, which held-out scores and `log_likelihood` rest on.
    info
        The sampler's settings, and ``device``, which is what the fit ran on. ``intervals`` is ``"robust"`` or
        ``"model"``, and ``unit`` and ``n_units`` say what robust intervals took as independent. After
        ``method="importance"`` also ``pareto_k``, ``importance_ess``, ``log_marginal_likelihood`` and
        ``log_marginal_likelihood_se``, which take the model as true. After NUTS, ``modes``: each mode's share of the
        posterior, and with several their standard errors, ``modes_se``. ``versions`` and ``exclusions`` are what
        `methods` reports. To test an effect, use `bayes_factor` and not the marginal likelihoods.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> list(fit.posterior)
    ['sigma', 'lapse']
    """

    def __init__(self, draws: Draws, reported: Draws) -> None:
        """``draws`` are the model's own, and give predictions their means. ``reported`` give every interval."""
        self.draws, self.reported, self.trials = draws, reported, draws.bound.trials
        self.posterior, self.model_posterior, self.info = reported.posterior, draws.posterior, reported.info
        self.model: Any = draws.bound.model

    @cached_property
    def intervals(self) -> str:
        """What this fit's intervals allow for, in words. Its tables and arrays carry the same text in their attrs."""
        return describe_intervals(self.info, self._names_people, likely_participant(self.trials.answers))

    @property
    def _names_people(self) -> bool:
        return "participant" in self.trials.table and self.model.family != "mean"

    @cached_property
    def idata(self) -> Any:
        """The posterior and the sampler's statistics, in the form that the installed ArviZ's functions take."""
        posterior = self.posterior.assign_attrs(intervals=self.intervals)
        return export.as_arviz({"posterior": posterior, "sample_stats": self.draws.statistics})

    def to_arviz(self, by: str = "trial", *, draws: int | None = None, seed: int = 0) -> Any:
        """`idata` with the groups that ArviZ's ``loo``, ``compare`` and posterior predictive plots need.

        The log likelihood is at the draws of `model_posterior`, as ``loo`` requires.

        Parameters
        ----------
        by
            The unit of ``response`` in log_likelihood, observed_data and posterior_predictive: ``"trial"``,
            ``"participant"`` or, for small data, ``"answer"``. A unit's response is its number of yeses, or its mean
            rating.
        draws
            How many studies to simulate, from evenly spaced draws. By default one per draw, up to 100 million answers.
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
        groups = {
            "posterior": self.posterior.assign_attrs(intervals=self.intervals),
            "sample_stats": self.draws.statistics,
        }
        n_draws = None if draws is None else whole_number("draws", draws, 1)
        observed = export.observations(self.draws, self.reported, by, n_draws, whole_number("seed", seed))
        return export.as_arviz(groups | observed)

    def to_frame(self, *, participants: bool = False) -> pd.DataFrame:
        """The draws of `posterior` as a plain table, for R or a spreadsheet.

        Parameters
        ----------
        participants
            Add a column for each participant's effects.

        Returns
        -------
        DataFrame
            One row per draw, indexed by chain and draw, and one column for each row of `summary`.

        Examples
        --------
        >>> import bayes
        >>> bayes.example_fit().to_frame().shape
        (4000, 2)
        """
        table = export.as_frame(self.reported, participants)
        table.attrs["intervals"] = self.intervals
        return table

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
            One row per parameter: mean, sd, the central interval (lower, upper), r_hat, ess_bulk, ess_tail and median.
            Where the data do not say who answered, a column ``caveat`` says so, and an effect has no interval.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.summary().index.tolist()
        ['sigma', 'lapse']
        """
        table = estimates.summary(self.reported, prob, participants)
        table.attrs["intervals"] = self.intervals
        return table

    def by_condition(self, prob: float = 0.95) -> pd.DataFrame:
        """The value in each condition of every parameter that has effects, on the parameter's own scale.

        An effect in `summary` is on the scale of its link, such as log sigma. These values are for a typical person.

        Parameters
        ----------
        prob
            The intervals' probability.

        Returns
        -------
        DataFrame
            By parameter and condition: median, lower and upper. A column of numbers with over six values is shown at
            its 10th, 50th and 90th percentile. At most 100 conditions are shown for a parameter.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> varied = fit.model.replace(effects={"sigma": "order"}).fit(fit.trials, method="importance")
        >>> varied.by_condition().loc["sigma"].index.tolist()
        ['order = early', 'order = late']
        """
        return estimates.by_condition(self.reported, prob)

    def bayes_factor(self, effect: str) -> float:
        """How many times likelier the data are with an effect than without it, under the effect's prior.

        It rests on the robust spread, so it allows for people who differ, and needs data that say who answered. For a
        fit with the model's own intervals it is the ordinary Bayes factor, which holds only if the model is true.

        Parameters
        ----------
        effect
            Such as ``"sigma_order"``, for all of its contrasts at once, or ``"sigma_order[late]"`` for one.

        Returns
        -------
        float
            Above 1 it favours the effect, and below 1 none. Above 1,000, quote it as "over 1,000".

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> varied = fit.model.replace(effects={"sigma": "order"}).fit(fit.trials, method="importance")
        >>> varied.bayes_factor("sigma_order") > 0
        True
        """
        if lack_people(self.info) or not self._names_people:
            cause = self.intervals if lack_people(self.info) else "The data do not say who answered."
            raise ValueError(f"A Bayes factor must allow for people who differ, and this fit cannot. {cause}")
        factor = bayes_factors.bayes_factor(self.draws, self.reported, effect)
        if self.info["intervals"] == "model":
            warn(
                "This fit has the model's own intervals, so its Bayes factor holds only if the model is true. Where "
                "people differ, it often finds effects that are not there. Fit again with robust intervals."
            )
        return factor

    def sensitivity(self) -> pd.DataFrame:
        """How much each estimate owes to the priors, by power-scaling (Kallioinen et al. 2023), with no new fit.

        Returns
        -------
        DataFrame
            One row per parameter. Beside its ``median`` is what that would be with ``weaker_priors`` and with
            ``stronger_priors``, which have half and twice their weight, or NaN where only a new fit could tell.
            ``sensitivity`` is how far the priors move the posterior, relative to the reported interval. From 0.05, the
            ``verdict`` is that the priors matter.

        Examples
        --------
        >>> import bayes
        >>> bayes.example_fit().sensitivity().columns.tolist()
        ['median', 'weaker_priors', 'stronger_priors', 'sensitivity', 'verdict']
        """
        return sensitivity.sensitivity(self.draws, self.reported)

    def methods(self) -> str:
        """A methods paragraph for this fit: the model, data, exclusions, priors, sampler, intervals and software.

        Returns
        -------
        str
            Markdown. The paragraph is followed by any warnings, and by its references.

        Examples
        --------
        >>> import bayes
        >>> "600 answers in 120 trials from 40 participants" in bayes.example_fit().methods()
        True
        """
        return methods.methods(self.reported, self.cautions)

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
        return self.reported.problems() + self.cautions

    @cached_property
    def cautions(self) -> list[str]:
        """The problems that are not the sampler's."""
        return model_checks(self.reported)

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
        draws: bool = False,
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
        draws
            Give P(yes) at each draw, over (chain, draw, query). Where the model lets people differ, each draw for
            someone new is of one random person: for a difference between conditions, use `contrast`.

        Returns
        -------
        DataArray
            Over ``query``, with the central interval in the coords lower and upper. For ratings P(yes) is the mean
            rating on a 0–1 scale, and the coord ``rating`` has it on your own.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.predict(["pug"], ["pug", "bus"]).round().values.tolist()
        [1.0, 0.0]
        """
        whom = {} if participant is None else {"participant": participant}
        question = Question.of(examples, negatives, queries, {**(conditions or {}), **whom})
        own, reported = (x.theta(conditions, participant) for x in (self.draws, self.reported))
        found = questions.predicted(self.draws, question, own, reported, prob, draws)
        return found.assign_attrs(intervals=self.intervals)

    def contrast(
        self,
        condition: str,
        examples: Labels | None = None,
        queries: Labels | None = None,
        negatives: Labels | None = None,
        *,
        conditions: Mapping[str, Any] | None = None,
        levels: Sequence[Any] | None = None,
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """The difference in P(yes), or in the rating on its own scale, between the levels of a condition.

        It is the difference in the mean of the whole population, as if the same people saw the same trials in both.

        Parameters
        ----------
        condition
            A column that the model depends on.
        examples, queries, negatives
            A trial, as for `predict`. Without one, the result is the mean over the fitted trials, by example level and
            query level.
        conditions
            A value for each other column that the effects depend on.
        levels
            Which levels to contrast. By default all, or for a column of over six numbers its 10th, 50th and 90th
            percentile. Up to six levels are contrasted in every pair, and more with the first.
        prob
            The intervals' probability.

        Returns
        -------
        DataFrame
            By contrast and query: the ``difference`` (a posterior mean), its central interval (lower, upper), and the
            two means that it goes ``from`` and ``to``. Where the data do not say who answered, there is no interval.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> varied = fit.model.replace(effects={"sigma": "order"}).fit(fit.trials, method="importance")
        >>> varied.contrast("order", ["pug"], ["collie"]).index.tolist()
        [('late minus early', 'collie')]
        """
        question = None if examples is None or queries is None else Question.of(examples, negatives, queries)
        if not (question and question.queries) and any(x is not None for x in (examples, queries, negatives)):
            raise ValueError("Give both examples and queries for one trial, or neither for the fitted trials.")
        table = contrasts.contrast(self.draws, self.reported, condition, question, conditions or {}, levels, prob)
        table.attrs = {"intervals": self.intervals}
        return table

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
        cells = levels.dataset(self.draws.beside_people(self.reported, levels, prob), self.model.spec.family)
        return cells.assign_attrs(intervals=self.intervals)

    def learning_curves(
        self,
        by: By = "episode",
        *,
        block: int | None = None,
        stopped: Literal["carry", "drop"] = "carry",
        prob: float = 0.95,
    ) -> xr.Dataset:
        """People's and the model's accuracy by step, in a study of learning. Test trials have no part in it.

        Parameters
        ----------
        by
            Columns whose levels get a curve each. None gives one curve.
        block
            How many steps make one point. By default one, or with more than 30 steps a twelfth of them.
        stopped
            For people whose episode ends before others' of the same name, as at a criterion. ``"carry"``: they keep
            the accuracy of their last block, and the model goes on through their trials again. ``"drop"``: they are
            left out from then on, so that only the slower learners remain.
        prob
            The intervals' probability.

        Returns
        -------
        Dataset
            Over ``by`` and ``step``, which is a block's last: ``people`` and ``model``, each with ``_lower`` and
            ``_upper``; ``n_answers``; and ``remaining``, the share of those that were really given. The attr
            ``stopped`` states the treatment in words.

        Examples
        --------
        >>> import bayes
        >>> bayes.example_fit("learning").learning_curves(block=4)["step"].values.tolist()
        [4, 8, 12, 16]
        """
        curves = learning.learning_curves(self.draws, self.reported, by, block, stopped, prob)
        return curves.assign_attrs(intervals=self.intervals)

    def hypotheses_by_step(self, episode: object = None, participant: object = None) -> xr.DataArray:
        """The posterior over hypotheses at each step of a fitted episode, before that step's feedback.

        It is what the model believes after the feedback that this person saw, averaged over evenly spaced draws. It
        does not use the person's answers to guess which rule they held.

        Parameters
        ----------
        episode, participant
            Which episode. By default it is the first, and that of the first participant who has it.

        Returns
        -------
        DataArray
            Over (step, hypothesis), with each one's ``name``, in the order of their highest posteriors.

        Examples
        --------
        >>> import bayes
        >>> bayes.example_fit("learning").hypotheses_by_step("blue", 3).idxmax("hypothesis").values[-1]
        'blue'
        """
        return learning.hypotheses_by_step(self.draws, episode, participant)

    def log_likelihood(self, by: str = "trial") -> xr.DataArray:
        """The log likelihood at each draw of `model_posterior`.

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
        draws, seed = whole_number("draws", draws, 1), whole_number("seed", seed)
        rows = np.random.default_rng(seed).choice(len(self.draws), draws, replace=draws > len(self.draws))
        return predictive(self.draws.bound, self.reported.rows(rows), by, seed)

    def simulate(
        self,
        design: Trials | Source | None = None,
        seed: int = 0,
        *,
        values: Mapping[str, Any] | None = None,
        participants: int | None = None,
    ) -> Trials:
        """Simulate a study with new people, as this fit expects them.

        The seed picks one draw of the population's parameters. People then differ as the model lets them, and as the
        fitted people did in any way that the model lacks.

        Parameters
        ----------
        design
            Trials, with the columns that the effects use. By default the fitted ones. Any responses are ignored.
        seed
            For the draws.
        values
            Values to use in place of the fitted ones, under the names in `summary`. ``{"sigma_order": 0}`` gives a
            study in which nobody has that effect.
        participants
            How many people, each with the trials of one of the design's participants. Conditions between people get
            groups of equal size. By default the design is used as it is.

        Returns
        -------
        Trials

        Examples
        --------
        >>> import bayes
        >>> bayes.example_fit().simulate(participants=10).n_answers
        150
        """
        rng = np.random.default_rng(whole_number("seed", seed))
        design = self.trials if design is None else as_trials(design, self.trials.ratings, responses=False)
        draw = self.reported.rows(rng.integers(len(self.reported), size=1))[0]
        people = simulation.with_participants(design, participants, simulation.conditions_used([self.model]))
        return new_people.simulated(self.draws.bound, draw, values or {}, self.heterogeneity, people, rng)

    @cached_property
    def heterogeneity(self) -> heterogeneity.Heterogeneity:
        """How the fitted people differ in ways that the model lacks. Its ``sd`` has the spreads on the link scales."""
        return heterogeneity.unmodelled(self.draws.bound, self.draws)

    def shareable(self, *, by: By = None, keep: By = None) -> "Fit":
        """This fit as `save` and the reports hold it: without the columns that it does not use, and without ids.

        Ids from recruiting platforms, e-mail addresses and IP addresses become codes such as ``anon7``, which
        `participant_codes` maps back. Your own codes, such as ``17`` or ``s03``, stay.

        Parameters
        ----------
        by
            Further columns to hold, with any such ids replaced.
        keep
            Further columns to hold just as they are. ``"participant"`` keeps the participants' ids.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> "order" in fit.shareable().trials.table, "order" in fit.shareable(keep="order").trials.table
        (False, True)
        """
        by, keep = columns_named(self.trials, by), columns_named(self.trials, keep)
        fit = Fit(*shared([self.draws, self.reported], by, keep))
        fit.intervals, fit.cautions = self.intervals, [redacted(text) for text in self.cautions]
        if self.model.spec.learner.holds_code and "first_p_yes" in vars(self.draws):
            fit.draws.first_p_yes = self.draws.first_p_yes
        return fit

    def save(self, path: str | Path, *, keep: By = None) -> None:
        """Write one netCDF file that holds all that `load_fit` needs: the posterior, the model and the trials.

        It holds only the trials' columns that the fit uses, and no ids that identify people: see `shareable`.

        Parameters
        ----------
        path
            An earlier file there is replaced only once the new one is whole.
        keep
            Further columns to store, just as they are.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.save("fit.nc", keep=["order"])
        """
        fit = self.shareable(keep=keep)
        first_p_yes = fit.draws.first_p_yes if self.model.spec.learner.holds_code else None
        results = Results(fit.posterior, fit.model_posterior, fit.draws.statistics, fit.info, fit.cautions, first_p_yes)
        write_fit(path, fit.draws.bound, results)

    def __repr__(self) -> str:
        tables = [table.to_string(float_format="{:.4g}".format) for table in self._tables()]
        notes = [self.intervals] if tables else ["No free parameters."]
        return "\n".join([self._headline(), "\n\n".join(tables), *notes, *self.problems()])

    def _repr_html_(self) -> str:
        tables = "".join(table.to_html(float_format="{:.4g}".format) for table in self._tables())
        notes = "".join(f"<p>{html.escape(text)}</p>" for text in [self.intervals, *self.problems()])
        return f"<b>{html.escape(self._headline())}</b>{tables}{notes}"

    def _tables(self) -> list[pd.DataFrame]:
        return [table for table in (self.summary(), self.by_condition()) if len(table)]

    def _headline(self) -> str:
        by = {"nuts": " by NUTS", "importance": " by importance sampling"}.get(self.info["method"], "")
        return f"Fit to {self.trials.n_answers:,} answers in {len(self.trials):,} trials, {len(self.draws):,} draws{by}"
