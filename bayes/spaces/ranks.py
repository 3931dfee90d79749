"""A taxonomy written with one row per leaf and one column per rank, such as kingdom, family and species."""

import difflib
import itertools

import numpy as np
import pandas as pd

from bayes.messages import listed, quoted, warn
from bayes.tables import TRUTH, Source, fold, is_gap, read_table, row_of, where
from bayes.tables.cells import ERRORS, as_numbers
from bayes.tables.header import NoHeader

_LAYOUTS = "Give the columns child and parent, or one column per rank, such as kingdom, family and species."


def read_ranks(source: Source, missing: NoHeader) -> tuple[pd.DataFrame, set[str]]:
    """Read a table that is ``missing`` child and parent as ranks. Return its edges, and its lowest rank's names.

    The ranks may run either way, and a row may skip some. A column of numbers describes the row's lowest node.
    """
    names = [fold(name) for name in missing.header]
    refusal = ValueError(f"{missing} {_LAYOUTS}")
    if len(names) < 2 or any(difflib.get_close_matches(name, names, cutoff=0.75) for name in ("child", "parent")):
        raise refusal
    table = read_table(source, missing.header, ["name", "basic", "size", "weight"])
    ranks = [column for column in table if column != "name" and not _is_numeric(table[column])]
    cells = table[ranks].map(lambda cell: "" if is_gap(cell) and cell.lower() not in ERRORS else cell)
    if len(ranks) < 2 or cells.map(fold).isin(names).any(axis=None) or names == ["item", "label"]:
        raise refusal  # Among these are tables without a header, whose first row was taken for one.
    cells = _from_the_top(cells)

    seen: dict[str, tuple[str, str, int]] = {}
    edges, rows, described = [], [], table.drop(columns=ranks).to_dict("index")
    for row, line in zip(table.index, cells.to_numpy(), strict=True):
        parent = ""
        for rank, node in zip(cells.columns, line, strict=True):
            if not node or fold(node) == fold(parent):
                continue
            node, above, first = seen.setdefault(fold(node), (node, parent, row))
            if above != parent:
                raise ValueError(
                    f"{where(table, row)}: read as one column per rank, the {rank} {quoted(node)} has another parent "
                    f"than in {row_of(table, first)}. Put the ranks in order, remove other columns of text, and give "
                    "each node one parent. For any other taxonomy, give the columns child and parent."
                )
            edges.append({"child": node, "parent": parent, **({"basic": "1"} if rank == "basic" else {})})
            rows.append(row)
            parent = node
        if parent:
            edges[-1] |= described[row]
    found = pd.DataFrame(edges, rows, dtype=object)
    found = found.where(found.notna(), "").drop_duplicates()
    found.attrs = table.attrs
    return found, set(cells.iloc[:, -1])


def _is_numeric(column: pd.Series) -> bool:
    cells = [cell for cell in column.unique() if not is_gap(cell)]
    return all(cell.lower() in TRUTH for cell in cells) or not np.isnan(as_numbers(cells, None)[0]).any()


def _from_the_top(cells: pd.DataFrame) -> pd.DataFrame:
    """Order the ranks from the broadest down. Among the fullest rows, the broadest has the fewest names."""
    filled = (cells != "").sum(axis=1)
    counts = cells[filled == filled.max()].nunique()
    for upper, lower in itertools.pairwise(cells.columns):
        pairs = cells[[upper, lower]][cells[upper].ne("") & cells[lower].ne("")].map(fold).drop_duplicates()
        if len(pairs) == pairs[upper].nunique() == pairs[lower].nunique() and (pairs[upper] != pairs[lower]).any():
            warn(
                f"{cells.attrs['source']}: {listed([upper, lower])} group the rows alike, and each is taken for a "
                "rank. If one only describes the other, remove it."
            )
    return cells.iloc[:, ::-1] if counts.iloc[0] > counts.iloc[-1] else cells
