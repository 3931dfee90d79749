"""Differences in the population's mean response between the levels of a condition."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy import sparse, stats

from bayes.core.arrays import JAX, Array, Theta, double_precision
from bayes.core.bound import BoundModel
from bayes.core.classes import SHARE
from bayes.core.numbering import summing
from bayes.core.population import Population
from bayes.inference import diagnostics, estimates, questions
from bayes.inference.draws import Draws
from bayes.inference.intervals.units import lack_people
from bayes.inference.levels import Levels, from_unit
from bayes.messages import listed
from bayes.tables import as_text
from bayes.trials.design import Question
from bayes.trials.trials import Trials, columns_named

NEW_PEOPLE = 64  # per draw, where the model has effects by participant
MOST_DRAWS = 1000  # where it does


def contrast(
    draws: Draws,
    reported: Draws,
    condition: str,
    question: Question | None,
    others: Mapping[str, Any],
    levels: Sequence[Any] | None,
    prob: float,
) -> pd.DataFrame:
    """See `Fit.contrast`. Without a question, it is for the cells of the fitted trials.

    The estimates are means over ``draws``, and the intervals are those of the ``reported`` draws.
    """
    bound = draws.bound
    condition, levels = _levels(bound, condition, levels)
    if any(name.casefold() == condition.casefold() for name in others):
        raise ValueError(f"{condition} is what is contrasted, so leave it out of conditions. To choose, give levels=.")
    if question is None:
        design, cells = bound.trials, Levels(bound.trials, None)
        order = cells.table({}, bound.spec.family)["cell"]
        index, weights = order.index, (cells.mean @ sparse.diags_array(design.counts))[order.to_numpy()]
    else:
        design = question.as_episode() if bound.trials.has_feedback else question.as_trials()
        index = pd.Index(question.queries, name="query")
        weights = sparse.eye_array(len(design.answers), format="csr")[-len(index) :]
    means: dict[str, np.ndarray] = {}
    for level in levels:
        given = {**others, condition: level}
        if bound.spec.learner.reads_conditions:  # The beliefs themselves may depend on the conditions.
            predict = _predictor(bound, Trials(design.answers.assign(**given), design.row_trial), weights)
        elif not means:
            predict = _predictor(bound, design, weights)
        both = [sum(share[:, None] * predict(theta) for share, theta in _people(x, given)) for x in (draws, reported)]
        means[as_text(level)] = from_unit(np.array(both), bound.spec.family)
    pairs = [*itertools.combinations(means, 2)][: len(means) - 1 if len(means) > estimates.MOST_LEVELS else None]
    tables = {f"{to} minus {start}": _difference(means[start], means[to], prob).set_axis(index) for start, to in pairs}
    table = pd.concat(tables, names=["contrast"])
    return table.assign(lower=np.nan, upper=np.nan) if lack_people(reported.info) else table


def _levels(bound: BoundModel, condition: str, levels: Sequence[Any] | None) -> tuple[str, list[Any]]:
    """The condition as the model spells it, and the levels to contrast."""
    known = {name: bound.effects.table[name] for name in sorted(bound.effects.conditions)}
    [column] = columns_named(bound.trials, condition)
    name = next((name for name in known if columns_named(bound.trials, name) == [column]), column)
    if name not in known and name not in bound.spec.learner.columns_read(bound.trials):
        raise ValueError(
            f"Nothing in this model depends on {name}, so it predicts no difference. Fit an effect of {name} first. "
            f"It has effects of: {listed(known) or 'nothing'}."
        )
    if levels is None:
        values = known.get(name, bound.trials.answers[column])
        levels = [one[name] for one in estimates.conditions_in(values.to_frame(name))]
    if isinstance(levels, str) or len({as_text(level) for level in levels}) < 2:
        raise ValueError(f"A contrast needs two or more levels of {name}. Give a list of them in levels=.")
    return name, list(levels)


def _predictor(bound: BoundModel, design: Trials, weights: sparse.csr_array) -> Callable[[Theta], np.ndarray]:
    """From one value of theta per draw to (draw, cell). ``weights`` is (cell, row of the design)."""
    alike = BoundModel(bound.model, design, responses=None, group=np.zeros(len(design), int))
    beliefs, outcome = alike.tables.beliefs()
    by_outcome = weights @ summing(outcome, len(beliefs.group)).T

    def predict(theta: Theta) -> np.ndarray:
        p = np.concatenate([(by_outcome @ batch.T).T for batch in questions.by_draw(beliefs, theta)])
        if np.isnan(p).any():
            raise ValueError(f"On this trial {bound.spec.learner.undefined}")
        return p

    return predict


def _people(draws: Draws, conditions: Mapping[str, Any]) -> Iterator[tuple[np.ndarray, Theta]]:
    """The population in some conditions: each person's weight and parameters, with one value per draw.

    Classes are weighed by their shares. Effects by participant, or by any other grouping, are integrated over by
    randomized quasi-Monte Carlo (Cranley & Patterson 1976), with the same new people whatever the conditions.
    """
    bound = draws.bound
    if bound.spec.learner.reads_conditions:  # The trials' other columns are for the learner alone.
        for_learner = bound.trials.answers.columns.difference(bound.effects.table.columns)
        conditions = {name: x for name, x in conditions.items() if name not in for_learner}
    terms = bound.effects.at(conditions, None)
    new = [term for term in terms if term.level_dim and term.level[0] < 0]
    values = draws.thinned(MOST_DRAWS if new else len(draws))
    n_draws, n_people = len(next(iter(values.values()))), NEW_PEOPLE if new else 1
    if new:
        rng, widths = np.random.default_rng(draws.info["seed"]), [term.columns.shape[1] for term in new]
        points = stats.qmc.Sobol(sum(widths), scramble=False).random(n_people)
        z = stats.norm.ppf((points + rng.random((n_draws, 1, sum(widths)))) % 1)
        for term, own in zip(new, np.split(z, np.cumsum(widths)[:-1], axis=2), strict=True):
            values[term.z] = own.reshape(n_draws, n_people, *values[term.z].shape[2:])
    names = [term.name for term in new]
    terms = tuple(replace(term, level=np.arange(n_people)) if term.name in names else term for term in terms)
    population = replace(bound.population, terms=terms)
    with double_precision():
        theta = jax.device_get(_theta(population, values))
    shares = theta.pop(SHARE, np.full((n_draws, n_people), 1 / n_people))
    theta = {name: np.broadcast_to(x.reshape(n_draws, -1), shares.shape) for name, x in theta.items()}
    for at in range(shares.shape[1]):
        yield shares[:, at], {name: x[:, at] for name, x in theta.items()}


@jax.jit
def _theta(population: Population, values: dict[str, Array]) -> Theta:
    return jax.vmap(partial(population.theta, JAX))(values)


def _difference(start: np.ndarray, end: np.ndarray, prob: float) -> pd.DataFrame:
    """From two arrays of (the model's own or the reported, draw, cell)."""
    own, reported = end - start
    lower, upper = diagnostics.interval(reported, prob)
    columns = {"difference": own.mean(axis=0), "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"from": start[0].mean(axis=0), "to": end[0].mean(axis=0)})
