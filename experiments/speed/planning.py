"""The time that planning a study takes."""

import time
from pathlib import Path

import pandas as pd
import psutil

import bayes
from experiments import datasets
from experiments.study.workers import workers

DATASET = "lewis-frank-2018"
EFFECT = "sigma_order"
SIZES = (20, 50, 120)
SETS = 200


def pilot(folder: Path | None, seed: int) -> "bayes.Fit":
    """Lewis & Frank's people, fitted with an effect of order on sigma. ``folder`` holds the public data sets."""
    data = datasets.load(DATASET, folder and folder / DATASET)
    model = bayes.GeneralizationModel(
        data.space, data.items, sigma="infer", lapse="infer", guess="infer", effects={"sigma": "order"}
    )
    return model.fit(data.trials, seed=seed, progress=False)


def power_curve(folder: Path | None, seed: int, jobs: int = 2) -> pd.DataFrame:
    """One row: a power curve from `pilot`, with the time from reading the data to the last study, and the powers."""
    start, used = time.perf_counter(), _cpu_seconds()
    with workers(jobs, None) as executor:
        table = bayes.power(
            pilot(folder, seed), effect=EFFECT, participants=SIZES, sets=SETS, seed=seed, executor=executor
        )
    row = {"studies": len(SIZES) * SETS, "jobs": jobs, "seconds": time.perf_counter() - start}
    row |= {"cpu_seconds": _cpu_seconds() - used} | {f"power_{n}": x for n, x in table["power"].items()}
    return pd.DataFrame([row | {"unsettled": table["unsettled"].sum()}])


def _cpu_seconds() -> float:
    """Of this process, and of its workers that have ended. Windows and macOS do not count the workers'."""
    times = psutil.Process().cpu_times()
    return times.user + times.system + times.children_user + times.children_system
