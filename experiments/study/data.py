"""From options to a study's trials, taxonomy and items. None of it needs JAX."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bayes
from bayes.spaces.lines import check_intervals
from bayes.spaces.objects import read_objects
from bayes.trials.reader import has_responses
from bayes.trials.shapes import are_choices
from experiments import datasets
from experiments.datasets import Dataset
from experiments.inputs import load_taxonomy
from experiments.stimuli.key import read_study
from experiments.study.options import WITH_OBJECTS, pairs


class Data(NamedTuple):
    trials: bayes.Trials
    taxonomy: Any
    items: Any
    dataset: Dataset | None = None
    similarities: Any = None
    objects: Any = None

    @property
    def citation(self) -> str | None:
        return self.dataset.citation if self.dataset else None

    def space(self, unions: int | None) -> Any:
        """The hypotheses, or None where no option gives any."""
        space = (
            self.taxonomy if self.similarities is None else bayes.cluster_hypotheses(self.similarities, self.taxonomy)
        )
        return space if unions is None or space is None else space.unions(unions)

    def answering(self, args: argparse.Namespace) -> dict[str, Any]:
        """A model's family and scale, unless the answers are yes and no."""
        found = dict(self.dataset.responses) if self.dataset else {}
        if args.scale:
            found = {"family": "rating"} | found | {"scale": args.scale}
        elif self.trials is not None and are_choices(self.trials.answers):
            found = {"family": "choice"}
        return found | ({"family": args.family} if args.family else {})


def load_items(args: argparse.Namespace) -> Any:
    return bayes.read_percepts(args.percepts) if args.percepts else args.items and bayes.read_items(args.items)


def load_data(
    args: argparse.Namespace, sources: Sequence[Path] | None, responses: bool | None = True, needs_taxonomy: bool = True
) -> Data:
    """Read everything that the options name.

    With ``responses=None``, responses are read if there are any. With ``sources=None``, the data hold no trials.
    """
    if (sources is not None and bool(sources) == bool(args.dataset)) or (args.data_dir and not args.dataset):
        raise ValueError("Give either files of trials, or --dataset NAME (with --data-dir for a local copy).")
    if args.dataset and (args.yes or args.no):
        raise ValueError("--yes and --no are for your own files. Leave them out with --dataset.")
    if args.family in ("rating", "mean") and not (args.scale or args.dataset):
        raise ValueError(f"--family {args.family} needs --scale LOW HIGH.")
    objects = args.objects and read_objects(args.objects)
    taxonomy: Any = _taxonomy(args, objects)
    similar = args.clusters and bayes.read_similarities(args.clusters)
    if needs_taxonomy and taxonomy is None and not (args.clusters or args.dataset):
        raise ValueError(
            "Add --taxonomy: imagenet, wordnet, a table of child and parent, or nested folders. Or add --objects, "
            "--numbers, --intervals or --clusters."
        )
    items, columns = load_items(args), pairs(args.column, "--column")
    where = " and ".join(f"({one})" for one in args.where) if len(args.where) > 1 else next(iter(args.where), None)
    if args.dataset:
        trials = (dataset := datasets.load(args.dataset, args.data_dir)).trials
        if where is not None:
            trials = bayes.read_trials(trials.to_frame(), where=where, ratings=trials.ratings)
        if objects is None and (objects := dataset.objects) is not None and args.literals is not None:
            taxonomy = bayes.HypothesisSpace.rules(objects, args.literals)
        own = (dataset.taxonomy, dataset.items, dataset.similarities)
        taxonomy, items, similar = (y if x is None else x for x, y in zip((taxonomy, items, similar), own, strict=True))
        return Data(trials, taxonomy, items, dataset, similar, objects)
    if sources is None:
        return Data(None, taxonomy, items, None, similar, objects)  # type: ignore[arg-type]
    responses = has_responses(sources, columns) if responses is None else responses
    options = {"where": where, "yes": args.yes, "no": args.no, "ratings": bool(args.scale), "responses": responses}
    trials, labels = read_study(sources, [*sources, args.taxonomy], columns, **options)
    return Data(trials, taxonomy, labels if items is None else items, None, similar, objects)


def _taxonomy(args: argparse.Namespace, objects: Any) -> bayes.HypothesisSpace | None:
    """The hypotheses that the options give. Beside other hypotheses, the objects serve only ALCOVE."""
    if (n_given := sum(x is not None for x in (args.taxonomy, args.numbers, args.intervals))) > 1:
        raise ValueError("--taxonomy, --numbers and --intervals each give the hypotheses. Keep one.")
    if args.number_rules and args.numbers is None and args.dataset != "tenenbaum-1999":
        raise ValueError("--number-rules is for the number game. Add --numbers N.")
    if args.literals is not None and (n_given or not (args.objects or args.dataset in WITH_OBJECTS)):
        raise ValueError("--literals is for the rules over --objects. Give those in place of any other hypotheses.")
    if objects is not None and not n_given:
        return bayes.HypothesisSpace.rules(objects, args.literals)
    if args.intervals:
        low, high, step = args.intervals
        if not (step > 0 and 1 <= (steps := (high - low) / step) < math.inf and abs(steps - round(steps)) < 1e-6):
            raise ValueError(f"Steps of {step:g} do not lead from {low:g} to {high:g}. Correct --intervals.")
        check_intervals(round(steps) + 1)
        return bayes.HypothesisSpace.intervals(np.linspace(low, high, round(steps) + 1))
    if args.numbers is not None or args.number_rules:
        highest = 100 if args.numbers is None else args.numbers
        return bayes.HypothesisSpace.numbers(highest, args.number_rules or "tenenbaum")
    return load_taxonomy(args.taxonomy) if args.taxonomy else None
