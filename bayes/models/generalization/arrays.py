"""A space and a design as the dense arrays that the generative model reads."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bayes.core.arrays import NUMPY, Array
from bayes.core.numbering import stacked
from bayes.limits import check_memory
from bayes.spaces.items import Items
from bayes.spaces.space import HypothesisSpace
from bayes.trials.design import Design


def world_size(space: HypothesisSpace) -> float:
    """The number of leaves, or the largest size where the hypotheses have sizes of their own."""
    return float(len(space.leaves) if (space.sizes == space.n_leaves).all() else space.sizes.max())


class Hypotheses(NamedTuple):
    """Everything about the hypotheses that the equations use. The hypotheses run along the last axis."""

    log_weight: Array
    size: Array
    log_size: Array
    basic: Array
    share: Array  # the share of all leaves that the hypothesis holds
    features: Mapping[str, Array]  # by the name of their weight
    log_world: Array  # the log of the whole world's size

    @classmethod
    def of(cls, space: HypothesisSpace, features: Mapping[str, np.ndarray]) -> "Hypotheses":
        """Copy the space's arrays, since JAX remembers an array in the precision in which it first traced it."""
        sizes, n_leaves = space.sizes.copy(), len(space.leaves)
        world = np.log([world_size(space)])
        own = {name: values.copy() for name, values in features.items()}
        return cls(
            NUMPY.log(space.weights), sizes, np.log(sizes), space.basic.copy(), space.n_leaves / n_leaves, own, world
        )


class Examples(NamedTuple):
    """Items' masses in each hypothesis, and how many times each is shown: (..., item, hypothesis)."""

    mass: Array
    times: Array


class Experiment(NamedTuple):
    """A study's trials as dense arrays. An item's *mass* in a hypothesis is the chance that it lies there."""

    examples: Examples  # (trial, item, hypothesis)
    negatives: Examples | None
    alone: Examples | None  # (trial, item, 1, hypothesis): each example as the only one. None where exemplar is 0.
    queries: Array  # (answer, hypothesis)
    trial: Array  # (answer,)
    sample: bool

    @classmethod
    def of(cls, items: Items, design: Design, nearest: bool, sample: bool) -> "Experiment":
        used, widest = design.used, max(len(shown.examples + shown.negatives) for shown in design.contexts)
        n_values = (len(design.query) * (1 + nearest * widest) + len(design.context) * widest) * len(items.space)
        check_memory(2 * n_values, "The explicit model", "Leave out explicit=True, or take fewer trials.")
        mass = items.mass(used)

        def shown(sets: list[tuple[int, ...]]) -> Examples:
            numbers = stacked([np.array(one or used[:1]) for one in sets])[design.context]
            times = np.arange(numbers.shape[1]) < np.array([len(one) for one in sets])[design.context, None]
            return Examples(mass[used.searchsorted(numbers)], times[..., None].astype(float))

        examples, negatives = (shown(list(sets)) for sets in zip(*design.contexts, strict=True))
        alone = Examples(examples.mass[:, :, None], np.ones(1)) if nearest else None
        queries = mass[used.searchsorted(design.query)]
        return cls(examples, negatives if negatives.times.any() else None, alone, queries, design.trial, sample)


class World(NamedTuple):
    """What `teacher` needs to draw an example from a concept, and then the label or photo that shows it."""

    share_of_leaf: Array  # (hypothesis, leaf): uniform over the hypothesis's leaves
    confusion: Array  # (leaf, label): P(label | leaf)

    @classmethod
    def of(cls, items: Items) -> "World":
        """Derive P(label | leaf) from the items. For plain labels it is the identity.

        Percepts are P(leaf | photo), and P(photo | leaf) is taken as one common multiple of them, since scaling each
        leaf on its own would change the posterior. A last label, for any other photo, takes the remaining probability.
        """
        space = items.space
        n_labels = len(space.leaves) if items.percepts is None else len(items.percepts)
        check_memory((len(space) + n_labels) * len(space.leaves), "The teacher", "Use a smaller taxonomy.")
        if items.percepts is None:
            confusion = np.eye(n_labels)
        else:
            photos = items.percept_rows(items.first_photo + np.arange(n_labels)).T
            photos = photos / photos.sum(axis=1).max()
            confusion = np.column_stack([photos, (1 - photos.sum(axis=1)).clip(min=0)])
        held = space.membership.toarray() + (space.n_leaves[:, None] == 0)  # An empty hypothesis is never drawn.
        return cls(held / held.sum(axis=1, keepdims=True), confusion)
