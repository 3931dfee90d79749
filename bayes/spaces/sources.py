"""Where a taxonomy's edges come from: a user's table, nested folders, or the built-in WordNet."""

from collections import Counter
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from bayes.messages import listed, quoted, shortened, warn
from bayes.spaces.typos import warn_of_typos
from bayes.tables import GAPS, MISSING, TRUTH, Source, fold, numbers, read_table, where
from bayes.tables.cells import as_numbers

DESCRIBED = ("child", "parent", "name", "synonyms", "basic", "size", "weight")


def table_edges(source: Source) -> pd.DataFrame:
    table = read_table(source, ["child", "parent"], ["name", "basic", "size", "weight"])
    if (blank := table["child"] == "").any():
        raise ValueError(f"{where(table, blank.idxmax())} has no child. Fill it in, or remove the row.")
    edges = pd.DataFrame({"child": table["child"], "parent": _parents(table)})
    linked = edges[edges["parent"] != ""]
    if len(linked) and (alone := ~edges["child"].isin([*linked["child"], *linked["parent"]])).any():
        warn(
            f"{where(table, alone.idxmax())}: {listed(edges['child'][alone])} has neither parent nor children, and "
            "becomes a leaf under an added root. Remove the row if it is not a category."
        )
    warn_of_typos(edges, table)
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
            row = differs.idxmax()
            raise ValueError(
                f"{where(table, row)}: the {column} of {quoted(edges['child'][row])} is "
                f"{shortened(edges[column][row])} here and {shortened(first[row])} in an earlier row. "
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
    try:
        values = numbers(table, column)
    except ValueError as error:
        values = table[column].mask(table[column].str.lower().isin(GAPS))
        if np.isnan(as_numbers(values.dropna().tolist(), None)[0]).mean() < 0.5:
            warn(f"{error} As it stands, the feature is taken for categories.")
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
        elif parent == "NA" and (table["parent"] == parent).sum() == 1:
            meant[parent] = ""  # How R writes the root's empty cell. Above several nodes, it serves as their root.
        elif len(matches := spellings.setdefault(fold(parent), [parent])) == 1:
            meant[parent] = matches[0]
        else:
            row = (table["parent"] == parent).idxmax()
            raise ValueError(
                f"{where(table, row)}: the parent {quoted(parent)} could be {listed(matches)}. Spell it as one."
            )
    return table["parent"].map(meant)


def folder_edges(top: Path) -> pd.DataFrame:
    def below(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        if folder.resolve() in above:
            raise ValueError(f"The folders have a cycle: {folder} links to {folder.resolve()}. Remove the link.")
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.name.startswith((".", "__MACOSX")):
                yield child
                yield from below(child, (*above, folder.resolve()))

    if not top.is_dir():
        raise FileNotFoundError(f"There is no folder {top}. Check the path.")
    folders = [folder.relative_to(top) for folder in below(top, ())]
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
    """By id."""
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
