"""A bound model as a NumPyro program, in which ``response`` is a site that can be scored and drawn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from bayes.core.arrays import JAX, Array, Theta, at
from bayes.core.bound import BoundModel
from bayes.core.classes import SHARE, each_class
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.core.programs.response import ResponseSite
from bayes.core.protocol import GenerativeModel
from bayes.core.thresholds import ThresholdTables


def program(population: Population, responses: Posterior | ResponseSite) -> None:
    """Any model in NumPyro: its parameters come from their priors, and the responses from the fast path.

    A `ResponseSite` lets the responses be drawn, and scores them trial by trial. A `Posterior` scores them all at once,
    which is quicker, and is the form that `fit` samples.
    """
    theta = sample_parameters(population)
    if isinstance(responses, Posterior):
        numpyro.factor("response", responses.total(JAX, theta))
    else:
        numpyro.sample("response", Responses(responses, theta), obs=responses.observed)


def to_numpyro(bound: BoundModel, observed: bool, explicit: bool, pointwise: bool) -> Callable[[], None]:
    if not pointwise:
        if explicit or not observed:
            raise ValueError("pointwise=False only scores the observed responses. Leave out explicit and observed.")
        return partial(program, bound.population, bound.posterior)
    site = ResponseSite(bound, observed)
    if explicit:
        return partial(_explicit, site, bound.spec.learner.generative_model(bound.trials, bound.constant))
    return partial(program, bound.population, site)


def sample_parameters(population: Population) -> Theta:
    """Sample each site from its prior, and return the parameters that the sites give."""
    values = {}
    for site in population.sites:
        prior = population.priors[site.name]
        values[site.name] = numpyro.sample(
            site.name, prior if prior.event_shape else prior.expand(site.shape).to_event()
        )
    return population.theta(JAX, values, lambda name, value, _: numpyro.deterministic(name, value))


def _explicit(site: ResponseSite, generative_model: GenerativeModel) -> None:
    """The learner's own generative model, in which each person's class and each trial's draws are sample sites."""

    def membership(shares: Array, n_people: int) -> Array:
        return _discrete("membership", dist.Categorical(shares), "person", n_people)

    theta = site.each_trials(sample_parameters(site.bound.population), membership)
    generative_model(_NumPyro(site, theta), theta)


class _NumPyro:
    """The `Backend` that runs a generative model in NumPyro."""

    ops = JAX

    def __init__(self, site: ResponseSite, theta: Theta) -> None:
        self.site, self.theta = site, theta

    def categorical(self, name: str, probabilities: Array) -> Array:
        return _discrete(name, dist.Categorical(probabilities), "trial", len(self.site.bound.trials))

    def bernoulli(self, name: str, probability: Array) -> Array:
        return _discrete(name, dist.Bernoulli(probability), "trial", len(self.site.bound.trials))

    def uniform(self, name: str) -> Array:
        return jnp.asarray(numpyro.sample(name, dist.Uniform().expand([len(self.site.bound.trials)]).to_event()))

    def respond(self, name: str, belief: Array) -> None:
        own = at(self.theta, self.site.bound.trials.row_trial)
        with numpyro.plate("answer", len(belief)):
            numpyro.sample(name, Answer(self.site, own, belief), obs=self.site.observed)


def _discrete(name: str, distribution: dist.Distribution, plate: str, n: int) -> Array:
    with numpyro.plate(plate, n):
        value = jnp.asarray(numpyro.sample(name, distribution))
    if value.shape != (n,):
        raise ValueError(
            f"{name} takes one value a {plate}, and NumPyro cannot enumerate it. Sample it with DiscreteHMCGibbs, "
            "or leave out explicit=True, which sums it out."
        )
    return value


