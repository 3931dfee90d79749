"""From each trial's scores to a comparison's table."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from bayes.core.bound import BoundModel
from bayes.inference.levels import Levels
from bayes.messages import warn
from bayes.workflow.references import others
from bayes.workflow.scoring import JOINT_ERROR, monte_carlo_error

CEILING = "noise ceiling"
SMALL = 4.0  # nats of elpd, below which the loo package advises that models predict alike, whatever the error
FEW_TRIALS = 100  # below which it finds the standard errors too small


class Standings:
    """``units`` number the trials by what may be taken as independent. The one with the larger error counts."""

    def __init__(self, units: Sequence[np.ndarray], n_models: int) -> None:
        self.units, self.n_models = [unit for unit in units if unit.any()], n_models

    def standard_error(self, values: np.ndarray) -> float:
        """Of their sum."""
        residuals = [np.bincount(unit, values - values.mean()) for unit in self.units]
        return max((float(np.sqrt((x**2).sum() * len(x) / (len(x) - 1))) for x in residuals), default=np.nan)

    def of(self, score: np.ndarray, best: np.ndarray) -> dict[str, float]:
        return {
            "elpd": score.sum(),
            "se": self.standard_error(score),
            "elpd_diff": (score - best).sum(),
            "dse": self.standard_error(score - best),
            "per_trial": score.mean(),
        }

    def clearly_behind(self, score: np.ndarray, best: np.ndarray) -> bool:
        """By a t test at 5%, shared among the models, any of which might have come first by chance."""
        if not self.units or (gap := (best - score).sum()) < SMALL:
            return False
        errors = stats.t.isf(0.05 / max(self.n_models, 2), min(unit.max() for unit in self.units))
        return bool(gap > errors * (2 if len(score) < FEW_TRIALS else 1) * self.standard_error(score - best))


def tabulated(
    results: Mapping[str, list[xr.Dataset]],
    tests: list[np.ndarray],
    bound: BoundModel,
    levels: Levels,
    fold: np.ndarray,
    standings: Standings,
) -> pd.DataFrame:
    """``results`` has, by model, what `scoring` gives for each of the ``tests``."""
    trials = bound.trials
    means = [levels.mean_of(test[trials.row_trial]) for test in tests]

    def joined(variable: str) -> dict[str, np.ndarray]:
        order = np.argsort(np.concatenate([np.flatnonzero(test) for test in tests]))
        return {name: np.concatenate([part[variable] for part in parts])[order] for name, parts in results.items()}

    def rmse(predicted: Iterable[np.ndarray]) -> dict[str, float]:
        pairs = zip(predicted, means, strict=True)
        cells = [np.array([x, mean @ bound.responses])[:, mean @ trials.counts > 0] for x, mean in pairs]
        table = pd.DataFrame(np.hstack(cells).T)
        correlations = {name: table.corr(how).iloc[0, 1] for name, how in (("r", "pearson"), ("rho", "spearman"))}
        return _rmse([x - people for x, people in cells]) | correlations

    scores = joined("score")
    ranking = sorted(scores, key=lambda name: -scores[name].sum())
    best, rows, doubtful = scores[ranking[0]], {}, set()
    for name in ranking:
        rows[name] = standings.of(scores[name], best) | rmse(part["mean"].to_numpy() for part in results[name])
        if troubled := [part.attrs["problems"] for part in results[name] if part.attrs["problems"]]:
            warn(f"{name!r}, in {len(troubled)} of {len(tests)} fits: {troubled[0]}")
        if "pareto_k" in (part := results[name][0]):
            unreliable = int((part["pareto_k"] > (limit := part.attrs["limit"])).sum())
            rows[name] |= {"p_loo": float((part["fitted"] - part["score"]).sum()), "n_unreliable": unreliable}
            if unreliable:
                doubtful.add(name)
                warn(
                    f"LOO is unreliable on {unreliable:,} trials under {name!r} (Pareto k > {limit:.2g}). "
                    "Use method='kfold'."
                )
    for name in ranking:
        rows[name]["clearly_behind"] = (
            standings.clearly_behind(scores[name], best) and not {name, ranking[0]} & doubtful
        )
    if len(tests) > 1:
        together, variances = joined("joint"), joined("joint_variance")
        top = max(together.values(), key=np.sum)
        for name, joint in together.items():
            error, own = monte_carlo_error(variances[name]) / len(trials), standings.of(joint, top)
            rows[name] |= {"per_trial_joint": own["per_trial"], "joint_mcse": error, "joint_diff": own["elpd_diff"]}
            rows[name] |= {"joint_dse": own["dse"], "joint_behind": standings.clearly_behind(joint + 2 * error, top)}
            if error > JOINT_ERROR:
                warn(f"The joint score of {name!r} has a Monte Carlo error of {error:.3f} nats a trial. Raise draws.")
    score, expected = others(bound, levels, fold)
    rows[CEILING] = standings.of(score, best) | rmse(mean @ (trials.counts * expected) for mean in means)
    rows[CEILING] |= {name: False for name in ("clearly_behind", "joint_behind") if name in rows[ranking[0]]}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"))


def _rmse(errors: list[np.ndarray]) -> dict[str, float]:
    """From each fold's errors in the cells that it has, with a standard error from how the folds differ."""
    value, by_fold = np.sqrt(np.mean(np.concatenate(errors) ** 2)), np.array([np.mean(x**2) for x in errors])
    if len(errors) == 1:
        return {"rmse": value}
    return {"rmse": value, "rmse_se": by_fold.std(ddof=1) / len(errors) ** 0.5 / max(2 * value, 1e-300)}
