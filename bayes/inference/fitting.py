"""Running a sampler on a bound model."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import jax
import numpy as np
import xarray as xr
from tqdm import tqdm

from bayes.core.arrays import NUMPY, double_precision
from bayes.core.bound import BoundModel
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference import importance, labels, nuts, strata, target
from bayes.inference.draws import Draws, Values
from bayes.inference.modes import Mode, find_modes, stretched

BAR = "{l_bar}{bar}| {elapsed}<{remaining}"
LARGE = 2_000_000  # values in the tables, from which better coordinates are worth compiling
LONGER = (1.5, 2, 3, 4)  # times the draws, for a fit that nobody watches


@dataclass(frozen=True)
class Settings:
    """See a model's ``fit``."""

    seed: int = 0
    draws: int = 1000
    chains: int = 4
    warmup: Any = None
    target_accept: float = 0.9
    method: str = "nuts"
    backend: str = "numpyro"
    progress: bool = False

    def __post_init__(self) -> None:
        for name, least in (("seed", 0), ("draws", 10), ("chains", 1), ("warmup", 10)):
            if name == "warmup" and self.warmup is None:
                continue
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise ValueError(f"{name} is {value!r}. Give a whole number, {least} or more.")
            object.__setattr__(self, name, int(value))
        if not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept is {self.target_accept}. Give a number between 0 and 1, such as 0.95.")
        if (self.method, self.backend) not in (("nuts", "numpyro"), ("nuts", "pymc"), ("importance", "numpyro")):
            raise ValueError(
                f"There is no method {self.method!r} with backend {self.backend!r}. Use method 'nuts' with backend "
                "'numpyro' or 'pymc', or method 'importance' with 'numpyro'."
            )

    def default_warmup(self, population: Population) -> int:
        """Short where a Laplace approximation is a good start."""
        if self.backend == "pymc":
            return 1000
        return 300 if _people_differ(population) else 150


def _people_differ(population: Population) -> bool:
    return population.n_classes > 1 or bool(target.by_participant(population).any())


def progress_bar(total: int, description: str, shown: bool) -> tqdm:
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(total=total, desc=description, disable=not (shown and watched), leave=False, bar_format=BAR)


def sample(bound: BoundModel, posterior: Posterior, settings: Settings, longer: Sequence[float] = ()) -> Draws:
    """Fit without warning. ``posterior`` may count only some of the trials.

    While NUTS fails a check without diverging, its chains go on to each of the ``longer`` multiples of the draws.
    """
    population = posterior.population
    settings = replace(settings, warmup=settings.warmup or settings.default_warmup(population))
    record = {name: value for name, value in asdict(settings).items() if name != "progress"}
    record["device"] = "cpu" if settings.backend == "pymc" else jax.devices()[0].device_kind
    if not population.sites:
        empty, likelihood = xr.Dataset(coords={"chain": [0], "draw": [0]}), posterior.likelihood
        evidence = float(likelihood.counts @ likelihood.scores(NUMPY, population.theta(NUMPY, {})))
        return Draws(bound, empty, empty, record | {"log_marginal_likelihood": evidence})
    if settings.method == "importance":
        importance.check_suitable(posterior)
    if settings.backend == "pymc":
        bound.spec.learner.check_pymc()
    rng = np.random.default_rng(settings.seed)
    with double_precision():
        loaded = target.on_device(posterior)
        simple = settings.backend == "numpyro" and not _people_differ(population)
        large = target.table_size(loaded) > LARGE
        with ThreadPoolExecutor(1) as pool:
            if simple and settings.method == "nuts" and not large:
                pool.submit(nuts.compile_ahead, loaded, nuts.Tuning(settings.warmup, settings.target_accept))
            modes = find_modes(loaded, rng)
        if simple and large and len(modes) == 1:
            loaded, modes[0] = stretched(loaded, modes[0])
        if settings.backend == "pymc":
            starts = np.zeros((settings.chains, len(searched := ~target.by_participant(population))))
            starts[:, searched] = [modes[chain % len(modes)].centre for chain in range(settings.chains)]
            values, statistics = _with_pymc(bound, posterior, _variables(loaded.population, starts), settings)
            return _labelled(bound, values, statistics, record)
        if settings.method == "importance":
            with progress_bar(settings.chains * settings.draws, "Sampling", settings.progress) as bar:
                z, diagnostics = importance.sample(loaded, modes, settings.chains * settings.draws, rng, bar.update)
            return _labelled(bound, _variables(loaded.population, z[None]), {}, record | diagnostics)
        for statistics, found in _with_nuts(loaded, modes, settings, longer, rng):
            draws = _labelled(bound, _variables(loaded.population, statistics.pop("z")), statistics, record | found)
            if not longer or statistics["diverging"].any() or not draws.problems():
                break
        return draws


