"""The report of a fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import bayes
from bayes.inference.levels import Levels
from bayes.trials.trials import split_labels
from experiments.report import Report
from experiments.study.paradigm_figures import add_figures
from experiments.study.reports.models import describe_model
from experiments.study.understood import describe

if TYPE_CHECKING:
    pass

MAX_CELLS = 200_000
MAX_DRAWN = 2_000


def report_fit(fit: bayes.Fit, by: Sequence[str] = (), seed: int = 0) -> Report:
    """Parameters, people beside the model, a predictive check and diagnostics. Writes ``fit.nc`` too."""
    model, table, problems = fit.model, fit.summary(), fit.draws.problems()
    estimates = [
        f"{name} = {row['mean']:.3g}"
        if row["lower"] <= row["mean"] <= row["upper"]
        else f"{name} = {row['median']:.3g} (median)"
        for name, row in table.head(8).iterrows()
    ]
    if model.spec.by_class:
        estimates = [
            f"{model.spec.classes} classes, of "
            + ", ".join(f"{x:.0%}" for x in fit.classes().mean("participant").values)
            + " of people"
        ]
    inferred = f"Inferred {', '.join(model.spec.varying)}" if model.spec.varying else "Scored the fixed model"
    report = Report(
        f"Fit of the {model.spec.learner.name} model",
        f"{inferred} from {fit.trials.n_answers:,} answers in {len(fit.trials):,} trials"
        + (f": {', '.join(estimates)}." if estimates else "."),
    )
    report.file("fit.nc", fit.save)
    report.summary |= {"parameters": table.to_dict("index"), "inferred": model.spec.varying, "fixed": model.spec.fixed}
    report.summary |= {"n_answers": fit.trials.n_answers, "n_trials": len(fit.trials), "sampler": fit.info}
    report.summary |= {"converged": not problems, "cautions": fit.cautions}
    for problem in fit.problems():
        report.warn(problem)
    if (fit.trials.counts > 1).any():
        report.warn("Counts treat all answers as independent, so the intervals are too narrow.")
    describe(report, fit.trials, getattr(model.spec.learner, "items", None), model.family)
    _against_people(report, fit, by, seed)
    add_figures(report, fit, list(by))
    if model.spec.by_class:
        report.section("Kinds of people")
        if _drawable(Levels(fit.trials, None)):
            report.figure(
                "classes", bayes.plots.classes(fit), "Each class's members beside its model, with 95% intervals"
            )
        membership = fit.classes().to_pandas().add_prefix("class ").rename_axis(columns=None)
        report.table("membership", membership, "Each participant's probability of being in each class")
        report.text(
            "To choose the number of classes, run compare with --folds and --classes, and go by the joint score."
        )
    report.section("Parameters")
    describe_model(report, model)
    if len(table):
        report.table(
            "parameters", table, "Posterior mean, standard deviation, central 95% interval and median", show=True
        )
        report.figure("posterior", bayes.plots.posterior(fit), "Posterior distributions, one outline a chain")
        if len(everyone := fit.summary(participants=True)) > len(table):
            report.table("participants", everyone.drop(table.index), "Each participant's effects, on the link scale")
        report.section("Diagnostics")
        report.text(" ".join(problems) or _all_clear(fit, table))
        if "device" in fit.info:
            report.text(f"The fit ran on the device: {fit.info['device']}.")
    return report


def _drawable(levels: Levels) -> bool:
    return len(levels.n_answers) <= MAX_DRAWN and max(map(len, levels.labels.values())) <= 12


def _all_clear(fit: bayes.Fit, table: pd.DataFrame) -> str:
    if "pareto_k" in fit.info:
        return (
            f"Importance sampling worked: Pareto k is {fit.info['pareto_k']:.2f}, with "
            f"{fit.info['importance_ess']:,.0f} effective draws. The log marginal likelihood is "
            f"{fit.info['log_marginal_likelihood']:,.2f}."
        )
    shares = [f"{share:.0%}" for share in fit.info.get("modes", ()) if share >= 0.005]
    modes = (len(shares) > 1) * (
        f" The posterior was sampled in {len(shares)} parts, round its modes. By bridge sampling they hold "
        f"{', '.join(shares)} of it."
    )
    return (
        f"The chains agree (R-hat at most {table['r_hat'].max():.3f}), every parameter rests on at least "
        f"{table['ess_bulk'].min():,.0f} effective draws, and no transition diverged.{modes}"
    )


def _against_people(report: Report, fit: bayes.Fit, by: Sequence[str], seed: int) -> None:
    report.section("People and the model")
    labels = (found := Levels(fit.trials, by)).labels
    if np.prod([len(values) for values in labels.values()], dtype=float) > MAX_CELLS:
        report.text("To see people beside the model, add example_level and query_level columns to the trials.")
        return
    levels = fit.per_level(by)
    cells = levels.to_dataframe().dropna().astype({"n_answers": int})
    report.summary["rmse"] = float(np.sqrt(((cells["model"] - cells["people"]) ** 2).mean()))
    if _drawable(found):
        report.figure("per_level", bayes.plots.per_level(levels), "Mean response by level; bars have 95% intervals")
    report.figure("scatter", bayes.plots.scatter(levels), "The model against people, in sample; the line is equality")
    report.table("per_level", cells, "Mean response in each cell, with 95% intervals")
    if len(cells) <= MAX_DRAWN:
        report.figure(
            "predictive",
            bayes.plots.predictive(fit.posterior_predictive(by=by, draws=50, seed=seed)),
            "Posterior predictive check. Bars hold 90% of the studies simulated from the fit, and black points are "
            "people: a point off its bar is something that the model misses",
        )
    if not isinstance(fit.model, bayes.GeneralizationModel):
        return
    first = fit.trials.table.iloc[0]
    conditions = {name: column.iloc[0] for name, column in fit.draws.bound.effects.table.items()}
    shown = (split_labels(first.get(name, "")) for name in ("examples", "negatives"))
    tree = bayes.plots.hypotheses(fit.hypotheses(*shown, conditions=conditions), fit.model.space)
    report.figure("hypotheses", tree, f"The posterior over hypotheses in the first trial, given {first['examples']}")
