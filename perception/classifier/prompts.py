"""The sentence by which an image-text model is asked about each leaf."""

import re
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

MAX_SYNONYMS = 2
# Names of nodes that stand above everything, and so say nothing about a leaf.
_EMPTY_PARENTS = {"root", "all", "entity", "thing", "things", "object", "objects", "everything", "stimuli"}
# WordNet's meat, fish and seafood. Their leaves share their names with animals, and "a trout, a kind of fish" describes
# the live animal just as well, so their sentences say that they are food.
_FLESH = ("n07649854", "n07775375", "n07776866")
_VAGUE = re.compile(r"(other|others|misc|miscellaneous|unknown|unnamed|filler|distractor)\b", re.IGNORECASE)
_CODE = re.compile(r"[a-z]?[\d\W]*|[a-z]+\d{2,}", re.IGNORECASE)
_NUMBER = re.compile(r"[\s#-]*\d{1,2}$")


@runtime_checkable
class Named(Protocol):
    """The part of a `bayes.HypothesisSpace` that is needed here. A taxonomy's ``parents`` is used too."""

    leaves: pd.Index
    ids: pd.Index
    names: pd.Index
    synonyms: np.ndarray

    def leaves_of(self, label: str, /) -> list[str]: ...


Classes = Named | Mapping[Hashable, str] | Iterable[str]


def leaf_prompts(classes: Classes) -> pd.DataFrame:
    """Return ``name`` and ``prompt`` by leaf id, and warn of names that cannot describe a photo."""
    if isinstance(classes, Named):
        table = _of_space(classes)
    elif isinstance(classes, Mapping):
        table = pd.DataFrame([(str(leaf), str(leaf), text) for leaf, text in classes.items()])
    elif isinstance(classes, str):
        raise ValueError(f"The classes are one string, {classes!r}. Give a bayes.Taxonomy, or a list of names.")
    else:
        table = pd.DataFrame([(name, name, _prompt(name)) for name in dict.fromkeys(map(str, classes))])
    if len(table) < 2:
        raise ValueError(f"There are {len(table)} classes to choose among. Give at least two.")
    table = table.set_axis(["leaf", "name", "prompt"], axis=1).set_index("leaf")
    if not isinstance(classes, Mapping) and (vague := _placeholders(table["name"])):
        warnings.warn(
            f"The names of {len(vague):,} leaves do not say what they look like, such as "
            f"{', '.join(map(repr, vague[:5]))}. Zero-shot percepts know a leaf by its name alone. Give each a "
            "descriptive name, or use hypotheses that are learned from the photos, which need none.",
            stacklevel=3,
        )
    return table


def _of_space(space: Named) -> pd.DataFrame:
    names, synonyms = dict(zip(space.ids, space.names, strict=True)), dict(zip(space.ids, space.synonyms, strict=True))
    parents: Any = getattr(space, "parents", lambda _: [])
    flesh = {leaf for node in _FLESH if node in space.ids for leaf in space.leaves_of(node)}
    rows = []
    for leaf in space.leaves:
        # Capitals mark Latin names and brands, which captions seldom use.
        others = [word for word in synonyms.get(leaf, "").split("|") if word.islower()][:MAX_SYNONYMS]
        above = [names[parent] for parent in parents(leaf)]
        telling = [name for name in above if name.strip("()").lower() not in _EMPTY_PARENTS and not _is_vague(name)]
        name = names.get(leaf, leaf)
        prompt = f"a photo of {name} meat, cut up as food." if leaf in flesh else _prompt(name, others, *telling[:1])
        rows.append((leaf, name, prompt))
    return pd.DataFrame(rows)


def _prompt(name: str, synonyms: Iterable[str] = (), parent: str = "") -> str:
    article = "an" if name.lower().startswith(tuple("aeiou")) else "a"
    kind = f", a kind of {parent}" if parent else ""
    return f"a photo of {article} {' or '.join([name, *synonyms])}{kind}.".replace("_", " ")


def _is_vague(name: str) -> bool:
    words = name.replace("_", " ").strip()
    return bool(_VAGUE.match(words) or _CODE.fullmatch(words))


def _placeholders(names: pd.Series) -> list[str]:
    """Names such as "other dog" and "n02110341", and those that differ by a counter alone, as "dog 1" and "dog 2"."""
    stems = {name: _NUMBER.sub("", name.replace("_", " ")).lower() for name in names}
    uses = Counter(stems.values())
    return [name for name in stems if _is_vague(name) or (_NUMBER.search(name) and uses[stems[name]] > 1)]
