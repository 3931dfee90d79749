"""The workflow round a fit: comparison, recovery and sweeps."""
