"""The model as users meet it."""

import html
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import xarray as xr

from bayes.fast.outcomes import Structure
from bayes.maths import direct
from bayes.maths.direct import Labels
from bayes.maths.families import choose_family
from bayes.messages import listed, suggest
from bayes.model import priors
from bayes.model.binding import Binding
from bayes.model.compiled import CompiledModel
from bayes.model.effects import parse
from bayes.model.generative import generalization
from bayes.model.parameters import UNGUARDED, Setting, bounds, resolved
from bayes.model.simulation import simulate
from bayes.spaces.items import Items, ItemsLike
from bayes.spaces.space import HypothesisSpace
from bayes.tables import Source
from bayes.trials.reader import has_responses, read_trials
from bayes.trials.trials import Trials

if TYPE_CHECKING:
    from bayes.inference.fit import Fit


class GeneralizationModel:
    """Bayesian generalization from examples. The defaults are the model of Jia et al. (2013).

    Each parameter is a number (fixed), ``"infer"`` (the default prior) or a NumPyro distribution (your own prior).

    Parameters
    ----------
    space
        A `Taxonomy` or any `HypothesisSpace`.
    items
        A mapping from stimulus name to label (or a table of item and label), or percepts.
    sigma
        The size of hypothesis, in leaves, that the prior favours. None drops size from the prior.
    noise
        The chance that an item is taken for a random leaf.
    strength
        The power of the size principle: 1 is strong sampling, 0 is weak.
    basic_bias
        Added to the log prior of the hypotheses marked basic.
    exemplar
        The weight on generalizing from the one nearest example rather than from all together.
    lapse, guess
        The chance of answering at random, and of then saying yes.
    decision
        ``"average"``: answers are independent, given P(yes). ``"sample"``: one hypothesis serves a whole trial.
    family, scale
        ``"binary"``, or ``"rating"`` on the scale ``(low, high)`` or ``(low, high, step)``. A step of 0 is continuous.
    precision, ends
        For ratings: how closely they gather round P(yes), and on a continuous scale the share that lie at an end.
    effects
        A formula for each parameter that varies: ``{"sigma": "order + (1 | participant)"}``.
    effect_priors
        Your own priors for effects, by name: ``{"sigma_order": Normal(0, 1)}``.

    Examples
    --------
    >>> from bayes import Taxonomy
    >>> model = GeneralizationModel(Taxonomy.imagenet())
    >>> model.predict(["dalmatian"] * 3, ["dalmatian", "pug"]).round(2).values.tolist()
    [1.0, 0.0]
    """

    def __init__(
        self,
        space: HypothesisSpace,
        items: ItemsLike = None,
        *,
        sigma: Setting | None = 200.0,
        noise: Setting = 0.0,
        strength: Setting = 1.0,
        basic_bias: Setting = 0.0,
        exemplar: Setting = 0.0,
        lapse: Setting = 0.0,
        guess: Setting = 0.5,
        decision: Literal["average", "sample"] = "average",
        family: Literal["binary", "rating"] = "binary",
        scale: Sequence[float] | None = None,
        precision: Setting | None = None,
        ends: Setting | None = None,
        effects: Mapping[str, str] | None = None,
        effect_priors: Mapping[str, dist.Distribution] | None = None,
    ) -> None:
        if not isinstance(space, HypothesisSpace):
            raise ValueError(f"The first argument is {space!r}. Give a Taxonomy or a HypothesisSpace.")
        if decision not in ("average", "sample"):
            raise ValueError(f"decision is {decision!r}. Use 'average' or 'sample'.")
        self.space, self.decision, self.family = space, decision, family
        self.scale = None if scale is None else tuple(scale)
        self.effects, self.effect_priors = dict(effects or {}), dict(effect_priors or {})
        self._items = Items(space, items)
        self._family = choose_family(family, scale)
        settings: dict[str, object] = {} if sigma is None else {"sigma": sigma}
        settings |= {"noise": noise, "strength": strength, "basic_bias": basic_bias, "exemplar": exemplar}
        settings |= {"lapse": lapse, "guess": guess}
        for name, setting in (("precision", precision), ("ends", ends)):
            if name in self._family.parameters:
                settings[name] = "infer" if setting is None else setting
            elif setting is not None:
                raise ValueError(f"{name} is for {'continuous ' * (name == 'ends')}ratings. Leave it out.")
        self._settings = {name: resolved(name, setting, space) for name, setting in settings.items()}
        for name, formula in self.effects.items():
            if name not in settings:
                raise ValueError(f"effects names {name!r}, which is not a parameter. {suggest(name, settings)}")
            if self._fixed.get(name) in bounds(name):
                raise ValueError(f"{name} is fixed at {self._fixed[name]:g}, where no effect can move it. Infer it.")
            parse(name, formula)

    def predict(self, examples: Labels, queries: Labels, negatives: Labels | None = None) -> xr.DataArray:
        """P(yes) over ``query``, in order and with repeats kept. Every parameter must be fixed."""
        labels, shown = direct.texts(queries), direct.context(self._items, examples, negatives)
        p = direct.p_yes(self._items, self._all_fixed("predict"), shown, self._items.find(labels))
        return xr.DataArray(p[0], {"query": np.array(labels, object)}, "query", name="p_yes")

    def hypotheses(self, examples: Labels, negatives: Labels | None = None) -> xr.DataArray:
        """The posterior over ``hypothesis``, best first, with each one's ``name``. Every parameter must be fixed."""
        shown = direct.context(self._items, examples, negatives)
        return direct.ranked(self._items, direct.posterior(self._items, self._all_fixed("hypotheses"), shown)[0])

    def log_likelihood(self, trials: Trials | Source, by: str = "trial") -> xr.DataArray:
        """The log likelihood by ``"answer"``, ``"trial"`` or ``"participant"``. Every parameter must be fixed."""
        self._all_fixed("log_likelihood")
        binding = self._bind(trials)
        return binding.labelled(binding.tally(by) @ binding.fixed_scores({}), by)

    def simulate(self, trials: Trials | Source, seed: int = 0) -> Trials:
        """The same trials with simulated responses. Every parameter must be fixed."""
        binding = self._bind(trials, responses=False)
        responses = simulate(binding, self._all_fixed("simulate"), np.random.default_rng(seed))
        return binding.trials._with_responses(responses, ratings=self.family == "rating")

    def fit(
        self,
        trials: Trials | Source,
        *,
        seed: int = 0,
        draws: int = 1000,
        chains: int = 4,
        warmup: int | None = None,
        target_accept: float = 0.9,
        method: Literal["nuts", "importance"] = "nuts",
        backend: Literal["numpyro", "pymc"] = "numpyro",
        progress: bool = True,
    ) -> "Fit":
        """Sample the posterior, in double precision, and warn if the result cannot be trusted.

        Parameters
        ----------
        draws, chains, warmup, target_accept
            As for any NUTS sampler; ``draws`` and ``warmup`` count per chain. The default warm-up is 300 steps,
            as NumPyro starts from a Laplace approximation; PyMC, which does not, gets 1,000.
        method
            ``"importance"`` is quick for a few global parameters, and also gives the marginal likelihood.
        backend
            Whose NUTS sampler runs.
        progress
            Show a progress bar, where the output is a terminal or a notebook.
        """
        from bayes.inference.fitting import Settings, fit

        settings = Settings(seed, draws, chains, warmup, target_accept, method, backend, progress)
        return fit(self._bind(trials), settings)

    def prior_predictive(
        self, trials: Trials | Source, *, by: str | Sequence[str] | None = None, draws: int = 100, seed: int = 0
    ) -> xr.Dataset:
        """Simulate the trials from the prior; see `Fit.posterior_predictive`."""
        from bayes.workflow.checks import predictive, prior_draws

        binding = self._bind(trials, responses=None)
        return predictive(binding, prior_draws(binding, draws, seed), by, seed)

    def compile(self, trials: Trials | Source) -> CompiledModel:
        """``p_yes(**parameters)`` and ``log_prob(**parameters)`` as pure JAX functions, for your own models."""
        return CompiledModel(self, self._read(trials, responses=None))

    def to_numpyro(self, trials: Trials | Source) -> Callable[[], None]:
        """A plain NumPyro model that takes no arguments. The likelihood is the factor ``response``."""
        return partial(generalization, self._bind(trials).problem)

    def to_pymc(self, trials: Trials | Source) -> Any:
        """A ``pm.Model`` with the same names and dims. The likelihood is the potential ``response``."""
        from bayes.model.pymc import to_pymc

        binding = self._bind(trials)
        return to_pymc(binding, binding.problem)

    def replace(self, **changes: Any) -> "GeneralizationModel":
        """A copy with some arguments changed: ``model.replace(strength="infer")``."""
        items = self._items.labels if self._items.percepts is None else self._items.percepts
        return GeneralizationModel(**{"space": self.space, "items": items, **self._arguments, **changes})

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *(f"  {name} {text}" for name, text in self._described().items())])

    def _repr_html_(self) -> str:
        return f"<b>{html.escape(self._headline())}</b>{self._described().to_frame().to_html(header=False)}"

    def _headline(self) -> str:
        scale = f", ratings on {self.scale}" if self.scale else ""
        return f"GeneralizationModel over {len(self.space):,} hypotheses, decision={self.decision!r}{scale}"

    def _described(self) -> pd.Series:
        lines = {} if "sigma" in self._settings else {"sigma": "= None"}
        for name, setting in (self._settings | self.effect_priors).items():
            line = f"= {setting:g}" if name in self._fixed else f"~ {priors.describe(priors.encode(setting))}"
            lines[name] = line + (f", by {self.effects[name]}" if name in self.effects else "")
        return pd.Series(lines)

    @property
    def _arguments(self) -> dict[str, Any]:
        names = ("decision", "family", "scale", "effects", "effect_priors")
        return {"sigma": None} | self._settings | {name: getattr(self, name) for name in names}

    @property
    def _fixed(self) -> dict[str, float]:
        return {name: value for name, value in self._settings.items() if isinstance(value, float)}

    @property
    def _free(self) -> dict[str, dist.Distribution]:
        return {name: value for name, value in self._settings.items() if not isinstance(value, float)}

    @property
    def _varying(self) -> list[str]:
        return [name for name in self._settings if name in self._free or name in self.effects]

    @property
    def _structure(self) -> Structure:
        constant = {name: value for name, value in self._fixed.items() if name not in self.effects}
        in_logs = any(constant.get(name) == value for name, value in UNGUARDED)
        noise, strength = constant.get("noise"), constant.get("strength") if "sigma" in self._settings else None
        return Structure(
            self._family, self.decision == "sample", noise, strength, constant.get("exemplar") != 0, in_logs
        )

    def _all_fixed(self, method: str) -> dict[str, float]:
        if self._varying:
            raise ValueError(
                f"{method} needs every parameter fixed and no effects, and {listed(self._varying)} is not. Give "
                "numbers, as in model.replace(sigma=5), or fit the model and use the fit."
            )
        return self._fixed

    def _read(self, trials: Trials | Source, responses: bool | None = True) -> Trials:
        """``responses=None`` reads them if there are any."""
        if isinstance(trials, Trials):
            return trials
        if responses is None:
            responses = has_responses(trials)
        return read_trials(trials, ratings=self.family == "rating", responses=responses)

    def _bind(self, trials: Trials | Source, responses: bool | None = True) -> Binding:
        return Binding(self, self._read(trials, responses))
