"""The report of a power analysis: the answer and its curve, then what was assumed, then every simulated study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import bayes
from bayes.models.base import Model
from experiments.report import Report
from experiments.study.reports.models import list_models

if TYPE_CHECKING:
    from bayes.workflow.power.curve import PowerTable

LINK_SCALE = (
    "the scale on which effects and differences between people add up: the log of a positive parameter such as sigma, "
    "and the log odds of a probability such as lapse"
)
ROBUST = "an interval that allows for people who differ and for answers that go together, as a fit's do by default"
_CURVE = {
    "participants": "the sample size, counting all groups together",
    "power": "the share of the simulated studies that succeed",
    "mcse": "the Monte Carlo standard error: how much the power would vary if the simulation were run again. Near a "
    "power of 0 or 1 it is too small, so go by the interval",
    "lower": "the lower end of the power's 95% interval",
    "upper": "its upper end",
    "wrong_sign": "the share of studies that find the effect in the wrong direction. They count towards the power",
    "best_score": "the share of studies in which the true model has the best score, however narrowly",
    "wrong_model": "the share of studies in which the true model is clearly behind another",
    "unsettled": "the number of studies in which a fit failed a convergence check",
}
_STUDIES = {
    "truth": "the true effect, on the link scale",
    "estimate": "the study's posterior median",
    "lower": "the lower end of the robust interval",
    "upper": "its upper end",
    "elpd_diff": "the model's summed log score minus the best model's",
    "dse": "the standard error of that difference",
    "unsettled": "whether a fit failed a convergence check",
}


def report_power(table: "PowerTable", models: Mapping[str, Model], pilot: "bayes.Fit | None" = None) -> Report:
    """``table`` is from `bayes.power`, and ``models`` are those that its studies were fitted with, by name."""
    notes = table.attrs
    report = Report("Power", f"{notes['answer']} {notes['truth']} {notes['people']}")
    report.summary |= {"power": table.reset_index().to_dict("records")}
    report.summary |= {name: x for name, x in notes.items() if name != "answer"}
    report.text(f"Power is the chance that a study succeeds. {notes['rule']} {notes['design']}")
    terms = {"robust interval": ROBUST}
    if len(models) > 1:
        terms = {
            "PSIS-LOO": "scoring each model on trials that it was not fitted to, one trial at a time",
            "clearly behind": "behind the best score by more than chance explains, as blicket compare judges it",
        }
    report.define(terms | {"link scale": LINK_SCALE})
    caption = "Power by sample size, with 95% intervals. The dashed line is 80%"
    if notes["needed"]:
        caption += (
            ", and the diamond is the number of participants needed for it. That comes from a smooth curve fitted to "
            "the points, so it need not lie on the straight lines that join them"
        )
    report.figure("power", bayes.plots.power(table), caption)
    curve = table.dropna(axis=1, how="all")
    report.table("power", curve, "Power by sample size", show=True, terms=_CURVE)
    report.text(
        "These intervals show only the error of simulating a limited number of studies. They do not allow for a truth "
        "that differs from the one assumed."
    )
    if pilot is not None and len(estimates := pilot.summary()):
        report.section("The pilot")
        terms = {"median": "the estimate", "lower": "the lower end of its 95% interval", "upper": "its upper end"}
        report.table(
            "pilot", estimates[list(terms)], "The pilot's estimates. Effects are on the link scale", terms=terms
        )
    list_models(report, models)
    report.section("Every simulated study")
    studies = table.studies.set_index(["participants", "study"])
    report.table("studies", studies, "The result of each study", terms=_STUDIES)
    return report
