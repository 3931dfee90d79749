"""Giving a planned design its conditions, between people or within them, and its participants."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes.core import simulation
from bayes.core.bound import BoundModel
from bayes.core.simulation import is_between, is_measure, person_of
from bayes.inference.intervals.units import FEWEST
from bayes.limits import check_rows
from bayes.messages import listed, suggest
from bayes.tables import as_text, fold
from bayes.trials.trials import Trials, columns_named

Conditions = str | Sequence[str] | Mapping[str, Sequence[Any] | None] | None
Levels = dict[str, Sequence[Any] | None]  # None stands for the levels of the design, or else of the pilot.


@dataclass(frozen=True)
class Allocation:
    """``lists`` has one participant for each list of trials that a person can get, with the ``conditions``' columns.

    ``aliases`` are the other names under which the pilot's formulas group by participant.
    """

    lists: Trials
    conditions: list[str]
    aliases: list[str]

    @property
    def n_groups(self) -> int:
        """How many groups the conditions divide people into."""
        return max(1, len(np.unique(simulation.between_groups(self.lists, self.conditions), axis=0)))

    def of_size(self, n: int) -> Trials:
        if n < (least := max(FEWEST, self.n_groups)):
            raise ValueError(
                f"participants is {n}. Give {least} or more, since each group needs someone, and fewer than {FEWEST} "
                "people cannot show how much people differ."
            )
        design = simulation.with_participants(self.lists, n, self.conditions)
        aliases = dict.fromkeys(self.aliases, design.answers["participant"].to_numpy())
        return Trials(design.answers.assign(**aliases), design.row_trial, design.ratings)

    def __str__(self) -> str:
        lengths = np.bincount(person_of(self.lists))
        count = f"{lengths.mean():.3g}" if np.ptp(lengths) else f"{lengths[0]:,}"
        sentences = [
            f"Each participant answers {count} trial{'s' * (count != '1')}{' on average' * bool(np.ptp(lengths))}."
        ]
        for name in self.conditions:
            column = self.lists.answers[name]
            if not is_between(self.lists, name):
                sentences.append(f"The column {name} varies within people.")
            elif is_measure(column):
                sentences.append(f"The column {name} varies between people, from {column.min():g} to {column.max():g}.")
            else:
                sentences.append(
                    f"The column {name} varies between people, in {column.nunique()} groups of equal size."
                )
        return " ".join(sentences)


def allocated(
    design: Trials, needed: Collection[str], between: Conditions, within: Conditions, pilot: BoundModel | None
) -> Allocation:
    """The design with every condition that is ``needed``. One that it lacks varies as it did in the pilot."""
    apart, together = _levels(between, "between"), _levels(within, "within")
    if both := [name for name in apart if name in together]:
        raise ValueError(f"{listed(both)} is both between and within. Keep one.")
    if unused := [name for name in (*apart, *together) if fold(name) not in map(fold, needed)]:
        raise ValueError(
            f"No effect depends on {listed(unused)}. {suggest(unused[0], needed) if needed else ''}".strip()
        )
    source = pilot.trials if pilot else None
    for name in sorted(needed):
        if fold(name) not in map(fold, [*design.answers, *apart, *together]):
            (apart if _was_between(name, source) else together)[name] = None

    # Counts without participants sum over people, each of whom answers once.
    dropped = ["response", *["n_answers"] * ("participant" not in design.answers)]
    lists = Trials(design.answers.drop(columns=dropped, errors="ignore"), design.row_trial, design.ratings)
    for conditions, new_people in ((together, False), (apart, True)):
        borrowed = [name for name, levels in conditions.items() if levels is None and not _column(lists, name)]
        for name, levels in conditions.items():
            if levels is not None:
                lists = _crossed(lists, _typed(_column(lists, name) or name, levels, source), new_people)
            elif name not in borrowed:
                lists = _rearranged(lists, _column(lists, name), new_people)
        if borrowed:
            lists = _crossed(lists, _as_in_pilot(borrowed, source), new_people)
    return Allocation(lists, columns_named(lists, sorted(needed)), _aliases(pilot) if pilot else [])


def _levels(conditions: Conditions, argument: str) -> Levels:
    if not isinstance(conditions, Mapping):
        return dict.fromkeys([conditions] if isinstance(conditions, str) else conditions or ())
    for name, levels in conditions.items():
        if levels is not None and (np.ndim(levels) != 1 or not 2 <= len(levels) == len(set(levels))):
            raise ValueError(f"{argument} gives {name} the levels {levels!r}. Give a list of two or more that differ.")
    return dict(conditions)


def _column(trials: Trials | None, name: str) -> str:
    """The column's own spelling, or an empty text if there is no such column."""
    return columns_named(trials, name)[0] if trials and fold(name) in map(fold, trials.answers) else ""