class _Response(dist.Distribution):
    """What the two distributions of the site ``response`` share: their support and their way of drawing."""

    pytree_data_fields: tuple[str, ...] = ("theta",)
    pytree_aux_fields = ("site",)
    site: ResponseSite
    theta: Theta

    @property
    def support(self) -> Any:
        family, counts = self.site.bound.spec.family, self.site.bound.trials.counts
        within = dist.constraints.interval if family.ratings else dist.constraints.integer_interval
        return dist.constraints.independent(within(family.low, family.high * counts), len(self.event_shape))

    def _drawn(self, key: Array, shape: tuple[int, ...], draw: Callable[..., np.ndarray], *arguments: Any) -> Array:
        """Draw through a callback to the NumPy code that `simulate` runs, with a generator seeded from the key."""
        dtype = jnp.result_type(self.site.dtype)

        def on_host(seed: np.ndarray, *values: Any) -> np.ndarray:
            values = jax.tree.map(lambda x: np.asarray(x, float), values)
            # The draws return as raw bits, since the callback's thread may be in 32-bit mode and would round them.
            return draw(*values, np.random.default_rng(np.asarray(seed))).astype(dtype)[:, None].view(np.uint32)

        def one(seed: Array) -> Array:
            result = jax.ShapeDtypeStruct((*self.shape(), dtype.itemsize // 4), jnp.uint32)
            bits = jax.pure_callback(on_host, result, seed, *jax.lax.stop_gradient(arguments), vmap_method="sequential")
            return jax.lax.bitcast_convert_type(bits, dtype)

        seeds = jax.random.bits(key, (int(np.prod(shape)), 4), "uint32")
        return jax.vmap(one)(seeds).reshape(self.shape(shape))


class Answer(_Response):
    """The response to each query, given the belief in it: Bernoulli, or a rating."""

    pytree_data_fields = ("belief",)

    def __init__(self, site: ResponseSite, theta: Theta, belief: Array) -> None:
        self.site, self.theta, self.belief = site, theta, belief
        super().__init__(batch_shape=belief.shape)

    def log_prob(self, value: Array) -> Array:
        return self.site.by_answer(JAX, self.theta, self.belief, jnp.asarray(value))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        p = self.site.p_yes(JAX, self.theta, self.belief)
        return self._drawn(key, sample_shape, self.site.draw, self.theta, p)


class Responses(_Response):
    """All of a study's responses, on the fast path.

    A draw has one value per answer. `log_prob` has one per trial, or with classes one per participant.
    """

    def __init__(self, site: ResponseSite, theta: Theta) -> None:
        self.site, self.theta = site, theta
        super().__init__(event_shape=(len(site.bound.trials.answers),))

    def log_prob(self, value: Array) -> Array:
        if value is self.site.observed:
            return self.site.observed_by_trial(JAX, self.theta)
        by_trial = partial(self.site.by_trial, JAX, self.theta)
        return jnp.vectorize(by_trial, signature="(answer)->(trial)")(jnp.asarray(value))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        bound = self.site.bound
        if bound.spec.whole_trials and not bound.spec.learner.by_threshold:
            return self._drawn(key, sample_shape, bound.simulate, self.theta)
        if sample_shape:
            keys = jax.random.split(key, int(np.prod(sample_shape)))
            return jax.vmap(self.sample)(keys).reshape(self.shape(sample_shape))
        # Beliefs may be written in JAX, which a callback must not enter.
        (key, other), trial = jax.random.split(key), bound.trials.row_trial
        p_yes = partial(bound.p_yes, JAX)
        if isinstance(bound.tables, ThresholdTables):
            thresholds = jax.random.uniform(jax.random.fold_in(other, 1), (len(bound.trials),))
            p_yes = partial(bound.tables.p_yes_given, JAX, thresholds)
        p = each_class(JAX, self.theta, p_yes, bound.spec.classes)
        member = jnp.zeros(bound.trials.person.max() + 1, int)
        if SHARE in self.theta:
            member = jax.random.categorical(other, jnp.log(self.theta[SHARE]), shape=member.shape)
        own = at(self.site.each_trials(self.theta, lambda shares, n: member), trial)
        return self._drawn(key, (), self.site.draw, own, p[member[bound.trials.person[trial]], np.arange(len(trial))])
