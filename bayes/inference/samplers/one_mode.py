"""How NUTS samples a posterior that has one mode: in a preconditioner's coordinates, refitted during the warm-up."""

import numpy as np

from bayes.core.posterior import Posterior
from bayes.inference.samplers.nuts import Plan, Target, start_near
from bayes.inference.samplers.optimization import Mode
from bayes.inference.samplers.reparameterization import Preconditioner


def plan(posterior: Posterior, modes: list[Mode], n_chains: int, rng: np.random.Generator) -> Plan:
    own = Preconditioner.around(posterior, modes[0], rng)
    return Plan([Target(posterior, own)], [start_near(posterior, own, rng) for _ in range(n_chains)])


def refit(targets: list[Target], draws: list[np.ndarray]) -> Plan:
    ((posterior, own, _),), (chains,) = targets, draws
    assert isinstance(own, Preconditioner)
    return Plan([Target(posterior, own.fitted_to_draws(posterior, np.concatenate(chains)))], list(chains[:, -1]))
