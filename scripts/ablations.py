"""What each hand-made part of bayes/inference is worth: a fit with that part taken out, beside NumPyro's own NUTS.

This prints the table of docs/samplers.md. The measure is the worst population parameter's effective draws per CPU
second, with the search for modes and the warm-up, and without compiling, which a study's many refits do only once.

    python scripts/ablations.py [JOB ...]
"""

import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

import jax
import numpy as np
import pandas as pd
from numpyro.infer import MCMC, NUTS, init_to_value

import bayes
from bayes.core.arrays import double_precision
from bayes.core.bound import BoundModel
from bayes.inference import diagnostics, fitting
from bayes.inference.batches import on_device
from bayes.inference.mixtures import label_switching, search
from bayes.inference.samplers import centring, density, importance, modes, nuts, optimization, participant_moves
from bayes.inference.samplers import reparameterization as warps
from bayes.inference.samplers.settings import Settings
from experiments import datasets

CHAINS, DRAWS = 4, 500
FOUR = ["sigma", "noise", "lapse", "guess"]
SEVEN = [*FOUR, "strength", "basic_bias", "exemplar"]
BY_ORDER = dict.fromkeys(SEVEN, "order")

# Each job's number of Lewis & Frank's people, inferred parameters and further arguments.
JOBS: dict[str, tuple[int, list[str], dict[str, Any]]] = {
    "four": (520, FOUR, {}),
    "ladder": (520, SEVEN, {"effects": BY_ORDER}),
    "classes": (150, FOUR, {"classes": 3}),
    "five classes": (520, SEVEN, {"classes": 5, "decision": "sample", "effects": BY_ORDER}),
    "people": (80, FOUR, {"effects": dict.fromkeys(["sigma", "lapse"], "(1 | participant)")}),
}
# What each row replaces, as the arguments of mock.patch.object.
WITHOUT: dict[str, tuple[Any, str, Any]] = {
    "the warp": (warps, "MOST_WARP", 0.0),
    "refits in the warm-up": (nuts, "REFITTED", ()),
    "the fitted mixture": (importance, "ROUNDS", 0),
    "the restarts": (search, "MOST_RESTARTS", 0),
    "the ridges": (search, "_along_ridges", lambda search, mode: ()),
    "the jumps": (participant_moves, "JUMPS", 1),
    "the centring": (centring, "_positive", lambda matrices: [0 * matrices] * 2),
}
POOLED = [("nuts", x) for x in (None, "the warp", "refits in the warm-up")]
POOLED += [("importance", x) for x in (None, "the warp", "the fitted mixture")]
ROWS = {
    "classes": [("nuts", x) for x in (None, "the warp", "refits in the warm-up")],
    "five classes": [("search", x) for x in (None, "the restarts", "the ridges")],
    "people": [("nuts", x) for x in (None, "the jumps", "the centring")],
}


def ours(bound: BoundModel, method: str) -> Callable[[], dict[str, Any]]:
    def run(draws: int = DRAWS) -> dict[str, Any]:
        found = fitting.sample(bound, bound.posterior, Settings(draws=draws, chains=CHAINS, method=method))
        row = _diagnosed(found.scalars(participants=False)) | {"pareto_k": found.info.get("pareto_k")}
        if method == "nuts":
            row |= {
                "diverged": found.statistics["diverging"].sum().item(),
                "best_lp": found.statistics["lp"].max().item(),
            }
        return row

    run(10 if method == "nuts" else DRAWS)
    return run


def search_only(bound: BoundModel) -> Callable[[], dict[str, Any]]:
    """The best energy and the modes' log masses that the search finds, on three quarters of the people."""
    fold = BoundModel(bound.model, bound.trials.select(bound.trials.person % 4 > 0))

    def run() -> dict[str, Any]:
        found = search.find_class_modes(posterior := on_device(fold.posterior), np.random.default_rng(0))
        energy = min(optimization.Search(posterior).energy(mode.centre) for mode in found)
        return {"energy": energy, "log_masses": [round(float(mode.log_mass), 1) for mode in found]}

    return run


def plain(bound: BoundModel) -> Callable[[], dict[str, Any]]:
    """NumPyro's NUTS on the same program, from the mode, with a dense mass matrix and 500 steps of warm-up."""
    population, program = bound.population, bound.model.to_numpyro(bound.trials, pointwise=False)  # type: ignore[attr-defined]
    shared = [site.name for site in population.sites if site.role != "z"]

    def chain(key: jax.Array, start: dict[str, jax.Array]) -> Any:
        kernel = NUTS(
            program, dense_mass=[tuple(shared)], target_accept_prob=0.9, init_strategy=init_to_value(values=start)
        )
        (mcmc := MCMC(kernel, num_warmup=500, num_samples=DRAWS, progress_bar=False)).run(key)
        return mcmc.get_samples(), mcmc.get_extra_fields()["diverging"].sum()

    def start() -> dict[str, jax.Array]:
        own = optimization.Search(posterior := on_device(bound.posterior))
        best = modes.find_modes(posterior, np.random.default_rng(0))[0].centre
        found = density.variables(population, own.whole(best)[None])
        return {site.name: found[site.name][0] for site in population.sites}

    def run() -> dict[str, Any]:
        values = start()
        draws, diverged = zip(*(jax.device_get(compiled(key, values)) for key in keys), strict=True)
        joined = {name: np.concatenate([one[name] for one in draws]) for name in shared}
        joined = label_switching.relabelled(population, joined) if population.n_classes > 1 else joined
        scalars = {
            f"{name}{at}": column.reshape(CHAINS, DRAWS)
            for name, x in joined.items()
            for at, column in enumerate(x.reshape(len(x), -1).T)
        }
        return _diagnosed(scalars) | {"diverged": sum(diverged)}

    keys = jax.random.split(jax.random.key(0), CHAINS)
    compiled = jax.jit(chain).lower(keys[0], start()).compile()
    return run


def _diagnosed(draws: dict[str, np.ndarray]) -> dict[str, Any]:
    table = diagnostics.convergence(draws, {})
    return {"ess": table[["ess_bulk", "ess_tail"]].min().min(), "r_hat": table["r_hat"].max()}


def measured(job: str) -> pd.DataFrame:
    people, free, arguments = JOBS[job]
    data = datasets.load("lewis-frank-2018")
    model = bayes.GeneralizationModel(data.taxonomy, data.items, **dict.fromkeys(free, "infer"), **arguments)  # type: ignore[arg-type]
    bound, rows = BoundModel(model, data.trials.select(data.trials.person < people)), {}
    for method, part in [*ROWS.get(job, POOLED), *[("plain NumPyro", None)] * (job != "five classes")]:
        with ExitStack() as stack:
            stack.enter_context(double_precision())
            if part:
                stack.enter_context(mock.patch.object(*WITHOUT[part]))
            if traced := part == "the jumps":
                jax.clear_caches()
            run = (
                plain(bound)
                if method == "plain NumPyro"
                else search_only(bound)
                if method == "search"
                else ours(bound, method)
            )
            start = time.process_time()
            row = run() | {"seconds": time.process_time() - start}
        if traced:
            jax.clear_caches()
        rows[method + (f", without {part}" if part else "")] = {
            "ess_per_second": row.get("ess", np.nan) / row["seconds"],
            **row,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in sys.argv[1:] or JOBS:
        print(job, measured(job).round(3).to_string(), "", sep="\n", flush=True)
