"""The units that robust intervals take as independent, and what a fit says about its intervals."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayes.core.bound import BoundModel
from bayes.core.families import Choice, Mean
from bayes.core.numbering import summing
from bayes.trials.reader import example_sets

FEWEST = 5  # Fewer units cannot show how much units differ.
MOST_ROWS = 100_000  # A score for each row and draw would then take gigabytes, so rows give way to whole trials.
PLURALS = {name: f"{name}s" for name in ("participant", "episode", "trial", "row")}
PLURALS["set of examples"] = "sets of examples"


class Units(NamedTuple):
    """``taken`` is (unit, score): how often each unit takes each of the likelihood's scores."""

    name: str
    taken: sparse.csr_array


def independent_units(bound: BoundModel) -> Units | None:
    """Participants, if the data name enough of them, and otherwise the largest unit of which there are enough."""
    trials, family = bound.trials, bound.spec.family
    candidates = []
    if isinstance(family, Mean):
        candidates.append(Units("set of examples", summing(example_sets(trials.table)) @ bound.scores_taken("trial")))
    elif "participant" in trials.table:
        candidates.append(Units("participant", bound.scores_taken("participant")))
    if not bound.spec.by_class:  # With classes, only a whole person has a likelihood.
        if trials.has_feedback:
            candidates.append(Units("episode", summing(trials.episode) @ bound.scores_taken("trial")))
        by_row = isinstance(family, Mean) or ((trials.counts > 1).any() and not isinstance(family, Choice))
        if not by_row or len(trials.row_trial) > MOST_ROWS:
            candidates.append(Units("trial", bound.scores_taken("trial")))
        if by_row:
            candidates.append(Units("row", bound.scores_taken("answer")))
    answered = (Units(name, taken[np.flatnonzero(taken.sum(axis=1))]) for name, taken in candidates)
    return next((units for units in answered if units.taken.shape[0] >= FEWEST), None)


def lack_people(info: Mapping[str, Any]) -> bool:
    """Whether a fit with this record was to have robust intervals, and had no participants to base them on."""
    return info["intervals"] == "robust" and info["unit"] != "participant"


def describe_intervals(info: Mapping[str, Any], named: bool, likely_column: str | None) -> str:
    """What a fit's intervals allow for. ``named`` is whether the data say who answered."""
    if info["intervals"] == "model":
        return (
            "The intervals are the model's own. They hold only if the model is true, and are too narrow where people "
            "differ, or answers go together, in ways that it lacks. A new fit gives robust ones by default."
        )
    if not lack_people(info):
        return (
            f"The intervals are robust, with the {info['n_units']:,} participants as the units: they allow for people "
            "who differ and for answers that go together."
        )
    if not named:
        cause, mend = "The data do not say who answered", "Fit each person's answers, with a participant column."
    else:
        cause, mend = f"The data hold the answers of fewer than {FEWEST} participants", "Add participants."
    if likely_column:
        mend = (
            f"If the column {likely_column!r} says who answered, read the trials with columns={{{likely_column!r}: "
            f"'participant'}}, or --column '{likely_column}=participant'."
        )
    basis = (
        f"They take the {info['n_units']:,} {PLURALS[info['unit']]} as independent"
        if info["unit"]
        else "With so few trials they are the model's own"
    )
    return (
        f"{cause}, so the intervals cannot allow for people who differ, and may be far too narrow. {basis}. "
        f"An effect cannot be tested, and gets no interval. {mend}"
    )
