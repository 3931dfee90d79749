"""The reports of a fit, a comparison, a recovery and a prediction."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

import bayes
from bayes import plots
from bayes.inference.levels import Levels
from bayes.models.base import Model
from bayes.trials.trials import split_labels
from experiments.report import Report

if TYPE_CHECKING:
    from bayes.workflow.recovery import Recovery

__all__ = ["report_comparison", "report_fit", "report_prediction", "report_recovery"]

MAX_CELLS = 200_000


def report_fit(fit: bayes.Fit, by: Sequence[str] = (), seed: int = 0) -> Report:
    """Parameters, people beside the model, a predictive check and diagnostics. Writes ``fit.nc`` too."""
    model, table, problems = fit.model, fit.summary(), fit.problems()
    estimates = [f"{name} = {row['mean']:.3g}" for name, row in table.head(8).iterrows()]
    inferred = f"Inferred {', '.join(model.spec.varying)}" if model.spec.varying else "Scored the fixed model"
    report = Report(
        f"Fit of the {model.spec.learner.name} model",
        f"{inferred} from {fit.trials.n_answers:,} answers in {len(fit.trials):,} trials"
        + (f": {', '.join(estimates)}." if estimates else "."),
    )
    report.file("fit.nc", fit.save)
    report.summary |= {"parameters": table.to_dict("index"), "inferred": model.spec.varying, "fixed": model.spec.fixed}
    report.summary |= {"n_answers": fit.trials.n_answers, "n_trials": len(fit.trials), "sampler": fit.info}
    report.summary["converged"] = not problems
    if (fit.trials.counts > 1).any():
        report.warn("Counts treat all answers as independent, so the intervals are too narrow.")
    _against_people(report, fit, by, seed)
    report.section("Parameters")
    _describe(report, model)
    if len(table):
        report.table("parameters", table, "Posterior mean, standard deviation and central 95% interval", show=True)
        report.figure("posterior", plots.posterior(fit), "Posterior distributions, one outline a chain")
        if len(everyone := fit.summary(participants=True)) > len(table):
            report.table("participants", everyone.drop(table.index), "Each participant's effects, on the link scale")
        report.section("Diagnostics")
        report.text(" ".join(problems) or _all_clear(fit, table))
    if "participant" in fit.trials.table and not any("|" in formula for formula in model.effects.values()):
        report.text(
            "The model gives every participant the same parameters. If people differ, its intervals are too narrow: "
            "add an effect such as 'lapse ~ (1 | participant)'."
        )
    return report


def _describe(report: Report, model: Model) -> None:
    lines = model.spec.described().rename_axis("parameter")
    table = pd.DataFrame({"is": lines.str[0].map({"=": "fixed at", "~": "inferred from"}), "setting": lines.str[2:]})
    report.table("model", table, f"The {model.spec.learner.name} model {model.spec.learner}")


def _all_clear(fit: bayes.Fit, table: pd.DataFrame) -> str:
    if "pareto_k" in fit.info:
        return (
            f"Importance sampling worked: Pareto k is {fit.info['pareto_k']:.2f} (below 0.7), with "
            f"{fit.info['importance_ess']:,.0f} effective draws. The log marginal likelihood is "
            f"{fit.info['log_marginal_likelihood']:,.2f}."
        )
    return (
        f"The chains agree (R-hat at most {table['r_hat'].max():.3f}), every parameter rests on at least "
        f"{table['ess_bulk'].min():,.0f} effective draws, and no transition diverged."
    )


def _against_people(report: Report, fit: bayes.Fit, by: Sequence[str], seed: int) -> None:
    report.section("People and the model")
    labels = Levels(fit.trials, by).labels
    if np.prod([len(values) for values in labels.values()], dtype=float) > MAX_CELLS:
        report.text("To see people beside the model, add example_level and query_level columns to the trials.")
        return
    levels = fit.per_level(by)
    cells = levels.to_dataframe().dropna().astype({"n_answers": int})
    report.summary["rmse"] = float(np.sqrt(((cells["model"] - cells["people"]) ** 2).mean()))
    if len(cells) <= 300 and max(map(len, labels.values())) <= 12:
        report.figure("per_level", plots.per_level(levels), "Mean response by level, with 95% intervals")
    report.figure("scatter", plots.scatter(levels), "The model against people, in sample; the line is equality")
    report.table("per_level", cells, "Mean response in each cell, with 95% intervals")
    if len(cells) <= 300:
        report.figure(
            "predictive",
            plots.predictive(fit.posterior_predictive(by=by, draws=50, seed=seed)),
            "Posterior predictive check. Bars hold 90% of the studies simulated from the fit, and black points are "
            "people: a point off its bar is something that the model misses",
        )
    if not isinstance(fit.model, bayes.GeneralizationModel):
        return
    first = fit.trials.table.iloc[0]
    conditions = {name: column.iloc[0] for name, column in fit.draws.bound.effects.table.items()}
    shown = (split_labels(first.get(name, "")) for name in ("examples", "negatives"))
    tree = plots.hypotheses(fit.hypotheses(*shown, conditions=conditions), fit.model.space)
    report.figure("hypotheses", tree, f"The posterior over hypotheses in the first trial, given {first['examples']}")


def report_comparison(
    table: pd.DataFrame, folds: int | None, models: Mapping[str, Model], hold_out: str = "participant"
) -> Report:
    """``table`` is from `bayes.compare`; ``folds`` is None for PSIS-LOO."""
    what = "participants" if hold_out == "participant" else f"trials, split by {hold_out}"
    how = f"{folds} folds of held-out {what}" if folds else "leaving out one trial at a time (PSIS-LOO)"
    best, lead = table.iloc[0], ""
    if len(table) > 2:
        second = table.iloc[1]
        verdict = "clearly ahead of" if -second["elpd_diff"] > 2 * second["dse"] else "not clearly ahead of"
        lead = (
            f", {verdict} {second.name!r} (by {-second['elpd_diff']:,.1f} in all, standard error {second['dse']:,.1f})"
        )
    report = Report(
        "Model comparison", f"By {how}, {best.name!r} scores best: {best['per_trial']:.3f} nats a trial{lead}."
    )
    report.summary |= {"method": "kfold" if folds else "loo", "best": best.name, "models": table.to_dict("index")}
    report.figure("comparison", plots.comparison(table), "Log score from the best model's, with two standard errors")
    report.table("comparison", table, f"Log scores, by {how}; higher is better", show=True)
    report.text(
        "elpd is the summed log score, and per_trial its mean. Standard errors treat participants as the independent "
        f"units. rmse is between predicted and observed cell means, {'held out' if folds else 'in sample'}. The noise "
        "ceiling predicts each answer from other people's in the same cell. It takes answers as independent, so a "
        "model in which a trial's answers go together (decision='sample') can score above it."
    )
    if {"similarity", "sample"} <= {kind for x in models.values() for kind in (x.spec.learner.name, x.decision)}:
        report.warn(
            "Under decision='sample' a trial's answers go together, which raises the score whatever is believed. The "
            "similarity models lack that: for a fair contest, set them against models with decision='average'."
        )
    _list_models(report, models)
    return report


def _list_models(report: Report, models: Mapping[str, Model]) -> None:
    rows = {
        name: {
            "kind": model.spec.learner.name,
            **model.spec.learner.options,
            **model.spec.described().str.lstrip("=~ "),
        }
        for name, model in models.items()
    }
    report.section("Models")
    report.table(
        "models",
        pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all").fillna("").rename_axis("model"),
        "Fixed values and priors",
    )


def report_recovery(recovery: "Recovery", models: Mapping[str, Model], n_sets: int) -> Report:
    """``recovery`` is from `bayes.recover`, with 90% intervals."""
    summary, findings = recovery.summary, recovery.findings
    coverage = f"90% intervals held the truth {summary['coverage'].mean():.0%} of the time" if len(summary) else ""
    chosen = f"the true model was chosen {np.diag(recovery.confusion).mean():.0%} of the time" * (len(models) > 1)
    verdict = "See the cautions." if findings else "The design identifies every parameter."
    results = " and ".join(filter(None, [coverage, chosen])) or "there was nothing to recover"
    report = Report("Recovery", f"Over {n_sets} simulated data sets a model, {results}. {verdict}")
    for finding in findings:
        report.warn(finding)
    by_model = {name: rows.droplevel(0).to_dict("index") for name, rows in summary.groupby("model", sort=False)}
    report.summary |= {"parameters": by_model, "confusion": recovery.confusion.to_dict("index"), "findings": findings}
    if len(summary):
        report.section("Parameters")
        report.figure("recovery", plots.recovery(recovery.parameters), "Posterior means and 90% intervals")
        report.table("recovery", summary, "By parameter", show=True)
        report.text(
            "True values are drawn from the priors, so coverage should be near 0.90, give or take "
            f"{2 * (0.09 / n_sets) ** 0.5:.2f}. correlation is between true and recovered values, by rank. "
            "contraction is the share of the prior's variance that the data remove."
        )
        report.table("data_sets", recovery.parameters, "Every simulated data set")
    if len(models) > 1:
        report.section("Which models can be told apart")
        confusion = recovery.confusion.rename_axis(columns=None)
        report.table("confusion", confusion, "How often each model (columns) has the best PSIS-LOO score", show=True)
    _list_models(report, models)
    return report


def report_prediction(p_yes: xr.DataArray, hypotheses: xr.DataArray | None, model: Model) -> Report:
    """The likeliest concepts, and P(yes) for each query."""
    queries = p_yes.to_dataframe().reset_index()
    queries = queries[["query", "p_yes", *queries.columns.intersection(["lower", "upper"])]]
    report = Report(
        "Prediction", f"P(yes) is above one half for {int((p_yes > 0.5).sum()):,} of {len(p_yes):,} queries."
    )
    report.summary["queries"] = queries.to_dict("records")
    report.table("queries", queries, "P(yes) for each query", show=True)
    if hypotheses is not None and isinstance(model, bayes.GeneralizationModel):
        best, top = hypotheses[0], hypotheses[:20].to_dataframe().query("posterior > 0").reset_index()
        report.answer = f"The likeliest concept is {best['name'].item()!r}, with probability {best.item():.3f}."
        report.summary["concept"] = top.iloc[0].to_dict()
        report.figure("hypotheses", plots.hypotheses(hypotheses, model.space), "The posterior over hypotheses")
        report.table("hypotheses", top, "The likeliest hypotheses")
    _describe(report, model)
    return report
