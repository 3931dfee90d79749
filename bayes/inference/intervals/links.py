"""The population's draws on the scales of their links, where a parameter has no bounds, and back."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from bayes.core import correlations
from bayes.core.arrays import NUMPY, Array, double_precision
from bayes.core.parameters import IDENTITY, Link
from bayes.core.population import Population
from bayes.core.priors import Priors

Values = dict[str, np.ndarray]


class Links:
    """One column for each free number of the population. A site's link follows from its prior's support.

    The classes' shares become log ratios to the first share, and correlations the logits of partial correlations.
    """

    def __init__(self, population: Population) -> None:
        self.population, self.sites = population, [site for site in population.sites if site.role != "z"]
        self.links = {site.name: Link.of(population.priors[site.name]) for site in self.sites}
        limited = [site.role in ("share", "cor") or self.links[site.name] != IDENTITY for site in self.sites]
        self.bounded = np.repeat(limited, [site.n_free for site in self.sites])

    def forward(self, values: Values) -> np.ndarray:
        """(draw, column). A draw that has been rounded to a bound is put as near to it as a float can be."""
        columns: list[Any] = []
        for site in self.sites:
            x, link = values[site.name].reshape(len(values[site.name]), -1), self.links[site.name]
            limit = np.inf if link == IDENTITY else 37 if link.bounded else 700
            if site.role == "share":
                columns.append(np.log(x[:, 1:] / x[:, :1]))
            elif site.role == "cor":
                columns.append(correlations.unconstrained(NUMPY, x))
            else:
                columns.append(np.clip(link(x), -limit, limit))
        return np.column_stack(columns)

    def inverse(self, linked: np.ndarray) -> Values:
        values, ends = {}, np.cumsum([site.n_free for site in self.sites])
        for site, x in zip(self.sites, np.split(linked, ends[:-1], axis=1), strict=True):
            if site.role == "share":
                values[site.name] = special.softmax(np.pad(x, [(0, 0), (1, 0)]), axis=1)
            elif site.role == "cor":
                values[site.name] = correlations.constrained(NUMPY, x)
            else:
                values[site.name] = self.links[site.name].inverse(x).reshape(-1, *site.shape)
        return values

    def log_prior(self, values: Values) -> np.ndarray:
        """The log prior density of each draw's columns, up to a constant."""
        total = np.sum(list(log_priors(self.population, values).values()), axis=0)
        for site in self.sites:
            x = values[site.name].reshape(len(total), -1)
            if site.role == "cor":
                total += correlations.log_jacobian(NUMPY, correlations.unconstrained(NUMPY, x))
            else:
                slope = x if site.role == "share" else self.links[site.name].slope(x)
                total += np.log(np.maximum(slope, 1e-300)).sum(axis=1)
        return np.nan_to_num(total, posinf=0, neginf=0)


def log_priors(population: Population, values: Values) -> Values:
    """The log prior density of each of the population's sites, at each draw."""
    own = {site.name: values[site.name] for site in population.sites if site.role != "z"}
    with double_precision():
        return jax.device_get(_log_priors(population.priors, own))


@partial(jax.jit, static_argnums=0)
def _log_priors(priors: Priors, values: dict[str, Array]) -> dict[str, Array]:
    return {name: jnp.reshape(priors[name].log_prob(x), (len(x), -1)).sum(axis=1) for name, x in values.items()}
