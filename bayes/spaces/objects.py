"""Reading a table of objects and their features, for rules and for ALCOVE."""

import numpy as np
import pandas as pd

from bayes.limits import MAX_FEATURES, MAX_OBJECTS
from bayes.messages import listed, quoted, warn
from bayes.tables import Source, fold, is_gap, numbers, read_table, row_of, where
from bayes.tables.cells import as_numbers

MOST_VALUES = 6  # A column of text with more values, and another one for each object, names the objects.


def read_objects(source: Source) -> pd.DataFrame:
    """The features that vary, indexed by item. A feature is numbers where every cell is one, and otherwise text."""
    if isinstance(source, pd.DataFrame) and source.index.name == "item" and "item" not in source:
        source = source.reset_index()
    table = read_table(source, ["item"])
    name = table.attrs["source"]
    if len(table) > MAX_OBJECTS or table.shape[1] > 1 + MAX_FEATURES:
        raise ValueError(
            f"{name} has {len(table):,} objects with {table.shape[1] - 1:,} features, and the limits are "
            f"{MAX_OBJECTS:,} and {MAX_FEATURES}. Keep the objects and the features that the study uses."
        )
    table = table.loc[:, (table != "").any() | (table.columns == "item")]
    for column, cells in table.items():
        if (gaps := cells == "" if column == "item" else cells.map(is_gap)).any():
            raise ValueError(f"{where(table, gaps.idxmax())}: {column} is missing. Fill it in, or remove the row.")
    table = table.drop_duplicates()
    if (again := table["item"].duplicated()).any():
        item = table["item"][again].iloc[0]
        raise ValueError(
            f"{where(table, again.idxmax())} gives {quoted(item)} other features than "
            f"{row_of(table, (table['item'] == item).idxmax())} does. Give each object one row, and a name of its own."
        )
    objects = pd.DataFrame({column: _feature(table, column) for column in table.columns.drop("item")}, table.index)
    objects = objects.loc[:, objects.nunique() > 1].set_axis(pd.Index(table["item"], dtype=object))
    if names := [
        x for x in objects.select_dtypes(exclude="number") if MOST_VALUES < objects[x].nunique() == len(table)
    ]:
        warn(f"{name}: {listed(names)} differs for every object, as a name does, so it is not taken for a feature.")
    if not (objects := objects.drop(columns=names)).shape[1]:
        raise ValueError(f"{name} has no feature that varies. Beside item, give a column such as colour or shape.")
    return objects


def _feature(table: pd.DataFrame, column: str) -> pd.Series:
    """Text that differs only in case or spacing is one value."""
    cells = table[column]
    if not np.isnan(as_numbers(cells.tolist(), None)[0]).any():
        return numbers(table, column)
    return cells.groupby(cells.map(fold)).transform("max").astype(object)
