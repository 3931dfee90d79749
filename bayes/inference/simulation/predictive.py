"""Prior and posterior predictive checks."""

from collections.abc import Sequence

import jax
import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core.arrays import NUMPY, double_precision
from bayes.core.bound import BoundModel
from bayes.inference.batches import on_device
from bayes.inference.levels import Levels, from_unit

Draw = dict[str, np.ndarray]


def prior_draws(bound: BoundModel, n: int, seed: int) -> list[Draw]:
    """The sample sites' values. A draw is the same however many are asked for."""
    population = bound.population
    with double_precision():
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(seed), np.arange(n))
        sites = {
            site.name: np.asarray(_drawn(on_device(population.priors[site.name]), keys, at, site.shape))
            for at, site in enumerate(population.sites)
        }
    return [{name: values[draw] for name, values in sites.items()} for draw in range(n)]


def _drawn(prior: dist.Distribution, keys: jax.Array, site: int, shape: tuple[int, ...]) -> jax.Array:
    return jax.vmap(lambda key: prior.sample(jax.random.fold_in(key, site), shape[: len(shape) - len(prior.shape())]))(
        keys
    )


def predictive(bound: BoundModel, draws: Sequence[Draw], by: str | Sequence[str] | None, seed: int) -> xr.Dataset:
    """Simulate the study once for each draw, and summarize it as people's answers are (Gelman, Meng & Stern 1996)."""
    if not draws:
        raise ValueError("draws must be 1 or more.")
    trials, family, rng = bound.trials, bound.spec.family, np.random.default_rng(seed)
    levels = Levels(trials, by)
    lengths = np.bincount(trials.row_trial, trials.counts)
    steps = int(np.clip(lengths.max(), 1, 30))

    def by_trial(responses: np.ndarray) -> np.ndarray:
        mean = np.bincount(trials.row_trial, responses) / np.maximum(lengths, 1)
        return np.bincount((mean * steps).round().astype(int), minlength=steps + 1) / len(trials)

    means, shares = [], []
    for draw in draws:
        responses = family.to_unit(bound.simulate(bound.population.theta(NUMPY, draw), rng))
        means.append(levels.mean @ responses)
        shares.append(by_trial(responses))
    observed = "response" in trials.answers
    check = levels.dataset(
        {"simulated": np.array(means)} | ({"people": levels.mean @ bound.responses} if observed else {}), family
    )
    check = check.assign(simulated_trials=(("draw", "trial_mean"), np.array(shares)))
    if observed:
        check = check.assign(people_trials=("trial_mean", by_trial(bound.responses)))
    return check.assign_coords(trial_mean=from_unit(np.arange(steps + 1) / steps, family))
