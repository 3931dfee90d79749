"""The rules of the number game: Tenenbaum's (1999), and a richer set after Bigelow and Piantadosi (2016)."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayes.spaces.combining import sets_as_rows

OF_AN_INTERVAL = {"family": "interval", "scaled": 0, "shifted": 0, "ranged": 0, "operations": 0}
SCALES, SHIFTS = (1, 2, 3), (0, 1, -1, 2, -2)
FEWEST = 3  # members of a rule that is made from another


class Rule(NamedTuple):
    name: str
    members: np.ndarray
    family: str
    scaled: int = 0
    shifted: int = 0
    ranged: int = 0


def tenenbaum(highest: int) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The rules over 1 to ``highest``, and their membership."""
    nodes, membership = _distinct(_plain(highest), highest)
    return nodes[["kind"]], membership


def extended(highest: int) -> tuple[pd.DataFrame, sparse.csr_array]:
    """As `tenenbaum`, with more rules, and with features and weights.

    The rules that one combination of operations makes share as much weight as the plain rules have, and half as much
    for each operation. Otherwise their sheer number would swamp the plain ones.
    """
    rules = [*_plain(highest), *_about_digits(highest), *_transformed(highest), *_within_ranges(highest)]
    nodes, membership = _distinct(rules, highest)
    operations = nodes[["scaled", "shifted", "ranged"]].sum(axis=1)
    alike = nodes.groupby(["scaled", "shifted", "ranged"])["kind"].transform("size")
    weight = (0.5**operations * (operations == 0).sum() / alike).clip(upper=0.5**operations)
    return nodes.assign(operations=operations, weight=weight), membership


def _plain(highest: int) -> Iterator[Rule]:
    numbers = np.arange(1, highest + 1)
    yield from (Rule("even numbers", numbers[1::2], "parity"), Rule("odd numbers", numbers[::2], "parity"))
    yield from (Rule("squares", numbers**2, "squares"), Rule("cubes", numbers**3, "cubes"))
    yield Rule("primes", np.setdiff1d(numbers[1:], np.outer(numbers[1:], numbers[1:])), "primes")
    yield from (Rule(f"multiples of {step}", step * numbers, "multiples") for step in range(3, 13))
    exponents = np.arange(1, highest.bit_length() + 1)
    yield from (Rule(f"powers of {base}", base**exponents, "powers") for base in range(2, 11))
    yield from (Rule(f"ending in {digit}", numbers[numbers % 10 == digit], "digits") for digit in range(10))


def _about_digits(highest: int) -> Iterator[Rule]:
    written = np.arange(1, highest + 1).astype(str)
    for digit in map(str, range(10)):
        place = np.strings.find(written, digit)
        yield Rule(f"with the digit {digit}", 1 + np.flatnonzero(place >= 0), "digits")
        yield Rule(f"starting with {digit}", 1 + np.flatnonzero(place == 0), "digits")


def _transformed(highest: int) -> Iterator[Rule]:
    """Sequences that are scaled or shifted, the fewest operations first."""
    plain, numbers = list(_plain(highest + 2)), np.arange(1, highest + 1)
    for size in range(1, 7):
        for step, shift in itertools.product(range(3, 13), (size, -size)):
            name = f"multiples of {step} {'+' if shift > 0 else '-'} {size}"
            yield Rule(name, numbers[(numbers - shift) % step == 0], "multiples", shifted=1)
    sequences = [rule for rule in plain if rule.family in ("squares", "cubes", "primes", "powers")]
    exponents = [rule for rule in plain if rule.name in ("odd numbers", "primes")]
    sequences += [Rule(f"2 to the power of {rule.name}", 2 ** rule.members[:5], "powers") for rule in exponents]
    changes = sorted(itertools.product(SCALES, SHIFTS), key=lambda change: (change[0] > 1) + (change[1] != 0))
    for (scale, shift), rule in itertools.product(changes, sequences):
        name = rule.name + f" × {scale}" * (scale > 1) + f" {'+' if shift > 0 else '-'} {abs(shift)}" * (shift != 0)
        yield Rule(name, scale * rule.members + shift, rule.family, int(scale > 1), int(shift != 0))


def _within_ranges(highest: int) -> Iterator[Rule]:
    """Each plain rule between two round numbers, the narrowest range first."""
    ends = [*range(0, highest, 10 * max(1, highest // 100)), highest]
    spans = sorted(itertools.combinations(ends, 2), key=lambda span: span[1] - span[0])
    for (low, high), rule in itertools.product(spans, _plain(highest)):
        members = rule.members[(low < rule.members) & (rule.members <= high)]
        yield Rule(f"{rule.name} in {low + 1} to {high}", members, rule.family, ranged=1)


def _distinct(rules: Iterable[Rule], highest: int) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The rules less any that is empty or repeats an earlier one, or that is made from another and is too small."""
    found: dict[tuple[int, ...], Rule] = {}
    for rule in rules:
        leaves = tuple(rule.members[(rule.members >= 1) & (rule.members <= highest)] - 1)
        if len(leaves) >= (FEWEST if rule.scaled or rule.shifted or rule.ranged else 1):
            found.setdefault(leaves, rule)
    nodes = pd.DataFrame(list(found.values())).set_index("name").drop(columns="members")
    return nodes.assign(kind="rule"), sets_as_rows(list(found), highest)
