"""The report of a model comparison."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import bayes
from bayes.messages import listed
from bayes.models.base import Model
from experiments.report import Report
from experiments.study.reports.models import list_models
from experiments.study.understood import describe

if TYPE_CHECKING:
    pass


def report_comparison(
    table: pd.DataFrame,
    folds: int | None,
    models: Mapping[str, Model],
    hold_out: str = "participant",
    trials: bayes.Trials | None = None,
) -> Report:
    """``table`` is from `bayes.compare`; ``folds`` is None for PSIS-LOO. With ``trials``, they are described first."""
    what = "participants" if hold_out == "participant" else f"trials, split by {hold_out}"
    how = f"{folds} folds of held-out {what}" if folds else "leaving out one trial at a time (PSIS-LOO)"
    rows, best = table.iloc[:-1], table.iloc[0]
    answer, winner = _verdict(rows, "per_trial", "elpd_diff", "dse", "clearly_behind")
    report = Report("Model comparison", f"By {how}, {answer}")
    report.summary |= {"method": "kfold" if folds else "loo", "best": best.name, "winner": winner}
    report.summary["models"] = table.to_dict("index")
    if "per_trial_joint" in rows and any(
        x.spec.by_class or "|" in "".join(x.effects.values()) for x in models.values()
    ):
        answer, report.summary["joint_winner"] = _verdict(
            rows, "per_trial_joint", "joint_diff", "joint_dse", "joint_behind"
        )
        report.answer += f" With each person's trials scored together, {answer}"
    if trials is not None:
        first = next(iter(models.values()))
        describe(report, trials, getattr(first.spec.learner, "items", None), first.family)
        report.section("Scores")
    report.figure(
        "comparison", bayes.plots.comparison(table), "Log score from the best model's, with two standard errors"
    )
    brief = ["per_trial", "per_trial_joint", "elpd_diff", "dse", "clearly_behind", "rmse"]
    report.table(
        "standings",
        table[[name for name in brief if name in table]],
        f"Log scores, by {how}; higher is better",
        show=True,
    )
    report.text(
        "per_trial is the mean log score, and elpd_diff the summed difference from the best, with its standard error "
        "dse. A model is clearly behind only by 4 nats or more, and by a t test over participants that allows for the "
        "number of models. "
        + (
            "rmse sets the predicted means of the cells against each fold's own people."
            if folds
            else "rmse is between the cells' predicted and observed means, in sample."
        )
    )
    report.text(
        "The row 'noise ceiling' predicts each answer from other people's in the same cell. It is no bound: its means "
        "are noisy, and it takes answers as independent, so a good model can score above it."
    )
    if np.isfinite(best.get("ceiling", np.nan)):
        report.text(
            f"The bound is {best['ceiling']:.3f} nats a trial (standard error {best['ceiling_se']:.3f}), from how "
            f"often each whole pattern of answers occurs in trials with the same "
            f"{table.attrs.get('ceiling_of', 'stimuli')}. No model that treats those trials alike, and does not "
            "know the person, can expect more. It is generous where patterns seldom recur."
        )
    report.table("comparison", table, "Every score")
    if {"similarity", "sample"} <= {kind for x in models.values() for kind in (x.spec.learner.name, x.decision)}:
        report.warn(
            "Under decision='sample' a trial's answers go together, which raises the score whatever is believed. The "
            "similarity models lack that: for a fair contest, set them against models with decision='average'."
        )
    list_models(report, models)
    return report


def _verdict(rows: pd.DataFrame, score: str, difference: str, error: str, behind: str) -> tuple[str, str | None]:
    """A sentence, and the model that is clearly ahead of all others, if one is."""
    best, *others = (row for _, row in rows.sort_values(score, ascending=False, kind="stable").iterrows())
    if not others:
        return f"{best.name!r} scores {best[score]:.3f} nats a trial.", None
    close = [row for row in others if not row.get(behind, False)]
    second = (close or others)[0]
    gap = f"by {-second[difference]:,.1f} in all, standard error {second[error]:,.1f}"
    if close:
        names = listed((row.name for row in [best, *close]), 5)
        return (
            f"the data do not choose between {names}. "
            f"The first scores {best[score]:.3f} nats a trial, and leads {gap}.",
            None,
        )
    return f"{best.name!r} scores best: {best[score]:.3f} nats a trial, clearly ahead of {second.name!r} ({gap}).", str(
        best.name
    )
