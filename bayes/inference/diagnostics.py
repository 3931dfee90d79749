"""Convergence diagnostics, and warnings in plain words when they fail.

R-hat, the effective sample sizes (ESS) and their limits are those of Vehtari, Gelman, Simpson, Carpenter & Bürkner
(2021). Pareto k is from Vehtari, Simpson, Gelman, Yao & Gabry (2024).
"""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from bayes.inference.samplers.nuts import MAX_TREE_DEPTH
from bayes.messages import listed

MAX_R_HAT = 1.01
MIN_ESS = 400


def pareto_limit(n_draws: int) -> float:
    """The highest Pareto k at which this many draws can be trusted, as in ArviZ."""
    return min(1 - 1 / np.log10(max(n_draws, 10)), 0.7)


def scalars(posterior: xr.Dataset) -> dict[str, np.ndarray]:
    """Every single number in the posterior as (chain, draw), under ArviZ's label for it: ``sigma_order[late]``."""
    found = {}
    for name, variable in posterior.items():
        levels = itertools.product(*(variable[dim].values for dim in variable.dims[2:]))
        values = variable.to_numpy().reshape(*variable.shape[:2], -1)
        for at, level in enumerate(levels):
            found[f"{name}[{', '.join(map(str, level))}]" if level else str(name)] = values[..., at]
    return found


def interval(draws: np.ndarray, prob: float) -> np.ndarray:
    """The ends of the central interval, over the first axis."""
    if not 0 < prob < 1:
        raise ValueError(f"prob is {prob}. Give a number between 0 and 1, such as 0.95.")
    return np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)


def convergence(draws: Mapping[str, np.ndarray], record: Mapping[str, Any]) -> pd.DataFrame:
    """R-hat, bulk ESS and tail ESS. Draws that form no Markov chain get only the record's ``known_ess``."""
    table = pd.DataFrame(np.nan, list(draws), ["r_hat", "ess_bulk", "ess_tail"])
    if "known_ess" in record or not draws:
        return table.assign(ess_bulk=record.get("known_ess", np.nan))
    x = np.array(list(draws.values()))
    with np.errstate(all="ignore"):
        # A lone chain is judged by its two halves.
        r_hat = array_stats.rhat(x if x.shape[1] > 1 else x[:, 0, x.shape[2] % 2 :].reshape(len(x), 2, -1))
        bulk, tail = array_stats.ess(x, method="bulk"), array_stats.ess(x, method="tail", prob=(0.05, 0.95))
    return table.assign(r_hat=r_hat, ess_bulk=bulk, ess_tail=tail)


def relative_efficiency(draws: Mapping[str, np.ndarray], record: Mapping[str, Any]) -> float:
    """What share of the draws is effective, on average over the parameters, as ArviZ's loo takes it."""
    x = np.array(list(draws.values()))
    if len(x) == 0:
        return 1.0
    with np.errstate(all="ignore"):
        ess = record["known_ess"] if "known_ess" in record else array_stats.ess(x, method="mean").mean()
    return float(np.nan_to_num(ess / x[0].size, nan=1.0))


def problems(table: pd.DataFrame, statistics: xr.Dataset, record: Mapping[str, Any]) -> list[str]:
    """A warning for each diagnostic that fails. ``table`` is the result of `convergence`."""
    found, more = [], f"draws={2 * record['draws']}"
    if "pareto_k" in record and not record["pareto_k"] <= (limit := pareto_limit(record["chains"] * record["draws"])):
        found.append(
            f"Importance sampling cannot be trusted here: Pareto k is {record['pareto_k']:.2f}, above {limit:.2g}. "
            "Use method='nuts'."
        )
    if "diverging" in statistics and (n := int(statistics["diverging"].sum())):
        found.append(
            f"{n:,} of {statistics['diverging'].size:,} transitions diverged, so the posterior may be biased. "
            "Raise target_accept (for example to 0.99), or fix a parameter that the data cannot pin down."
        )
    if len(apart := table[~(table["r_hat"] <= MAX_R_HAT)]) and "pareto_k" not in record:
        found.append(
            f"The chains disagree on {listed(apart.index, 4)} (R-hat up to {apart['r_hat'].max():.3f}, where "
            f"{MAX_R_HAT} is the limit). Try {more} and warmup={2 * record['warmup']}. If it stays, the posterior "
            "has several modes: fix one of these parameters or narrow its prior."
        )
    ess = table[["ess_bulk", "ess_tail"]].min(axis=1)
    if len(few := ess[ess < MIN_ESS]):
        found.append(
            f"There are few effective draws of {listed(few.index, 4)} (down to {few.min():.0f} in the bulk or tails, "
            f"where {MIN_ESS} are advised), so the intervals are imprecise. Try {more}."
            + (" Or use method='nuts'." if "pareto_k" in record else "")
        )
    if "n_steps" in statistics and (statistics["n_steps"] >= 2**MAX_TREE_DEPTH - 1).mean() > 0.2:
        found.append(
            "Sampling was slow, since trajectories often hit their limit. Try a longer warmup or fewer effects."
        )
    return found
