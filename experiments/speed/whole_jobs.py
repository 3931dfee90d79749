"""Whole jobs, each timed from the start of a new process. To compare two commits, run these in a checkout of each."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from experiments.speed.workload import FREE, TRUTH, Workload, simulated, write_answers

Row = dict[str, Any]

ROOT = Path(__file__).parents[2]
POINT = {"sigma": 100.0, "noise": 0.05}


def _run(*arguments: object, **environment: str) -> tuple[str, Row]:
    """Run Python, and return what it prints with its time and its peak memory, which is sampled every 50 ms."""
    command, peak = [sys.executable, "-P", *map(str, arguments)], 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start, own = time.perf_counter(), os.environ | {"PYTHONPATH": str(ROOT)} | environment
        with psutil.Popen(command, stdout=out, stderr=errors, env=own) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))
                    process.wait(0.05)
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if process.returncode:
            raise ChildProcessError(f"{subprocess.list2cmdline(command)} failed: {errors.read()[-600:]}")
        return out.read(), {"seconds": seconds, "peak_gb": peak / 1e9}


def _job(name: str, folder: Path, **options: Any) -> Row:
    with tempfile.TemporaryDirectory() as cache:
        printed, cost = _run(
            "-m", "experiments.speed.jobs", name, folder, json.dumps(options), JAX_COMPILATION_CACHE_DIR=cache
        )
    return cost | json.loads(printed)


@contextmanager
def _written(workload: Workload) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        workload.write(Path(folder))
        yield Path(folder)


def _command(arguments: list[str], folder: Path) -> tuple[Row, Row]:
    """Run a command with its compilation cache in the folder, and return its cost and its summary."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "jax"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    cost = _run("-m", "experiments.run", *arguments, "--out", out := Path(tempfile.mkdtemp(dir=folder)), **cache)[1]
    return cost, json.loads((out / "summary.json").read_text(encoding="utf-8"))


def _convergence(summary: Row) -> Row:
    table = pd.DataFrame(summary["parameters"]).T
    return {"ess": table["ess_bulk"].min(), "r_hat": table["r_hat"].max()}


def _dataset(name: str, data: Path | None) -> list[str]:
    return ["--dataset", name, *(["--data-dir", str(data / name)] if data else [])]


def commands(data: Path | None) -> pd.DataFrame:
    """Time the default fit of each large study, and the main job, with an empty and a warm compilation cache."""
    rows, jobs = {}, {name: ["fit", *_dataset(name, data)] for name in ("lewis-frank-2018", "grant-2019")}
    jobs["main job"] = []
    for name, arguments in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            for state in ("empty", "warm"):
                cost, summary = _command(arguments, Path(folder))
                rows[name, state] = cost | _convergence(summary.get("lewis_frank", {}).get("inferred", summary))
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["job", "cache"]))


def _each(jobs: dict[str, list[str]]) -> pd.DataFrame:
    rows = {}
    for name, arguments in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            cost, summary = _command(arguments, Path(folder))
        rows[name] = cost | (_convergence(summary) if arguments[0] == "fit" else {})
    return pd.DataFrame(rows.values(), pd.Index(rows, name="job"))


def _by_participant(*names: str) -> list[str]:
    return ["--effect", *(f"{name} ~ (1 | participant)" for name in names)]


def people(data: Path | None) -> pd.DataFrame:
    """Time the fit of Lewis & Frank's people with a sigma and a lapse each, and their scores as new people."""
    model = [*_dataset("lewis-frank-2018", data), *_by_participant("sigma", "lapse")]
    jobs = {"fit": ["fit", *model], "fit, decision='sample'": ["fit", *model, "--decision", "sample"]}
    return _each(jobs | {"score as new people": ["compare", *model, "--model", "people", "--hold-out", "participant"]})


def learning(data: Path | None) -> pd.DataFrame:
    """Time both learners on Lewandowsky's people: on a quarter of them, on all, and with two parameters each."""
    jobs = {}
    for learner, own in (("bayes", "noise"), ("alcove", "rate")):
        fit = ["fit", *_dataset("lewandowsky-2011", data), "--learner", learner]
        jobs[f"{learner}, 28 people"] = [*fit, "--where", "participant <= 'p028'"]
        jobs[f"{learner}, 113 people"] = fit
        jobs[f"{learner}, 113 people who differ"] = [*fit, *_by_participant(own, "lapse")]
    return _each(jobs)


def posteriors(workload: Workload, draws: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The costs of the default method and of NUTS, and how far apart their means and sds lie."""
    methods: dict[str, Row] = {"default": {}, "nuts": {"method": "nuts", "draws": draws}}
    with _written(workload) as folder:
        rows = {name: _job("fit", folder, model=FREE, sampler=how | {"seed": seed}) for name, how in methods.items()}
    quick, slow = both = [pd.DataFrame(row.pop("table")) for row in rows.values()]
    agreement = quick[["mean", "sd"]].join(slow[["mean", "sd"]], lsuffix="_default", rsuffix="_nuts")
    for name in ("mean", "sd"):
        variances = [x["sd"] ** 2 / x["ess_bulk"] * (1 if name == "mean" else (x["kurtosis"] - 1) / 4) for x in both]
        agreement[f"{name}_errors_apart"] = (quick[name] - slow[name]).abs() / np.sqrt(sum(variances))
    return pd.DataFrame(rows.values(), pd.Index(rows, name="job")), agreement.rename_axis("parameter")


def scaling(workload: Workload, seed: int) -> pd.DataFrame:
    """Time a posterior on ten times the trials, hypothesis sampling, and a posterior from labels."""
    quick, n, rows = {"chains": 2, "seed": seed}, len(workload.trials), {}
    for load in (workload, simulated(workload.taxonomy, 10 * n, seed)):
        with _written(load) as folder:
            rows[f"a posterior, {len(load.trials):,} trials"] = _job("fit", folder, model=FREE, sampler=quick)
    with _written(simulated(workload.taxonomy, n, seed, n_answers=1)) as folder:
        sampled = TRUTH | {"decision": "sample"}
        rows["gradients, decision='sample'"] = _job("gradient", folder, model=sampled, point=POINT)
        rows["a posterior from labels"] = _job("fit", folder, model=FREE | {"percepts": False}, sampler=quick)
    return pd.DataFrame(rows.values(), pd.Index(rows, name="job"))[["seconds", "peak_gb", "ess", "gradient_ms"]]


def reading(n_rows: int, seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        write_answers(Path(folder, "trials.csv"), n_rows, seed)
        return pd.DataFrame([_job("read", Path(folder))])
