"""From each trial's held-out log score to differences between models, their standard errors, and a verdict.

The sum of a model's held-out log scores is its ELPD, or expected log pointwise predictive density (Vehtari, Gelman &
Gabry 2017). The limits below follow the advice of their R package, loo.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from bayes.messages import warn
from bayes.workflow.scoring import JOINT_ERROR, monte_carlo_error

SMALL_GAP = 4.0  # nats. Models that are closer than this predict alike, whatever the standard error.
FEW_TRIALS = 100  # With fewer, the standard error can be half of what it should be.

BEST = "best score"
BEHIND = "clearly behind"
TOO_CLOSE = "the data do not choose"
CANNOT_TELL = "cannot tell by this method"


class ElpdTest:
    """Standard errors of summed scores, and the test of whether one model is behind another.

    Parameters
    ----------
    units
        Ways to number the trials by what is independent, such as by participant. The largest error of any is used.
    n_models
        How many models are compared, any of which might have come first by chance.
    """

    def __init__(self, units: Sequence[np.ndarray], n_models: int) -> None:
        self.units, self.n_models = [unit for unit in units if unit.any()], n_models

    def standard_error(self, values: np.ndarray) -> float:
        """The cluster-robust standard error of the values' sum. It is NaN if all trials form one unit."""
        residuals = [np.bincount(unit, values - values.mean()) for unit in self.units]
        return max((float(np.sqrt((x**2).sum() * len(x) / (len(x) - 1))) for x in residuals), default=np.nan)

    def verdict(self, score: np.ndarray, best: np.ndarray) -> str:
        """Test the gap by a one-sided t test at 5% divided by the number of models (Bonferroni's correction)."""
        if (gap := (best - score).sum()) < SMALL_GAP:
            return TOO_CLOSE
        if not self.units:
            return CANNOT_TELL
        critical = stats.t.isf(0.05 / max(self.n_models, 2), min(unit.max() for unit in self.units))
        error = (2 if len(score) < FEW_TRIALS else 1) * self.standard_error(score - best)
        return BEHIND if gap > critical * error else TOO_CLOSE


def elpd_table(scored: Mapping[str, xr.Dataset], test: ElpdTest) -> pd.DataFrame:
    """One row per model, best first. ``scored`` holds each model's scores of all the trials, by either method."""
    ranking = sorted(scored, key=lambda name: -scored[name]["score"].to_numpy().sum())
    best, rows = scored[ranking[0]], {}
    for name in ranking:
        own = scored[name]
        score, difference = own["score"].to_numpy(), (own["score"] - best["score"]).to_numpy()
        verdict = BEST if name == ranking[0] else _verdict(own, best, test)
        rows[name] = {
            "verdict": verdict,
            "elpd": score.sum(),
            "se": test.standard_error(score),
            "elpd_diff": difference.sum(),
            "dse": test.standard_error(difference),
            "per_trial": score.mean(),
            "clearly_behind": verdict == BEHIND,
        }
        if "unreliable" in own:
            rows[name]["p_loo"] = float((own["fitted"] - own["score"]).sum())
            rows[name] |= {f"n_{mark}": n_units(own, mark) for mark in ("refitted", "unreliable")}
    table = pd.DataFrame(list(rows.values()), pd.Index(ranking, name="model"))
    return table.join(_joint_table(scored, test)) if "joint" in best else table


def n_units(scores: xr.Dataset, mark: str) -> int:
    """How many of the trials, or of the groups that were left out, have this mark."""
    return len(np.unique(scores["unit"][scores[mark]]))


def _verdict(own: xr.Dataset, best: xr.Dataset, test: ElpdTest) -> str:
    """The verdict on a model, allowing for trials that PSIS could not score and that were not refitted.

    Leaving a trial out can only lower its score. So a model that is clearly behind even when such trials get their
    in-sample scores is clearly behind. No such bound protects the best model's lead.
    """
    if "unreliable" not in own or not (own["unreliable"] | best["unreliable"]).any():
        return test.verdict(own["score"].to_numpy(), best["score"].to_numpy())
    at_most = np.where(own["unreliable"], own["fitted"], own["score"])
    behind = not best["unreliable"].any() and test.verdict(at_most, best["score"].to_numpy()) == BEHIND
    return BEHIND if behind else CANNOT_TELL


def _joint_table(scored: Mapping[str, xr.Dataset], test: ElpdTest) -> pd.DataFrame:
    """The same comparison for the scores that take each person's trials together."""
    leader, rows = max(scored.values(), key=lambda own: own["joint"].to_numpy().sum()), {}
    best, certain = leader["joint"].to_numpy(), not np.any(leader.get("unreliable", False))
    for name, own in scored.items():
        joint = own["joint"].to_numpy()
        if (error := monte_carlo_error(own["joint_variance"].to_numpy()) / len(joint)) > JOINT_ERROR:
            warn(f"The joint score of {name!r} has a Monte Carlo error of {error:.3f} nats per trial. Raise draws.")
        rows[name] = {
            "per_trial_joint": joint.mean(),
            "joint_mcse": error,
            "joint_diff": (joint - best).sum(),
            "joint_dse": test.standard_error(joint - best),
            "joint_behind": certain and test.verdict(joint + 2 * error, best) == BEHIND,
        }
    return pd.DataFrame.from_dict(rows, orient="index")
