"""What to hold a model's score against: other people's answers, and the most that any model could score."""

import numpy as np
from scipy import sparse, special

from bayes.core.bound import BoundModel
from bayes.core.families import Choice, Points, Slider
from bayes.core.numbering import distinct, distinct_rows
from bayes.inference.levels import Levels
from bayes.trials.reader import example_sets

REPEATS = 20  # How often a typical trial must recur for its own stimuli to serve, rather than their levels.


def others(bound: BoundModel, levels: Levels, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's score, and each row's mean response, when an answer is predicted by the other folds' in its cell.

    Half an answer is added to each possible response. Continuous ratings have no such score.
    """
    trials = bound.trials
    own = distinct(levels.cell, fold[trials.row_trial])[1]

    def rest(values: np.ndarray) -> np.ndarray:
        return np.bincount(levels.cell, values)[levels.cell] - np.bincount(own, values)[own]

    n, tallies = rest(trials.counts), _tallies(bound)
    mean = np.where(n > 0, rest(bound.responses) / np.maximum(n, 1), 0.5)
    if not tallies:
        return np.full(len(fold), np.nan), mean
    if isinstance(bound.spec.family, Choice):
        chance = (rest(bound.responses) + 0.5) / (n + 1)
        chance /= np.bincount(trials.row_trial, chance)[trials.row_trial]
        return np.bincount(trials.row_trial, bound.responses * np.log(chance)), mean
    score = sum(tally * np.log((rest(tally) + 0.5) / (n + 0.5 * len(tallies))) for tally in tallies)
    return np.bincount(trials.row_trial, score), mean


def ceiling(bound: BoundModel, conditions: list[str]) -> tuple[np.ndarray, str]:
    """Each trial's log frequency: how often its whole pattern of responses occurs among the trials like it.

    Those frequencies are the maximum likelihood estimate, so no one distribution scores these trials higher, and
    their expected score is at least the true model's. Trials are alike if they share ``conditions`` and their stimuli,
    or where stimuli seldom recur, their levels. Returns which of the two it was.
    """
    trials, tallies = bound.trials, _tallies(bound)
    if not tallies:
        return np.full(len(trials), np.nan), ""
    answers, trial = trials.answers, trials.row_trial
    shared = [answers[name].factorize(use_na_sentinel=False)[0] for name in conditions]

    def patterns(cell: np.ndarray, values: list[np.ndarray]) -> sparse.csr_array:
        """(trial, value and cell)."""
        return sparse.hstack([sparse.csr_array((x, (trial, cell))) for x in values]).tocsr()

    cell, alike_in = distinct(example_sets(answers), answers["query"].factorize()[0], *shared)[1], "stimuli"
    kind = distinct_rows(patterns(cell, [trials.counts]))[1]
    if np.median(np.bincount(kind)[kind]) < REPEATS and {"example_level", "query_level"} <= {*answers}:
        cell, alike_in = distinct(Levels(trials, None).cell, *shared)[1], "levels"
        kind = distinct_rows(patterns(cell, [trials.counts]))[1]
    if (trials.counts != 1).any():  # Counts have lost which answers went together, so they are taken as independent.
        total = np.maximum(np.bincount(cell, trials.counts), 1)
        tallies = tallies[1:] if isinstance(bound.spec.family, Choice) else tallies
        return np.bincount(
            trial, sum(special.xlogy(x, (np.bincount(cell, x) / total)[cell]) for x in tallies)
        ), alike_in
    pattern, asked = patterns(cell, tallies), patterns(cell, [trials.counts])
    same = distinct_rows(pattern)[1]
    # A pattern says how many queries of a cell got each response, and each way to choose them is as likely.
    for matrix in (pattern, asked):
        matrix.data = special.gammaln(matrix.data + 1)
    orders = asked.sum(axis=1) - pattern.sum(axis=1)
    return np.log(np.bincount(same)[same] / np.bincount(kind)[kind]) - orders, alike_in


def _tallies(bound: BoundModel) -> list[np.ndarray]:
    """For each possible response, how many of each row's answers it was."""
    family, responses = bound.spec.family, bound.responses
    if isinstance(family, Slider):
        return []
    if isinstance(family, Points):
        return [(responses == point / family.steps).astype(float) for point in range(family.steps + 1)]
    return [bound.trials.counts - responses, responses]
