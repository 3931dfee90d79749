"""The equations hypothesis by hypothesis, in NumPy, for one set of examples. ``theta`` holds one value a draw."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np
import xarray as xr
from scipy import special

from bayes.fast.classes import Context
from bayes.limits import MAX_EXAMPLES
from bayes.maths.arrays import NEVER, NUMPY, Array
from bayes.maths.equations import log_prior, mix
from bayes.spaces.items import Items
from bayes.tables import as_text

Labels = Iterable[Hashable] | str

NO_HYPOTHESIS = (
    "no hypothesis holds all these examples and none of the negatives. "
    "Give noise a value above 0, or add a hypothesis that does."
)


def texts(labels: Labels) -> list[str]:
    """One label counts as a list of one."""
    if isinstance(labels, xr.DataArray):
        labels = np.atleast_1d(labels.to_numpy())
    return [as_text(label) for label in ([labels] if isinstance(labels, str) or np.isscalar(labels) else labels)]


def context(items: Items, examples: Labels, negatives: Labels | None) -> Context:
    shown = Context(*(tuple(items.find(texts(() if part is None else part))) for part in (examples, negatives)))
    if not 0 < len(shown.examples) <= MAX_EXAMPLES or len(shown.negatives) > MAX_EXAMPLES:
        raise ValueError(f"Give from 1 to {MAX_EXAMPLES:,} examples, and at most as many negatives.")
    return shown


def posterior(items: Items, theta: Mapping[str, Array], shown: Context) -> np.ndarray:
    """(draw, hypothesis)."""
    space = items.space
    theta = {name: np.reshape(value, (-1, 1)) for name, value in theta.items()}
    share, log_size = space._n_leaves / len(space.leaves), np.log(space._size)
    score = NUMPY.log(space._weight) + log_prior(theta, space._size, log_size, space._basic)
    score = score - theta["strength"] * len(shown.examples) * log_size
    for numbers, positive in ((shown.examples, True), (shown.negatives, False)):
        for mass, count in _masses(items, np.array(numbers, int)):
            chance = mix(mass, share, theta["noise"]) if positive else mix(1 - mass, 1 - share, theta["noise"])
            score = score + count * NUMPY.log(chance)
    if (score.max(axis=1) < NEVER / 2).any():
        raise ValueError(f"In this space {NO_HYPOTHESIS}")
    return special.softmax(score, axis=1)


def _masses(items: Items, numbers: np.ndarray) -> list[tuple[Array, Array]]:
    """The items' masses in each hypothesis, each with how many items have it."""
    if len(numbers) and items.all_labels(numbers):
        held = items.label_mass(numbers).sum(axis=0)
        return [(1.0, held), (0.0, len(numbers) - held)]
    distinct, times = np.unique(numbers, return_counts=True)
    return list(zip(items.mass(distinct), times, strict=True))


def p_yes(items: Items, theta: Mapping[str, Array], shown: Context, queries: np.ndarray) -> np.ndarray:
    """(draw, query)."""
    noise, exemplar, lapse, guess = (
        np.reshape(theta[name], (-1, 1)) for name in ("noise", "exemplar", "lapse", "guess")
    )
    share = items.space._n_leaves / len(items.space.leaves)
    queries, place = np.unique(queries, return_inverse=True)  # Repeats tie exactly.

    def joint(given: Context) -> np.ndarray:
        post = posterior(items, theta, given)
        return mix(items.expected_mass(queries, post), (post @ share)[:, None], noise)

    belief = joint(shown)
    if exemplar.any():
        nearest = np.max([joint(Context((example,))) for example in set(shown.examples)], axis=0)
        belief = mix(belief, nearest, exemplar)
    # Certainties tie at exactly 1, whatever order their sums were rounded in.
    return mix(np.where(belief > 1 - 1e-13, 1.0, belief), guess, lapse)[:, place]


def in_chunks(theta: Mapping[str, Array], width: int) -> Iterator[Mapping[str, Array]]:
    """Few enough draws at a time for arrays of (draw, ``width``)."""
    n_draws, step = max(np.size(value) for value in theta.values()), max(1, 2_000_000 // width)
    for start in range(0, n_draws, step):
        yield {name: np.broadcast_to(value, n_draws)[start : start + step] for name, value in theta.items()}


def ranked(items: Items, probability: np.ndarray) -> xr.DataArray:
    """A posterior over hypotheses, named and best first."""
    space, order = items.space, np.argsort(-probability, kind="stable")
    coords = {
        "hypothesis": space.ids[order],
        "name": ("hypothesis", space.names.to_numpy()[order]),
        "n_leaves": ("hypothesis", space._n_leaves[order]),
    }
    return xr.DataArray(probability[order], coords, "hypothesis", name="posterior")
