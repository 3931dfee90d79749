"""Generalization by similarity to the examples: the usual alternative to the Bayesian model."""
