"""A simulated study at the scale of Jia et al.: five examples and twenty queries a trial, five answers a query."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

import bayes
from bayes.core.arrays import Array
from experiments.jia.generator import generate_trials

TRUTH: dict[str, Any] = {"sigma": 200.0, "noise": 0.1, "lapse": 0.04}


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

    def dense(self) -> Dense:
        """In single precision."""
        sets, repeats = np.unique(self.taxonomy.membership.astype(bool).toarray(), axis=0, return_counts=True)
        frame, leaves, n = self.trials.to_frame(), self.taxonomy.leaves, len(self.trials)
        examples = leaves.get_indexer("|".join(self.trials.table["examples"]).split("|")).reshape(n, -1)
        yeses, answers = (frame[name].to_numpy(np.float32).reshape(n, -1) for name in ("response", "n_answers"))
        mass, size, n_nodes = (x.astype(np.float32) for x in (self.percepts.values @ sets.T, sets.sum(1), repeats))
        return Dense(
            mass, size, n_nodes, examples, leaves.get_indexer(frame["query"]).reshape(n, -1), yeses, answers - yeses
        )


def simulated(taxonomy: bayes.Taxonomy, n_trials: int, seed: int) -> Workload:
    """The percepts are a dense confusion matrix whose diagonal, 0.4, is about the paper's accuracy."""
    leaves = taxonomy.leaves
    if len(leaves) > 5000:
        raise ValueError(f"A dense confusion matrix over {len(leaves):,} leaves is too large. Use at most 5,000.")
    confusion = 0.4 * np.eye(len(leaves)) + 0.6 * np.random.default_rng(seed).dirichlet(
        np.full(len(leaves), 0.3), len(leaves)
    )
    percepts = xr.DataArray(confusion, {"item": leaves.to_numpy(), "leaf": leaves.to_numpy()}, ("item", "leaf"))
    design = generate_trials(taxonomy, n_trials=n_trials, seed=seed)[["trial", "examples", "query"]].assign(n_answers=5)
    return Workload(taxonomy, percepts, bayes.GeneralizationModel(taxonomy, percepts, **TRUTH).simulate(design, seed))
