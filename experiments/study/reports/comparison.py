"""The report of a model comparison: the answer, then the scores and what they mean, then the models and the data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

import bayes
from bayes.messages import listed
from bayes.models.base import Model
from bayes.workflow.elpd import BEHIND, CANNOT_TELL, SMALL_GAP, TOO_CLOSE
from experiments.report import Report
from experiments.study.reports.models import list_models
from experiments.study.understood import describe


def report_comparison(
    table: pd.DataFrame,
    folds: int | None,
    models: Mapping[str, Model],
    trials: bayes.Trials | None = None,
) -> Report:
    """``table`` is from `bayes.compare`, and ``folds`` is None for LOO. With ``trials``, they are described last."""
    verdicts = table["verdict"].mask(table["clearly_behind"], BEHIND)
    answer, winner = _answer(table["elpd_diff"], table["dse"], verdicts)
    hold_out = table.attrs["hold_out"]
    what = "participants" if hold_out == "participant" else f"trials, split by {hold_out}"
    one = hold_out if hold_out in ("participant", "trial", "episode") else f"value of {hold_out}"
    how = f"{folds} folds of held-out {what}" if folds else f"leaving out one {one} at a time"
    report = Report(
        "Model comparison",
        f"{answer} Models are scored by the log probability, in nats, that they give to answers that they were not "
        f"fitted to, here by {how}.",
    )
    report.summary |= {"method": "kfold" if folds else "loo", "best": table.index[0], "winner": winner}
    report.summary["models"] = table.to_dict("index")
    people_differ = any(x.spec.by_class or "|" in "".join(x.effects.values()) for x in models.values())
    if joint := "per_trial_joint" in table and people_differ:
        verdicts = table["joint_behind"].map({True: BEHIND, False: TOO_CLOSE})
        answer, report.summary["joint_winner"] = _answer(table["joint_diff"], table["joint_dse"], verdicts)
        report.answer += f" With each person's trials scored together: {answer}"
    if len(table) > 1 and not table.attrs.get("participants_known", True):
        report.answer += (
            " These data do not say who answered, so the standard errors cannot allow for participants who differ, "
            "and a lead may be less certain than it looks."
        )

    brief = ["verdict", "elpd_diff", "dse", "per_trial", *["per_trial_joint"] * joint, "rmse"]
    report.table("standings", table[brief], "The models, best first", show=True)
    _explain_columns(report, table, joint)
    caption = "How far each model's log score is behind the best one's, with two standard errors on either side"
    report.figure("comparison", bayes.plots.comparison(table), caption)
    report.section("All the scores")
    report.table("comparison", table, "Every score")
    _explain_further_columns(report, table)
    sampling = {model.spec.learner.name for model in models.values() if model.spec.whole_trials}
    if sampling and (lacking := {model.spec.learner.name for model in models.values()} - sampling):
        report.warn(
            "Under decision='sample' a trial's answers go together, which raises the score whatever is believed. The "
            f"{' and '.join(sorted(lacking))} models here lack that. For a fair contest, give both sides one "
            "decision rule."
        )
    list_models(report, models)
    if trials is not None:
        first = next(iter(models.values()))
        describe(report, trials, getattr(first.spec.learner, "items", None), first.family)
    return report


def _answer(difference: pd.Series, error: pd.Series, verdicts: pd.Series) -> tuple[str, str | None]:
    """Which model is better and by how much, and the name of the model that is clearly ahead of all others, if any."""
    best, *others = difference.sort_values(ascending=False, kind="stable").index
    if not others:
        return f"{best!r} is the only model, so there is nothing to set its score against.", None

    def lead(name: str) -> str:
        spread = f"standard error {error[name]:,.1f}" if np.isfinite(error[name]) else "no standard error can be had"
        return f"{abs(difference[name]):,.1f} nats ({spread})"

    behind, close, unknown = ([x for x in others if verdicts[x] == one] for one in (BEHIND, TOO_CLOSE, CANNOT_TELL))
    if behind == others:
        return (
            f"{best!r} predicts best: it is clearly ahead of the next model, {others[0]!r}, by {lead(others[0])}.",
            best,
        )
    sentences = []
    if close:
        sentences.append(f"The data do not choose between {listed([best, *close], 5)}.")
    if unknown:
        sentences.append(f"This method cannot tell whether {best!r} predicts better than {listed(unknown, 4)}.")
    nearest = next(name for name in others if name not in behind)
    sentences.append(f"{best!r} has the best score, and leads {nearest!r} by {lead(nearest)}.")
    if behind:
        sentences.append(f"Clearly behind: {listed(behind, 4)}.")
    return " ".join(sentences), None


def _explain_columns(report: Report, table: pd.DataFrame, joint: bool) -> None:
    report.text(
        "A trial's log score is the natural log of the probability that a model gave to its answers, so higher is "
        "better. Its unit is the nat: a lead of one nat makes the answers 2.7 times as probable. per_trial is the mean "
        "score. elpd_diff is the difference from the best model, summed over all trials, and dse is its standard error."
        + " per_trial_joint scores each person's trials together, which suits models of how people differ."
        * joint
    )
    report.text(
        f"A model is '{BEHIND}' if the gap is at least {SMALL_GAP:g} nats and passes a t test that allows for the "
        f"number of models. Otherwise '{TOO_CLOSE}'."
        + (
            f" '{CANNOT_TELL.capitalize()}' means that the gap could not be tested: some trials could not be scored, "
            "or there is only one participant."
        )
        * int((table["verdict"] == CANNOT_TELL).any())
    )
    report.text(
        "rmse, the root mean squared error, is the typical distance between a predicted and an observed mean response, "
        "on a scale from 0 to 1. "
        + ("Each fold is set against its own answers." if "rmse_se" in table else "It uses the fit to all the trials.")
        + (
            f" The means of the people in the other folds, with no model, have an RMSE of "
            f"{table['rmse_other_people'].iloc[0]:.3f} (rmse_other_people)."
            if "rmse_other_people" in table
            else ""
        )
    )


def _explain_further_columns(report: Report, table: pd.DataFrame) -> None:
    report.text(
        "elpd is the summed log score, and se its standard error. r and rho are Pearson's and Spearman's correlations "
        "of the predicted and observed means. "
        + (
            "The scores come from Pareto-smoothed importance sampling (PSIS), which reweights one fit in place of "
            "refitting each time. n_refitted counts where that failed and a true refit was made, and n_unreliable "
            "where none was. p_loo is the effective number of parameters."
            if "p_loo" in table
            else "rmse_se is the standard error of rmse."
        )
        + (
            " The joint columns score together the trials that were held out together, such as a person's, and "
            "joint_mcse is their error from integrating over new people."
        )
        * ("joint_mcse" in table)
    )
    if np.isfinite((best := table.iloc[0])["ceiling"]):
        report.text(
            f"The ceiling is {best['ceiling']:.3f} nats per trial (standard error {best['ceiling_se']:.3f}). It scores "
            "a trial by how often its whole pattern of answers occurs in trials with the same "
            f"{table.attrs.get('ceiling_of', 'stimuli')}. No model that treats those trials alike, and does not "
            "know the person, can expect more. It is generous where patterns seldom recur."
        )
