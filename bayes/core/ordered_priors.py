"""Priors as a JAX value whose arrays come in the same order in every process.

NumPyro lists a distribution's arrays in the order of a set, which changes with Python's hash seed. A compiled program's
arguments would change with it, and the cache on disk would seldom hold the one that is wanted.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from numpyro.distributions import Distribution


@jax.tree_util.register_pytree_node_class
class Priors(dict[str, Distribution]):
    def tree_flatten(self) -> tuple[list[Any], Any]:
        arrays, structure = jax.tree.flatten(dict(self))
        return [arrays[place] for place in _orders(structure)[0]], structure

    @classmethod
    def tree_unflatten(cls, structure: Any, arrays: Sequence[Any]) -> "Priors":
        return cls(jax.tree.unflatten(structure, [arrays[place] for place in _orders(structure)[1]]))


@lru_cache(256)
def _orders(structure: Any) -> tuple[list[int], list[int]]:
    """There and back."""
    order = list(_by_name(jax.tree.unflatten(structure, range(structure.num_leaves))))
    return order, np.argsort(order).tolist()


def _by_name(tree: Any) -> Iterator[int]:
    for leaf in jax.tree.leaves(tree, is_leaf=lambda x: isinstance(x, Distribution)):
        if isinstance(leaf, Distribution):
            yield from _by_name({name: vars(leaf).get(name) for name in leaf.gather_pytree_data_fields()})
        else:
            yield leaf
