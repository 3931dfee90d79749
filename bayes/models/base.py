"""What every model can do, whatever its learner believes."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import xarray as xr

from bayes.core import simulation
from bayes.core.bound import BoundModel
from bayes.core.effects.formulas import LME4, reading_of
from bayes.core.programs.compiled import CompiledModel
from bayes.core.programs.in_numpyro import to_numpyro
from bayes.core.specification import Specification
from bayes.inference import questions
from bayes.inference.fit import Fit
from bayes.inference.fitting import sample
from bayes.inference.intervals.robust import with_robust_intervals
from bayes.inference.reporting.provenance import provenance
from bayes.inference.samplers.settings import Settings
from bayes.inference.simulation.predictive import predictive, prior_draws
from bayes.limits import whole_number
from bayes.messages import warn
from bayes.tables import Source
from bayes.trials.design import Labels, Question
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials


class Model:
    """The methods that all models share. ``data`` holds the constructor's arguments that ``spec`` does not."""

    def __init__(self, spec: Specification, data: Mapping[str, Any]) -> None:
        self.spec, self._data, arguments = spec, data, spec.arguments
        self.family, self.scale, self.decision = arguments["family"], spec.scale, arguments.get("decision", "average")
        self.effects, self.effect_priors = spec.effects, spec.effect_priors

    def predict(
        self,
        examples: Labels,
        queries: Labels,
        negatives: Labels | None = None,
        *,
        conditions: Mapping[str, Any] | None = None,
    ) -> xr.DataArray:
        """P(yes) on one trial, or with ``family="choice"`` each query's chance among them.

        Every parameter must be fixed.

        Parameters
        ----------
        examples, queries, negatives
            Labels, or the names of items. One label counts as a list of one.
        conditions
            A value for each further column that a custom model's function reads.

        Returns
        -------
        DataArray
            Over ``query``, in order and with repeats kept.

        Examples
        --------
        >>> import bayes
        >>> paper = bayes.GeneralizationModel(bayes.Taxonomy.imagenet())
        >>> paper.predict(["pug", "collie"], ["beagle", "zebra"]).round().values.tolist()
        [1.0, 0.0]
        """
        if conditions and not self.spec.learner.reads_conditions:
            raise ValueError(
                "With every parameter fixed, no condition changes this model's prediction. Leave them out."
            )
        question = Question.of(examples, negatives, queries, conditions)
        p = questions.p_yes(self, question, self._one_draw("predict"))
        return xr.DataArray(p[0], {"query": np.array(question.queries, object)}, "query", name="p_yes")

    def log_likelihood(self, trials: Trials | Source, by: str = "trial") -> xr.DataArray:
        """The log probability of the responses. Every parameter must be fixed.

        Parameters
        ----------
        trials
            Here and in every method: `Trials`, or a path or a DataFrame to read them from.
        by
            ``"answer"``, ``"trial"`` or ``"participant"``.

        Returns
        -------
        DataArray
            Over ``by``, with −∞ for an impossible response.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.replace(sigma=3, lapse=0.1).log_likelihood(fit.trials, by="participant").shape
        (40,)
        """
        theta = self.spec.all_fixed("log_likelihood")
        return BoundModel(self, trials).log_prob(theta, by)

    def simulate(
        self,
        trials: Trials | Source,
        seed: int = 0,
        *,
        values: Mapping[str, Any] | None = None,
        participants: int | None = None,
    ) -> Trials:
        """Simulate new people's responses.

        Parameters
        ----------
        trials
            The design. Its responses, if any, are ignored.
        seed
            The same seed gives the same responses.
        values
            A value for everything that the model infers, under the names that a fit's summary gives them:
            ``{"sigma": 3, "sigma_order": -0.5}``. A spread between people, such as ``sigma_participant_sd``, may be
            stated for any parameter, whether or not the model has that term.
        participants
            How many people, each with the trials of one of the design's participants. Conditions between people get
            groups of equal size. A design without participants is one person's. By default it is used as it is.

        Returns
        -------
        Trials
            The same trials with simulated responses.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> model = fit.model.replace(lapse=0.1, effects={"sigma": "order"})
        >>> values = {"sigma": 3, "sigma_order": -0.5, "sigma_participant_sd": 1}
        >>> model.simulate(fit.trials, seed=1, values=values, participants=80).n_answers
        1200
        """
        given = as_trials(trials, self.spec.family.ratings, False)
        design = simulation.with_participants(given, participants, simulation.conditions_used([self]))
        bound, stated = simulation.with_stated(self, design, values or {})
        rng = np.random.default_rng(whole_number("seed", seed))
        return simulation.simulated(bound.model, design, simulation.by_trial(bound), stated, {}, rng)

    def fit(
        self,
        trials: Trials | Source,
        *,
        seed: int = 0,
        draws: int = 1000,
        chains: int = 4,
        warmup: int | None = None,
        target_accept: float = 0.9,
        method: Literal["auto", "nuts", "importance"] = "auto",
        backend: Literal["numpyro", "pymc"] = "numpyro",
        progress: bool = True,
        intervals: Literal["robust", "model"] = "robust",
    ) -> Fit:
        """Sample the posterior, in double precision, and warn if the result cannot be trusted.

        Parameters
        ----------
        trials
            With responses.
        seed
            The same seed gives the same draws.
        draws, chains, warmup, target_accept
            As for any NUTS sampler; ``draws`` and ``warmup`` count per chain. The default warm-up is 150 steps,
            as NumPyro starts from a Laplace approximation, or 250 where people differ. PyMC gets 1,000.
        method
            ``"auto"`` uses importance sampling where the model has up to 20 parameters, none by participant or class,
            and its checks pass. Otherwise, or if you give a setting that only NUTS has, it uses NUTS. The fit's
            ``info["method"]`` says which it was.
        backend
            Whose NUTS sampler runs.
        progress
            Show a progress bar in a terminal or a notebook, and elsewhere a line now and then.
        intervals
            ``"robust"`` widens the posterior so that it allows for people who differ and answers that go together.
            ``"model"`` gives the model's own posterior, which holds only if the model is true.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.fit(fit.trials, method="importance").summary().index.tolist()
        ['sigma', 'lapse']
        """
        if intervals not in ("robust", "model"):
            raise ValueError(f"intervals is {intervals!r}. Use 'robust' or 'model'.")
        settings = Settings(seed, draws, chains, warmup, target_accept, method, backend, progress)
        own_reading = any(reading_of(formula) is not LME4 for formula in self.effects.values())
        bound = BoundModel(self.replace() if own_reading else self, trials)
        draws_found = sample(bound, bound.posterior, settings)
        draws_found.info |= provenance(bound.trials, backend)
        fit = Fit(draws_found, with_robust_intervals(draws_found) if intervals == "robust" else draws_found)
        for message in fit.problems():
            warn(message)
        return fit

    def prior_predictive(
        self, trials: Trials | Source, *, by: str | Sequence[str] | None = None, draws: int = 100, seed: int = 0
    ) -> xr.Dataset:
        """Simulate the whole study from the priors.

        Parameters
        ----------
        trials
            The design. Its responses, if any, are set beside the simulated ones.
        by, draws, seed
            As for `Fit.posterior_predictive`.

        Returns
        -------
        Dataset
            As from `Fit.posterior_predictive`.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.prior_predictive(fit.trials, draws=20)["simulated"].dims
        ('draw', 'example_level', 'query_level')
        """
        bound = BoundModel(self, trials, responses=None)
        draws, seed = whole_number("draws", draws, 1), whole_number("seed", seed)
        return predictive(bound, prior_draws(bound, draws, seed), by, seed)

    def compile(self, trials: Trials | Source) -> CompiledModel:
        """The predictions and the likelihood as pure JAX functions, for your own larger models.

        Parameters
        ----------
        trials
            They need responses only for ``log_prob``.

        Returns
        -------
        CompiledModel
            With ``p_yes(**parameters)``, by answer, and the summed ``log_prob(**parameters)``.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.compile(fit.trials).p_yes(sigma=3.0, lapse=0.1).shape
        (600,)
        """
        return CompiledModel(self, as_trials(trials, self.spec.family.ratings, responses=None))

    def to_numpyro(
        self, trials: Trials | Source, *, observed: bool = True, explicit: bool = False, pointwise: bool = True
    ) -> Callable[[], None]:
        """The model as a NumPyro program.

        Parameters
        ----------
        trials
            They need responses only if those are observed.
        observed
            False leaves ``response`` to be drawn, as by ``Predictive``: one value per answer, in `Trials.to_frame`'s
            order.
        explicit
            Run the generative model itself, in which ``response`` is scored answer by answer and whatever a trial
            draws is a site. Otherwise those draws are summed out, and ``response`` is scored trial by trial.
        pointwise
            False scores all the responses at once, as one factor. That is quicker, and is what `fit` samples, but
            NumPyro's ``Predictive`` and ``log_likelihood`` then have nothing to draw or to score.

        Returns
        -------
        callable
            It takes no arguments.

        Examples
        --------
        >>> import jax
        >>> from numpyro.infer import Predictive
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> program = fit.model.to_numpyro(fit.trials, observed=False)
        >>> Predictive(program, num_samples=5)(jax.random.key(0))["response"].shape
        (5, 600)
        """
        return to_numpyro(BoundModel(self, trials, responses=observed), observed, explicit, pointwise)

    def to_pymc(self, trials: Trials | Source, *, observed: bool = True, explicit: bool = False) -> Any:
        """The model in PyMC, with the same names and dims as in `to_numpyro`.

        Parameters
        ----------
        trials, observed, explicit
            As for `to_numpyro`.

        Returns
        -------
        pymc.Model

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.to_pymc(fit.trials).observed_RVs
        [response]
        """
        self.spec.learner.check_pymc()
        from bayes.core.programs.in_pymc import to_pymc  # PyMC is optional.

        return to_pymc(BoundModel(self, trials, responses=observed), observed, explicit)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed.

        Parameters
        ----------
        **changes
            Any of the constructor's arguments.

        Returns
        -------
        model
            Of the same class.

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> fit.model.replace(effects={"sigma": "order"}).effects
        {'sigma': 'order'}
        """
        # As plain text, a formula loses any reading of its own, so the copy reads it as lme4 does.
        effects = {name: str(formula) for name, formula in self.effects.items()}
        return type(self)(**{**self._data, **self._kept(changes), "effects": effects, **changes})

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *(f"  {name} {text}" for name, text in self.spec.described().items())])

    def _repr_html_(self) -> str:
        return f"<b>{html.escape(self._headline())}</b>{self.spec.described().to_frame().to_html(header=False)}"

    def _headline(self) -> str:
        return f"{type(self).__name__} {self.spec.learner}" + (f", ratings on {self.scale}" if self.scale else "")

    def _kept(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that a copy inherits. A parameter that the user left out is left out of the copy too."""
        return {name: value for name, value in self.spec.arguments.items() if name not in self.spec.unstated}

    def _one_draw(self, method: str) -> dict[str, np.ndarray]:
        return {name: np.atleast_1d(value) for name, value in self.spec.all_fixed(method, responses=False).items()}
