"""PyMC's NUTS, on the same posterior."""

import sys
import warnings

import numpy as np

from bayes.core.bound import BoundModel
from bayes.core.posterior import Posterior
from bayes.core.programs.in_pymc import for_sampling, pm
from bayes.inference.samplers.settings import Settings

Values = dict[str, np.ndarray]

STATISTICS = ("acceptance_rate", "diverging", "energy", "lp", "n_steps", "step_size")


def sample(bound: BoundModel, posterior: Posterior, starts: Values, settings: Settings) -> tuple[Values, Values]:
    """The variables and the sampler's statistics, over (chain, draw). ``starts`` has each chain's values."""
    names = [site.name for site in posterior.population.sites if site.role != "cor"]  # Those start at 0.
    # Without fork, as on Windows, each chain's process would run the user's script again from its first line.
    processes: dict[str, object] = {"mp_ctx": "fork"} if sys.platform == "linux" else {"cores": 1}
    with warnings.catch_warnings():
        # The chains run PyTensor alone, so JAX's warning about forking does not apply to them.
        warnings.filterwarnings("ignore", r"os\.fork\(\) was called")
        result = pm.sample(
            settings.draws,
            tune=settings.warmup,
            chains=settings.chains,
            target_accept=settings.target_accept,
            initvals=[{name: starts[name][chain] for name in names} for chain in range(settings.chains)],
            random_seed=settings.seed,
            progressbar=settings.progress,
            compute_convergence_checks=False,
            model=for_sampling(bound, posterior),
            **processes,
        )
    draws = {name: result["posterior"][name].to_numpy() for name in posterior.population.variables}
    return draws, {
        name: result["sample_stats"][name].to_numpy() for name in STATISTICS if name in result["sample_stats"]
    }
