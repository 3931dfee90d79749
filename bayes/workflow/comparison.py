"""Model comparison."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayes.inference.diagnostics import MAX_PARETO_K
from bayes.inference.fit import Fit
from bayes.inference.fitting import Settings, sample
from bayes.inference.levels import Levels
from bayes.messages import listed, warn
from bayes.model.binding import Binding
from bayes.model.model import GeneralizationModel
from bayes.tables import Source
from bayes.trials.trials import Trials
from bayes.workflow import parts, scoring

CEILING = "noise ceiling"


def compare(
    models: Mapping[str, Fit | GeneralizationModel],
    trials: Trials | Source | None = None,
    *,
    method: Literal["loo", "kfold"] = "loo",
    folds: int = 4,
    by: str | Sequence[str] | None = None,
    seed: int = 0,
    sampler: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    store: str | Path | None = None,
) -> pd.DataFrame:
    """Score models on trials that they were not fitted to.

    Parameters
    ----------
    models
        Fits to the same trials, by name; or models, together with ``trials``.
    method
        ``"loo"`` leaves out one trial at a time, by Pareto-smoothed importance sampling. ``"kfold"`` refits with whole
        participants held out, by participant number modulo ``folds``.
    by
        Conditions that split the cells of ``rmse`` and of the noise ceiling, beside example and query level.
    sampler
        Arguments of `GeneralizationModel.fit` for the fits made here. By default a fit's own are used again.
    executor
        Any `concurrent.futures.Executor`. The result does not depend on it.
    store
        A folder that keeps finished parts, from which a stopped run goes on.

    Returns
    -------
    DataFrame
        One row a model, best first, then the noise ceiling: other people's answers in the same cells, taken as
        independent. ``elpd`` is the summed log score and ``per_trial`` its mean. ``elpd_diff`` is from the best model.
        The standard errors ``se`` and ``dse`` treat participants, not trials, as independent. ``rmse`` is between the
        cells' predicted and observed means: held out for K-fold, in sample for LOO. LOO adds ``p_loo`` and
        ``n_unreliable``, the trials with Pareto k above 0.7.
    """
    if method not in ("loo", "kfold"):
        raise ValueError(f"method is {method!r}. Use 'loo' or 'kfold'.")
    bindings = _bound(models, trials)
    first = next(iter(bindings.values()))
    trials, levels = first.trials, Levels(first.trials, by)
    fold = scoring.assign_folds(trials, folds) if method == "kfold" else trials._person
    tests = [fold == number for number in range(folds)] if method == "kfold" else [None]
    jobs: dict[tuple[str, int], parts.Part] = {}
    for name, binding in bindings.items():
        given = models[name]
        if method == "loo" and isinstance(given, Fit):
            continue
        _ = binding.problem  # Bad input is refused here, before any sampling.
        options = ({key: given.info[key] for key in parts.SAMPLER} if isinstance(given, Fit) else {}) | dict(
            sampler or {}
        )
        mark = parts.fingerprint(binding.model, trials) if store else ""
        for number, test in enumerate(tests):
            rest = (levels.dims[:-2], parts.part_settings(options, seed, number))
            function, data = (_fitted_loo, ()) if test is None else (scoring.held_out, (test,))
            identity = (mark, number, len(tests), *rest)
            jobs[name, number] = parts.Part(function, (binding.model, trials, *data, *rest), identity)
    done = dict(zip(jobs, parts.run(list(jobs.values()), executor, store, "Fitting"), strict=True))

    scores, means, extras = {}, {}, {}
    for name, given in models.items():
        if method == "loo":
            result = _loo(given, levels) if isinstance(given, Fit) else done[name, 0]
            results, scores[name] = [result], result["score"].to_numpy()
            unreliable = int((result["pareto_k"] > MAX_PARETO_K).sum())
            extras[name] = {"p_loo": float((result["fitted"] - result["score"]).sum()), "n_unreliable": unreliable}
            if unreliable:
                warn(f"LOO is unreliable on {unreliable:,} trials under {name!r} (Pareto k > 0.7). Use method='kfold'.")
        else:
            results, scores[name] = [done[name, number] for number in range(folds)], np.empty(len(trials))
            for test, result in zip(tests, results, strict=True):
                scores[name][test] = result["score"]
        means[name] = sum(result["share_of_mean"].to_numpy() for result in results)
        if troubled := [result.attrs["problems"] for result in results if result.attrs["problems"]]:
            warn(f"{name!r}, in {len(troubled)} of {len(results)} fits: {troubled[0]}")
    ranking = sorted(scores, key=lambda name: -scores[name].sum())
    scores[CEILING], means[CEILING] = scoring.ceiling(first, levels, fold)
    observed = levels.mean @ first.responses
    rows = {
        name: _statistics(scores[name], scores[ranking[0]], trials._person)
        | {"rmse": np.sqrt(np.mean((means[name] - observed)[levels.n_answers > 0] ** 2))}
        | extras.get(name, {})
        for name in [*ranking, CEILING]
    }
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"))


def _bound(models: Mapping[str, Fit | GeneralizationModel], trials: Trials | Source | None) -> dict[str, Binding]:
    if not isinstance(models, Mapping) or not models or CEILING in models:
        raise ValueError(f"Give one or more fits by name, as in {{'paper': fit}}. The name {CEILING!r} is taken.")
    bindings = {}
    for name, given in models.items():
        if isinstance(given, Fit):
            bindings[name] = given._binding
        elif isinstance(given, GeneralizationModel) and trials is not None:
            trials = given._read(trials)
            bindings[name] = given._bind(trials)
        else:
            raise ValueError(f"{name!r} is not a fit. Fit it first, or pass models together with trials.")
    first = next(iter(bindings.values()))
    reference = first.trials if trials is None else first.model._read(trials)
    if other := [name for name, binding in bindings.items() if not _same(binding.trials, reference)]:
        raise ValueError(
            f"{listed(other)} was fitted to other trials, so the scores do not compare. Fit all to one set."
        )
    if other := [name for name, binding in bindings.items() if binding.model._family != first.model._family]:
        raise ValueError(f"{listed(other)} has another family or scale, so the scores do not compare. Use one.")
    return bindings


def _same(a: Trials, b: Trials) -> bool:
    columns = [
        [one._trial, one._counts, *(one._answers[name] for name in ("examples", "query", "response"))] for one in (a, b)
    ]
    return all(np.array_equal(x, y) for x, y in zip(*columns, strict=True))


def _loo(fit: Fit, levels: Levels) -> xr.Dataset:
    result = scoring.loo(fit).assign(share_of_mean=("cell", fit._mean_p_yes(levels.mean).mean(axis=0)))
    return result.assign_attrs(problems=" ".join(fit.problems()))


def _fitted_loo(model: GeneralizationModel, trials: Trials, by: Sequence[str], settings: Settings) -> xr.Dataset:
    binding = Binding(model, trials)
    return _loo(sample(binding, binding.problem, settings), Levels(trials, by))


def _statistics(score: np.ndarray, best: np.ndarray, person: np.ndarray) -> dict[str, float]:
    def standard_error(values: np.ndarray) -> float:
        residuals = np.bincount(person, values - values.mean())
        return float(np.sqrt((residuals**2).sum() * len(residuals) / (len(residuals) - 1))) if person.any() else np.nan

    return {
        "elpd": score.sum(),
        "se": standard_error(score),
        "elpd_diff": (score - best).sum(),
        "dse": standard_error(score - best),
        "per_trial": score.mean(),
    }
