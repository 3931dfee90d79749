"""The jobs that `whole_jobs` times: ``python -m experiments.speed.jobs JOB FOLDER OPTIONS``.

They run as a user's script would, on the study in FOLDER. OPTIONS and what they print are JSON.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import bayes

Row = dict[str, Any]


def _study(folder: Path, arguments: Row) -> "tuple[bayes.GeneralizationModel, bayes.Trials]":
    """The model and its trials. The annotation is quoted so that the reading job is measured without JAX."""
    percepts = bayes.read_percepts(folder / "percepts.nc") if arguments.pop("percepts", True) else None
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(folder / "taxonomy.csv"), percepts, **arguments)
    return model, bayes.read_trials(folder / "trials.csv")


def read(folder: Path) -> Row:
    return {"answers": bayes.read_trials(folder / "trials.csv").n_answers}


def fit(folder: Path, model: Row, sampler: Row) -> Row:
    built, trials = _study(folder, model)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        result = built.fit(trials, progress=False, **sampler)
    table = result.summary()
    draws = np.array([result.posterior[name].to_numpy().ravel() for name in table.index])
    table["kurtosis"] = (((draws.T - draws.mean(axis=1)) / draws.std(axis=1)) ** 4).mean(axis=0)
    row = {"ess": table["ess_bulk"].min(), "r_hat": table["r_hat"].max(), "method": result.info["method"]}
    return row | {"table": table.to_dict(), "problems": " ".join(result.problems())}


def gradient(folder: Path, model: Row, point: Row) -> Row:
    import jax  # Reading needs none.

    built, trials = _study(folder, model | dict.fromkeys(point, "infer"))
    with jax.enable_x64(True):
        compiled = built.compile(trials)
        seconds: list[float] = []
        function = jax.value_and_grad(lambda values: compiled.log_prob(**values))
        value = float(function(point)[0])
        while len(seconds) < 3 or sum(seconds) < 3:
            start = time.perf_counter()
            jax.block_until_ready(function(point))
            seconds.append(time.perf_counter() - start)
    return {"value": value, "gradient_ms": 1000 * float(np.median(seconds))}


if __name__ == "__main__":
    job: Any = {"read": read, "fit": fit, "gradient": gradient}[sys.argv[1]]
    print(json.dumps(job(Path(sys.argv[2]), **json.loads(sys.argv[3]))))
