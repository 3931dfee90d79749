"""Robust intervals: the posterior's draws, stretched to the spread that the estimates have from study to study.

No model is true of real people, who differ and whose answers go together, so a posterior that takes every answer as
independent is too sure. The remedy is the sandwich variance (Ribatet, Cooley & Davison 2012; Müller 2013; Shaby 2014),
with the participant as the unit and in its jackknife form. With H the curvature of the log posterior, and s_p and H_p a
unit's score and its share of H:

    d_p = (H − H_p)⁻¹ s_p                              how far the estimate moves when unit p is left out
    V   = (n − 1) / n · Σ_p d_p d_pᵀ + H⁻¹ H_prior H⁻¹

The scores and curvatures come from regressing each unit's log likelihood on the draws, as in the infinitesimal
jackknife (Giordano & Broderick 2023). That needs no derivatives, so it serves every model and both back ends. It is
worked out on the links' scales, in coordinates in which the posterior's covariance, H⁻¹, is the identity.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from bayes.core.effects.design import Term
from bayes.core.numbering import summing
from bayes.inference.draws import Draws
from bayes.inference.intervals.links import Links
from bayes.inference.intervals.marginal import marginal_log_likelihood, personal_terms
from bayes.inference.intervals.units import Units, independent_units

MOST_LEVERAGE = 0.6  # A unit is taken to hold no more of the information in any direction, which keeps d_p finite.
# The most that is added, as an sd on a log or logit scale. More would turn "about 0" into "anything".
MOST_ADDED = 1.3
ERRORS = 15  # for each draw
MOST_CROSSED = 50  # parameters. With more, the curvatures leave out the products of two parameters.


class UnitLikelihoods(NamedTuple):
    """``logs`` is (row, distinct unit), at these ``rows`` of the draws. ``counts`` says how often each unit recurs."""

    rows: np.ndarray
    logs: np.ndarray
    counts: np.ndarray


class Sandwich(NamedTuple):
    """The two terms of V, in the coordinates u for which the linked draws are their mean + u @ root."""

    root: np.ndarray
    between_units: np.ndarray
    from_prior: np.ndarray
    freedom: np.ndarray  # The degrees of freedom of each parameter's variance.


def with_robust_intervals(draws: Draws) -> Draws:
    """The draws with their medians kept and their spread made robust. Their ``info`` names the unit."""
    units, links = independent_units(draws.bound), Links(draws.bound.population)
    info = draws.info | {"intervals": "robust", "unit": None, "n_units": 0}
    if units is not None:
        info |= {"unit": units.name, "n_units": units.taken.shape[0]}
    if units is None or not links.sites:
        return draws.replaced({}, info)
    linked = links.forward(draws.values)
    likelihoods = _unit_likelihoods(draws, units, linked.shape[1])
    values = links.inverse(stretched(linked, _sandwich(draws, links, linked, likelihoods), links.bounded))
    for term in draws.bound.population.terms:
        if term.level_dim:
            values[term.name] = _stretched_effects(draws, term, likelihoods)
    standardised = draws.bound.population.z_given_effects(values)
    return draws.replaced(values | {name: np.asarray(x) for name, x in standardised.items()}, info)


def _unit_likelihoods(draws: Draws, units: Units, n_parameters: int) -> UnitLikelihoods:
    """At enough draws to fit a quadratic, and at fewer where each draw needs an integral over people's effects."""
    integrated = units.name == "participant" and bool(personal_terms(draws.bound))
    rows = draws.evenly_spaced(max(200 if integrated else 600, 5 * len(_pairs(n_parameters)[0])))
    if integrated:
        logs = marginal_log_likelihood(draws, rows)[:, draws.bound.scores_taken("participant").sum(axis=1) > 0]
        return UnitLikelihoods(rows, logs - logs.mean(axis=0), np.ones(logs.shape[1]))
    logs, which = draws.marginal(units.taken, {name: x[rows] for name, x in draws.values.items()})
    return UnitLikelihoods(rows, logs - logs.mean(axis=0), np.bincount(which))


def _sandwich(draws: Draws, links: Links, linked: np.ndarray, likelihoods: UnitLikelihoods) -> Sandwich:
    (rows, logs, counts), sd = likelihoods, linked.std(axis=0) + 1e-300
    standard = (linked - linked.mean(axis=0)) / sd
    root = _square_root(standard.T @ standard / len(standard))
    u, n_units = standard @ np.linalg.pinv(root), counts.sum()
    leverage, axes = np.linalg.eigh(_curvatures(u[rows], logs))
    leverage, moves = leverage.clip(0, MOST_LEVERAGE), []
    # Each d_p is found twice, from the two halves of the draws, so that their product is free of Monte Carlo bias.
    for half in np.array_split(np.arange(len(rows)), 2):
        scores = np.linalg.lstsq(np.column_stack([np.ones(len(half)), u[rows[half]]]), logs[half])[0][1:].T
        along_axes = np.einsum("pji,pj->pi", axes, scores - counts @ scores / n_units)
        moves.append(np.einsum("pij,pj->pi", axes, along_axes / (1 - leverage)))
    product = (n_units - 1) / n_units * (moves[0].T * counts) @ moves[1]
    # Satterthwaite's degrees of freedom are n where the units are equally informative, and fewer where a few decide.
    shares = np.einsum("pi,pik->pk", leverage, (axes.swapaxes(1, 2) @ root) ** 2) + 1e-100
    freedom = ((counts @ shares) ** 2 / (counts @ shares**2)).clip(3, n_units - 2)
    return Sandwich(root * sd, (product + product.T) / 2, _prior_share(draws, links, u), freedom)


