"""The posterior of Lewis & Frank's study, by blicket's samplers and by the model written directly in PyMC."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes
from bayes.inference import diagnostics
from bayes.trials.trials import split_labels
from experiments import datasets
from experiments.speed.timing import apart
from experiments.speed.workload import FREE

Draws = dict[str, np.ndarray]  # (chain, draw)


def _own(study: datasets.Dataset, seed: int, **options: Any) -> Draws:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit = bayes.GeneralizationModel(study.taxonomy, study.items, **FREE).fit(
            study.trials, seed=seed, intervals="model", **options
        )
    return {name: fit.posterior[name].to_numpy() for name in FREE}


def direct_pymc(study: datasets.Dataset) -> Any:
    """The model as one would write it in PyMC, with the answers counted by examples and query."""
    import pymc as pm
    import pytensor.tensor as pt

    space, items = study.taxonomy, study.items or {}
    cells = study.trials.to_frame().groupby(["examples", "query"])["response"].agg(["sum", "size"]).reset_index()
    (context, sets), (query, names) = pd.factorize(cells["examples"]), pd.factorize(cells["query"])
    names = pd.Index(dict.fromkeys([*names, *(name for cell in sets for name in split_labels(cell))]))
    held = space.membership.toarray()
    mass = np.array([held[:, space.leaves.isin(space.leaves_of(items.get(x, x)))].min(axis=1) for x in names])
    shown = np.array([np.bincount(names.get_indexer(list(split_labels(x))), minlength=len(names)) for x in sets])
    size, prior = held.sum(axis=1), bayes.GeneralizationModel(space, sigma="infer").spec.free["sigma"]
    with pm.Model() as model:
        sigma = pm.LogNormal("sigma", float(prior.loc), float(prior.scale))
        noise, lapse, guess = pm.Beta("noise", 1, 9), pm.Beta("lapse", 1, 9), pm.Beta("guess", 2, 2)
        inside = (1 - noise) * mass + noise * size / held.shape[1]
        posterior = pt.special.softmax(pt.dot(shown, pt.log(inside / size)) + np.log(size) - size / sigma, axis=1)
        p = (1 - lapse) * pt.dot(posterior, inside.T)[context, query] + lapse * guess
        pm.Binomial("response", cells["size"].to_numpy(), p, observed=cells["sum"].to_numpy())
    return model


def _pymc_nutpie(study: datasets.Dataset, seed: int) -> Draws:
    import nutpie

    result = nutpie.sample(nutpie.compile_pymc_model(direct_pymc(study)), chains=4, seed=seed, progress_bar=False)
    return {name: result["posterior"][name].to_numpy() for name in FREE}


# Each sampler, and the optional packages that it needs.
SAMPLERS: dict[str, tuple[Callable[..., Draws], tuple[str, ...]]] = {
    "blicket NUTS": (partial(_own, method="nuts"), ()),
    "blicket importance": (partial(_own, method="importance"), ()),
    "PyMC written directly, nutpie": (_pymc_nutpie, ("pymc", "nutpie")),
}


def _sampled(sampler: Callable[..., Draws], folder: Path | None, seed: int) -> dict[str, Any]:
    return {"draws": sampler(datasets.load("lewis-frank-2018", folder), seed)}


def compared(folder: Path | None, seed: int) -> pd.DataFrame:
    """Run each installed sampler in a new process. Errors are the worst parameter's, against a long run of NUTS."""
    long, rows = _sampled(partial(_own, method="nuts", draws=20_000), folder, seed + 1)["draws"], {}
    for name, (sampler, packages) in SAMPLERS.items():
        if all(map(find_spec, packages)):
            draws = (row := apart(_sampled, sampler, folder, seed)).pop("draws")
            row["mean_error_sd"] = max(abs(x.mean() - long[key].mean()) / long[key].std() for key, x in draws.items())
            row["sd_error"] = max(abs(x.std() / long[key].std() - 1) for key, x in draws.items())
            if len(draws["sigma"]) > 1:
                table = diagnostics.convergence(draws, {})
                row |= {"ess": table["ess_bulk"].min(), "r_hat": table["r_hat"].max()}
            rows[name] = row
    return pd.DataFrame(rows.values(), pd.Index(rows, name="sampler"))
