"""Generalization by similarity to the examples: the usual rivals of the Bayesian model."""
