"""What was understood of a study's files, for the opening of a report."""

from bayes.spaces.items import Items
from bayes.trials.trials import Trials
from experiments.report import Report


def describe(report: Report, trials: Trials, items: Items | None) -> None:
    """Add the section that says what was read."""
    report.section("What was understood")
    report.text(f"{trials.n_answers:,} answers in {len(trials):,} trials.")
