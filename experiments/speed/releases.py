"""Whole jobs, each from the start of a new process, beside the same in a checkout of an earlier release."""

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

HERE, JOBS = Path(__file__).parents[2], Path(__file__).with_name("jobs.py")
POINT = {"sigma": 100.0, "noise": 0.05}


def _run(root: Path, *arguments: object, **environment: str) -> tuple[str, Row]:
    """What Python prints with this root's packages; its time; and its and its children's memory, every 50 ms."""
    command, peak = [sys.executable, "-P", *map(str, arguments)], 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start, own = time.perf_counter(), os.environ | {"PYTHONPATH": str(root.absolute())} | environment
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


def _job(root: Path, name: str, folder: Path, **options: Any) -> Row:
    printed, cost = _run(root, JOBS, name, folder, json.dumps(options))
    return cost | json.loads(printed)


@contextmanager
def _written(workload: Workload) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        workload.write(Path(folder))
        yield Path(folder)


class Contest:
    """Without a ``release``, the tables have this blicket's rows alone."""

    def __init__(self, release: Path | None, seed: int) -> None:
        if release and not (release / "bayes" / "__init__.py").is_file():
            raise ValueError(f"{release} is no checkout of blicket. Make one with: git worktree add FOLDER COMMIT")
        self.roots, self.seed = ({"release": release} if release else {}) | {"this": HERE}, seed

    def commands(self, data: Path | None) -> pd.DataFrame:
        """The default fit of each large study, and the main job, with their reports."""
        rows, data = {}, data or (Path(os.environ["BLICKET_DATA"]) if "BLICKET_DATA" in os.environ else None)
        jobs: dict[str, list[str]] = {
            name: ["fit", "--dataset", name, *(["--data-dir", str(data / name)] if data else [])]
            for name in ("lewis-frank-2018", "grant-2019")
        }
        jobs["main job"] = []
        for name, arguments in jobs.items():
            with tempfile.TemporaryDirectory() as folder:
                runs = {"this, empty cache" if x == "this" else x: root for x, root in self.roots.items()}
                for version, root in (runs | {"this, warm cache": HERE}).items():
                    cache = {
                        "JAX_COMPILATION_CACHE_DIR": f"{folder}/jax",
                        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
                    }
                    typed = ["-m", "experiments.run", *arguments, "--out", out := Path(folder, version)]
                    rows[name, version] = _run(root, *typed, **cache if root == HERE else {})[1]
                    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
                    table = pd.DataFrame(summary.get("lewis_frank", {}).get("inferred", summary)["parameters"]).T
                    rows[name, version] |= {"ess": table["ess_bulk"].min(), "r_hat": table["r_hat"].max()}
        return _tabulated(rows, "seconds")

    def gradients(self, workload: Workload) -> pd.DataFrame:
        cases = {"noise inferred": POINT, "noise fixed": {"sigma": POINT["sigma"]}}
        with _written(workload) as folder:
            rows = {
                (case, version): _job(root, "gradient", folder, model=TRUTH, point=point, double=True)
                for case, point in cases.items()
                for version, root in self.roots.items()
            }
        return _tabulated(rows, "gradient_ms")

    def posteriors(self, workload: Workload, draws: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Their costs, and how far the quick method's means and sds lie from those of NUTS."""
        methods: dict[str, Row] = {"importance": {"method": "importance", "chains": 2}, "nuts": {"draws": draws}}
        cases = [(name, version, how) for name, how in methods.items() for version in self.roots]
        with _written(workload) as folder:
            rows = {
                (name, version): _job(
                    self.roots[version.partition(",")[0]], "fit", folder, model=FREE, sampler=how | {"seed": self.seed}
                )
                for name, version, how in [
                    *cases,
                    ("nuts", "this, half the draws", {"draws": max(10, draws // 2)}),
                ]
            }
        tables = {key: pd.DataFrame(row.pop("table")) for key, row in rows.items()}
        quick, slow = both = [tables[name, "this"] for name in methods]
        agreement = quick[["mean", "sd"]].join(slow[["mean", "sd"]], lsuffix="_importance", rsuffix="_nuts")
        for name in ("mean", "sd"):
            variances = [
                x["sd"] ** 2 / x["ess_bulk"] * (1 if name == "mean" else (x["kurtosis"] - 1) / 4) for x in both
            ]
            agreement[f"{name}_errors_apart"] = (quick[name] - slow[name]).abs() / np.sqrt(sum(variances))
        return _tabulated(rows, "seconds"), agreement.rename_axis("parameter")

    def scaling(self, workload: Workload) -> pd.DataFrame:
        """This blicket alone: a posterior on ten times the trials, and the largest tables of other kinds."""
        quick, n = {"method": "importance", "chains": 2, "seed": self.seed}, len(workload.trials)
        rows = {}
        for load in (workload, simulated(workload.taxonomy, 10 * n, self.seed)):
            with _written(load) as folder:
                rows[f"a posterior, {len(load.trials):,} trials"] = _job(HERE, "fit", folder, model=FREE, sampler=quick)
        with _written(simulated(workload.taxonomy, n, self.seed, n_answers=1)) as folder:
            sampled = TRUTH | {"decision": "sample"}
            rows["gradients, decision='sample'"] = _job(
                HERE, "gradient", folder, model=sampled, point=POINT, double=True
            )
            rows["a posterior from labels"] = _job(HERE, "fit", folder, model=FREE | {"percepts": False}, sampler=quick)
        return pd.DataFrame(rows.values(), pd.Index(rows, name="job"))[["seconds", "peak_gb", "ess", "gradient_ms"]]

    def reading(self, n_rows: int) -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as folder:
            write_answers(Path(folder, "trials.csv"), n_rows, self.seed)
            rows = {("read_trials", name): _job(root, "read", Path(folder)) for name, root in self.roots.items()}
        return _tabulated(rows, "seconds")


def _tabulated(rows: dict[tuple[str, str], Row], cost: str) -> pd.DataFrame:
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["job", "version"]))
    if "release" not in table.index.unique("version"):
        return table
    return table.assign(times_faster=table[cost].rdiv(table.xs("release", level="version")[cost], level="job"))
