"""Lewis and Frank (2018): twelve experiments on the suspicious coincidence effect."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pandas as pd

import bayes
from bayes.tables import read_table
from experiments.datasets.dataset import Dataset
from experiments.datasets.source import Source

CITATION = 'Lewis & Frank (2018), "Still suspicious", Psychological Science 29(12).'
SOURCE = Source("lewis-frank-2018", "mllewis/XTMEM", "220ed17ec2b85d30a4053711209252fdbc3cb166", n_trials=7200)

# A photo is named DOMAIN_KINDn. The names of the three levels are model-labelled from the photos.
DOMAINS = {
    "c1": ("green chilli", "chilli", "vegetable"),
    "c2": ("school bus", "bus", "vehicle"),
    "c3": ("dalmatian", "dog", "animal"),
}
EXAMPLES = {
    "one": ("sub3",),
    "three subordinate": ("sub3", "sub4", "sub5"),
    "three basic": ("bas3", "bas4", "sub3"),
    "three superordinate": ("sub3", "sup5", "sup6"),
}
QUERIES = {
    "subordinate": ("sub1", "sub2"),
    "basic": ("bas1", "bas2"),
    "superordinate": ("sup1", "sup2", "sup3", "sup4"),
}

_TRIALS = range(1, 13)
_CONDITIONS = {
    "one": "one",
    "three_subordinate": "three subordinate",
    "three_basic": "three basic",
    "three_superordinate": "three superordinate",
    "3sub": "three subordinate",
    "3bas": "three basic",
    "3sup": "three superordinate",
}
_ORDERS = {"1-3": "one first", "3-1": "three first"}
_GRID = {f"{domain}_{kind}": level for domain in DOMAINS for level, kinds in QUERIES.items() for kind in kinds}
_QUERY_LEVELS = {
    domain: [level if query[:2] == domain else "other" for query, level in _GRID.items()] for domain in DOMAINS
}


def design() -> tuple[bayes.Taxonomy, MappingProxyType[str, str]]:
    """Return the taxonomy and each photo's leaf: subordinate photos share one, and every other photo has its own."""
    items: dict[str, str] = {}
    edges = []
    for domain, (subordinate, basic, superordinate) in DOMAINS.items():
        edges += [(superordinate, "thing"), (basic, superordinate), (subordinate, basic)]
        items |= {f"{domain}_sub{n}": subordinate for n in range(1, 6)}
        for kind, parent, n_photos in (("bas", basic, 4), ("sup", superordinate, 6)):
            leaves = {f"{domain}_{kind}{n}": f"other {parent} {n}" for n in range(1, n_photos + 1)}
            edges += [(leaf, parent) for leaf in leaves.values()]
            items |= leaves
    table = pd.DataFrame(edges, columns=["child", "parent"])
    table["basic"] = table["child"].isin([basic for _, basic, _ in DOMAINS.values()]).astype(int)
    return bayes.Taxonomy.read(table), MappingProxyType(items)


def read(folder: str | PathLike[str] | None) -> Dataset:
    """Read the answers. Of the authors' columns only the participant's number, the design and the choices are kept."""
    answers_path, key_path = SOURCE.files(".csv", folder).values()
    experiments = _experiments(key_path)
    shown = [(f"trainPics_T{n}", f"condition_T{n}", f"selected_T{n}") for n in _TRIALS]
    people = read_table(answers_path, required=["subids", "exp", *(name for names in shown for name in names)])

    rows, responses, query_levels = [], list[bool](), list[str]()
    for person in people.to_dict("records"):
        where = f"{answers_path}, subids {person['subids']!r} in exp {person['exp']!r}"
        if not person["subids"].isdecimal():
            raise ValueError(f"{where}: subids must be a whole number. Use the authors' file unchanged.")
        conditions = experiments[_known(person["exp"], experiments, f"{where}, column exp")]
        for n, (pictures, condition, selected) in zip(_TRIALS, shown, strict=True):
            level = _CONDITIONS[_known(person[condition], _CONDITIONS, f"{where}, column {condition}")]
            examples = person[pictures].split("-")
            domain = _domain(examples, level, f"{where}, column {pictures}")
            chosen = {_known(photo, _GRID, f"{where}, column {selected}") for photo in person[selected].split(",")}
            trial = (f"p{int(person['subids']):03}", f"e{int(conditions[0]):02}t{n:02}", "|".join(examples))
            rows.append((*trial, level, *conditions))
            responses += map(chosen.__contains__, _GRID)
            query_levels += _QUERY_LEVELS[domain]
    if len(twice := people[people.duplicated(["subids", "exp"])]):
        subids, exp = twice[["subids", "exp"]].iloc[0]
        raise ValueError(f"{answers_path} has subids {subids} twice in exp {exp}. Remove the repeated row.")
    SOURCE.check_complete(len(people) * len(_TRIALS))
    columns = ["participant", "trial", "examples", "example_level", "experiment", "order", "timing", "blocking", "word"]
    frame = pd.DataFrame(rows, columns=columns, dtype=object)
    frame = frame.take(frame.index.repeat(len(_GRID)))
    frame.insert(3, "query", np.tile(np.array(list(_GRID), object), len(rows)))
    frame.insert(4, "response", np.array(responses, int))
    frame.insert(6, "query_level", np.array(query_levels, object))
    return Dataset(bayes.read_trials(frame), *design(), CITATION)


def lewis_frank_photos(folder: str | PathLike[str] | None = None) -> dict[str, Path]:
    """Return the 45 photos that Lewis and Frank (2018) showed.

    Parameters
    ----------
    folder : path, optional
        Where the authors' files are, as for `load`. Without it the photos are downloaded once, into one folder.

    Returns
    -------
    dict of str to pathlib.Path
        Each photo's file, by the name that the trials use, such as ``c3_sub1``.
    """
    return {path.stem: path for path in SOURCE.files(".jpg", folder).values()}


def _experiments(path: Path) -> dict[str, tuple[str, ...]]:
    """Map the data's ``exp`` to the paper's experiment number, order, timing, blocking and word."""
    columns = ["exp", "exp_recoded", "order", "timing", "blocking", "one_3sub_label"]
    key = read_table(path, required=columns)[columns]
    experiments: dict[str, tuple[str, ...]] = {}
    for exp, number, order, timing, blocking, word in key.itertuples(index=False):
        if number.isdecimal():  # the other rows describe earlier papers
            where = f"{path}, exp {exp}, column"
            experiments[exp] = (
                number,
                _ORDERS[_known(order.strip('"'), _ORDERS, f"{where} order")],
                _known(timing, ("simultaneous", "sequential"), f"{where} timing"),
                _known(blocking, ("random", "blocked"), f"{where} blocking"),
                _known(word, ("same", "different"), f"{where} one_3sub_label"),
            )
    return experiments


def _domain(examples: list[str], level: str, where: str) -> str:
    for domain in DOMAINS:
        if sorted(examples) == [f"{domain}_{kind}" for kind in EXAMPLES[level]]:
            return domain
    raise ValueError(
        f"{where}: {'-'.join(examples)!r} are not the examples of the condition {level!r}. "
        "Use the authors' file unchanged."
    )


def _known(value: str, allowed: Collection[str], where: str) -> str:
    if value not in allowed:
        raise ValueError(f"{where}: {value!r} is not one of {', '.join(allowed)}. Use the authors' file unchanged.")
    return value
