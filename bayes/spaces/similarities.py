"""Similarities between items, and their reader."""

import re

import numpy as np
import pandas as pd

from bayes.limits import check_memory
from bayes.messages import listed, warn
from bayes.tables import Source, fold, numbers, read_cells, read_table, where
from bayes.tables.cells import composed

PAIRS = ("item", "other", "similarity")


class Similarities:
    """How alike each two items are. `read_similarities` makes one; ``len`` counts its items.

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> len(bayes.read_similarities(pd.DataFrame([[1, 0.2], [0.2, 1]], ["pug", "bus"], ["pug", "bus"])))
    2
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table.rename_axis(index="item", columns="other")

    def to_frame(self) -> pd.DataFrame:
        """The similarities, on the scale that they were given on.

        Returns
        -------
        DataFrame
            Square and symmetric.

        Examples
        --------
        >>> import bayes
        >>> import pandas as pd
        >>> pairs = pd.DataFrame({"item": ["pug"], "other": ["bus"], "similarity": [0.2]})
        >>> bayes.read_similarities(pairs).to_frame().values.tolist()
        [[1.0, 0.2], [0.2, 1.0]]
        """
        return self._table.copy()

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"Similarities of {len(self):,} items\n{self._table.to_string(max_rows=8, max_cols=8)}"


def read_similarities(source: Source) -> Similarities:
    """Read how alike each two items are, from CSV, TSV, either of them gzipped, .xlsx or a DataFrame.

    Parameters
    ----------
    source
        A square table with the items' names along its top and side, of which one triangle may be empty; or one row
        per pair, with the columns item, other and similarity. Higher means more alike, on any scale. Where an item's
        similarity to itself is not given, it is the highest in the table, or 1 if that is higher.

    Returns
    -------
    Similarities

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> pairs = pd.DataFrame({"item": ["pug", "pug", "collie"], "other": ["collie", "bus", "bus"]})
    >>> similar = bayes.read_similarities(pairs.assign(similarity=[0.8, 0.1, 0.2]))
    >>> float(similar.to_frame().loc["bus", "pug"])
    0.1
    """
    grid = read_cells(source)
    name, cells = grid.attrs["source"], grid.head(50).map(fold)
    paired = any(len({*row} & {*PAIRS}) > 1 for row in cells.to_numpy())
    table = _from_pairs(read_table(source, PAIRS)) if paired else _from_square(grid)
    values, apart = table.to_numpy(copy=True), ~np.eye(len(table), dtype=bool)
    given = ~np.isnan(values) & apart
    if paired or not np.triu(given).any() or not np.tril(given).any():
        values = np.where(np.isnan(values), values.T, values)
    if len(gaps := np.argwhere(np.isnan(values) & apart)):
        raise ValueError(
            f"{name} has gaps: there is no similarity of {listed(table.index[gaps[0]])}, one of {len(gaps):,} empty "
            "cells. Fill them in, or leave those items out."
        )
    if len(table) < 2 or np.nanmin(values) == np.nanmax(values) >= 1:
        raise ValueError(f"{name} does not tell any two items apart. Give two or more, with different similarities.")
    itself = np.where(np.isnan(values.diagonal()), max(np.nanmax(values), 1), values.diagonal())
    if np.median(itself) <= np.median(values[apart]) < values[apart].max() or itself.max() <= values[apart].min():
        raise ValueError(
            f"In {name}, items are less like themselves than like others, as in a table of distances. Give "
            "similarities, such as the largest distance minus each; or if the diagonal was never rated, leave it empty."
        )
    np.fill_diagonal(values, itself)
    if (uneven := np.abs(values - values.T) > 1e-6 * np.ptp(values)).any():
        pair = listed(table.index[np.argwhere(uneven)[0]])
        warn(f"{name}: {uneven.sum() // 2:,} pairs, such as {pair}, differ by their order, and are averaged.")
    return Similarities(pd.DataFrame((values + values.T) / 2, table.index, table.index))


def _from_pairs(table: pd.DataFrame) -> pd.DataFrame:
    if (blank := (table[["item", "other"]] == "").any(axis=1)).any():
        raise ValueError(f"{where(table, blank.idxmax())} lacks one of its items. Fill it in, or remove the row.")
    both = pd.Series(table[["item", "other"]].to_numpy().ravel())
    codes, _ = pd.factorize(both.map(fold))
    names, values = both.groupby(codes).first(), numbers(table, "similarity")
    pairs = pd.DataFrame(codes.reshape(-1, 2), table.index)
    if (again := pairs.duplicated() & ~pairs.assign(value=values).duplicated()).any():
        raise ValueError(
            f"{where(table, again.idxmax())} gives {listed(table.loc[again.idxmax(), ['item', 'other']])} a second "
            "similarity. Average each pair's ratings first."
        )
    check_memory(len(names) ** 2, f"The similarities of {len(names):,} items", "Keep the items of your study.")
    square = np.full((len(names), len(names)), np.nan)
    square[pairs[0], pairs[1]] = values
    return pd.DataFrame(square, names.tolist())


def _r_name(label: str) -> str:
    """What R's read.csv makes of a label in a header: "golden retriever" is golden.retriever, and "7" is X7."""
    return "X" * bool(re.match(r"[\d_]|[^\w.]|\.\d", label)) + re.sub(r"[^\w.]", ".", composed(label))


def _from_square(grid: pd.DataFrame) -> pd.DataFrame:
    """Read a square table. Its header is the first row with two or more filled cells, so a title is passed over."""
    name = grid.attrs["source"]
    top = int(((grid != "").sum(axis=1) > 1).argmax())
    header, body = grid.iloc[top].tolist(), grid.iloc[top + 1 :]
    named = {fold(cell) for cell in header if cell}
    # Names may follow a column of row numbers.
    spellings = [{fold(form(cell)): cell for form in (_r_name, str) for cell in body[at]} for at in grid.columns[:2]]
    side = max(range(len(spellings)), key=lambda at: len(named.intersection(spellings[at])))
    header = [spellings[side].get(fold(cell), cell) for cell in header]
    if not header[-1] and header[side] in {*body[side]}:
        header = ["", *header[:-1]]  # R's write.table gives the corner no cell.
    rows, columns = body[side].tolist(), header[side + 1 :]
    for labels in (rows, columns):
        if len(twice := pd.Index(labels)[pd.Index(map(fold, labels)).duplicated()]) and any(twice):
            raise ValueError(f"{name} names {listed(twice)} twice. A square table names each item once each way.")
    keys = [pd.Index(map(fold, labels)) for labels in (rows, columns)]
    if sorted(keys[0]) != sorted(keys[1]) or "" in keys[0]:
        only = [listed(one.difference(other), 4) or "none" for one, other in (keys, keys[::-1])]
        raise ValueError(
            f"{name} is not square: it has {len(rows):,} rows and {len(columns):,} columns of items. Only in the rows: "
            f"{only[0]}. Only in the columns: {only[1]}. Name the same items along the top and down the first column, "
            "or give the columns item, other and similarity."
        )
    body = body.iloc[:, side + 1 :].set_axis(columns, axis=1).replace(["-", "–", "—"], "")
    body.attrs = grid.attrs
    return pd.DataFrame(
        {at: numbers(body, columns[column]).to_numpy() for at, column in enumerate(keys[1].get_indexer(keys[0]))}, rows
    )
