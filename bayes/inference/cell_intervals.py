"""Intervals for people's mean response in each cell, which allow for one person's answers being alike."""

import numpy as np
from scipy import sparse, special

BORROWED = 4  # How many of a cell's own participants the other cells' correlation is worth.


def wilson(mean: np.ndarray, n: np.ndarray, prob: float) -> tuple[np.ndarray, np.ndarray]:
    """The score interval of Wilson (1927) for a mean between 0 and 1 of ``n`` independent answers."""
    z = special.ndtri((1 + prob) / 2)
    centre = (mean + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * np.sqrt(np.maximum(mean * (1 - mean), 0) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return (centre - half).clip(0, mean), (centre + half).clip(mean, 1)


def effective_answers(
    cell: np.ndarray, person: np.ndarray, responses: np.ndarray, counts: np.ndarray, ratings: bool
) -> np.ndarray | None:
    """For each cell, the number of independent yes-or-no answers whose mean would be as precise as the cell's.

    With k answers per person and an intraclass correlation ρ, that is n / (1 + (k − 1) ρ) (Kish 1965). A cell shows
    its own ρ only through the people who gave its rarer answer, and a cell without a yes has none. So its estimate is
    averaged with that of all the cells together, which counts as `BORROWED` such people. Ratings vary less than yeses
    and noes do, so for them ρ is the variance of people's means as a share of the most that the scale allows.

    The arguments have one value per row, and ratings are on a 0–1 scale. Returns None if no cell has two people.
    """

    def by_person(values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, (cell, person)))

    asked, yes, no = by_person(counts), by_person(responses), by_person(counts - responses)
    people = (asked > 0).sum(axis=1)
    if people.max() < 2:
        return None
    n = np.maximum(asked.sum(axis=1), 1)
    mean = yes.sum(axis=1) / n
    residuals = by_person(responses - mean[cell] * counts)
    variance = (residuals**2).sum(axis=1) / n**2 * people / np.maximum(people - 1, 1)

    # The variance of a cell's mean is mean · (1 − mean) times `apart` if ρ is 0, and times `alike` if ρ is 1.
    apart, alike = (0 if ratings else 1) / n, np.maximum((asked**2).sum(axis=1), 1) / n**2
    excess, room = variance - mean * (1 - mean) * apart, mean * (1 - mean) * (alike - apart)
    own = (excess / np.maximum(room, 1e-300)).clip(0, 1)
    informative = np.minimum.reduce([(yes > 0).sum(axis=1), (no > 0).sum(axis=1), people - 1]) * (room > 0)
    shared = np.average(own, weights=informative) if informative.any() else 1.0
    correlation = (informative * own + BORROWED * shared) / (informative + BORROWED)
    return 1 / np.maximum(apart + (alike - apart) * correlation, 1e-12)
