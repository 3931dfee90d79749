"""Choose the leaves of the built-in taxonomy of everyday things, from WordNet alone.

A noun sense qualifies if
1. it lies under one of `THINGS` and none of `UNPICTURABLE`;
2. its name is in lower case, and the commonest sense of that word is an animal, an artifact, a food or a plant;
3. WordNet uses its name in at least `MIN_USES` definitions or examples, which obscure words fail;
4. it is not a plant that shares its name with a food that qualifies.

A sense that qualifies is a leaf unless at least `MIN_KINDS` leaves lie under it, so that one odd kind never stands
for all. ImageNet's classes are leaves in any case.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

PLANT = "n00017222"
FOODS = {"n00021265": "food", "n07555863": "solid food"}
THINGS = {"n00015388": "animal", "n00021939": "artifact", PLANT: "plant", "n12992868": "fungus", "n13134947": "fruit"}
THINGS |= FOODS
UNPICTURABLE = {
    "n02735688": "area",
    "n03315023": "facility",
    "n03848729": "opening",
    "n04362025": "surface",
    "n04377057": "system",
    "n04564698": "way",
    "n03129123": "creation",
}
CONCRETE_FILES = {5, 6, 13, 20}  # lexnames(5)
MIN_USES = 3
MIN_KINDS = 3


class Sense(NamedTuple):
    file: int
    words: list[str]
    parents: list[str]


def everyday_leaves(wordnet: Path, senses: dict[str, Sense], imagenet: Collection[str]) -> list[str]:
    """Return the ids of the leaves, in order."""

    @cache
    def above(sense: str) -> frozenset[str]:
        return frozenset(higher for parent in senses[sense].parents for higher in above(parent) | {parent})

    uses = Counter(phrase for gloss in _glosses(wordnet) for phrase in _phrases(gloss))
    index = (line.split() for line in entries(wordnet / "index.noun"))
    commonest = {fields[0].replace("_", " "): senses["n" + fields[-int(fields[2])]] for fields in index}
    names = {
        id_: name
        for id_, sense in senses.items()
        if above(id_) & THINGS.keys() and not (above(id_) | {id_}) & UNPICTURABLE.keys()
        if (name := sense.words[0]).islower() and commonest[name].file in CONCRETE_FILES
        if uses[name] + uses[name + "s"] + uses[name + "es"] >= MIN_USES
    }
    eaten = {name for id_, name in names.items() if above(id_) & FOODS.keys()}
    qualified = [id_ for id_, name in names.items() if not (PLANT in above(id_) and name in eaten)]

    fixed = set(imagenet)
    over_fixed = set().union(*map(above, fixed))
    leaves = set(fixed)
    for id_ in sorted(qualified, key=lambda id_: (-len(above(id_)), id_)):
        kinds = {leaf for leaf in leaves if id_ in above(leaf)}
        if len(kinds) < MIN_KINDS and id_ not in over_fixed and not above(id_) & fixed:
            leaves = leaves - kinds | {id_}
    return sorted(leaves)


def entries(path: Path) -> list[str]:
    """A WordNet file's lines, without its licence."""
    return [line for line in path.read_text(encoding="ascii").splitlines() if not line.startswith(" ")]


def _glosses(wordnet: Path) -> Iterator[str]:
    for part in ("noun", "verb", "adj", "adv"):
        yield from (line.partition("|")[2] for line in entries(wordnet / f"data.{part}"))


def _phrases(gloss: str) -> set[str]:
    words = re.findall(r"[a-z]+(?:[-'][a-z]+)*", gloss.lower())
    return {" ".join(words[start : start + n]) for n in (1, 2, 3) for start in range(len(words) - n + 1)}
