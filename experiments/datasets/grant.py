"""Grant, Peterson and Griffiths (2019): generalization from 1, 3, 5 or 10 ImageNet photos."""

import json
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayes
from bayes.spaces.sources import wordnet_names
from experiments.datasets.dataset import Dataset
from experiments.datasets.source import Source

CITATION = (
    'Grant, Peterson & Griffiths (2019), "Learning deep taxonomic priors for concept learning from few positive '
    'examples", Proceedings of the Cognitive Science Society.'
)
SOURCE = Source(
    "grant-2019",
    "eringrant/cogsci-2019-concept-learning",
    "86375cb3f167bc956aa68f1bc35977e9a07e1a37",
    n_trials=7256,
)

_LEVELS = {
    "subordinate_condition": "subordinate",
    "basic-level_condition": "basic",
    "superordinate_condition": "superordinate",
}
_QUERIES = {"subordinate": 2, "basic": 2, "superordinate": 4, "other": 16}


class _Trial(NamedTuple):
    where: str
    level: str
    concept: str
    examples: list[str]
    queries: list[str]
    responses: list[int]


def read(folder: str | PathLike[str] | None) -> Dataset:
    """Read the answers, with each photo standing as its ImageNet synset. Record ids and times are left out."""
    participations = [
        (PurePosixPath(upstream).parent.name, trials)
        for upstream, path in SOURCE.files(".json", folder).items()
        for trials in _participations(path)
    ]
    every_trial = [trial for _, trials in participations for trial in trials]
    SOURCE.check_complete(len(every_trial))
    level_of = {trial.concept: trial.level for trial in every_trial}

    shown = [
        (f"p{person:03}", n, "|".join(trial.examples), f"{len(trial.examples)} {trial.level}", batch)
        for person, (batch, trials) in enumerate(participations, start=1)
        for n, trial in enumerate(trials, start=1)
    ]
    frame = pd.DataFrame(shown, columns=["participant", "trial", "examples", "example_level", "batch"], dtype=object)
    frame = frame.astype({"trial": int}).take(frame.index.repeat([len(trial.queries) for trial in every_trial]))
    frame.insert(3, "query", np.array([query for trial in every_trial for query in trial.queries], object))
    frame.insert(4, "response", np.array([response for trial in every_trial for response in trial.responses]))
    levels = [level for trial in every_trial for level in _query_levels(trial, level_of)]
    frame.insert(6, "query_level", np.array(levels, object))
    return Dataset(bayes.read_trials(frame), _taxonomy(every_trial, level_of), None, CITATION)


def _participations(path: Path) -> Iterator[list[_Trial]]:
    """Yield the trials of each line of the file. Two of the published records have none, and are passed over."""
    lines = path.read_bytes().splitlines()
    if not lines:
        raise ValueError(f"{path} is empty. Take a new copy of the authors' file.")
    for n, line in enumerate(lines, start=1):
        where = f"{path}, line {n}"
        try:
            trials = [_trial(record, where) for record in json.loads(line)["data"]] if line.strip() else []
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(
                f"{where} is not one participant's record ({error!r}). Use the authors' file unchanged."
            ) from error
        if trials:
            yield trials


def _trial(record: dict[str, Any], where: str) -> _Trial:
    photos, chosen = record["test_images"], set(record["responses"])
    if stray := chosen.difference(photos):
        raise ValueError(f"the chosen photo {min(stray)} was not shown")
    examples, queries = ([photo.partition("/")[0] for photo in shown] for shown in (record["train_images"], photos))
    responses = [int(photo in chosen) for photo in photos]
    return _Trial(where, _LEVELS[record["condition"]], record["sample_node"], examples, queries, responses)


def _query_levels(trial: _Trial, level_of: dict[str, str]) -> list[str]:
    """Work out how far each query is from the one subordinate category among the examples.

    A query's label is only as fine as the design needs: its own subordinate category within the same basic one, its
    basic category within the same superordinate one, and its superordinate category beyond that.
    """
    match = {"subordinate": "basic", "basic": "superordinate", "superordinate": "other"}
    depths = [level_of.get(query, "superordinate") for query in trial.queries]
    levels = [
        "subordinate" if depth == "subordinate" and query in trial.examples else match[depth]
        for query, depth in zip(trial.queries, depths, strict=True)
    ]
    if Counter(levels) != _QUERIES:
        raise ValueError(
            f"{trial.where}: a trial's queries fall into {dict(Counter(levels))}, where the design has {_QUERIES}. "
            "Use the authors' files, whole and unchanged: the levels are read from all trials together."
        )
    return levels


def _taxonomy(trials: list[_Trial], level_of: dict[str, str]) -> bayes.Taxonomy:
    """Recover the design from the categories that were shown together."""
    wordnet = wordnet_names()
    names = dict(zip(wordnet.index.tolist(), wordnet.tolist(), strict=True))
    labels = set()
    for trial in trials:
        shown = {trial.concept, *trial.examples, *trial.queries}
        if unknown := [label for label in shown if label not in names]:
            raise ValueError(f"{trial.where}: {min(unknown)!r} is not a WordNet noun. Use the authors' file unchanged.")
        labels |= shown
    basic = {label for label in labels if level_of.get(label) == "basic"}
    leaves = {label for label in labels if level_of.get(label) == "subordinate"}

    parent = dict.fromkeys(labels - basic - leaves, "thing")
    for trial in trials:
        if trial.level == "basic":
            parent |= dict.fromkeys(leaves.intersection(trial.queries), trial.concept)
    for trial in trials:
        if trial.level == "superordinate":
            kinds = {parent.get(query, query) if query in leaves else query for query in trial.queries}
            parent |= dict.fromkeys(kinds & basic, trial.concept)
    if unplaced := labels - parent.keys():
        raise ValueError(f"No trial shows what {min(unplaced)} lies under. Use the authors' files whole.")

    # Trees only ever served as distractors, so no record names their parts. They get the shape of the other eight
    # domains, three basic categories of two leaves each, under placeholder names.
    for domain in labels - level_of.keys():
        for kind in (f"{names[domain]} {n}" for n in (1, 2, 3)):
            parent |= {kind: domain, f"{kind}a": kind, f"{kind}b": kind}
            basic.add(kind)

    rows = [(node, parent[node], names.get(node, node), int(node in basic)) for node in sorted(parent)]
    return bayes.Taxonomy.read(pd.DataFrame(rows, columns=["child", "parent", "name", "basic"]))
