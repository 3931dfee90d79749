"""The benchmarks of this blicket alone and beside its peers, each giving a table."""

import warnings
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr

import bayes
from bayes.core.bound import BoundModel
from experiments import datasets
from experiments.speed import contenders
from experiments.speed.timing import apart, timed, typical
from experiments.speed.workload import FREE, TRUTH, Workload

CASES = {"inferred": ["noise", "sigma"], "fixed": ["sigma"]}
# Away from the truth, where the gradient is far from 0 and so can be compared.
POINT = {name: value / 2 for name, value in TRUTH.items()}
Row = dict[str, Any]


def _gradient(name: str, workload: Workload, names: list[str]) -> Row:
    point = {parameter: np.float32(POINT[parameter]) for parameter in names}
    function, set_up = timed(contenders.available()[name], workload, names)
    (value, gradient), first = timed(function, point)
    seconds = typical(function, point)
    row = {"set_up_s": set_up, "compile_s": max(first - seconds, 0), "gradient_ms": 1000 * seconds}
    return row | {"values": [float(value), *(float(gradient[parameter]) for parameter in names)]}


def bandwidth() -> float:
    """The memory bandwidth in bytes per second, from summing an array far larger than any cache."""
    array, total = jax.numpy.ones(2**27, "float32"), jax.jit(jax.numpy.sum)
    return array.nbytes / typical(lambda: total(array).block_until_ready())


def _bytes_read(workload: Workload, names: list[str]) -> int:
    """The size of the counts and tables that one gradient reads, in single precision."""
    likelihood: Any = BoundModel(workload.model(**dict.fromkeys(names, "infer")), workload.trials).likelihood
    values = likelihood.counts.size
    for cells in likelihood.beliefs.joint:
        few = cells.factored and cells.factored.low_rank
        read = few if few and few.least_sigma <= POINT["sigma"] else cells.factored
        values += (cells.mass if read is None or read.table is None else read.table).size
    return 4 * values


def gradients(workload: Workload) -> pd.DataFrame:
    """Each contender's gradient, with noise inferred and fixed. Raises if one's values are not blicket's."""
    rows, rate = [], bandwidth()
    for case, names in CASES.items():
        own = {name: apart(_gradient, name, workload, names) for name in contenders.available()}
        own["blicket"]["floor_ms"] = 1000 * _bytes_read(workload, names) / rate
        for name, row in own.items():
            error = np.abs(np.divide(row["values"], own["blicket"]["values"]) - 1).max()
            if not error < 5e-3:
                raise ArithmeticError(f"{name} gives {row['values']}, and blicket {own['blicket']['values']}.")
            ratio = row["gradient_ms"] / own["blicket"]["gradient_ms"]
            rows.append({"noise": case, "contender": name, **row, "times_slower": ratio, "relative_difference": error})
    return pd.DataFrame(rows).drop(columns=["values", "process_s"]).assign(bandwidth_gb_s=rate / 1e9)


def _fitted(model: bayes.GeneralizationModel, trials: bayes.Trials, options: Row) -> Row:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit, seconds = timed(model.fit, trials, progress=False, **options)
    table = fit.summary()
    return {"fit_s": seconds, "ess": table["ess_bulk"].min(), "r_hat": table["r_hat"].max()}


def _wordnet(seed: int) -> Row:
    taxonomy, load = timed(bayes.Taxonomy.wordnet)
    labels = taxonomy.leaves[np.random.default_rng(seed).choice(len(taxonomy.leaves), 25)].tolist()
    warm = typical(bayes.GeneralizationModel(taxonomy, noise=0.1).predict, labels[:5], labels[5:])
    return {"load_s": load, "predict_ms": 1000 * warm}


def _ranking(seed: int) -> Row:
    taxonomy, items = bayes.Taxonomy.imagenet(), [f"photo{at}" for at in range(100_000)]
    values = np.random.default_rng(seed).random((len(items), len(taxonomy.leaves)), np.float32) ** 8
    values /= values.sum(axis=1, keepdims=True)
    percepts = xr.DataArray(values, {"item": items, "leaf": taxonomy.leaves.to_numpy()}, ("item", "leaf"))
    return {"rank_s": timed(bayes.GeneralizationModel(taxonomy, percepts).predict, items[:5], items)[1]}


def large(seed: int) -> pd.DataFrame:
    """All of WordNet with labels, and 100,000 queries from percepts."""
    nouns, photos = apart(_wordnet, seed), apart(_ranking, seed)
    rows = [
        ("load all WordNet nouns", nouns["load_s"], nouns["peak_gb"]),
        ("warm predict on WordNet, 5 examples and 20 queries", nouns["predict_ms"] / 1000, nouns["peak_gb"]),
        ("predict 100,000 queries from percepts", photos["rank_s"], photos["peak_gb"]),
    ]
    return pd.DataFrame(rows, columns=["task", "seconds", "peak_gb"])


def _study(name: str, folder: Path | None, on_wordnet: bool, seed: int) -> Row:
    data = datasets.load(name, folder)
    taxonomy = bayes.Taxonomy.wordnet() if on_wordnet else data.taxonomy
    model = bayes.GeneralizationModel(taxonomy, data.items, **FREE)
    return _fitted(model, data.trials, {"seed": seed})


def studies(folder: Path | None, seed: int) -> pd.DataFrame:
    """The default fit of each public data set, from the start of a new process."""
    cases = [("lewis-frank-2018", False), ("grant-2019", False), ("grant-2019", True)]
    rows = {f"{name}{' on WordNet' * wide}": apart(_study, name, folder, wide, seed) for name, wide in cases}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="data"))[
        ["process_s", "peak_gb", "r_hat", "ess"]
    ]
