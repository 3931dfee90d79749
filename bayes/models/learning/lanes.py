"""Episodes laid side by side, so that one loop over the steps serves them all.

A *lane* holds some episodes one after another, and all lanes are about as long as the longest episode. A *position* in
a lane is a step, with one *slot* for each of its objects. An episode that is the start of another is held only once.
"""

import bisect
import itertools
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from bayes.core.arrays import Array, Ops, Theta
from bayes.core.numbering import distinct
from bayes.core.protocol import Tables
from bayes.core.responses import Beliefs
from bayes.limits import check_memory
from bayes.spaces.items import Items
from bayes.tables import each
from bayes.trials.trials import Trials


class Lanes(NamedTuple):
    """``item`` and ``label`` are (position, slot, lane), and the others (position, lane). Spare cells hold 0."""

    item: Array
    label: Array  # 1 for yes, −1 for no, and 0 without feedback
    goes_on: Array  # 0 where an episode starts, and otherwise 1
    skipped: Array  # the steps that are missing before this one
    ends_step: Array  # 0 where a step has more test trials than slots, and so goes on in the next position
    group: Array

    def outcome_group(self) -> np.ndarray:
        return np.broadcast_to(self.group[:, None], self.item.shape).ravel()


class SequenceBeliefs(Beliefs):
    """Beliefs with one outcome for each slot of the lanes."""

    @abstractmethod
    def log_odds(self, ops: Ops, theta: Theta) -> Array:
        """The log odds of yes, as (position, slot, lane)."""

    def belief(self, ops: Ops, theta: Theta) -> Array:
        return ops.sigmoid(self.log_odds(ops, theta).ravel())

    def log_belief(self, ops: Ops, theta: Theta, yes: bool) -> Array:
        odds = self.log_odds(ops, theta).ravel()
        return -ops.log_add(ops.xp.zeros_like(odds), -odds if yes else odds)

    def log_answers(self, ops: Ops, theta: Theta, in_logs: bool) -> tuple[Array, Array]:
        """The loop runs once, though the beliefs in yes and in no are both needed."""
        return Beliefs.log_answers(_Known(self.log_odds(ops, theta), self.group), ops, theta, in_logs)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Known(SequenceBeliefs):
    odds: Array
    group: Array

    def log_odds(self, ops: Ops, theta: Theta) -> Array:
        return self.odds


class SequenceTables(Tables):
    def __init__(self, trials: Trials, group: np.ndarray, beliefs: SequenceBeliefs, outcome: np.ndarray) -> None:
        super().__init__(trials, group)
        self._beliefs = beliefs, outcome

    def beliefs(self) -> tuple[Beliefs, np.ndarray]:
        return self._beliefs


def queries_of(items: Items, trials: Trials) -> np.ndarray:
    """Each row's item number."""
    if not trials.has_feedback:
        raise ValueError(
            "This model learns from feedback, and these trials have examples. Give it the columns step, query and "
            "feedback, and none named examples. Or use a GeneralizationModel."
        )
    return each(trials.answers, "query", items.lookup.find, int)


def labels_of(trials: Trials) -> np.ndarray:
    """Each row's feedback as 1 or −1, and 0 where there is none."""
    return np.nan_to_num(2 * trials.answers["feedback"].to_numpy(float) - 1)


def laid_out(trials: Trials, item: np.ndarray, group: np.ndarray) -> tuple[Lanes, np.ndarray]:
    """The lanes, and each row's outcome, which is its index among their flattened slots."""
    label = labels_of(trials)
    rows = pd.DataFrame({"episode": trials.episode[trials.row_trial], "step": trials.answers["step"].to_numpy()})
    rows = rows.assign(told=label != 0, item=item, label=label, group=group[trials.row_trial]).astype(np.int64)
    rows = rows.sort_values(["episode", "step", "told", "item", "label"])
    # The slots are filled from a step's last row back, so that all its feedback lies in its last position.
    steps = rows.groupby(["episode", "step"])
    width = max(1, int(steps["told"].sum().max()))
    to_come, slot = np.divmod(steps.cumcount(ascending=False).to_numpy(), width)
    first, position = distinct(steps.ngroup().to_numpy(), -to_come)
    check_memory(3 * len(first) * width, "The episodes' tables", "Give fewer objects feedback at any one step.")
    slots = np.zeros((len(first), 2, width), np.int64)
    slots[position, :, slot] = rows[["item", "label"]]
    episode, step, own = rows[["episode", "step", "group"]].to_numpy()[first].T
    goes_on = np.diff(episode, prepend=-1) == 0
    skipped = goes_on * (np.diff(step, prepend=0) - 1).clip(min=0)
    table = np.column_stack([slots.reshape(len(first), -1), goes_on, skipped, to_come[first] == 0, own])

    starts = np.flatnonzero(~goes_on)
    lane, offset = _packed(np.split(table, starts[1:]))[episode].T
    offset = offset + np.arange(len(table)) - starts[episode]
    spare = 1 << max(0, int(lane.max()).bit_length() - 4)  # Studies of about one size share a shape, and compile once.
    grid = np.zeros((offset.max() + 1, table.shape[1], (lane.max() // spare + 1) * spare), np.int64)
    grid[offset, :, lane] = table
    outcome = np.empty(len(rows), int)
    outcome[rows.index] = (offset[position] * width + slot) * grid.shape[2] + lane[position]
    by_position = (grid[:, at].astype(float) for at in (-4, -3, -2))
    return Lanes(grid[:, :width], grid[:, width:-4].astype(float), *by_position, grid[:, -1]), outcome  # type: ignore[call-arg]


def _packed(episodes: list[np.ndarray]) -> np.ndarray:
    """Each episode's lane and first position. The longest go first, each into the fullest lane that has room."""
    keys = [one.tobytes() for one in episodes]
    order, host = sorted(range(len(keys)), key=keys.__getitem__, reverse=True), np.arange(len(keys))
    for longer, own in itertools.pairwise(order):
        host[own] = host[longer] if keys[longer].startswith(keys[own]) else own
    places, length = np.zeros((len(keys), 2), int), max(map(len, episodes))
    room: list[tuple[int, int]] = []  # Each lane's free positions and its number, in order.
    for own in sorted(np.unique(host), key=lambda own: -len(episodes[own])):
        at = bisect.bisect(room, (len(episodes[own]), -1))
        free, lane = room.pop(at) if at < len(room) else (length, len(room))
        places[own] = lane, length - free
        bisect.insort(room, (free - len(episodes[own]), lane))
    return places[host]
