"""The Bayes factor for an effect against none, from the robust spread.

The model without the effect is the fitted one with that effect at 0, and every other prior as it is. With L the
likelihood of the effect b, the other parameters integrated out, the Savage–Dickey ratio (Dickey 1971) is

    BF = ∫ L(b) · prior(b) db / L(0)

A density estimate at 0 fails where no draw comes near 0, so L is given a form. It is first the normal curve that, times
the prior, has the mean and covariance of the model's own draws. It is then widened by what the robust draws add, and
given Student tails, because that spread is estimated from the participants.
"""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy import optimize, special, stats

from bayes.core.arrays import Array, double_precision
from bayes.core.numbering import summing
from bayes.core.parameters import Link
from bayes.core.priors import Priors, UnsavedPrior
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.messages import listed

POINTS = 16_384  # for each integral
LEAST_INFORMATION = 1e-3  # The least share of the posterior's precision that is put down to the data.
# The integral's proposal has one part for each of these multiples of the likelihood's variance, to reach its tails.
WIDTHS = (1, 4, 30, 1000)


class Effect(NamedTuple):
    """Some of the coefficients of one term."""

    site: str
    columns: list[int]


def effects_of(draws: Draws) -> dict[str, Effect]:
    """Each effect as a whole, and each of its contrasts, under the names that the summary uses."""
    found = {}
    for site in draws.bound.population.sites:
        if site.role == "contrast":
            found[site.name] = Effect(site.name, list(range(site.n_free)))
            labels = diagnostics.scalars(draws.posterior[[site.name]])
            found |= {label: Effect(site.name, [at]) for at, label in enumerate(labels)}
    return found


def bayes_factor(draws: Draws, reported: Draws, name: str) -> float:
    """See `Fit.bayes_factor`."""
    if name not in (effects := effects_of(draws)):
        raise ValueError(
            f"The fit has no effect {name!r} of a condition. Its effects are: {listed(effects) or 'none'}. "
            "To test anything else, such as whether people differ, compare models with bayes.compare."
        )
    effect = effects[name]
    if isinstance(prior := draws.bound.population.priors[effect.site], UnsavedPrior):
        raise ValueError(
            f"A Bayes factor needs the prior of {effect.site}, {prior.description}, which is not one of NumPyro's own "
            "and so was not saved with the fit. Fit the model again with that prior."
        )
    own, robust = (x.values[effect.site].reshape(len(x), -1)[:, effect.columns] for x in (draws, reported))
    mean, covariance = own.mean(axis=0), np.atleast_2d(np.cov(own.T))
    # From here on, b = root @ u, so that the model's own posterior of u has the identity as its covariance.
    root = np.linalg.cholesky(covariance)
    precisions, slopes = _prior_as_normal(draws, effect, own)
    prior_precision, prior_slope = root.T * precisions @ root, root.T @ slopes
    identity = np.eye(len(mean))
    information = _at_least(identity - prior_precision, LEAST_INFORMATION)
    variance = np.linalg.inv(information)
    centre, freedom = variance @ (np.linalg.solve(root, mean) - prior_slope), np.inf
    if reported.info["intervals"] == "robust":
        added = _at_least(np.atleast_2d(np.cov(np.linalg.solve(root, robust.T))) - identity, 0)
        freedom = _degrees_of_freedom(draws, effect)
        # The robust draws are normal, and widened to a Student t's 95% interval. The t's own tails now replace that.
        widening = (stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)) ** 2
        variance = variance @ (information + _at_least((information + added) / widening - information, 0)) @ variance
        # As in Hotelling's test, each further contrast costs a degree of freedom.
        fewer = max(freedom - len(mean) + 1, 3)
        variance, freedom = variance * freedom / fewer, fewer
    likelihood = stats.multivariate_t(centre, variance, df=freedom)

    parts, rng = [], np.random.default_rng(0)
    for width in WIDTHS:
        precision = np.linalg.inv(width * variance)
        spread = np.linalg.inv(precision + _at_least(prior_precision, 0))
        slope = precision @ centre + root.T @ np.where(precisions > 0, slopes, 0)
        parts.append(stats.multivariate_t(spread @ slope, spread, df=4, seed=rng))
    u = np.concatenate([part.rvs(POINTS // len(parts)).reshape(-1, len(mean)) for part in parts])
    log_proposal = special.logsumexp([part.logpdf(u) for part in parts], axis=0) - np.log(len(parts))
    log_prior = _log_prior(draws, effect, u @ root.T).sum(axis=1) + np.log(root.diagonal()).sum()
    evidence = special.logsumexp(likelihood.logpdf(u) + log_prior - log_proposal) - np.log(POINTS)
    with np.errstate(over="ignore"):
        return float(np.exp(evidence - likelihood.logpdf(0 * mean)))


def _prior_as_normal(draws: Draws, effect: Effect, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each coefficient, the precision and slope of the curve exp(slope · b − precision · b² / 2) that does to a
    normal likelihood what the prior did, as in expectation propagation (Minka 2001). A normal prior gives its own."""
    mean, sd = own.mean(axis=0), own.std(axis=0, ddof=1)
    z = np.linspace(-12, 12, POINTS)
    powers = np.stack([z, z**2 - 1])

    def mismatch(tilt: np.ndarray, log_prior: np.ndarray) -> tuple[float, np.ndarray]:
        """It is least where the prior times exp(tilt @ powers) has the draws' mean and variance."""
        logs = log_prior + tilt @ powers
        return special.logsumexp(logs), powers @ special.softmax(logs)

    log_priors = _log_prior(draws, effect, mean + sd * z[:, None]).T
    tilts = np.array([optimize.minimize(mismatch, [0, -0.5], (logs,), jac=True).x for logs in log_priors])
    precisions = (1 + 2 * tilts[:, 1]) / sd**2
    return precisions, precisions * mean - tilts[:, 0] / sd


def _degrees_of_freedom(draws: Draws, effect: Effect) -> float:
    """Satterthwaite's (1946): n − 2 where the design gives all n participants an equal say in the effect, and fewer
    where a few decide it, as when a condition has three people."""
    bound, trials = draws.bound, draws.bound.trials
    term = next(term for term in bound.effects.terms if term.name == effect.site)
    others = [
        other.columns
        for other in bound.effects.terms
        if other.parameter == term.parameter and other is not term and not (other.level_dim or other.offset)
    ]
    design = np.column_stack([term.columns, *others, np.ones(len(term.columns))])[bound.effects.group]
    say = summing(trials.person) @ np.linalg.pinv(design)[effect.columns].T ** 2
    return max(float((say.sum(axis=0) ** 2 / (say**2).sum(axis=0)).min()) - 2, 3)


def _log_prior(draws: Draws, effect: Effect, points: np.ndarray) -> np.ndarray:
    """(point, coefficient). The coefficients are independent under the prior."""
    prior = draws.bound.population.priors[effect.site]
    support, whole = Link.of(prior), np.zeros((len(points), draws.values[effect.site][0].size))
    whole[:, effect.columns] = points
    with double_precision():
        logs = np.asarray(_log_prob(Priors(effect=prior), whole))[:, effect.columns]
    return np.where((support.low < points) & (points < support.high), logs, -np.inf)


@partial(jax.jit, static_argnums=0)
def _log_prob(priors: Priors, points: Array) -> Array:
    return priors["effect"].log_prob(points)


def _at_least(matrix: np.ndarray, least: float) -> np.ndarray:
    """A symmetric matrix with no eigenvalue below ``least``."""
    values, axes = np.linalg.eigh(matrix)
    return (axes * values.clip(min=least)) @ axes.T
