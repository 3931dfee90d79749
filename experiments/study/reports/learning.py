"""What a fit's report shows of a study of learning: the curves, and the likeliest hypotheses at each step."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import bayes
from bayes.plots.learning import MAX_CURVES
from experiments.report import Report

MOST_EPISODES = 6  # whose likeliest hypotheses are listed
LISTED = 3  # hypotheses at each step
TERMS = {
    "step": "the last step of the block",
    "people": "the share of people's answers that agree with the feedback",
    "model": "the share that the fit predicts",
    "remaining": "the share of the block that people really answered, rather than having stopped",
}


def add_learning(report: Report, fit: bayes.Fit, by: Sequence[str]) -> None:
    """The curves are split by the conditions in ``by``, and by episode as far as they can then be drawn."""
    answers, by = fit.trials.answers, [name for name in by if name not in ("episode", "step", "feedback")]
    ways = (["episode", *by], by, ["episode"]) if by else (["episode"],)
    split = next((way for way in ways if answers.groupby(way, observed=True).ngroups <= MAX_CURVES), [])
    curves = fit.learning_curves(split)
    caption = (
        f"Accuracy in blocks of {curves.attrs['block']:,} of the steps" if curves.attrs["block"] > 1 else "Accuracy"
    )
    caption += f"{'' if 'episode' in split else ' over all episodes'}, in sample, with 95% intervals"
    report.figure("learning_curves", bayes.plots.learning_curves(curves), f"{caption}. {curves.attrs['stopped']}")
    if split:
        errors = 1 - curves[["people", "model"]].mean("step").to_dataframe().dropna()
        report.table("errors", errors, "The mean share of errors along each curve", show=True)
        report.summary["errors"] = errors.reset_index().to_dict("records")
    table = curves.to_dataframe().dropna().astype({"n_answers": int})
    report.table("learning_curves", table, "The learning curves", terms=TERMS)
    if isinstance(fit.model, bayes.LearningModel):
        _add_likeliest(report, fit)


def _add_likeliest(report: Report, fit: bayes.Fit) -> None:
    names, rows = fit.trials.table["episode"].unique()[:MOST_EPISODES], []
    posteriors = [fit.hypotheses_by_step(name) for name in names]
    caption = "How likely the leading hypotheses are, to the model, before each step's feedback in one episode"
    report.figure("hypotheses_by_step", bayes.plots.hypotheses_by_step(posteriors[0]), caption)
    for one in posteriors:
        values = one.to_numpy()
        best = np.argsort(-values, axis=1, kind="stable")[:, :LISTED]
        columns = {"step": one["step"].to_numpy()}
        for rank, own in enumerate(best.T, 1):
            columns |= {f"hypothesis {rank}": one["name"].to_numpy()[own], f"p {rank}": values[range(len(own)), own]}
        rows.append(pd.DataFrame(one.attrs | columns))
    caption = f"The likeliest hypotheses at each step, with their posteriors, in up to {MOST_EPISODES} episodes"
    report.table("likeliest", pd.concat(rows, ignore_index=True), caption)
