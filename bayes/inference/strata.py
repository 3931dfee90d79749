"""A posterior with several modes, between which chains would cross too seldom.

`Frames` shares every point out among the modes, so the posterior is a sum of one stratum a mode. Each is sampled on
its own, and its mass is measured by bridge sampling (Meng and Wong, 1996). A chain of the result takes its draws from
one chain of every stratum, in the shares that those chains alone give. So R-hat tests the shares too.
"""

from typing import Any

import jax
import numpy as np
from scipy import optimize, special, stats

from bayes.core.arrays import Array
from bayes.inference.frames import Frames
from bayes.inference.nuts import Records, Run
from bayes.inference.target import in_batches, potentials

LEAST = 0.25  # of the draws, from any stratum
PROPOSALS = 1000  # a chain and stratum


def sample(run: Run, n_draws: int, rng: np.random.Generator) -> tuple[list[Records], dict[str, Any]]:
    """The chains, and each mode's share. ``run`` has as many chains at each mode, one mode after another."""
    n_modes = run.at.max() + 1
    lengths = np.full((n_modes, len(run.at) // n_modes), max(10, int(LEAST * n_draws)))
    for _ in range(2):  # The second time, from about as many draws as will be used.
        shares = special.softmax(_log_masses(run, run.draws(lengths.ravel().tolist()), rng), axis=0)
        lengths = np.maximum(lengths, np.ceil(n_draws * shares).astype(int) + 1)
    strata, chains = run.draws(lengths.ravel().tolist()), []
    for chain, own in enumerate(shares.T):
        mode = rng.permutation(own.cumsum()[:-1].searchsorted((rng.random() + np.arange(n_draws)) / n_draws))
        parts, place = strata[chain :: shares.shape[1]], mode.argsort(kind="stable").argsort()
        counts = np.bincount(mode, minlength=n_modes)
        chains.append(
            {
                name: np.concatenate([x[name][:n] for x, n in zip(parts, counts, strict=True)])[place]
                for name in parts[0]
            }
        )
    error = {"modes_se": stats.sem(shares, axis=1).tolist()} if shares.shape[1] > 1 else {}
    return chains, {"modes": shares.mean(axis=1).tolist()} | error


def _log_masses(run: Run, strata: list[Records], rng: np.random.Generator) -> np.ndarray:
    """(mode, chain). A chain is bridged to a normal distribution fitted to the other chains of its stratum."""
    frames, found = run.target.coordinates, []
    assert isinstance(frames, Frames)
    for chain, (mode, own) in enumerate(zip(run.at, strata, strict=True)):
        others = [x["z"] for c, x in enumerate(strata) if c != chain and run.at[c] == mode]
        centre, axes = frames.fitted_to(mode, np.concatenate([own["z"][:0], *others]))
        proposed = centre + rng.normal(size=(PROPOSALS, len(centre))) @ axes.T
        energies = np.nan_to_num(np.concatenate(list(in_batches(potentials, run.target.posterior, proposed))), nan=1e30)
        z = np.concatenate([own["z"], proposed])
        normal = stats.norm.logpdf(np.linalg.solve(axes, (z - centre).T)).sum(axis=0) - np.linalg.slogdet(axes)[1]
        weights = np.concatenate(list(in_batches(_log_weights, frames, z)))[:, mode]
        found.append(bridged(*np.split(np.r_[own["lp"], -energies] + weights - normal, [len(own["lp"])])))
    return np.reshape(found, (len(frames.axes), -1))


def bridged(at_draws: np.ndarray, at_proposals: np.ndarray) -> float:
    """The log of a density's integral, from its log ratio to a normalised one, at draws from each of the two."""
    ratios, odds = np.r_[at_draws, at_proposals], np.log(len(at_draws) / len(at_proposals))

    def excess(log_mass: float) -> float:
        return special.expit(ratios - log_mass + odds).sum() - len(at_draws)

    return optimize.brentq(excess, at_draws.min() - 50, ratios.max() + 50)


@jax.jit
def _log_weights(frames: Frames, z: Array) -> Array:
    return jax.vmap(frames.log_weights)(z)