def _was_between(name: str, pilot: Trials | None) -> bool:
    """Whether a condition lay between people in the pilot. One that the pilot cannot lend to a design is refused."""
    if pilot and "participant" in pilot.table and (column := _column(pilot, name)) in pilot.table:
        if is_between(pilot, column):
            return True
        levels, shown = pilot.table[column], "episode" if pilot.has_feedback else "examples"
        if not is_measure(levels) and levels.groupby(pilot.table[shown]).nunique().max() > 1:
            return False
        raise ValueError(
            f"The design has no column {name!r}, which in the pilot goes with the trial. Add it to the design."
        )
    raise _no_levels(name)


def _no_levels(name: str) -> ValueError:
    return ValueError(
        f"The design has no column {name!r}, on which an effect depends. Add it, or give its levels: "
        f"between={{{name!r}: ['a', 'b']}} (--between {name}=a,b) for groups of people, or within= (--within) to "
        "show everyone each trial under each level."
    )


def _typed(name: str, levels: Sequence[Any], pilot: Trials | None) -> pd.DataFrame:
    """Levels that a user states, as the pilot's column holds them. Otherwise the first word is the reference level."""
    column = pd.Series(list(levels))
    if pilot and (own := _column(pilot, name)) and not pd.api.types.is_numeric_dtype(pilot.answers[own]):
        known = pilot.answers[own].drop_duplicates()
        place = pd.Index(known.map(as_text).tolist()).get_indexer(column.map(as_text))
        column = known.iloc[place] if (place >= 0).all() else column.map(as_text)
    elif not pd.api.types.is_numeric_dtype(column):
        column = column.astype(pd.CategoricalDtype(list(levels), ordered=True))
    return pd.DataFrame({name: column.array})


def _as_in_pilot(names: list[str], pilot: Trials | None) -> pd.DataFrame:
    """The combinations of levels in the pilot. Those of a measure, such as age, recur as often as its people's do."""
    if lacking := [name for name in names if not pilot or _column(pilot, name) not in pilot.table]:
        raise _no_levels(lacking[0])
    assert pilot is not None
    table = pilot.table[columns_named(pilot, names)]
    measured = any(is_measure(column) for _, column in table.items())
    return table[~table.assign(**{"": person_of(pilot) * measured}).duplicated()]


def _rearranged(lists: Trials, column: str, new_people: bool) -> Trials:
    """Move one of the design's own conditions to lie between people, or within them."""
    if column not in lists.table:
        raise ValueError(f"{column} varies within a trial, so it cannot be a condition. Give each level its own trial.")
    if new_people:
        person = pd.factorize(pd.MultiIndex.from_arrays([person_of(lists), lists.table[column]]))[0]
        return Trials(lists.answers.assign(participant=person[lists.row_trial]), lists.row_trial, lists.ratings)
    return _crossed(lists, lists.table[[column]].drop_duplicates(), False) if is_between(lists, column) else lists


def _crossed(lists: Trials, levels: pd.DataFrame, new_people: bool) -> Trials:
    """Every trial once for each row of ``levels``, for the same person or for a new one."""
    check_rows(len(levels) * len(lists.answers), "The design with its conditions")
    copy, row = np.divmod(np.arange(len(levels) * len(lists.answers)), len(lists.answers))
    trial, person = lists.row_trial[row], person_of(lists)
    columns = {str(name): column.array.take(copy) for name, column in levels.items()}
    answers = lists.answers.iloc[row].assign(**columns, participant=person[trial] + new_people * copy * len(person))
    if lists.has_feedback and not new_people:  # A concept that is met again under another level is learnt anew.
        names = levels.map(as_text).agg(", ".join, axis=1).to_numpy()[copy]
        answers["episode"] = answers["episode"].map(as_text).to_numpy(object) + " (" + names + ")"
    return Trials(answers, trial + copy * len(lists), lists.ratings)


def _aliases(pilot: BoundModel) -> list[str]:
    table, person = pilot.effects.table, pilot.trials.person
    groupings = [name for name in table if name not in pilot.effects.conditions and "participant" in pilot.trials.table]
    return [name for name in groupings if np.array_equal(pd.factorize(table[name])[0], person)]
