"""The reports of a fit, a comparison, a recovery and a prediction."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

import bayes
from bayes.inference.levels import Levels
from bayes.messages import listed
from bayes.models.base import Model
from bayes.trials.trials import split_labels
from experiments.report import Report
from experiments.report.painter import paint
from experiments.study.fields import add_figures
from experiments.study.understood import describe

if TYPE_CHECKING:
    from bayes.workflow.recovery import Recovery

__all__ = ["report_comparison", "report_fit", "report_prediction", "report_recovery"]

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
    posterior = paint("parameters.histograms", fit.draws.scalars(participants=False)) if len(table) else None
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
    _describe(report, model)
    if posterior:
        report.table(
            "parameters", table, "Posterior mean, standard deviation, central 95% interval and median", show=True
        )
        report.figure("posterior", posterior, "Posterior distributions, one outline a chain")
        if len(everyone := fit.summary(participants=True)) > len(table):
            report.table("participants", everyone.drop(table.index), "Each participant's effects, on the link scale")
        report.section("Diagnostics")
        report.text(" ".join(problems) or _all_clear(fit, table))
        if "device" in fit.info:
            report.text(f"The fit ran on the device: {fit.info['device']}.")
    return report


def _drawable(levels: Levels) -> bool:
    return len(levels.n_answers) <= MAX_DRAWN and max(map(len, levels.labels.values())) <= 12


def _describe(report: Report, model: Model) -> None:
    lines = model.spec.described().rename_axis("parameter")
    table = pd.DataFrame({"is": lines.str[0].map({"=": "fixed at", "~": "inferred from"}), "setting": lines.str[2:]})
    report.table("model", table, f"The {model.spec.learner.name} model {model.spec.learner}")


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
        report.figure("per_level", paint("per_level", levels), "Mean response by level; bars have 95% intervals")
    report.figure("scatter", paint("scatter", levels), "The model against people, in sample; the line is equality")
    report.table("per_level", cells, "Mean response in each cell, with 95% intervals")
    if len(cells) <= MAX_DRAWN:
        report.figure(
            "predictive",
            paint("predictive", fit.posterior_predictive(by=by, draws=50, seed=seed)),
            "Posterior predictive check. Bars hold 90% of the studies simulated from the fit, and black points are "
            "people: a point off its bar is something that the model misses",
        )
    if not isinstance(fit.model, bayes.GeneralizationModel):
        return
    first = fit.trials.table.iloc[0]
    conditions = {name: column.iloc[0] for name, column in fit.draws.bound.effects.table.items()}
    shown = (split_labels(first.get(name, "")) for name in ("examples", "negatives"))
    tree = paint("hypotheses", fit.hypotheses(*shown, conditions=conditions), fit.model.space)
    report.figure("hypotheses", tree, f"The posterior over hypotheses in the first trial, given {first['examples']}")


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
    report.figure("comparison", paint("comparison", table), "Log score from the best model's, with two standard errors")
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
    _list_models(report, models)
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
        report.figure("recovery", paint("recovery", recovery.parameters), "Posterior medians and 90% intervals")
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
        report.figure("hypotheses", paint("hypotheses", hypotheses, model.space), "The posterior over hypotheses")
        report.table("hypotheses", top, "The likeliest hypotheses")
    _describe(report, model)
    return report
