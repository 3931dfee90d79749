"""Precision and recall of scores against answers. A score stands for `answers` answers, of which `yeses` are yes."""

import numpy as np
import pandas as pd

# Scores this close, relative to their size, differ by rounding alone.
_TIE = 1e-10


def precision_recall(scores: np.ndarray, yeses: np.ndarray, answers: np.ndarray) -> pd.DataFrame:
    """One row for each distinct score as the threshold, from the highest down: ``precision`` and ``recall``."""
    rank = _ranks(scores)
    hits, chosen = np.bincount(rank, yeses).cumsum(), np.bincount(rank, answers).cumsum()
    return pd.DataFrame({"precision": hits[chosen > 0] / chosen[chosen > 0], "recall": hits[chosen > 0] / hits[-1]})


def average_precision(scores: np.ndarray, yeses: np.ndarray, answers: np.ndarray) -> float:
    """The area under the steps of `precision_recall`, without interpolation."""
    curve = precision_recall(scores, yeses, answers)
    return float(np.diff(curve["recall"], prepend=0) @ curve["precision"])


def break_even(scores: np.ndarray, yeses: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Binarise where precision equals recall, which is where there are as many predicted yeses as real ones.

    Scores that tie at that threshold share what is left, so each gets a value between 0 and 1.
    """
    rank = _ranks(scores)
    tied = np.bincount(rank, answers)
    left = yeses.sum() - (tied.cumsum() - tied)
    return np.clip(left / np.maximum(tied, 1), 0, 1)[rank]


def break_even_f1(scores: np.ndarray, yeses: np.ndarray, answers: np.ndarray) -> float:
    """Precision, recall and F1 at the point where they are equal."""
    return float(break_even(scores, yeses, answers) @ yeses / yeses.sum())


def one_against_others(
    cell: np.ndarray, person: np.ndarray | None, yeses: np.ndarray, answers: np.ndarray
) -> dict[str, float] | None:
    """Score each person's answer against other people's to the same examples and query.

    Jia et al. draw one person a trial at random. This is the expectation over all draws. Without persons, every
    answer counts as another's. None where no question was put to two people, or nobody said yes to one.
    """
    all_yeses, all_answers = np.bincount(cell, yeses)[cell], np.bincount(cell, answers)[cell]
    if person is None:
        own = np.ones(len(cell))
        others_if_yes, others_if_no = all_yeses - 1, all_yeses
    else:
        pair = pd.factorize(cell * (person.max() + 1) + person)[0]
        own = np.bincount(pair, answers)[pair]
        others_if_yes = others_if_no = all_yeses - np.bincount(pair, yeses)[pair]
    shared = all_answers > own
    n_others = (all_answers - own)[shared]
    hits = (yeses * others_if_yes)[shared] @ (1 / n_others)
    misses = ((answers - yeses) * others_if_no)[shared] @ (1 / n_others)
    if not (said_yes := yeses[shared].sum()):
        return None
    return {"precision": hits / said_yes, "recall": hits / (hits + misses), "f1": 2 * hits / (said_yes + hits + misses)}


def _ranks(scores: np.ndarray) -> np.ndarray:
    """0 for the highest score, and one number for all that tie."""
    distinct, inverse = np.unique(-np.asarray(scores, float), return_inverse=True)
    return np.r_[0, np.cumsum(np.diff(distinct) > _TIE * np.abs(distinct[1:]))][inverse]
