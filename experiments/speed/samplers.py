"""Three posteriors on Lewis & Frank's design, by blicket and by the peers that a lab would use instead."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import bayes
from bayes.inference import diagnostics
from bayes.trials.trials import split_labels
from experiments import datasets
from experiments.datasets import lewis_frank
from experiments.speed import peers
from experiments.speed.timing import apart
from experiments.speed.workload import FREE

# Each job's effects, and the columns by which its parameters differ.
JOBS: dict[str, tuple[dict[str, str], list[str]]] = {
    "shared": ({}, []),
    "people": (dict.fromkeys(["sigma", "lapse"], "(1 | participant)"), ["participant"]),
    "slopes": (
        {"sigma": "condition + (1 + condition | participant) + (1 | domain)"},
        ["participant", "condition", "domain"],
    ),
}
# Each peer, the package that it needs, and the jobs that are written for it.
PEERS: dict[str, tuple[Callable[..., peers.Draws], str, list[str]]] = {
    "NumPyro": (peers.with_numpyro, "numpyro", ["shared", "people"]),
    "PyMC with nutpie": (peers.with_nutpie, "nutpie", ["shared", "people"]),
    "Stan": (peers.with_stan, "cmdstanpy", list(JOBS)),
}
SLOPES_TRUTH = {"sigma": 4.0, "noise": 0.02, "lapse": 0.05, "guess": 0.3, "sigma_condition": -0.5}
SLOPES_TRUTH |= {"sigma_participant_sd": 0.9, "sigma_condition_participant_sd": 0.9, "sigma_participant_cor": -0.6}
SLOPES_TRUTH |= {"sigma_domain_sd": 0.3}


def study(job: str, folder: Path | None, seed: int) -> "tuple[bayes.GeneralizationModel, bayes.Trials]":
    """The model and its answers. Those for slopes are simulated, with 50 people and 8 trials each."""
    data = datasets.load("lewis-frank-2018", folder)
    model = bayes.GeneralizationModel(data.taxonomy, data.items, effects=JOBS[job][0], **FREE)
    if job != "slopes":
        return model, data.trials
    place = data.trials.table.groupby("participant").cumcount().to_numpy()
    rows = data.trials.select((data.trials.person < 50) & (place < 8)).to_frame()
    odd = rows["trial"].str[-1].astype(int) % 2
    rows = rows.assign(condition=np.where(odd, "a", "b"), domain=rows["examples"].str[:2])
    design = rows[["trial", "examples", "query", *JOBS[job][1]]]
    return model, model.simulate(design, seed, values=SLOPES_TRUTH)


def counted(job: str, model: "bayes.GeneralizationModel", trials: "bayes.Trials") -> peers.Counts:
    """Count together all answers whose examples and query stand alike in the taxonomy, as across the three domains."""
    space, rows, by = model.space, trials.to_frame(), JOBS[job][1]
    held = space.membership.toarray()
    holds = {name: held[:, space.leaves.get_loc(leaf)] for name, leaf in lewis_frank.design()[1].items()}
    pair, pairs = pd.MultiIndex.from_frame(rows[["examples", "query"]]).factorize()
    shapes = []
    for examples, query in pairs:
        shown = np.array([holds[name] for name in split_labels(examples)])
        shapes.append(
            sorted(zip(held.sum(axis=1), shown.sum(axis=0), (1 - shown).sum(axis=0), holds[query], strict=True))
        )
    cells, cell = np.unique(np.array(shapes, float), axis=0, return_inverse=True)
    columns = {name: pd.factorize(rows[name], sort=True)[0] for name in by}
    levels, row = np.unique(np.column_stack([0 * pair, *columns.values()]), axis=0, return_inverse=True)
    yeses, answers = np.zeros((2, len(levels), len(cells)), int)
    np.add.at(yeses, (row, cell[pair]), rows["response"].to_numpy(int))
    np.add.at(answers, (row, cell[pair]), 1)
    (size, inside, outside, covered), prior = cells.transpose(2, 0, 1), model.spec.free["sigma"]
    log_sigma = np.array([prior.loc, prior.scale], float)
    return peers.Counts(
        yeses, answers, inside, outside, covered, size[0], log_sigma, dict(zip(by, levels.T[1:], strict=True))
    )


def _own(job: str, folder: Path | None, seed: int, **options: Any) -> dict[str, Any]:
    model, trials = study(job, folder, seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit = model.fit(trials, seed=seed, progress=False, **options)
    scalars = fit.draws.scalars(participants=False)
    return {"draws": {name.partition("[")[0]: x for name, x in scalars.items()}}


def _errors_apart(ours: np.ndarray, theirs: np.ndarray, statistic: str) -> float:
    gap = getattr(np, statistic)(ours) - getattr(np, statistic)(theirs)
    errors = [array_stats.mcse(x, method={"mean": "mean", "std": "sd"}[statistic]) for x in (ours, theirs)]
    return float(abs(gap) / np.hypot(*errors))


def compared(job: str, folder: Path | None, draws: int, seed: int) -> pd.DataFrame:
    """Run blicket's default fit, and each installed peer, in a new process. Figures are the worst parameter's.

    The peers are handed their counts, whereas blicket's time includes reading the study and its robust intervals.
    """
    counts = counted(job, *study(job, folder, seed))
    rows = {"blicket": apart(_own, job, folder, seed)}
    if job == "shared":
        rows["blicket's NUTS"] = apart(partial(_own, method="nuts"), job, folder, seed)
    for name, (peer, package, jobs) in PEERS.items():
        if job in jobs and find_spec(package):
            rows[name] = apart(peers.sampled, peer, job, counts, draws, seed)
    ours, table = rows["blicket"]["draws"], {}
    for name, row in rows.items():
        own = {key: row["draws"][key] for key in ours if key in row["draws"]}
        checks = diagnostics.convergence(own, {})
        table[name] = {"seconds": row["process_s"], "ess": checks["ess_bulk"].min(), "r_hat": checks["r_hat"].max()}
        table[name]["ess_per_second"] = table[name]["ess"] / row["process_s"]
        for label, statistic in (("mean", "mean"), ("sd", "std")):
            table[name][f"{label}_errors_apart"] = max(_errors_apart(ours[key], x, statistic) for key, x in own.items())
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("sampler")
