"""Two small tables of published group results, which need no download."""

import pandas as pd
import xarray as xr

import bayes
from experiments.datasets import lewis_frank
from experiments.datasets.dataset import Dataset

_TRIALS_PER_ROW = 900  # 300 participations, each with three domains
_QUERIES = {
    "subordinate": ("c3_sub1", 2),
    "basic": ("c3_bas1", 2),
    "superordinate": ("c3_sup1", 4),
    "other": ("c1_sup1", 16),
}
# The yeses at each of those four query levels.
_YESES = {
    ("one first", "one"): (1689, 1054, 153, 122),
    ("one first", "three subordinate"): (1742, 281, 20, 35),
    ("one first", "three basic"): (1713, 1654, 77, 44),
    ("one first", "three superordinate"): (1711, 1593, 2909, 50),
    ("three first", "one"): (1688, 312, 32, 51),
    ("three first", "three subordinate"): (1695, 400, 56, 142),
    ("three first", "three basic"): (1687, 1642, 55, 39),
    ("three first", "three superordinate"): (1661, 1463, 2670, 47),
}

_JIA_CITATION = (
    'Jia, Abbott, Austerweil, Griffiths & Darrell (2013), "Visual concept learning: combining machine vision and '
    'Bayesian generalization on concept hierarchies", Advances in Neural Information Processing Systems 26.'
)
# Rows are examples from L0 to L3, and columns queries from L0 to L4.
_JIA_BARS = {
    "human": [
        [0.927, 0.389, 0.171, 0.046, 0.020],
        [0.866, 0.746, 0.335, 0.087, 0.041],
        [0.830, 0.640, 0.535, 0.132, 0.056],
        [0.803, 0.561, 0.419, 0.313, 0.065],
    ],
    "np": [
        [0.995, 0.137, 0.006, 0.001, 0.000],
        [0.989, 0.980, 0.255, 0.003, 0.013],
        [0.914, 0.885, 0.779, 0.058, 0.012],
        [0.737, 0.683, 0.491, 0.260, 0.016],
    ],
    "vg": [
        [0.784, 0.522, 0.303, 0.111, 0.051],
        [0.780, 0.773, 0.470, 0.153, 0.084],
        [0.665, 0.665, 0.574, 0.178, 0.088],
        [0.470, 0.443, 0.351, 0.277, 0.065],
    ],
    "pm": [
        [0.847, 0.422, 0.323, 0.217, 0.136],
        [0.660, 0.501, 0.343, 0.222, 0.152],
        [0.615, 0.414, 0.388, 0.236, 0.154],
        [0.595, 0.349, 0.320, 0.280, 0.139],
    ],
    "ic": [
        [1.000, 0.009, 0.002, 0.000, 0.000],
        [1.000, 1.000, 0.008, 0.002, 0.000],
        [1.000, 1.000, 0.960, 0.003, 0.000],
        [1.000, 0.998, 0.997, 0.949, 0.000],
    ],
}


def lewis_frank_counts() -> Dataset:
    """Return the 172,800 answers of Lewis and Frank (2018) as 32 counts, by order, example level and query level.

    The three domains have one shape, so the animals stand for all of them, and one photo for each level of queries.

    Returns
    -------
    Dataset
        Its trials hold counts: ``response`` yeses out of ``n_answers``.
    """
    rows = [
        {
            "trial": trial,
            "examples": "|".join(f"c3_{kind}" for kind in lewis_frank.EXAMPLES[example_level]),
            "query": query,
            "response": n_yes,
            "n_answers": n_queries * _TRIALS_PER_ROW,
            "example_level": example_level,
            "query_level": query_level,
            "order": order,
        }
        for trial, ((order, example_level), yeses) in enumerate(_YESES.items(), start=1)
        for (query_level, (query, n_queries)), n_yes in zip(_QUERIES.items(), yeses, strict=True)
    ]
    frame = pd.DataFrame(rows).astype({"example_level": pd.CategoricalDtype(list(lewis_frank.EXAMPLES))})
    return Dataset(bayes.read_trials(frame), *lewis_frank.design(), lewis_frank.CITATION)


def jia_means() -> xr.DataArray:
    """Return the bars of Figures 4 and 5 of Jia et al. (2013), as read from the vector figures in Jia's thesis.

    Returns
    -------
    xarray.DataArray
        The share of yeses, over ``source``, ``example_level`` and ``query_level``, with a ``citation`` attribute.
        The sources are ``human`` and the paper's four models, whose scores it thresholded: ``np`` (Bayesian, from
        true labels), ``vg`` (Bayesian, from photos), ``pm`` (prototype) and ``ic`` (image classification oracle).
    """
    levels = ["L0", "L1", "L2", "L3", "L4"]
    return xr.DataArray(
        list(_JIA_BARS.values()),
        coords={"source": list(_JIA_BARS), "example_level": levels[:4], "query_level": levels},
        name="p_yes",
        attrs={"citation": _JIA_CITATION},
    )
