"""A logistic regression as a custom model, whose posterior is a small integral."""

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import xarray as xr
from scipy import special

import bayes
from bayes.core.bound import BoundModel
from bayes.inference.draws import Draws


def logistic(rows):
    return lambda bias: jax.nn.sigmoid(bias) * np.ones(len(rows))


def coin_model(prior=None, **arguments):
    arguments = {"effects": {"bias": "group"}, "lapse": 0.0} | arguments
    return bayes.CustomModel(logistic, bias=prior or dist.Normal(0.0, 1.0), **arguments)


def tosses(logits, people=300, each=4, sd=0.0, seed=0):
    """Simulated answers, one per row. Each person is in one of the groups a, b and so on, whose logits are given."""
    rng, person = np.random.default_rng(seed), np.arange(people).repeat(each)
    group = person % len(logits)
    p = special.expit(np.array(logits)[group] + sd * rng.normal(size=people)[person])
    columns = {"participant": person, "group": np.array(list("abcd"))[group], "examples": "x"}
    return pd.DataFrame(columns | {"query": np.tile(np.arange(each), people), "response": rng.binomial(1, p)})


def with_draws(model, trials, unit="participant", **values):
    """A fit with these draws of its sites, in one chain, so that a test needs no sampler."""
    bound = BoundModel(model, trials)
    values |= {
        term.name: values[term.z] * values[term.sd][:, None] for term in bound.population.terms if term.level_dim
    }
    variables = {name: (("chain", "draw", *bound.population.variables[name]), x[None]) for name, x in values.items()}
    coords = {"chain": [0], "draw": np.arange(len(next(iter(values.values()))))}
    info = {"seed": 0, "intervals": "robust", "unit": unit, "n_units": 12}
    draws = Draws(bound, xr.Dataset(variables, coords | bound.coords), xr.Dataset(), info)
    return bayes.Fit(draws, draws)
