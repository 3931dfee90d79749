"""The weight of each mode of a posterior, and draws of the whole from the draws of its regions.

Each region's mass is measured by bridge sampling (Meng & Wong 1996). A chain of the result takes its draws from one
chain of every region, in the shares that those chains alone give. So R-hat tests the shares too.
"""

from typing import Any

import numpy as np
from scipy import optimize, special, stats

from bayes.core.arrays import NUMPY
from bayes.core.posterior import Posterior
from bayes.inference.batches import in_batches
from bayes.inference.mixtures.partition import Region, regions_of
from bayes.inference.samplers.density import potentials
from bayes.inference.samplers.nuts import Records, Run

LEAST = 0.1  # of the draws, from any region
PROPOSALS = 512  # per chain and region


def sample(run: Run, n_draws: int, rng: np.random.Generator) -> tuple[Records, dict[str, Any]]:
    """Arrays over (chain, draw, ...), and each region's share."""
    if (n_regions := run.at.max() + 1) == 1:
        return _stacked(run.draws([n_draws] * run.n_chains)), {"modes": [1.0]}
    lengths = np.full((n_regions, run.n_chains), max(10, int(LEAST * n_draws)))
    proposals = [_proposed(run.targets[at].posterior, regions_of(run.targets)[at], rng) for at in run.at]
    for _ in range(2):  # The second time, from about as many draws as will be used.
        shares = special.softmax(_log_masses(run, run.draws(lengths.ravel().tolist()), proposals), axis=0)
        lengths = np.maximum(lengths, np.ceil(n_draws * shares).astype(int) + 1)
    regions, chains = run.draws(lengths.ravel().tolist()), []
    for chain, own in enumerate(shares.T):
        part = rng.permutation(own.cumsum()[:-1].searchsorted((rng.random() + np.arange(n_draws)) / n_draws))
        taken = list(zip(regions[chain :: run.n_chains], np.bincount(part, minlength=n_regions), strict=True))
        place = part.argsort(kind="stable").argsort()
        chains.append({name: np.concatenate([x[name][:n] for x, n in taken])[place] for name in regions[0]})
    shares = shares[np.argsort(-shares.mean(axis=1))]
    error = {"modes_se": stats.sem(shares, axis=1).tolist()} if run.n_chains > 1 else {}
    return _stacked(chains), {"modes": shares.mean(axis=1).tolist()} | error


def _stacked(chains: list[Records]) -> Records:
    return {name: np.array([chain[name] for chain in chains]) for name in chains[0]}


def _log_masses(run: Run, chains: list[Records], proposals: list[np.ndarray]) -> np.ndarray:
    """(region, chain). A chain is bridged to its region's preconditioner, which was fitted before these draws."""
    each = zip(run.at, chains, proposals, strict=True)
    found = [
        bridged(_log_ratios(regions_of(run.targets)[at], own["z"], own["lp"]), proposed) for at, own, proposed in each
    ]
    return np.reshape(found, (-1, run.n_chains))


def _proposed(posterior: Posterior, region: Region, rng: np.random.Generator) -> np.ndarray:
    z = np.asarray(region.preconditioner.vector(rng.normal(size=(PROPOSALS, len(region.preconditioner.centre)))))
    energies = np.concatenate(list(in_batches(potentials, posterior, z)))
    return _log_ratios(region, z, -np.nan_to_num(energies, nan=1e30))


def _log_ratios(region: Region, z: np.ndarray, log_posterior: np.ndarray) -> np.ndarray:
    """Of a region's density to its preconditioner's."""
    return log_posterior + region.log_weight(z, NUMPY) - region.preconditioner.log_density(z)


def bridged(at_draws: np.ndarray, at_proposals: np.ndarray) -> float:
    """The log of a density's integral, from its log ratio to a normalised one, at draws from each of the two."""
    ratios, odds = np.r_[at_draws, at_proposals], np.log(len(at_draws) / len(at_proposals))

    def excess(log_mass: float) -> float:
        return special.expit(ratios - log_mass + odds).sum() - len(at_draws)

    return optimize.brentq(excess, at_draws.min() - 50, ratios.max() + 50)
