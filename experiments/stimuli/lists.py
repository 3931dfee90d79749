"""What each person is given: a list of trials with no concept twice, and attention checks."""

from collections import deque
from collections.abc import Mapping
from itertools import count

import numpy as np

MIN_LISTS = 100
N_TARGETS, N_CHECK_QUERIES = 3, 20


def deal(trials: Mapping[str, tuple[str, str]], length: int, rng: np.random.Generator) -> list[list[str]]:
    """Deal trials, each with its (level, concept), into lists of one length, until every trial is in some list.

    The levels take turns, and within a level the trial that has waited longest goes first. So a list is as even
    across levels as their concepts allow. It is shorter than ``length`` where there are fewer concepts than that.
    """
    queues: dict[str, deque[str]] = {}
    for trial in rng.permutation(list(trials)).tolist():
        queues.setdefault(trials[trial][0], deque()).append(trial)
    waiting = set(trials)
    lists: list[list[str]] = []
    for number in count():
        if not waiting and number >= MIN_LISTS:
            break
        turns = deque(queues.values())
        turns.rotate(number)
        chosen: dict[str, str] = {}
        while turns and len(chosen) < length:
            queue = turns.popleft()
            if fresh := next((trial for trial in queue if trials[trial][1] not in chosen), None):
                chosen[trials[fresh][1]] = fresh
                queue.remove(fresh)
                queue.append(fresh)
                turns.append(queue)
        waiting -= set(chosen.values())
        lists.append(sorted(chosen.values()))
    return lists


def attention_check(labels: Mapping[str, str], rng: np.random.Generator) -> dict[str, list[str]]:
    """A few photos to find again, among photos of other classes, so that no look-alike makes it unfair."""
    photos = rng.permutation(list(labels)).tolist()
    by_class = {labels[photo]: photo for photo in photos}
    n_targets = max(1, min(N_TARGETS, len(by_class) // 2))
    targets = dict(list(by_class.items())[:n_targets])
    others = [photo for photo in photos if labels[photo] not in targets][: N_CHECK_QUERIES - n_targets]
    return {"examples": sorted(targets.values()), "queries": sorted([*targets.values(), *others])}
