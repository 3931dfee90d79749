"""The generalization model: its parameters, effects and data, in NumPyro and PyMC."""
