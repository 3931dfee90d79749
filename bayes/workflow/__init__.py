"""The workflow round a fit: predictive checks, comparison, recovery and sweeps."""
