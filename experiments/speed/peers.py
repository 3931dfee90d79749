"""The models of `samplers` as a lab would write them without blicket: on counts, non-centred, with default settings.

Each peer takes a job's name, its counts, the draws per chain and a seed. It warms up for as long as it draws. This
module does not import blicket, and a peer's own packages are imported as a part of its time.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CHAINS = 4
Draws = dict[str, np.ndarray]  # (chain, draw)


class Counts(NamedTuple):
    """Answers by row and cell. The rows differ in their parameters, and the cells in their examples or query."""

    yeses: np.ndarray  # (row, cell)
    answers: np.ndarray
    inside: np.ndarray  # (cell, hypothesis): how many of the examples the hypothesis holds
    outside: np.ndarray
    covered: np.ndarray  # whether it holds the query
    leaves: np.ndarray  # (hypothesis,)
    prior: np.ndarray  # the mean and sd of log sigma
    columns: dict[str, np.ndarray]  # each row's participant, condition or domain, numbered from 0


def p_yes(xp: Any, counts: Counts, sigma: Any, noise: Any, lapse: Any, guess: Any) -> Any:
    """(row, cell), in the array library ``xp``. Sigma and lapse are numbers, or columns with a value for each row."""
    size = counts.leaves
    stray = noise * size / size.max()
    likelihood = xp.exp(counts.inside * xp.log((1 - noise + stray) / size) + counts.outside * xp.log(stray / size))
    prior = size * xp.exp((1 - size) / sigma)
    belief = (prior @ (likelihood * ((1 - noise) * counts.covered + stray)).T) / (prior @ likelihood.T)
    return (1 - lapse) * belief + lapse * guess


def numpyro_model(job: str, counts: Counts) -> None:
    import jax
    import numpyro
    import numpyro.distributions as dist

    def by_participant(name: str) -> Any:
        z = numpyro.sample(f"{name}_z", dist.Normal().expand([len(counts.yeses), 1]))
        return numpyro.sample(f"{name}_participant_sd", dist.HalfNormal()) * z

    sigma, noise = numpyro.sample("sigma", dist.LogNormal(*counts.prior)), numpyro.sample("noise", dist.Beta(1, 9))
    lapse, guess = numpyro.sample("lapse", dist.Beta(1, 9)), numpyro.sample("guess", dist.Beta(2, 2))
    if job == "people":
        sigma = sigma * jax.numpy.exp(by_participant("sigma"))
        lapse = jax.nn.sigmoid(jax.scipy.special.logit(lapse) + by_participant("lapse"))
    p = p_yes(jax.numpy, counts, sigma, noise, lapse, guess)
    numpyro.sample("response", dist.Binomial(counts.answers, p), obs=counts.yeses)


def with_numpyro(job: str, counts: Counts, draws: int, seed: int) -> Draws:
    import jax
    import numpyro
    from numpyro.infer import MCMC, NUTS

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    kernel = NUTS(lambda: numpyro_model(job, counts), dense_mass=job == "shared")
    mcmc = MCMC(kernel, num_warmup=draws, num_samples=draws, num_chains=CHAINS, progress_bar=False)
    mcmc.run(jax.random.key(seed))
    return {name: np.asarray(x) for name, x in mcmc.get_samples(group_by_chain=True).items() if x.ndim == 2}


def pymc_model(job: str, counts: Counts) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    def by_participant(name: str) -> Any:
        return pm.HalfNormal(f"{name}_participant_sd") * pm.Normal(f"{name}_z", shape=len(counts.yeses))[:, None]

    with pm.Model() as model:
        sigma = pm.LogNormal("sigma", *counts.prior)
        noise, lapse, guess = pm.Beta("noise", 1, 9), pm.Beta("lapse", 1, 9), pm.Beta("guess", 2, 2)
        if job == "people":
            sigma = sigma * pt.exp(by_participant("sigma"))
            lapse = pm.math.invlogit(pm.math.logit(lapse) + by_participant("lapse"))
        pm.Binomial("response", counts.answers, p_yes(pt, counts, sigma, noise, lapse, guess), observed=counts.yeses)
    return model


def with_nutpie(job: str, counts: Counts, draws: int, seed: int) -> Draws:
    import nutpie

    compiled = nutpie.compile_pymc_model(pymc_model(job, counts))
    found = nutpie.sample(compiled, draws=draws, tune=draws, chains=CHAINS, seed=seed, progress_bar=False)
    return {name: x.to_numpy() for name, x in found["posterior"].data_vars.items() if x.ndim == 2}


def with_stan(job: str, counts: Counts, draws: int, seed: int) -> Draws:
    import cmdstanpy

    data = counts._asdict() | {"yeses": counts.yeses.T, "answers": counts.answers.T}
    data |= {name: numbers + 1 for name, numbers in counts.columns.items()}
    del data["columns"]
    data |= {"n_rows": len(counts.yeses), "n_cells": len(counts.inside), "n_hypotheses": len(counts.leaves)}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).with_name("data"), folder, dirs_exist_ok=True)
        model = cmdstanpy.CmdStanModel(stan_file=Path(folder, f"{job}.stan"), stanc_options={"O1": True})
        options = {"iter_warmup": draws, "iter_sampling": draws, "seed": seed, "show_progress": False}
        found = model.sample(data, chains=CHAINS, metric="dense_e" if job == "shared" else "diag_e", **options)
        return {name: x.reshape(CHAINS, draws) for name, x in found.stan_variables().items() if x.ndim == 1}


def sampled(peer: Any, *arguments: Any) -> dict[str, Draws]:
    """A peer's draws, as the row that `timing.apart` expects."""
    return {"draws": peer(*arguments)}
