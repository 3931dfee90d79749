"""The ceiling: the highest log score that a model can expect on some trials."""

import numpy as np
from scipy import sparse, special

from bayes.core.bound import BoundModel
from bayes.core.families import Choice, Points, Slider
from bayes.core.numbering import distinct, distinct_rows
from bayes.inference.levels import Levels
from bayes.trials.reader import example_sets

REPEATS = 20  # If a typical trial recurs less often than this, trials are matched by level and not by stimulus.


def ceiling(bound: BoundModel, conditions: list[str]) -> tuple[np.ndarray, str]:
    """Score each trial by how often its whole pattern of responses occurs among the trials like it.

    Those frequencies are the maximum likelihood estimate, so no single distribution scores these trials higher, and
    their expected score is at least the true model's. Trials are alike if they share ``conditions`` and their stimuli,
    or their levels where stimuli seldom recur.

    Returns the log scores, and ``"stimuli"`` or ``"levels"``. Continuous ratings have no ceiling, and get NaN. So do
    single people who learn from feedback, since each has a history of their own.
    """
    trials, tallies = bound.trials, _tallies(bound)
    if not tallies or (trials.has_feedback and ("participant" in trials.answers or trials.counts.max() == 1)):
        return np.full(len(trials), np.nan), ""
    answers, trial = trials.answers, trials.row_trial
    shared = [answers[name].factorize(use_na_sentinel=False)[0] for name in conditions]

    def patterns(cell: np.ndarray, values: list[np.ndarray]) -> sparse.csr_array:
        """One row per trial, and one column for each of the values in each cell."""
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
