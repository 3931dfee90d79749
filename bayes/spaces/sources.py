"""Where a taxonomy's edges come from: a user's table, nested folders, or the built-in WordNet."""

from collections import Counter
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from bayes.limits import MAX_CATEGORIES, check_depth
from bayes.messages import listed, quoted, shortened, warn
from bayes.spaces.ranks import read_ranks
from bayes.tables import MISSING, TRUTH, Source, each, fold, is_gap, numbers, read_table, where
from bayes.tables.cells import CODE, ERRORS, as_numbers, warn_of_spellings
from bayes.tables.header import NoHeader

DESCRIBED = ("child", "parent", "name", "synonyms", "basic", "size", "weight")


def table_edges(source: Source) -> pd.DataFrame:
    """Read a user's table as one row per edge, with the columns that describe the child checked and typed."""
    try:
        table, leaves = read_table(source, ["child", "parent"], ["name", "basic", "size", "weight"]), set[str]()
    except NoHeader as error:
        table, leaves = read_ranks(source, error)
    if (blank := table["child"] == "").any():
        raise ValueError(f"{where(table, blank.idxmax())} has no child. Fill it in, or remove the row.")
    for column in ("child", "parent"):
        if (failed := table[column].isin([error.upper() for error in ERRORS])).any():
            raise ValueError(
                f"{where(table, failed.idxmax())}: the {column} is {table[column][failed].iloc[0]}, a spreadsheet's "
                "error. Mend the formula. A root has an empty parent."
            )
    edges = pd.DataFrame({"child": table["child"], "parent": _parents(table)})
    linked = edges[edges["parent"] != ""]
    below, above = (set(linked[column].tolist()) for column in ("child", "parent"))
    if len(linked) and (alone := ~edges["child"].isin(below | above | leaves)).any():
        warn(
            f"{where(table, alone.idxmax())}: {listed(edges['child'][alone])} has neither parent nor children, and "
            "becomes a leaf under an added root. Remove the row if it is not a category."
        )
    elif len(below - above) == 1 and len(above - below) > 2:
        warn(f"{table.attrs['source']} has several roots and only one leaf. Are child and parent the wrong way round?")
    if "name" in table:
        edges["name"] = table["name"].mask(table["name"] == "")
    if "basic" in table:
        text = table["basic"].str.lower()
        edges["basic"] = text.map(TRUTH)
        if (bad := edges["basic"].isna() & ~text.isin(MISSING)).any():
            raise ValueError(
                f"{where(table, bad.idxmax())}: basic is {quoted(text[bad].iloc[0])}. Write 1, 0 or nothing."
            )
    for column in table.columns.intersection(["size", "weight"]):
        edges[column] = numbers(table, column)
    for column in edges.columns[2:]:
        first = edges.groupby("child")[column].transform("first")
        if (differs := edges[column].notna() & (edges[column] != first)).any():
            at = differs.argmax()
            raise ValueError(
                f"{where(table, table.index[at])}: the {column} of {quoted(edges['child'].iloc[at])} is "
                f"{shortened(edges[column].iloc[at])} here and {shortened(first.iloc[at])} in an earlier row. "
                "It describes the child, so make its rows agree."
            )
        edges[column] = first
    for column in table.columns:
        if fold(column) not in DESCRIBED:
            edges[column] = _feature(table, column)
    edges.attrs = table.attrs
    return edges


def _feature(table: pd.DataFrame, column: str) -> pd.Series:
    """An extra column: numbers where every filled cell is one, and otherwise text. Rows that disagree leave a gap."""
    values = table[column].mask(each(table, column, is_gap))
    cells = values.dropna().unique().tolist()
    try:
        if not any(map(CODE.match, cells)):
            values = numbers(table.assign(**{column: values.fillna("")}), column)
    except ValueError as error:
        if np.isnan(as_numbers(values.dropna().tolist(), None)[0]).mean() < 0.5:
            warn(f"{error} As it stands, the feature is taken for categories.")
        elif len(cells) <= MAX_CATEGORIES:
            warn_of_spellings(table, column, cells)
    by_child = values.groupby(table["child"], sort=False)
    return by_child.transform("first").where(by_child.transform("nunique") == 1)


