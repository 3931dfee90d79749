"""Model comparison."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayes.core.bound import BoundModel
from bayes.core.specification import Model
from bayes.inference.draws import Draws
from bayes.inference.fit import Fit
from bayes.inference.fitting import Settings, sample_unattended
from bayes.inference.levels import Levels
from bayes.messages import listed
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials, columns_named
from bayes.workflow import parts, references, scoring
from bayes.workflow.folds import assign_folds, groups_by
from bayes.workflow.standings import CEILING, Standings, tabulated


def compare(
    models: Mapping[str, Fit | Model],
    trials: Trials | Source | None = None,
    *,
    method: Literal["loo", "kfold"] = "loo",
    folds: int = 4,
    hold_out: str = "participant",
    by: str | Sequence[str] | None = None,
    seed: int = 0,
    sampler: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    store: str | Path | None = None,
) -> pd.DataFrame:
    """Score models on trials that they were not fitted to.

    Parameters
    ----------
    models, trials
        Fits to the same trials, by name; or models, together with ``trials``.
    method
        ``"loo"`` leaves out one trial at a time, by Pareto-smoothed importance sampling. ``"kfold"`` refits with each
        of ``folds`` parts of the trials held out.
    folds, hold_out
        What a fold keeps together: ``"participant"``, by participant number modulo ``folds``; or ``"trial"``,
        ``"examples"`` or any other column, whose values are dealt to the folds at random.
    by
        Conditions that split the cells of ``rmse`` and of the references, beside example and query level.
    seed
        For the fits made here, and for dealing the folds.
    sampler
        Arguments of a model's ``fit`` for the fits made here. By default a fit's own are used again. Unless the
        chains' length is set, a fit that fails a convergence check is run again with more care.
    executor
        Any `concurrent.futures.Executor`. The result does not depend on it.
    store
        A folder that keeps finished parts, from which a stopped run goes on.

    Returns
    -------
    DataFrame
        One row a model, best first, and then the row "noise ceiling", which is no bound: it scores other people's
        answers in the same cells, taken as independent.

        ``elpd`` is the summed log score and ``per_trial`` its mean. ``elpd_diff`` is from the best model. The standard
        errors ``se`` and ``dse`` treat participants as independent, or what is held out if that gives larger ones.
        ``clearly_behind`` says whether the difference can be quoted. ``ceiling``, with ``ceiling_se``, is the most
        that any model can expect to score a trial. ``rmse`` is between the cells' predicted and observed means, and
        so are ``r`` and ``rho``, Pearson's and Spearman's correlations.

        LOO's ``rmse`` is in sample. It adds ``p_loo``, and ``n_unreliable``: the trials with too high a Pareto k.

        K-fold's ``rmse`` sets each fold against its own answers, and has ``rmse_se``. It adds ``per_trial_joint``, for
        which a person's trials are scored together, with its Monte Carlo error ``joint_mcse``, and its own
        ``joint_diff``, ``joint_dse`` and ``joint_behind`` from the model that is best by it.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> rival = bayes.SimilarityModel(fit.model.space, rule="max", sensitivity="infer", lapse="infer")
    >>> table = bayes.compare({"Bayes": fit, "nearest example": rival}, fit.trials, sampler={"method": "importance"})
    >>> table.index.tolist()
    ['Bayes', 'nearest example', 'noise ceiling']
    """
    if method not in ("loo", "kfold"):
        raise ValueError(f"method is {method!r}. Use 'loo' or 'kfold'.")
    if method == "loo" and hold_out != "participant":
        raise ValueError("hold_out is for folds. Add method='kfold'.")
    bounds = _bound(models, trials)
    first = next(iter(bounds.values()))
    trials, levels = first.trials, Levels(first.trials, by)
    fold = assign_folds(trials, folds, hold_out, seed) if method == "kfold" else trials.person
    tests = [fold == number for number in range(folds)] if method == "kfold" else [None]
    jobs: dict[tuple[str, int], parts.Part] = {}
    for name, bound in bounds.items():
        given = models[name]
        if method == "loo" and isinstance(given, Fit):
            continue
        _ = bound.posterior  # Bad input is refused here, before any sampling.
        options = ({key: given.info[key] for key in parts.SAMPLER} if isinstance(given, Fit) else {}) | dict(
            sampler or {}
        )
        mark = parts.fingerprint(bound.model, trials) if store else ""
        for number, test in enumerate(tests):
            rest = (levels.dims[:-2], parts.part_settings(options, seed, number))
            function, data = (_fitted_loo, ()) if test is None else (scoring.held_out, (test,))
            identity = (mark, number, None if test is None else np.flatnonzero(test).tolist(), *rest)
            jobs[name, number] = parts.Part(function, (bound.model, trials, *data, *rest), identity)
    done = dict(zip(jobs, parts.run(list(jobs.values()), executor, store, "Fitting", sampler), strict=True))

    results = {
        name: [_loo(given.draws, levels)]
        if method == "loo" and isinstance(given, Fit)
        else [done[name, number] for number in range(len(tests))]
        for name, given in models.items()
    }
    units = [trials.person] + ([groups_by(trials, hold_out)] if method == "kfold" else [])
    standings, counted = Standings(units, len(models)), [np.ones(len(trials), bool) if x is None else x for x in tests]
    table = tabulated(results, counted, first, levels, fold, standings)
    read = sorted({name for bound in bounds.values() for name in bound.effects.conditions})
    bounding, table.attrs["ceiling_of"] = references.ceiling(first, [*levels.dims[:-2], *columns_named(trials, read)])
    return table.assign(ceiling=bounding.mean(), ceiling_se=standings.standard_error(bounding) / len(trials))


def _bound(models: Mapping[str, Fit | Model], trials: Trials | Source | None) -> dict[str, BoundModel]:
    if not isinstance(models, Mapping) or not models or CEILING in models:
        raise ValueError(f"Give one or more fits by name, as in {{'paper': fit}}. The name {CEILING!r} is taken.")
    bounds = {}
    for name, given in models.items():
        if isinstance(given, Fit):
            bounds[name] = given.draws.bound
        elif isinstance(given, Model) and trials is not None:
            bounds[name] = BoundModel(given, trials)
            trials = bounds[name].trials
        else:
            raise ValueError(f"{name!r} is not a fit. Fit it first, or pass models together with trials.")
    first = next(iter(bounds.values()))
    reference = first.trials if trials is None else as_trials(trials, first.spec.family.ratings)
    if other := [name for name, bound in bounds.items() if not _same(bound.trials, reference)]:
        raise ValueError(
            f"{listed(other)} was fitted to other trials, so the scores do not compare. Fit all to one set."
        )
    if other := [name for name, bound in bounds.items() if bound.spec.family != first.spec.family]:
        raise ValueError(f"{listed(other)} has another family or scale, so the scores do not compare. Use one.")
    return bounds


def _same(a: Trials, b: Trials) -> bool:
    columns = [
        [one.row_trial, one.counts, *(one.answers[name] for name in ("examples", "query", "response"))]
        for one in (a, b)
    ]
    return all(np.array_equal(x, y) for x, y in zip(*columns, strict=True))


def _loo(fit: Draws, levels: Levels) -> xr.Dataset:
    result = scoring.loo(fit).assign(mean=("cell", fit.mean_p_yes(levels.mean).mean(axis=0)))
    return result.assign_attrs(problems=" ".join(fit.problems()))


def _fitted_loo(model: Model, trials: Trials, by: Sequence[str], settings: Settings) -> xr.Dataset:
    bound = BoundModel(model, trials)
    return _loo(sample_unattended(bound, bound.posterior, settings), Levels(trials, by))
