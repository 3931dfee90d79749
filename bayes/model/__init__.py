"""The generalization model: its parameters, effects and data, in NumPyro and PyMC."""

import sys

import numpyro.distributions

# ArviZ 1 imports NumPyro lazily. Where ArviZ comes first, numpyro.distributions is then executed twice, and the second
# copy lacks its submodules as attributes, which numpyro.factor needs.
for _name, _module in list(sys.modules.items()):
    _package, _, _attribute = _name.rpartition(".")
    if _package == "numpyro.distributions":
        vars(numpyro.distributions).setdefault(_attribute, _module)
