"""What a command hands back: a short printed result, ``summary.json``, ``report.html``, tables and figures."""

from experiments.report.report import Report

__all__ = ["Report"]
