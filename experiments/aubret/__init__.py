"""The experiments of Aubret et al. (2024), and their bridge to concept learning."""

from experiments.aubret.bridge import context_generalization
from experiments.aubret.protocol import run_protocol
from experiments.aubret.reporting import make_report

__all__ = ["context_generalization", "make_report", "run_protocol"]
