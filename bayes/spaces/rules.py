"""Boolean rules over objects' features, enumerated from the shortest formula up.

A *literal* says that a feature has a value, or that it has not: "blue", "not large". A formula joins literals by "and"
and "or", and its length is their number. Formulas that hold of the same objects are one rule.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayes.spaces.combining import check_size
from bayes.tables import TRUTH, as_text, fold

MAX_FORMULAS = 1_000_000  # that are tried
USUAL_RULES = 5_000  # Unless the user gives a length, formulas grow only while there are at most this many rules.
FEATURES = ["literals", "ands", "ors", "nots", "dimensions", "trivial"]


class Formula(NamedTuple):
    """Of two formulas of one length for one rule, the lesser tuple is kept, so the order of the table plays no part."""

    nots: int
    ors: int
    dimensions: int
    text: str
    joint: str  # The last word that joined it: "and" or "or", or "" for a literal.
    parts: tuple[str, ...]  # What that word joins.
    used: int  # One bit for each feature that it mentions.


Level = dict[int, Formula]  # The rules of one length, by their objects as the bits of an integer.


def boolean_rules(objects: pd.DataFrame, up_to: int | None) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The rules' features and their membership. See `HypothesisSpace.rules`."""
    n, every = len(objects), (1 << len(objects)) - 1
    constants = {every: "everything", 0: "nothing"}
    levels = [{bits: Formula(0, 0, 0, name, "", (), 0) for bits, name in constants.items()}, _literals(objects)]
    known, tried, n_possible = {*constants, *levels[1]}, 0, 2 ** len(objects.drop_duplicates())
    while len(known) < n_possible and (length := len(levels)) <= (up_to or length):
        pairs = [(levels[short], levels[length - short]) for short in range(1, length // 2 + 1)]
        tried += 2 * sum(len(left) * len(right) for left, right in pairs)
        needed = up_to is not None or length == 2
        if tried > MAX_FORMULAS and not needed:
            break
        if tried > MAX_FORMULAS:
            raise ValueError(
                f"Rules of {length} literals over these objects would take {tried:,} formulas, and the limit is "
                f"{MAX_FORMULAS:,}. Give up_to={length - 1} (--literals {length - 1}), or fewer features or values."
            )
        level = _joined(pairs, known)
        levels.append(level if needed else _of_fewest_features(level, USUAL_RULES - len(known)))
        known |= levels[-1].keys()
        if len(levels[-1]) < len(level):
            break
    check_size("These rules", len(known), sum(map(int.bit_count, known)), "Lower up_to, or give fewer objects.")
    found = sorted((length, *one, bits) for length, level in enumerate(levels) for bits, one in level.items())
    nodes = pd.DataFrame(found, columns=["literals", *Formula._fields, "bits"], dtype=object).set_index("text")
    packed = b"".join(bits.to_bytes(n // 8 + 1, "little") for bits in nodes["bits"])
    held = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(len(nodes), -1), axis=1, count=n, bitorder="little")
    counts = {"ands": np.maximum(nodes["literals"] - 1, 0) - nodes["ors"], "trivial": nodes["literals"] == 0}
    mentions = {"mentions_" + re.sub(r"\W", "_", x): nodes["used"] // 2**at % 2 for at, x in enumerate(objects)}
    nodes = nodes.assign(**counts)[FEATURES].join(pd.DataFrame(mentions)).astype(float)
    # A size must be above 0, so "nothing" has that of one object. No example can come from it anyway.
    return nodes.assign(kind="rule", size=held.sum(axis=1).clip(min=1)), sparse.csr_array(held)


def _literals(objects: pd.DataFrame) -> Level:
    level: Level = {}
    for feature, name, holds, negated in _named_values(objects):
        for nots, members in ((0, holds), (1, ~holds)):
            bits = int.from_bytes(np.packbits(members, bitorder="little").tobytes(), "little")
            text = f"not {name}" if nots != negated else name
            one = Formula(nots, 0, 1, text, "", (), 1 << feature)
            level[bits] = min(one, level.get(bits, one))
    return level


def _named_values(objects: pd.DataFrame) -> Iterator[tuple[int, str, np.ndarray, bool]]:
    """Each value's feature, name and objects, and whether it is the no of a feature of yes and no.

    A value is named alone where that is clear, as "blue" is, and otherwise with its feature, as in "ears=2".
    """
    texts = objects.map(as_text)
    uses = Counter(map(fold, [*texts.columns, *(value for name in texts for value in texts[name].unique())]))
    for feature, (name, column) in enumerate(texts.items()):
        values = column.unique()
        unclear = r"[\d\W]+|.|everything|nothing|.*\b(and|or|not)\b.*"
        clear = all(uses[fold(value)] == 1 and not re.fullmatch(unclear, fold(value)) for value in values)
        flag = {fold(value) for value in values} in ({"yes", "no"}, {"true", "false"})
        for value in values:
            text = name if flag else value if clear else f"{name}={value}"
            yield feature, text, (column == value).to_numpy(), flag and not TRUTH[fold(value)]


def _joined(pairs: list[tuple[Level, Level]], known: set[int]) -> Level:
    """The new rules that come from joining two shorter ones."""
    level: Level = {}
    for (a, left), (b, right) in itertools.chain(*(itertools.product(x.items(), y.items()) for x, y in pairs)):
        for joint, bits in (("and", a & b), ("or", a | b)):
            if bits not in known:
                one = _join(left, joint, right)
                level[bits] = min(one, level.get(bits, one))
    return level


def _of_fewest_features(level: Level, most: int) -> Level:
    """The rules about one feature, those about two, and so on for as long as there are at most ``most``."""
    fits = np.bincount([0, *(one.dimensions for one in level.values())]).cumsum() - 1 <= most
    return {bits: one for bits, one in level.items() if fits[one.dimensions]}


def _join(left: Formula, joint: str, right: Formula) -> Formula:
    parts: list[str] = []
    for one in (left, right):
        parts += one.parts if one.joint == joint else [f"({one.text})" if one.joint else one.text]
    parts.sort(key=lambda part: (part.startswith("("), part.startswith("not "), part))
    used, ors = left.used | right.used, left.ors + right.ors + (joint == "or")
    return Formula(left.nots + right.nots, ors, used.bit_count(), f" {joint} ".join(parts), joint, tuple(parts), used)
