"""A simulated study at Jia et al.'s scale: five examples and twenty queries per trial, and five answers per query."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import bayes
from bayes.core.arrays import Array
from experiments.jia.generator import generate_trials

TRUTH: dict[str, Any] = {"sigma": 200.0, "noise": 0.1, "lapse": 0.04}
FREE: dict[str, Any] = dict.fromkeys(("sigma", "noise", "lapse", "guess"), "infer")


class Dense(NamedTuple):
    """The study as the arrays of a direct implementation. Nodes with the same leaves are one hypothesis."""

    mass: Array  # (item, hypothesis)
    size: Array
    n_nodes: Array
    examples: Array  # (trial, example)
    queries: Array  # (trial, query)
    yeses: Array
    noes: Array


@dataclass(frozen=True)
class Workload:
    taxonomy: bayes.Taxonomy
    percepts: xr.DataArray
    trials: bayes.Trials

    def model(self, **arguments: Any) -> bayes.GeneralizationModel:
        return bayes.GeneralizationModel(self.taxonomy, self.percepts, **{**TRUTH, **arguments})

    def write(self, folder: Path) -> None:
        self.taxonomy.edges().to_csv(folder / "taxonomy.csv", index=False)
        bayes.write_percepts(self.percepts, folder / "percepts.nc")
        self.trials.to_frame().to_csv(folder / "trials.csv", index=False)

    def dense(self) -> Dense:
        """The study as dense arrays in single precision."""
        sets, repeats = np.unique(self.taxonomy.membership.astype(bool).toarray(), axis=0, return_counts=True)
        frame, leaves, n = self.trials.to_frame(), self.taxonomy.leaves, len(self.trials)
        examples = leaves.get_indexer("|".join(self.trials.table["examples"]).split("|")).reshape(n, -1)
        yeses, answers = (frame[name].to_numpy(np.float32).reshape(n, -1) for name in ("response", "n_answers"))
        mass, size, n_nodes = (x.astype(np.float32) for x in (self.percepts.values @ sets.T, sets.sum(1), repeats))
        return Dense(
            mass, size, n_nodes, examples, leaves.get_indexer(frame["query"]).reshape(n, -1), yeses, answers - yeses
        )


def simulated(taxonomy: bayes.Taxonomy, n_trials: int, seed: int, n_answers: int = 5) -> Workload:
    """Simulate a study.

    Its percepts are a dense confusion matrix whose diagonal, 0.4, is about the paper's accuracy.
    """
    leaves = taxonomy.leaves
    if len(leaves) > 5000:
        raise ValueError(f"A dense confusion matrix over {len(leaves):,} leaves is too large. Use at most 5,000.")
    confusion = 0.4 * np.eye(len(leaves)) + 0.6 * np.random.default_rng(seed).dirichlet(
        np.full(len(leaves), 0.3), len(leaves)
    )
    percepts = xr.DataArray(confusion, {"item": leaves.to_numpy(), "leaf": leaves.to_numpy()}, ("item", "leaf"))
    design = generate_trials(taxonomy, n_trials=n_trials, seed=seed)[["trial", "examples", "query"]]
    design = design.assign(n_answers=n_answers)
    return Workload(taxonomy, percepts, bayes.GeneralizationModel(taxonomy, percepts, **TRUTH).simulate(design, seed))


def write_answers(path: Path, n_rows: int, seed: int) -> None:
    """A lab's file of random answers: 12 trials of 24 queries a person, with conditions and response times."""
    rng, row = np.random.default_rng(seed), np.arange(n_rows)
    photos, trial = np.array([f"photo{at}" for at in range(45)], object), row // 24
    shown = np.array(["|".join(rng.choice(photos, 3)) for _ in range(500)], object)
    columns = {
        "participant": trial // 12 + 1,
        "trial": trial % 12 + 1,
        "examples": rng.choice(shown, trial[-1] + 1)[trial],
        "query": photos[(trial + row % 24) % 45],
        "response": rng.integers(2, size=n_rows),
        "example_level": np.array(["one", "subordinate", "basic", "superordinate"])[trial % 4],
        "query_level": np.array(["subordinate", "basic", "superordinate", "other"])[row % 4],
        "order": np.array(["one first", "three first"])[trial // 12 % 2],
        "rt": rng.integers(300, 9000, n_rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False)