def _labelled(bound: BoundModel, values: Values, statistics: Values, record: dict[str, Any]) -> Draws:
    """From arrays over (chain, draw, ...)."""
    population, leading = bound.population, next(iter(values.values())).shape[:2]
    values = {name: x.reshape(-1, *x.shape[2:]) for name, x in values.items()}
    if population.n_classes > 1:
        values = labels.relabelled(population, values)
    coords = {"chain": np.arange(leading[0]), "draw": np.arange(leading[1])}
    variables = {
        name: (("chain", "draw", *dims), values[name].reshape(*leading, *values[name].shape[1:]))
        for name, dims in population.variables.items()
    }
    statistics_set = xr.Dataset({name: (("chain", "draw"), values) for name, values in statistics.items()}, coords)
    return Draws(bound, xr.Dataset(variables, coords | bound.coords), statistics_set, record)


def sample_unattended(bound: BoundModel, posterior: Posterior, settings: Settings) -> Draws:
    """For the many fits of a comparison or a recovery: one that fails a check is run again, with more care.

    Importance sampling draws more and then gives way to NUTS. That runs on, and if it diverges starts again with
    smaller steps. Where the user chose how long the chains are, that stands.
    """
    usual = settings.default_warmup(posterior.population)
    if (settings.chains, settings.draws, settings.warmup or usual) != (Settings.chains, Settings.draws, usual):
        return sample(bound, posterior, settings)
    draws = sample(bound, posterior, settings, LONGER)
    quicker = [replace(settings, draws=4 * settings.draws), replace(settings, method="nuts")]
    for again in quicker * (settings.method == "importance"):
        if draws.problems():
            draws = sample(bound, posterior, again, LONGER)
    for accept in (0.99, 0.999):
        diverged = "diverging" in draws.statistics and draws.statistics["diverging"].any()
        if (diverged or (settings.backend == "pymc" and draws.problems())) and accept > settings.target_accept:
            careful = replace(settings, method="nuts", target_accept=accept, draws=2 * settings.draws)
            draws = sample(bound, posterior, careful, LONGER[:2])
    return draws


def _with_nuts(
    posterior: Posterior, modes: list[Mode], settings: Settings, longer: Sequence[float], rng: np.random.Generator
) -> Iterator[tuple[Values, dict[str, Any]]]:
    """Effects by participant move the modes, so there the chains are only spread over them, for R-hat to judge."""
    apart = len(modes) > 1 and not target.by_participant(posterior.population).any()
    at = np.arange(len(modes)).repeat(settings.chains) if apart else np.arange(settings.chains) % len(modes)
    total = len(at) * settings.warmup + settings.chains * settings.draws * (1 + apart * (len(modes) - 1) * strata.LEAST)
    with progress_bar(int(total), "Sampling", settings.progress) as bar:
        tuning = nuts.Tuning(settings.warmup, settings.target_accept)
        run = nuts.Run(posterior, modes, at, tuning, rng, lambda n: bar.update(min(n, int(total) - bar.n)))
        for n in (int(times * settings.draws) for times in (1, *longer)):
            chains, record = strata.sample(run, n, rng) if apart else (run.draws([n] * len(at)), {"modes": [1.0]})
            yield {name: np.array([chain[name] for chain in chains]) for name in chains[0]}, record | {"draws": n}


def _variables(population: Population, z: np.ndarray) -> Values:
    found = target.variables(population, z.reshape(-1, z.shape[-1]))
    return {name: np.reshape(np.asarray(x), z.shape[:-1] + x.shape[1:]) for name, x in found.items()}


def _with_pymc(bound: BoundModel, posterior: Posterior, starts: Values, settings: Settings) -> tuple[Values, Values]:
    from bayes.core.programs.in_pymc import for_sampling, pm  # PyMC is optional.

    names = [site.name for site in posterior.population.sites]
    with warnings.catch_warnings():
        # The chains run PyTensor alone, so JAX's caution about forking does not apply to them.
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
        )
    draws = {name: result["posterior"][name].to_numpy() for name in posterior.population.variables}
    kept = {"diverging", "energy", "lp", "n_steps", "acceptance_rate", "step_size"} & {
        *result["sample_stats"].data_vars
    }
    return draws, {name: result["sample_stats"][name].to_numpy() for name in sorted(kept)}
