"""The report of a recovery study: what the design can and cannot identify, and then the figures behind that."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

import bayes
from bayes.messages import listed
from bayes.models.base import Model
from bayes.workflow.recovery import MIN_CONTRACTION
from experiments.report import Report
from experiments.study.reports.models import list_models
from experiments.study.reports.power import LINK_SCALE, ROBUST

if TYPE_CHECKING:
    from bayes.workflow.recovery import Recovery

_DATA_SETS = {
    "truth": "the value that the study was simulated with",
    "mean": "the posterior mean",
    "median": "the posterior median",
    "lower": "the lower end of the robust 90% interval",
    "upper": "its upper end",
}


def report_recovery(recovery: "Recovery", models: Mapping[str, Model], n_sets: int) -> Report:
    """``recovery`` is from `bayes.recover`, with 90% intervals."""
    summary, findings = recovery.summary, recovery.findings
    report = Report("Recovery", f"{_answer(recovery, n_sets)} {recovery.people}")
    for finding in findings:
        report.warn(finding)
    by_model = {name: rows.droplevel(0).to_dict("index") for name, rows in summary.groupby("model", sort=False)}
    report.summary |= {"parameters": by_model, "confusion": recovery.confusion.to_dict("index"), "findings": findings}
    report.summary["people"] = recovery.people
    report.text(
        "Recovery asks whether a design can give back values that are known. Each simulated study takes its true "
        "values from the priors, and is then fitted as a real one would be."
    )
    terms = {
        "prior": "the range of values that the model allows a parameter before it sees any data",
        "recovered well": "the parameter is identified, its intervals hold the true value about as often as they "
        "should, and no other parameter can stand in for it",
        "identified": f"the data typically remove at least {MIN_CONTRACTION:.0%} of the prior's variance",
        "robust interval": ROBUST,
        "link scale": LINK_SCALE,
    }
    report.define(terms)
    if len(summary):
        report.section("Parameters")
        terms = {
            "coverage": "the share of studies whose 90% interval holds the true value. It should be near 0.90, give "
            f"or take {2 * (0.09 / n_sets) ** 0.5:.2f}",
            "correlation": "the rank correlation between the true and the recovered values. 1 is perfect",
            "contraction": "the share of the prior's variance that the data remove. 0 means that they teach nothing",
        }
        report.table("recovery", summary, "How well each parameter is recovered", show=True, terms=terms)
        caption = (
            "Each study's estimate (posterior median) and robust 90% interval. On the diagonal it equals the truth"
        )
        report.figure("recovery", bayes.plots.recovery(recovery.parameters), caption)
    if len(models) > 1:
        report.section("Which models can be told apart")
        confusion = recovery.confusion.rename_axis(columns=None)
        report.table("confusion", confusion, "How often each model (columns) has the best PSIS-LOO score", show=True)
        report.define(
            {
                "simulated": "the model that the studies were simulated from",
                "PSIS-LOO": "scoring each model on trials that it was not fitted to, one trial at a time",
            }
        )
    list_models(report, models)
    if len(summary):
        report.section("Every simulated study")
        report.table("data_sets", recovery.parameters, "The result of each study", terms=_DATA_SETS)
    return report


def _answer(recovery: "Recovery", n_sets: int) -> str:
    summary, several, sentences = recovery.summary, len(recovery.confusion) > 1, []
    studies = f"{n_sets:,} simulated studies" + " per model" * several
    if several:
        sentences.append(f"Over {studies}, the true model scored best in {np.diag(recovery.confusion).mean():.0%}.")
    if len(summary):
        names = np.array([f"{name} in {model}" if several else name for model, name in summary.index])
        poor = summary.index.isin(recovery.poorly_recovered)
        which = f"{listed(names[~poor])} well, but not {listed(names[poor])}" if not poor.all() else "no parameter well"
        lead = "The" if several else f"Over {studies}, the"
        sentences.append(f"{lead} design recovers {which if poor.any() else 'every parameter well'}.")
    sentences += ["The warnings say what falls short."] * bool(recovery.findings)
    return " ".join(sentences) or "The model infers no parameter, so there is nothing to recover."
