"""A model and its trials as a program: in NumPyro, in PyMC, or as plain JAX functions."""
