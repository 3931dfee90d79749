"""Fit the 20 human means of Jia et al. (2013) as averages over generated trials.

Only the means survive of that study, so there are no answers to hand to `GeneralizationModel.fit`. This module is
therefore also the example of building on `GeneralizationModel.compile`: see `level_means`.
"""

from collections.abc import Callable, Iterator
from itertools import product

import jax
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import optimize

import bayes
from bayes.limits import whole_number
from experiments.datasets import jia_means
from experiments.jia.generator import EXAMPLE_LEVELS, QUERIES_PER_LEVEL, generate_trials

__all__ = ["fit_means"]

PARAMETERS = ("sigma", "noise", "exemplar", "lapse", "guess")
PAPER = (200.0, 0.0, 0.0, 0.0, 0.5)
CELLS = {"example_level": list(EXAMPLE_LEVELS), "query_level": list(QUERIES_PER_LEVEL)}
LEFT_OUT = ("none", *EXAMPLE_LEVELS)
MIN_SIGMA, MAX_SIGMA = 0.01, 1e6

Floats = NDArray[np.float64]
Means = Callable[[jax.Array | Floats], jax.Array]


def level_means(taxonomy: bayes.Taxonomy, trials: bayes.Trials) -> Means:
    """Return a differentiable function from the five parameters to mean P(yes), (example level, query level)."""
    model = bayes.GeneralizationModel(
        taxonomy, sigma="infer", noise="infer", exemplar="infer", lapse="infer", guess="infer"
    )
    compiled = model.compile(trials)
    cell = trials.to_frame().groupby(list(CELLS)).ngroup().to_numpy()
    n_answers = np.bincount(cell)

    def means(values: jax.Array | Floats) -> jax.Array:
        p_yes = compiled.p_yes(**dict(zip(PARAMETERS, values, strict=True)))
        return (jax.ops.segment_sum(p_yes, cell, len(n_answers)) / n_answers).reshape(len(EXAMPLE_LEVELS), -1)

    return means


def fit_means(
    taxonomy: bayes.Taxonomy,
    *,
    people: xr.DataArray | None = None,
    n_trials: int | None = None,
    anchor: bool = True,
    seed: int = 0,
) -> xr.Dataset:
    """Fit sigma, noise, exemplar, lapse and guess to people's means by least squares, from the best point of a grid.

    The means come without their errors, so the estimates have no intervals. To show what five parameters on 20
    numbers are worth, each example level is also predicted from a fit to the other three.

    Parameters
    ----------
    taxonomy : bayes.Taxonomy
    people : xarray.DataArray, optional
        Shares of yeses over ``example_level`` (L0 to L3) and ``query_level`` (L0 to L4). By default Jia et al.'s.
    n_trials, anchor, seed
        As for `generate_trials`.

    Returns
    -------
    xarray.Dataset
        Over the two levels: ``people``, ``fitted``, ``held_out`` (each row from the fit that left it out) and
        ``paper`` (the paper's parameters, without its threshold). ``estimate`` is over ``left_out`` (``"none"`` or an
        example level) and ``parameter``. The attributes are ``n_trials`` and ``anchor``.
    """
    observed = _checked(jia_means().sel(source="human") if people is None else people)
    if n_trials is not None and (n_trials := whole_number("n_trials", n_trials)) < len(EXAMPLE_LEVELS):
        raise ValueError(f"{n_trials} trials cannot fill four example levels. Ask for at least 4.")
    design = generate_trials(taxonomy, n_trials=n_trials, anchor=anchor, seed=seed)
    trials = bayes.read_trials(design[["trial", "examples", "query", *CELLS]], responses=False)

    with jax.enable_x64():
        means = jax.jit(level_means(taxonomy, trials))
        estimates = list(_least_squares(means, observed, len(taxonomy.leaves)))
        paper, fitted, *refitted = (np.asarray(means(values)) for values in (np.array(PAPER), *estimates))

    held_out = np.array([table[row] for row, table in enumerate(refitted)])
    tables = {"people": observed, "fitted": fitted, "held_out": held_out, "paper": paper}
    return xr.Dataset(
        {name: (list(CELLS), table) for name, table in tables.items()}
        | {"estimate": (["left_out", "parameter"], np.array(estimates))},
        coords=CELLS | {"left_out": list(LEFT_OUT), "parameter": list(PARAMETERS)},
        attrs={"n_trials": len(trials), "anchor": int(anchor)},
    )


def _checked(people: xr.DataArray) -> Floats:
    if {name: sorted(index) for name, index in people.indexes.items()} != CELLS or people.ndim != len(CELLS):
        raise ValueError(f"people must have the coordinates {CELLS}, and has the sizes {dict(people.sizes)}.")
    observed = people.sel(CELLS).transpose(*CELLS).to_numpy()
    if not ((observed >= 0) & (observed <= 1)).all():
        raise ValueError("people must hold a share from 0 to 1 in every cell.")
    return observed


def _least_squares(means: Means, observed: Floats, n_leaves: int) -> Iterator[Floats]:
    """Yield the best parameters for all rows, and then for all but each one, whose means play no part in that fit."""
    derivatives = jax.jit(jax.jacfwd(means))

    # The search runs on the log of sigma, and on the rest as they are.
    def values(point: Floats) -> Floats:
        return np.r_[np.exp(point[0]), point[1:]]

    def residuals(point: Floats, rows: NDArray[np.bool_]) -> Floats:
        return (np.asarray(means(values(point))) - observed)[rows].ravel()

    def jacobian(point: Floats, rows: NDArray[np.bool_]) -> Floats:
        return (
            np.asarray(derivatives(values(point)))[rows].reshape(-1, len(point)) * np.r_[np.exp(point[0]), 1, 1, 1, 1]
        )

    log_sigmas = np.linspace(0, np.log(10 * n_leaves), 6)
    grid = np.array(list(product(log_sigmas, [0.01, 0.1, 0.4], [0.2, 0.8], [0.05], [0.5])))
    errors = np.array([np.square(means(values(point)) - observed).sum(axis=1) for point in grid])
    bounds = [np.log(MIN_SIGMA), 0, 0, 0, 0], [np.log(MAX_SIGMA), 1, 1, 1, 1]
    for level in LEFT_OUT:
        rows = np.array(EXAMPLE_LEVELS) != level
        start = grid[errors[:, rows].sum(axis=1).argmin()]
        result = optimize.least_squares(residuals, start, jacobian, bounds, ftol=1e-6, args=(rows,))
        yield values(result.x)
