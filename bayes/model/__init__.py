"""The generalization model: its equations, parameters and effects, in NumPy, NumPyro and PyMC."""
