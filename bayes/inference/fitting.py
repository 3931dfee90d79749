"""Running a sampler on a bound model."""

import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any

import jax
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bayes.core.arrays import NUMPY, double_precision
from bayes.core.bound import BoundModel
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference import importance, labels, nuts, strata, target
from bayes.inference.draws import Draws, Values
from bayes.inference.modes import find_modes
from bayes.limits import whole_number

BAR = "{l_bar}{bar}| {elapsed}<{remaining}"
# For a fit that nobody watches.
LONGER = (1, 1.5, 2, 3, 4)  # times the draws
CAREFUL = (0.95, 0.99, 0.999)  # values of target_accept
FAR_APART = 1.05  # an R-hat that running on would not mend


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
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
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
        return 300 if target.by_participant(population).any() else 250 if population.n_classes > 1 else 150


def _people_differ(population: Population) -> bool:
    return population.n_classes > 1 or bool(target.by_participant(population).any())


def progress_bar(total: int, description: str, shown: bool) -> tqdm:
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(total=total, desc=description, disable=not (shown and watched), leave=False, bar_format=BAR)


def sample(bound: BoundModel, posterior: Posterior, settings: Settings, persist: bool = False) -> Draws:
    """Fit without warning. ``posterior`` may count only some of the trials.

    With ``persist``, NUTS does not stop at a failed check.
    """
    population = posterior.population
    settings = replace(settings, warmup=settings.warmup or settings.default_warmup(population))
    record = {name: value for name, value in asdict(settings).items() if name != "progress"}
    record |= {"intervals": "model", "unit": None, "n_units": 0}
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
    # On matrices as small as the samplers' own, BLAS's threads only wait for a busy machine.
    with double_precision(), threadpool_limits(1, "blas"):
        loaded = target.on_device(posterior)
        with ThreadPoolExecutor(1) as pool:
            if settings.backend == "numpyro" and not _people_differ(population):
                # Only the compiling is left to another thread: programs traced in two at once differ from run to run.
                first = pool.submit(_compile, target.lowered(loaded))
                quick = settings.method == "importance"
                pool.submit(_compile, importance.lowered(loaded) if quick else nuts.lowered(loaded, settings.warmup))
                first.result()
            modes = find_modes(loaded, rng)
        if settings.backend == "pymc":
            starts = np.zeros((settings.chains, len(searched := ~target.by_participant(population))))
            starts[:, searched] = [modes[chain % len(modes)].centre for chain in range(settings.chains)]
            values, statistics = _with_pymc(bound, posterior, _variables(loaded.population, starts), settings)
            return _labelled(bound, values, statistics, record)
        if settings.method == "importance":
            with progress_bar(settings.chains * settings.draws, "Sampling", settings.progress) as bar:
                z, diagnostics = importance.sample(loaded, modes, settings.chains * settings.draws, rng, bar.update)
            return _labelled(bound, _variables(loaded.population, z[None]), {}, record | diagnostics)
        n_runs = 1 if target.by_participant(population).any() else len(modes)
        total = settings.chains * (n_runs * settings.warmup + settings.draws * (1 + (n_runs - 1) * strata.LEAST))
        with progress_bar(int(total), "Sampling", settings.progress) as bar:
            tuning = nuts.Tuning(settings.warmup, float(settings.target_accept))
            run = nuts.Run(
                loaded, modes, settings.chains, tuning, rng, lambda n: bar.update(min(n, int(total) - bar.n))
            )

            def drawn(n: int) -> Draws:
                statistics, found = strata.sample(run, n, rng)
                values = _variables(loaded.population, statistics.pop("z"))
                found |= {"draws": n, "target_accept": run.tuning.target_accept}
                return _labelled(bound, values, statistics, record | found)

            return _persisted(run, drawn, settings.draws) if persist else drawn(settings.draws)


def _compile(program: jax.stages.Lowered) -> None:
    with double_precision():
        program.compile()


def _persisted(run: nuts.Run, drawn: Callable[[int], Draws], n_draws: int) -> Draws:
    """Chains that fail a check run on. Those that diverge or stay far apart start over, with smaller steps."""
    for accept in (*CAREFUL, None):
        for times in LONGER:
            if not (draws := drawn(int(times * n_draws))).problems():
                return draws
            diverged = draws.statistics["diverging"].any()
            if diverged or (accept and draws.convergence["r_hat"].max() > FAR_APART):
                break
        else:
            break
        if accept:
            run.start_over(max(accept, run.tuning.target_accept) if diverged else run.tuning.target_accept)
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

    Importance sampling draws more and then gives way to NUTS. A length of chains that the user chose stands.
    """
    usual = settings.default_warmup(posterior.population)
    if (settings.chains, settings.draws, settings.warmup or usual) != (Settings.chains, Settings.draws, usual):
        return sample(bound, posterior, settings)
    attempts = [settings]
    if settings.method == "importance":
        attempts += [replace(settings, draws=4 * settings.draws), replace(settings, method="nuts")]
    if settings.backend == "pymc":
        accepts = [accept for accept in CAREFUL[1:] if accept > settings.target_accept]
        attempts += [replace(settings, target_accept=accept, draws=2 * settings.draws) for accept in accepts]
    for attempt in attempts:
        if not (draws := sample(bound, posterior, attempt, persist=True)).problems():
            break
    return draws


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
