"""Choosing a sampler for a bound model, and running it."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import jax
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from bayes.core.arrays import NUMPY, double_precision
from bayes.core.bound import BoundModel
from bayes.core.population import Population
from bayes.core.posterior import Posterior
from bayes.inference.batches import on_device
from bayes.inference.draws import Draws, Values
from bayes.inference.intervals.marginal import personal_terms
from bayes.inference.mixtures import label_switching, mode_weights, partition
from bayes.inference.mixtures.search import find_class_modes
from bayes.inference.progress import Progress, progress
from bayes.inference.samplers import density, importance, nuts, one_mode, participant_block
from bayes.inference.samplers.modes import find_modes
from bayes.inference.samplers.optimization import Mode
from bayes.inference.samplers.settings import Settings

# What a fit that nobody watches tries, where it fails a check.
LONGER = (1, 1.5, 2, 3, 4)  # times the draws
CAREFUL = (0.95, 0.99, 0.999)  # values of target_accept
FAR_APART = 1.05  # an R-hat that running on would not mend


def sample(bound: BoundModel, posterior: Posterior, settings: Settings, persist: bool = False) -> Draws:
    """Fit without any warning. ``posterior`` may count only some of the trials.

    With ``persist``, importance sampling that fails a check always gives way to NUTS, and NUTS runs on.
    """
    population, rng = posterior.population, np.random.default_rng(settings.seed)
    if not population.sites:
        empty, likelihood = xr.Dataset(coords={"chain": [0], "draw": [0]}), posterior.likelihood
        evidence = float(likelihood.counts @ likelihood.scores(NUMPY, population.theta(NUMPY, {})))
        return Draws(bound, empty, empty, _record(settings) | {"log_marginal_likelihood": evidence})
    if settings.method == "importance":
        importance.check_suitable(population)
    if settings.backend == "pymc":
        bound.spec.learner.check_pymc()
    quick = settings.method == "auto" and importance.is_suitable(population) and not settings.asks_for_nuts
    # On matrices as small as the samplers' own, BLAS's threads only wait for a busy machine.
    with double_precision(), threadpool_limits(1, "blas"), progress(settings.progress) as job:
        job.start("Searching for the posterior's modes")
        loaded, found = on_device(posterior), {}
        modes = (find_class_modes if population.n_classes > 1 else find_modes)(loaded, rng)
        if quick or settings.method == "importance":
            draws = _by_importance(bound, loaded, modes, replace(settings, method="importance"), rng, job)
            if not (draws.problems() and (quick or persist)):
                return draws
            found = {
                "importance_failed": "Pareto k {pareto_k:.2f}, {importance_ess:,.0f} effective draws".format(
                    **draws.info
                )
            }
            job.say(f"Importance sampling failed its checks ({found['importance_failed']}), so NUTS takes over.")
        settings = replace(settings, method="nuts", warmup=settings.warmup or settings.default_warmup(population))
        if settings.backend == "pymc":
            job.start("Sampling with PyMC")
            return _by_pymc(bound, posterior, modes, settings)
        draws = _by_nuts(bound, loaded, modes, settings, rng, job, persist)
    draws.info |= found
    return draws


def sample_unattended(bound: BoundModel, posterior: Posterior, settings: Settings) -> Draws:
    """For the many fits of a comparison or a recovery: one that fails a check is run again, with more care.

    A length of chains that the user chose stands.
    """
    usual = settings.default_warmup(posterior.population)
    if (settings.chains, settings.draws, settings.warmup or usual) != (Settings.chains, Settings.draws, usual):
        return sample(bound, posterior, settings)
    accepts = [accept for accept in CAREFUL[1:] if accept > settings.target_accept and settings.backend == "pymc"]
    for attempt in [settings, *(replace(settings, target_accept=x, draws=2 * settings.draws) for x in accepts)]:
        if not (draws := sample(bound, posterior, attempt, persist=True)).problems():
            break
    return draws


def _by_importance(
    bound: BoundModel,
    posterior: Posterior,
    modes: list[Mode],
    settings: Settings,
    rng: np.random.Generator,
    job: Progress,
) -> Draws:
    job.start("Importance sampling", settings.chains * settings.draws)
    z, found = importance.sample(posterior, modes, settings.chains * settings.draws, rng, job.advance)
    values = _variables(posterior.population, z.reshape(settings.chains, settings.draws, -1))
    return _labelled(bound, values, {}, _record(settings) | found)


def _by_nuts(
    bound: BoundModel,
    posterior: Posterior,
    modes: list[Mode],
    settings: Settings,
    rng: np.random.Generator,
    job: Progress,
    persist: bool,
) -> Draws:
    population, (planned, refit) = posterior.population, _way_to_sample(bound, modes)
    plan = planned(posterior, modes, settings.chains, rng)
    iterations = len(plan.targets) * settings.warmup + settings.draws * (
        1 + (len(plan.targets) - 1) * mode_weights.LEAST
    )
    job.start("Sampling with NUTS", settings.chains * iterations)
    run = nuts.Run(plan, refit, nuts.Tuning(settings.warmup, float(settings.target_accept)), rng, job.advance)

    def drawn(n: int) -> Draws:
        statistics, found = mode_weights.sample(run, n, rng)
        values = _variables(population, statistics.pop("z"))
        found |= {"draws": n, "target_accept": run.tuning.target_accept}
        return _labelled(bound, values, statistics, _record(settings) | found)

    return _persisted(run, drawn, settings.draws) if persist else drawn(settings.draws)


def _way_to_sample(bound: BoundModel, modes: list[Mode]) -> tuple[Callable[..., nuts.Plan], nuts.Refit]:
    """The two functions that give NUTS its coordinates: at the start, and during the warm-up."""
    if density.by_participant(bound.population).any():
        personal = [term.name for term in personal_terms(bound)]
        return partial(participant_block.plan, personal=personal), participant_block.refit
    if bound.population.n_classes > 1 or len(modes) > 1:
        return partition.plan, partition.refit
    return one_mode.plan, one_mode.refit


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


def _by_pymc(bound: BoundModel, posterior: Posterior, modes: list[Mode], settings: Settings) -> Draws:
    from bayes.inference.samplers import with_pymc  # PyMC is optional.

    population = posterior.population
    starts = np.zeros((settings.chains, len(searched := ~density.by_participant(population))))
    starts[:, searched] = [modes[chain % len(modes)].centre for chain in range(settings.chains)]
    values, statistics = with_pymc.sample(bound, posterior, _variables(population, starts), settings)
    return _labelled(bound, values, statistics, _record(settings))


def _record(settings: Settings) -> dict[str, Any]:
    """What a fit's ``info`` begins as."""
    record = {name: value for name, value in asdict(settings).items() if name != "progress"}
    device = "cpu" if settings.backend == "pymc" else jax.devices()[0].device_kind
    return record | {"device": device, "intervals": "model", "unit": None, "n_units": 0}


def _variables(population: Population, z: np.ndarray) -> Values:
    found = density.variables(population, z.reshape(-1, z.shape[-1]))
    return {name: np.reshape(np.asarray(x), z.shape[:-1] + x.shape[1:]) for name, x in found.items()}


def _labelled(bound: BoundModel, values: Values, statistics: Values, record: dict[str, Any]) -> Draws:
    """From arrays over (chain, draw, ...)."""
    population, leading = bound.population, next(iter(values.values())).shape[:2]
    values = {name: x.reshape(-1, *x.shape[2:]) for name, x in values.items()}
    if population.n_classes > 1:
        values = label_switching.relabelled(population, values)
    coords = {"chain": np.arange(leading[0]), "draw": np.arange(leading[1])}
    variables = {
        name: (("chain", "draw", *dims), values[name].reshape(*leading, *values[name].shape[1:]))
        for name, dims in population.variables.items()
    }
    statistics_set = xr.Dataset({name: (("chain", "draw"), values) for name, values in statistics.items()}, coords)
    return Draws(bound, xr.Dataset(variables, coords | bound.coords), statistics_set, record)
