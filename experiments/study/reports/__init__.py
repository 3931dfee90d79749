"""The reports of a fit, a comparison, a recovery, a power analysis, a choice of trials and a prediction."""

from experiments.study.reports.comparison import report_comparison
from experiments.study.reports.design import report_design
from experiments.study.reports.fit import report_fit
from experiments.study.reports.power import report_power
from experiments.study.reports.prediction import report_prediction
from experiments.study.reports.recovery import report_recovery

__all__ = ["report_comparison", "report_design", "report_fit", "report_power", "report_prediction", "report_recovery"]
