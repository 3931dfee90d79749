"""The experiments of Aubret et al. (2024), and their bridge to concept learning."""

from experiments.aubret.bridge import context_generalization
from experiments.aubret.protocol import run_protocol
from experiments.aubret.reporting import report_ssltt

__all__ = ["context_generalization", "report_ssltt", "run_protocol"]
