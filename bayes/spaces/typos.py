"""Typing errors in a taxonomy's table. One misspelt id splits a node in two, and still leaves a valid taxonomy."""

import re
import unicodedata

import pandas as pd

from bayes.messages import LINE, quoted, warn
from bayes.tables import fold, where


def warn_of_typos(edges: pd.DataFrame) -> None:
    """Point out two ids that look like one. A root that has a row of its own is taken to be intended."""
    children, parents = (dict.fromkeys(edges[column].tolist()) for column in ("child", "parent"))
    parents.pop("", None)
    nodes = [node for node in children | parents if len(node) <= LINE]
    strays = [node for node in parents if node not in children and len(node) <= LINE]
    if len(strays) + (edges["parent"] == "").sum() > 1 and (pair := _near_a_root(strays, nodes, edges)):
        warn(
            f"{where(edges, (edges['parent'] == pair[0]).idxmax())}: {quoted(pair[0])} is nobody's child, so becomes "
            f"a root, yet it is spelt much like {quoted(pair[1])}. Spell them alike if they are one. If it is a root, "
            "give it a row with an empty parent."
        )
        return
    bare: dict[str, str] = {}
    for node in nodes:
        other = bare.setdefault(fold(node).strip(" ,;:'\"“”‘’").rstrip("."), node)
        if other != node and fold(other) != fold(node):
            warn(
                f"{edges.attrs['source']}: {quoted(other)} and {quoted(node)} differ only in punctuation, and are kept "
                "as separate nodes. Spell them alike if they are one."
            )
            return


def _near_a_root(roots: list[str], nodes: list[str], edges: pd.DataFrame) -> tuple[str, str] | None:
    """Find a root that is one typing error from a node. Two such spellings agree once each loses at most a letter."""
    by_remainder: dict[str, list[str]] = {}
    for root in roots:
        for remainder in _remainders(_letters(root)):
            by_remainder.setdefault(remainder, []).append(root)
    linked, inner = {*zip(edges["child"], edges["parent"], strict=True)}, {*edges["child"]} & {*edges["parent"]}
    for node in nodes:
        for remainder in _remainders(_letters(node)):
            for root in by_remainder.get(remainder, ())[:20]:
                if root != node and (node, root) not in linked and _is_slip(root, node, node in inner):
                    return root, node
    return None


def _letters(text: str) -> str:
    """The text without accents, spaces and punctuation."""
    return re.sub(r"\W", "", unicodedata.normalize("NFKD", fold(text)))


def _remainders(text: str) -> list[str]:
    return [text, *(text[:at] + text[at + 1 :] for at in range(len(text)))]


def _is_slip(root: str, node: str, inner: bool) -> bool:
    """Tell a typing error from ids in a series, such as group 1 and group 2, and from short words like cat and car."""
    marks = [re.findall(r"\d+|\b\w\b", fold(text)) for text in (root, node)]
    one, other = _letters(root), _letters(node)
    if marks[0] != marks[1] or one == other or min(len(one), len(other)) < 3:
        return marks[0] == marks[1] and one == other != ""
    if inner or min(len(one), len(other)) > 5:
        return True
    return sorted(one) == sorted(other) or {*one} == {*other} or one.rstrip("s") == other.rstrip("s")
