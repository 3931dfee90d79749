"""Bring a taxonomy and a set of classes together, by id."""

import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from bayes import HypothesisSpace, Taxonomy
from bayes.messages import listed
from bayes.spaces.lookup import spelt_as

if TYPE_CHECKING:  # `blicket stimuli` uses this module, and works without torch.
    from perception import Classifier

Space = TypeVar("Space", Taxonomy, HypothesisSpace)


def are_wordnet_ids(classes: Collection[str]) -> bool:
    return all(re.fullmatch(r"n\d{8}", leaf) for leaf in classes)


def default_taxonomy(classes: Collection[str], folder: Path | None = None) -> Taxonomy:
    """WordNet above classes that are WordNet ids; otherwise the nesting of the folder that holds them."""
    if are_wordnet_ids(classes):
        try:
            return Taxonomy.wordnet(leaves=classes)
        except ValueError:  # Some lie above others, as among ImageNet's 12,000 and 22,000.
            return cut_to(Taxonomy.wordnet(), classes, nested=True)
    if folder is None or not folder.is_dir():
        raise ValueError(f"The classes {listed(classes, 3)} are not WordNet ids. Give a taxonomy above them.")
    return cut_to(Taxonomy.from_folders(folder), classes)


def cut_to(taxonomy: Taxonomy, classes: Collection[str], *, nested: bool = False) -> Taxonomy:
    """Return the part of a taxonomy that has exactly these nodes as its leaves.

    With ``nested``, a class may lie above others. It then stands for the rest of its kind, as a leaf under its node.
    A leaf takes its class's Unicode form, so that callers can join the two by id.
    """
    leaves = set(classes)
    if leaves == set(taxonomy.leaves):
        return taxonomy
    if unknown := sorted(leaves.difference(spelt_as(taxonomy.ids, leaves))):
        raise ValueError(
            f"The taxonomy has no node with the id {listed(unknown, 5)}. "
            f"Name each class folder by the id of its node, such as {listed(taxonomy.leaves[:2])}."
        )
    edges = taxonomy.edges()
    edges = edges.assign(**{end: spelt_as(edges[end], leaves) for end in ("child", "parent")})
    above: set[str] = set()
    step = leaves
    while step := set(edges["parent"][edges["child"].isin(step)]) - above:
        above |= step
    if (inner := sorted(above & leaves)) and not nested:
        raise ValueError(f"The class {listed(inner, 5)} lies above another class. Move its photos into a leaf.")
    edges = edges[edges["child"].isin(above | leaves)]
    if inner:
        whole = {node: f"any {node}" for node in inner}
        rest = edges[edges["child"].isin(inner)].drop_duplicates("child")
        rest = rest.assign(parent=rest["child"].map(whole), name="other " + rest["name"], basic=0, size=None)
        renamed = {end: edges[end].map(whole).fillna(edges[end]) for end in ("child", "parent")}
        edges = pd.concat([edges.assign(**renamed), rest], ignore_index=True)
    return Taxonomy.read(edges)


def matched(classifier: "Classifier", space: Space) -> tuple["Classifier", Space]:
    """Cut a classifier and a taxonomy down to the classes that both have, with a warning for either cut."""
    known = set(spelt_as(space.ids if isinstance(space, Taxonomy) else space.leaves, classifier.leaves))
    shared = [leaf for leaf in classifier.leaves if leaf in known]
    if len(shared) < 2:
        raise ValueError(
            f"The taxonomy's leaves ({listed(space.leaves, 3)}) are not the classifier's classes "
            f"({listed(classifier.leaves, 3)}). They are joined by id. Use --zero-shot, which needs only the leaves' "
            "names. Or train a classifier with `blicket perceive --train`, and give it with --classifier."
        )
    if len(shared) < len(classifier.leaves):
        warnings.warn(
            f"The taxonomy lacks the classifier's {listed(sorted(set(classifier.leaves) - known), 3)}. "
            f"Every photo is taken for one of the other {len(shared):,} classes.",
            stacklevel=2,
        )
        classifier = classifier.select(shared)
    if isinstance(space, Taxonomy) and (unseen := sorted(set(spelt_as(space.leaves, shared)).difference(shared))):
        warnings.warn(
            f"The classifier does not know {listed(unseen, 3)}. The taxonomy is cut to its {len(shared):,} classes.",
            stacklevel=2,
        )
    if isinstance(space, Taxonomy):
        space = cut_to(space, shared, nested=True)
    return classifier, space
