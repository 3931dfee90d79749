"""`GeneralizationModel`, the public face of the Bayesian learner. Its equations are in `generative.py`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core.arrays import NEVER, parameters_of
from bayes.core.families import FamilyName
from bayes.core.parameters import Setting
from bayes.core.population import Population, Site
from bayes.core.priors import Priors
from bayes.core.programs.in_numpyro import sample_parameters
from bayes.core.specification import Specification
from bayes.limits import whole_number
from bayes.messages import listed
from bayes.models.base import Model
from bayes.models.generalization import features, generative
from bayes.models.generalization.arrays import Hypotheses, World
from bayes.models.generalization.learner import BayesianLearner
from bayes.spaces.items import Items, ItemsLike
from bayes.spaces.space import HypothesisSpace, extension
from bayes.trials.design import Labels, Question


class GeneralizationModel(Model):
    """Bayesian generalization from examples. By default it is the model of Jia et al. (2013).

    Each parameter is a number (fixed), ``"infer"`` (the default prior) or a NumPyro distribution (your own prior).
    One that you leave out is fixed at its default, unless it has effects: then it is inferred. The defaults are 0 for
    noise, weak, basic_bias, exemplar and lapse, 1 for strength and exponent, and 0.5 for guess.

    Parameters
    ----------
    space
        A `Taxonomy` or any `HypothesisSpace`.
    items
        A mapping from stimulus name to label (or a table of item and label), or percepts.
    sigma
        The size of hypothesis, in leaves, that the prior favours. By default it is a fifth of the world's size, and
        at most 200, the paper's value for its 1,000 leaves. None drops size from the prior.
    noise
        The chance that an item is taken for a random leaf.
    strength
        The power of the size principle: 1 is strong sampling, 0 is weak.
    weak
        The chance that an example was picked from the whole world, and only happened to lie in the concept.
    prior, **weights
        A formula over the hypotheses' features, such as ``"kind + depth"``. Built in are depth, size, log_size, kind,
        parts and distinctiveness, and `HypothesisSpace.with_features` adds more. Each term has a weight in the log
        prior, named like ``weight_depth`` or ``weight_kind_rule``. It is a parameter like any other, and is inferred
        unless you pass it.
    basic_bias
        Added to the log prior of the hypotheses marked basic.
    exemplar
        The weight on generalizing from the one nearest example rather than from all together.
    lapse, guess
        The chance of answering at random, and of then saying yes.
    exponent
        Above 1 it pushes beliefs towards 0 and 1, before the lapse. It is for ``decision="average"``.
    decision
        ``"average"``: answers are independent, given P(yes). ``"sample"``: one hypothesis serves a whole trial.
    family, scale
        ``"binary"``, or ``"rating"`` on the scale ``(low, high)`` or ``(low, high, step)``. A step of 0 is continuous.
        ``"choice"``: one of a trial's queries is chosen. ``"mean"``: the responses are group means on the scale.
    precision, ends
        For ratings: how closely they gather round P(yes), and on a continuous scale the share that lie at an end.
        For means, the sd round P(yes) is 1 / √precision of the scale.
    effects
        A formula for each parameter that varies: ``{"sigma": "order + (1 | participant)"}``.
    effect_priors
        Your own priors for effects, by name: ``{"sigma_order": Normal(0, 1)}``.
    classes, by_class
        How many kinds of people there are, and which inferred parameters differ between them: by default all.

    Examples
    --------
    >>> import bayes
    >>> paper = bayes.GeneralizationModel(bayes.Taxonomy.imagenet())
    >>> paper.predict(["dalmatian"] * 3, ["dalmatian", "pug"]).round(2).values.tolist()
    [1.0, 0.0]
    """

    def __init__(
        self,
        space: HypothesisSpace,
        items: ItemsLike = None,
        *,
        sigma: Setting | None = "default",
        noise: Setting = "default",
        strength: Setting = "default",
        weak: Setting = "default",
        prior: str | None = None,
        basic_bias: Setting = "default",
        exemplar: Setting = "default",
        lapse: Setting = "default",
        guess: Setting = "default",
        exponent: Setting = "default",
        decision: Literal["average", "sample"] = "average",
        family: FamilyName = "binary",
        scale: Sequence[float] | None = None,
        precision: Setting | None = None,
        ends: Setting | None = None,
        effects: Mapping[str, str] | None = None,
        effect_priors: Mapping[str, dist.Distribution] | None = None,
        classes: int = 1,
        by_class: str | Sequence[str] | None = None,
        **weights: Setting,
    ) -> None:
        given = locals() | weights
        if not isinstance(space, HypothesisSpace):
            raise ValueError(f"The first argument is {space!r}. Give a Taxonomy or a HypothesisSpace.")
        self.space, found = space, Items(space, items)
        self._learner = BayesianLearner(found, decision, sigma is not None, prior)
        declared = [one.name for one in self._learner.parameters]
        features.check_weights(GeneralizationModel, weights.keys() - declared, self._learner.features, prior)
        settings = dict.fromkeys(self._learner.features, "infer") | given
        spec = Specification(self._learner, settings, family, scale, effects, effect_priors, classes, by_class)
        super().__init__(spec, {"space": space, "items": found.labels if found.percepts is None else found.percepts})

    def hypotheses(self, examples: Labels, negatives: Labels | None = None) -> xr.DataArray:
        """The posterior over hypotheses. Every parameter must be fixed.

        Parameters
        ----------
        examples, negatives
            Labels, or the names of items.

        Returns
        -------
        DataArray
            Over ``hypothesis``, best first, with each one's ``name``.

        Examples
        --------
        >>> import bayes
        >>> bayes.GeneralizationModel(bayes.Taxonomy.imagenet()).hypotheses(["pug", "collie"])["name"].values[0]
        'dog'
        """
        return self._learner.hypotheses(Question.of(examples, negatives), self._one_draw("hypotheses"))

    def teacher(self, n: int) -> Callable[[], None]:
        """How examples arise, as a NumPyro program. Conditioned on its labels, it gives `hypotheses`.

        Parameters
        ----------
        n
            The number of examples.

        Returns
        -------
        callable
            It takes no arguments. Its sites are sigma, noise, basic_bias and the weights, if inferred; ``concept``, a
            position in ``space.ids``; and for each example ``leaf``, ``seen`` and ``label``, positions in
            ``space.leaves``. With percepts, ``label`` is a row of those, or one past the last for any other photo.

        Examples
        --------
        >>> import jax
        >>> from numpyro.infer import Predictive
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> lessons = Predictive(fit.model.teacher(3), num_samples=100)(jax.random.key(0))
        >>> fit.model.space.leaves.to_numpy()[lessons["label"]].shape
        (100, 3)
        """
        n, spec, items = whole_number("n", n, 1), self.spec, self._learner.items
        h = Hypotheses.of(self.space, self._learner.features)
        own = parameters_of(lambda x: (generative.log_prior(x, h), generative.inside(x, h.share, 0.5)), spec.settings)
        inner = [item for item, label in items.labelled.items() if len(extension(self.space, label)) > 1]
        causes = {
            "it draws examples from the concept, which is strength=1. Fix strength there": (
                spec.constant.get("strength") != 1
            ),
            "it draws every example from the concept, which is weak=0. Fix weak there": "weak" in spec.settings,
            "it counts a concept's size in leaves, and this space has sizes of its own. Remove them": (
                (self.space.sizes != self.space.n_leaves.clip(min=1)).any()
            ),
            f"it shows leaves, and the item {listed(inner, 3)} is labelled with an inner node. Give each a leaf": inner,
            "it has no conditions or participants for effects or classes. Remove those": set(own)
            & {*spec.effects, *spec.by_class},
        }
        if cause := next((cause for cause, holds in causes.items() if holds), None):
            raise ValueError(f"This model has no teacher: {cause}, or use to_numpyro(trials, explicit=True).")
        sites = tuple(Site(name, "population") for name in own if name in spec.free)
        population = Population({name: np.asarray(x) for name, x in spec.fixed.items()}, Priors(spec.free), (), sites)
        world = World.of(items)
        h = h._replace(
            log_weight=np.where(self.space.n_leaves > 0, h.log_weight, NEVER)
        )  # An empty one has no example.
        return lambda: generative.teacher(sample_parameters(population), h, world, n)

    def _kept(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that a copy inherits, less the weights of any features that its prior no longer has."""
        arguments = super()._kept(changes)
        if "prior" not in changes and "space" not in changes:
            return arguments
        weights = features.coded(changes.get("space", self.space), (arguments | dict(changes)).get("prior"))
        return {name: x for name, x in arguments.items() if name in weights or name not in self._learner.features}
