"""The report of a recovery study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

import bayes
from bayes.models.base import Model
from experiments.report import Report
from experiments.study.reports.models import list_models

if TYPE_CHECKING:
    from bayes.workflow.recovery import Recovery


def report_recovery(recovery: "Recovery", models: Mapping[str, Model], n_sets: int) -> Report:
    """``recovery`` is from `bayes.recover`, with 90% intervals."""
    summary, findings = recovery.summary, recovery.findings
    coverage = f"90% intervals held the truth {summary['coverage'].mean():.0%} of the time" if len(summary) else ""
    chosen = f"the true model was chosen {np.diag(recovery.confusion).mean():.0%} of the time" * (len(models) > 1)
    verdict = "See the cautions." if findings else "The design identifies every parameter."
    results = " and ".join(filter(None, [coverage, chosen])) or "there was nothing to recover"
    report = Report("Recovery", f"Over {n_sets} simulated data sets a model, {results}. {recovery.people} {verdict}")
    for finding in findings:
        report.warn(finding)
    by_model = {name: rows.droplevel(0).to_dict("index") for name, rows in summary.groupby("model", sort=False)}
    report.summary |= {"parameters": by_model, "confusion": recovery.confusion.to_dict("index"), "findings": findings}
    report.summary["people"] = recovery.people
    if len(summary):
        report.section("Parameters")
        report.figure("recovery", bayes.plots.recovery(recovery.parameters), "Posterior medians and 90% intervals")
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
    list_models(report, models)
    return report