def _parents(table: pd.DataFrame) -> pd.Series:
    """The parent column, with each cell spelt as the child that it names."""
    children = set(table["child"])
    spellings: dict[str, list[str]] = {}
    for child in table["child"].unique():
        spellings.setdefault(fold(child), []).append(child)
    if alike := [names for names in spellings.values() if len(names) > 1]:
        warn(
            f"{table.attrs['source']}: {listed(alike[0])} differ only in case or spacing, and are kept as separate "
            "nodes. Spell them alike if they are one."
        )
    meant = {"": ""}
    for parent in table["parent"].unique():
        if parent in children or not parent:
            meant[parent] = parent
        elif (
            parent.lower() in MISSING
            and (parent == "NA" or fold(parent) not in spellings)
            and (table["parent"] == parent).sum() == 1
        ):
            # This is how R and SQL write the root's empty cell. Above several nodes, it serves as their root.
            meant[parent] = ""
        elif len(matches := spellings.setdefault(fold(parent), [parent])) == 1:
            meant[parent] = matches[0]
        else:
            row = (table["parent"] == parent).idxmax()
            raise ValueError(
                f"{where(table, row)}: the parent {quoted(parent)} could be {listed(matches)}. Spell it as one."
            )
    return pd.Series([meant[parent] for parent in table["parent"].tolist()], table.index, object)


def folder_edges(top: Path) -> pd.DataFrame:
    if not top.is_dir():
        raise FileNotFoundError(f"There is no folder {top}. Check the path.")
    folders, waiting = [], [(top, [top.resolve()])]
    while waiting:
        folder, line = waiting.pop()
        check_depth(len(line) - 2)
        folders += [folder.relative_to(top)] * (len(line) > 1)
        for child in sorted(folder.iterdir(), reverse=True):
            if child.is_dir() and not child.name.startswith((".", "__MACOSX")):
                if (real := child.resolve() if child.is_symlink() else line[-1] / child.name) in line:
                    raise ValueError(f"The folders have a cycle: {child} links to {real}. Remove the link.")
                waiting.append((child, [*line, real]))
    if not folders:
        raise ValueError(f"{top} has no subfolders. Make one folder for each category.")
    uses = Counter(folder.name for folder in folders)
    ids = {folder: folder.name if uses[folder.name] == 1 else folder.as_posix() for folder in folders}
    rows = [(ids[folder], ids.get(folder.parent, ""), folder.name) for folder in folders]
    return pd.DataFrame(rows, columns=["child", "parent", "name"], dtype=object)


def _wordnet() -> pd.DataFrame:
    with resources.files("bayes").joinpath("data/wordnet.tsv.xz").open("rb") as file:
        return pd.read_csv(file, sep="\t", compression="xz", dtype=object, na_filter=False, index_col="child")


def wordnet_names() -> pd.Series:
    """The name of each WordNet noun, by id."""
    return _wordnet()["name"]


def built_in_leaves(name: str) -> list[str]:
    return resources.files("bayes").joinpath(f"data/{name}.txt").read_text(encoding="ascii").split()


def wordnet_edges(leaves: list[str] | None = None) -> pd.DataFrame:
    """All of WordNet's edges, or those from ``leaves`` upwards, with the leaves first and in their order."""
    table = _wordnet()
    if leaves is not None:
        if not leaves:
            raise ValueError("Give at least one leaf, or None for all of WordNet.")
        parents = table["parent"].to_dict()
        above: set[str] = set()
        step = set(leaves)
        while step := {parent for node in step for parent in parents[node].split()} - above:
            above |= step
        if inner := [f"{leaf} ({table['name'][leaf]})" for leaf in leaves if leaf in above]:
            raise ValueError(f"{listed(inner)} lies above another of the leaves. Leave out one of the two.")
        table = table.loc[[*dict.fromkeys(leaves), *sorted(above)]]
    return table.assign(parent=table["parent"].str.split(" ")).explode("parent").reset_index()
