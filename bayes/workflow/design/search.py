"""The search for the set of trials with the highest gain: add the best in turn, then exchange each (Fedorov 1972)."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayes.workflow.design.gain import Studies

SHORTLIST = 4  # candidates whose queries are chosen one by one, for each place in the set
ROUNDS = 4  # in which a trial's queries are chosen
SETTLED = 0.85  # of the most that can be gained


class Offer(NamedTuple):
    """A trial can be made of any ``take`` of these blocks. A candidate gives at most one trial."""

    candidate: int
    blocks: tuple[int, ...]
    take: int


def offers_of(
    rows: Sequence[np.ndarray], queries: int | None, ways: int | None, rng: np.random.Generator
) -> tuple[list[Offer], list[np.ndarray]]:
    """The offers, and their blocks, for candidates with these rows.

    Where a trial's answers go together, its queries cannot be scored one by one. Each candidate then offers up to
    ``ways`` sets of queries, each as one block. Its first rows are always one of them.
    """
    offers: list[Offer] = []
    blocks: list[np.ndarray] = []
    for candidate, own in enumerate(rows):
        take = min(queries or len(own), len(own))
        if ways is None:
            offers.append(Offer(candidate, tuple(range(len(blocks), len(blocks) + len(own))), take))
            blocks += list(own[:, None])
            continue
        if math.comb(len(own), take) <= ways:
            subsets = list(itertools.combinations(own, take))
        else:
            subsets = [tuple(own[:take]), *(tuple(rng.choice(own, take, replace=False)) for _ in range(ways - 1))]
        offers += [Offer(candidate, (len(blocks) + at,), 1) for at in range(len(subsets))]
        blocks += map(np.array, subsets)
    return offers, blocks


def search(studies: Studies, offers: Sequence[Offer], n: int, advance: Callable[[], None]) -> list[Offer]:
    """Choose ``n`` trials, each as an offer whose blocks are all taken.

    Once the trials so far settle the question, every further one would look equally useless. The search then goes on
    for half as many participants.
    """
    chosen: list[Offer] = []
    sizes = list(studies.sizes)
    for place in [*range(n), *range(n if n > 1 else 0)]:
        while len(sizes) > 1 and gain_of(studies, chosen, sizes[-1]).mean() > SETTLED * studies.most:
            sizes.pop()
        others, present = chosen[:place] + chosen[place + 1 :], chosen[place : place + 1]
        chosen[place : place + 1] = [_best(studies, offers, others, present, sizes[-1])]
        advance()
    return chosen


def gain_of(studies: Studies, trials: Sequence[Offer], size: int) -> np.ndarray:
    """Each study's gain from these trials, with so many participants."""
    return studies.gains([block for trial in trials for block in trial.blocks], size)


def gains_so_far(studies: Studies, trials: Sequence[Offer], size: int) -> np.ndarray:
    """(trial, study): the gain from each trial together with all before it.

    A further trial cannot lower the true gain, though it can loosen the lower bound. The earlier bound then stands.
    """
    gains: list[np.ndarray] = []
    for count in range(1, len(trials) + 1):
        gains.append(max([gain_of(studies, trials[:count], size), *gains[-1:]], key=lambda x: float(np.mean(x))))
    return np.array(gains)


def at_random(offers: Sequence[Offer], n: int, rng: np.random.Generator) -> list[Offer]:
    """Trials from ``n`` random candidates, with random queries."""
    by_candidate = {offers[at].candidate: offers[at] for at in rng.permutation(len(offers))}
    picked = (by_candidate[candidate] for candidate in rng.choice(list(by_candidate), n, replace=False))
    return [one._replace(blocks=tuple(rng.choice(one.blocks, one.take, replace=False))) for one in picked]


def _best(studies: Studies, offers: Sequence[Offer], others: list[Offer], present: list[Offer], size: int) -> Offer:
    """The trial that adds most to the others. Offers are first ranked by the gain from all of their blocks at once."""
    so_far = studies.log_likelihood([block for trial in others for block in trial.blocks], size)

    def merit(blocks: Sequence[int]) -> float:
        return studies.merit(so_far, blocks, size)

    def narrowed(offer: Offer) -> Offer:
        taken = list(offer.blocks) if offer.take == len(offer.blocks) else []
        while lacking := offer.take - len(taken):
            ranked = sorted((x for x in offer.blocks if x not in taken), key=lambda block: -merit([*taken, block]))
            taken += ranked[: min(lacking, math.ceil(offer.take / ROUNDS))]
        return offer._replace(blocks=tuple(sorted(taken)))

    used = {trial.candidate for trial in others}
    free = sorted((offer for offer in offers if offer.candidate not in used), key=lambda offer: -merit(offer.blocks))
    return max([*present, *map(narrowed, free[:SHORTLIST])], key=lambda trial: merit(trial.blocks))
