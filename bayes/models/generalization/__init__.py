"""Bayesian generalization. `generative` is the story, and `fast` the same density on tables."""
