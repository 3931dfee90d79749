"""From options to a study's trials, taxonomy and items. None of it needs JAX."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import bayes
from bayes.trials.reader import has_responses
from experiments import datasets
from experiments.datasets import Dataset
from experiments.inputs import load_taxonomy
from experiments.stimuli.key import decoded
from experiments.study.options import pairs


class Data(NamedTuple):
    trials: bayes.Trials
    taxonomy: Any
    items: Any
    dataset: Dataset | None = None

    @property
    def citation(self) -> str | None:
        return self.dataset.citation if self.dataset else None


def load_items(args: argparse.Namespace) -> Any:
    return bayes.read_percepts(args.percepts) if args.percepts else args.items and bayes.read_items(args.items)


def load_data(
    args: argparse.Namespace, sources: Sequence[Path], responses: bool | None = True, needs_taxonomy: bool = True
) -> Data:
    """``responses=None`` reads them if there are any."""
    if bool(sources) == bool(args.dataset) or (args.data_dir and not args.dataset):
        raise ValueError("Give either files of trials, or --dataset NAME (with --data-dir for a local copy).")
    if needs_taxonomy and not args.taxonomy and not args.dataset:
        raise ValueError("Add --taxonomy: imagenet, wordnet, a table of child and parent, or nested folders.")
    items, columns = load_items(args), pairs(args.column, "--column")
    where = " and ".join(f"({one})" for one in args.where) if len(args.where) > 1 else next(iter(args.where), None)
    if args.dataset:
        trials = (dataset := datasets.load(args.dataset, args.data_dir)).trials
        if where is not None:
            trials = bayes.read_trials(trials.to_frame(), where=where, ratings=trials.ratings)
        taxonomy = load_taxonomy(args.taxonomy) if args.taxonomy else dataset.taxonomy
        return Data(trials, taxonomy, dataset.items if items is None else items, dataset)
    responses = has_responses(sources, columns) if responses is None else responses
    trials = bayes.read_trials(sources, columns, where=where, ratings=bool(args.scale), responses=responses)
    trials, labels = decoded(trials, near=[*sources, args.taxonomy])
    return Data(trials, load_taxonomy(args.taxonomy) if args.taxonomy else None, labels if items is None else items)
