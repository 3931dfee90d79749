"""Bayesian generalization. `generative` states the model, and `fast` computes the same density from tables."""