def stretched(linked: np.ndarray, sandwich: Sandwich, bounded: np.ndarray) -> np.ndarray:
    """Each column keeps its median, is never narrowed, and takes the robust correlations."""
    root, sd = sandwich.root, linked.std(axis=0) + 1e-300
    robust = _clipped(sandwich.between_units + sandwich.from_prior, 1, np.inf)
    variance, from_prior = (np.einsum("ik,ij,jk->k", root, x, root) for x in (robust, sandwich.from_prior))
    # The variance is itself estimated, so the part that comes from the data has the tails of a Student t.
    widening = (stats.t.ppf(0.975, sandwich.freedom) / stats.norm.ppf(0.975)) ** 2
    extra = np.sqrt((variance + (widening - 1) * (variance - from_prior).clip(min=0) - sd**2).clip(min=0))
    extra = np.where(bounded, np.minimum(extra, MOST_ADDED), extra)
    # The estimates' further error is normal, whatever the posterior's shape. Each draw meets several evenly spread
    # errors, so that the sum's quantiles have little Monte Carlo error of their own.
    errors = stats.norm.ppf((np.random.default_rng(0).permutation(ERRORS * len(linked)) + 0.5) / (ERRORS * len(linked)))
    sums = np.sort(linked.repeat(ERRORS, axis=0) + errors[:, None] * extra, axis=0)[ERRORS // 2 :: ERRORS]
    marginals = sums + np.median(linked, axis=0) - np.median(sums, axis=0)
    correlated = linked / sd @ np.linalg.pinv(root / sd) @ _square_root(robust) @ root
    return np.take_along_axis(marginals, correlated.argsort(axis=0, kind="stable").argsort(axis=0), axis=0)


def _curvatures(u: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """(column, i, j): the negative Hessian of each column of ``logs``, from a quadratic fitted by least squares."""
    i, j = _pairs(u.shape[1])
    coefficients = np.linalg.lstsq(np.column_stack([u[:, i] * u[:, j], u, np.ones(len(u))]), logs, rcond=1e-3)[0]
    half = np.zeros((logs.shape[1], u.shape[1], u.shape[1]))
    half[:, i, j] = coefficients[: len(i)].T
    return -half - half.swapaxes(1, 2)


def _pairs(n: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(n) if n <= MOST_CROSSED else np.diag_indices(n)


def _prior_share(draws: Draws, links: Links, u: np.ndarray) -> np.ndarray:
    """The part of the posterior's covariance that more people would not remove: the priors', and the items'."""
    log_prior, personal = links.log_prior(draws.values), [term.z for term in personal_terms(draws.bound)]
    share = _curvatures(u, (log_prior - log_prior.mean())[:, None])[0]
    for site in draws.bound.population.sites:
        if site.role == "z" and site.name not in personal:
            covariance = draws.values[site.name].reshape(len(u), -1).T @ u / len(u)
            share += covariance.T @ covariance
    return _clipped(share, 0, 1)


def _stretched_effects(draws: Draws, term: Term, likelihoods: UnitLikelihoods) -> np.ndarray:
    """The effects of a term with a bar, stretched by one factor for all its levels.

    The factor is the infinitesimal jackknife's: over a person's own trials for their effects, and over the units for
    any other grouping, such as items.
    """
    effects = draws.posterior[term.name].to_numpy().reshape(draws.values[term.z].shape)
    rows, logs, counts = likelihoods
    standard = ((effects - effects.mean(axis=0)) / (effects.std(axis=0) + 1e-300))[rows].reshape(
        len(rows), np.size(effects, 1), -1
    )
    halves = np.array_split(np.arange(len(rows)), 2)
    if term.name in [own.name for own in personal_terms(draws.bound)]:
        logs, which = draws.marginal(
            draws.bound.scores_taken("trial"), {name: x[rows] for name, x in draws.values.items()}
        )
        level, logs = np.asarray(term.level)[draws.bound.effects.group], (logs - logs.mean(axis=0))[:, which]
        n_trials = np.bincount(level)[:, None]
        moves = [np.einsum("dt,dtk->tk", logs[half], standard[half][:, level]) / len(half) for half in halves]
        moves = [x - (summing(level) @ x / n_trials)[level] for x in moves]
        from_data = summing(level) @ (moves[0] * moves[1]) * n_trials / np.maximum(n_trials - 1, 1)
    else:
        moves = [np.tensordot(logs[half], standard[half], (0, 0)) / len(half) for half in halves]
        moves = [x - np.average(x, axis=0, weights=counts) for x in moves]
        from_data = np.tensordot(counts, moves[0] * moves[1], 1)
    from_prior = (effects / draws.values[term.sd][:, None]).var(axis=0).reshape(from_data.shape).clip(max=1)
    factor, median = np.sqrt((from_data + from_prior).mean(axis=0).clip(min=1)), np.median(effects, axis=0)
    return median + (effects - median) * factor.reshape(effects.shape[2:])


def _clipped(matrix: np.ndarray, least: float, most: float) -> np.ndarray:
    """A symmetric matrix with its eigenvalues brought within bounds."""
    values, axes = np.linalg.eigh(matrix)
    return (axes * values.clip(least, most)) @ axes.T


def _square_root(matrix: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(matrix)
    return (axes * values.clip(min=0) ** 0.5) @ axes.T
