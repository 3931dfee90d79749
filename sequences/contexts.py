"""Which category belongs to which context."""

import csv
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

# The authors' name for the categories that they left out.
NO_CONTEXT = "Uncertain"


def read_contexts(source: str | os.PathLike[str] | pd.DataFrame) -> dict[str, str]:
    """Read the context of each category.

    Parameters
    ----------
    source
        A CSV file or a table with the columns ``category`` and ``context``, or a ``.json`` file like the authors',
        ``{"Kitchen": [193, 194], ...}``. Categories whose context is "Uncertain" are left out.

    Returns
    -------
    dict
        Context by category, both as text.
    """
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() == ".json":
        where, pairs = str(source), _json_pairs(Path(source))
    else:
        table, where = read_cells(source)
        pairs = _table_pairs(table, where)

    contexts: dict[str, str] = {}
    for category, context in pairs:
        if not category or not context:
            raise ValueError(f"{where} pairs the category {category!r} with the context {context!r}. Fill in both.")
        if contexts.setdefault(category, context) != context:
            raise ValueError(
                f"{where} puts {category!r} in both {contexts[category]!r} and {context!r}. Give it one context."
            )
    contexts = {category: context for category, context in contexts.items() if context != NO_CONTEXT}
    spellings: dict[str, str] = {}
    for context in contexts.values():
        if (other := spellings.setdefault(context.casefold(), context)) != context:
            raise ValueError(f"{where} has the contexts {other!r} and {context!r}. Spell each context one way.")
    if len(spellings) < 2:
        raise ValueError(f"{where} names {len(spellings)} context(s). Give at least two.")
    return contexts


def random_contexts(categories: Iterable[str], n_contexts: int, per_context: int, *, seed: int = 0) -> dict[str, str]:
    """Draw `per_context` categories for each of `n_contexts` arbitrary contexts.

    Returns
    -------
    dict
        Context by category, for the categories drawn.
    """
    names = sorted({str(category) for category in categories})
    if n_contexts < 2 or per_context < 1 or n_contexts * per_context > len(names):
        raise ValueError(
            f"{len(names)} categories cannot fill {n_contexts} context(s) of {per_context}. Ask for at least two "
            f"contexts of at least one category, and at most {len(names)} categories in all."
        )
    drawn = np.random.default_rng(seed).permutation(len(names))[: n_contexts * per_context]
    return {names[index]: f"context {rank // per_context + 1}" for rank, index in enumerate(drawn)}


def shuffle_contexts(contexts: Mapping[str, str], *, seed: int = 0) -> dict[str, str]:
    """Deal the same categories into the same contexts at random, keeping each context's size: the paper's control.

    Returns
    -------
    dict
        Context by category.
    """
    categories = sorted(contexts)
    order = np.random.default_rng(seed).permutation(len(categories))
    return {category: contexts[categories[index]] for category, index in zip(categories, order, strict=True)}


def read_cells(source: str | os.PathLike[str] | pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """A table or a CSV file as stripped text under lower-case headers, and what messages call it."""
    if isinstance(source, pd.DataFrame):
        table, where = source, source.attrs.get("source", "The table")
    else:
        try:
            # Given a header, pandas would take the first cells of rows that are too long for an index.
            cells = pd.read_csv(
                source, sep=None, engine="python", header=None, dtype=str, keep_default_na=False, encoding="utf-8-sig"
            )
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{source} cannot be read ({str(error).strip()}). Save it as CSV in UTF-8.") from error
        table, where = cells[1:].set_axis(cells.iloc[0], axis=1), str(source)
    table = table.rename(columns=lambda name: str(name).strip().lower())
    return table.astype("string").fillna("").map(str.strip), where


def _table_pairs(table: pd.DataFrame, where: str) -> list[tuple[str, str]]:
    if any(list(table.columns).count(name) != 1 for name in ("category", "context")):
        raise ValueError(
            f"{where} has the columns {list(table.columns)}. Its first row must name 'category' and 'context' "
            "once each."
        )
    cells = table[["category", "context"]]
    return [(category, context) for category, context in cells.itertuples(index=False) if category or context]


def _json_pairs(path: Path) -> list[tuple[str, str]]:
    form = 'Write it as {"Kitchen": ["mug", "kettle"], "Nursery": ["toy bus"]}.'
    try:
        # As pairs, since a dict would drop all but the last of a repeated key.
        entries = json.loads(path.read_bytes(), object_pairs_hook=tuple, parse_int=str)
    except ValueError as error:
        raise ValueError(f"{path} is not JSON ({error}). {form}") from error
    if not isinstance(entries, tuple) or not all(
        isinstance(members, list) and all(isinstance(member, str) for member in members) for _, members in entries
    ):
        raise ValueError(f"{path} does not give a list of categories for each context. {form}")
    return [(member.strip(), context.strip()) for context, members in entries for member in members]
