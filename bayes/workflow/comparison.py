"""Model comparison by cross-validation: `compare` runs the fits, and gathers their scores into one table."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayes.core.bound import BoundModel
from bayes.core.specification import Model
from bayes.inference.draws import Draws
from bayes.inference.fit import Fit
from bayes.inference.fitting import sample_unattended
from bayes.inference.levels import Levels
from bayes.inference.samplers.settings import Settings
from bayes.limits import whole_number
from bayes.messages import listed, warn
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials, columns_named
from bayes.workflow import parts, scoring
from bayes.workflow.ceiling import ceiling
from bayes.workflow.cell_means import CellMeans
from bayes.workflow.elpd import BEHIND, ElpdTest, elpd_table, n_units
from bayes.workflow.folds import assign_folds, groups_by, what_to_hold_out
from bayes.workflow.groups import as_new, loo_by
from bayes.workflow.refits import corrected, corrected_groups, plan, plan_groups, refit, refit_group

# By model, the results of the fits that were scored.
Scored = dict[str, list[xr.Dataset]]


def compare(
    models: Mapping[str, Fit | Model],
    trials: Trials | Source | None = None,
    *,
    method: Literal["loo", "kfold"] = "loo",
    folds: int = 4,
    hold_out: str | None = None,
    refits: int = 20,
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
        ``"loo"`` leaves out one trial or group at a time, by Pareto-smoothed importance sampling (PSIS), without new
        fits. ``"kfold"`` refits with each of ``folds`` parts of the trials held out.
    folds, hold_out
        What is held out together: ``"trial"``, ``"participant"``, ``"examples"`` or any other column. By default it is
        a trial for ``"loo"``, and a participant for ``"kfold"`` and for models that learn from feedback. Participants
        go to folds by their number modulo ``folds``, and anything else is dealt at random.
    refits
        For ``"loo"``: what PSIS cannot score, because its Pareto k is too high, is scored by a new fit without it. This
        is the most such fits per model.
    by
        Conditions that split the cells of ``rmse`` and ``ceiling``, beside example and query level.
    seed
        For the fits made here, and for dealing the folds.
    sampler
        Arguments of a model's ``fit`` for the fits made here. By default a fit's own are used again. Unless the
        chains' length is set, a fit that fails a convergence check is run again with more care.
    executor
        Any `concurrent.futures.Executor`. The result does not depend on it.
    store
        A folder that keeps finished parts, from which a stopped run resumes.

    Returns
    -------
    DataFrame
        One row per model, best first.

        ``verdict`` sets a model against the best one: "clearly behind", "the data do not choose", or "cannot tell by
        this method". ``clearly_behind`` is true for the first. Where the trials do not say who answered, the standard
        errors cannot allow for people who differ, and the verdict says so.

        ``elpd`` is the summed log score and ``per_trial`` its mean. ``elpd_diff`` is from the best model. The standard
        errors ``se`` and ``dse`` treat participants as independent, or what is held out if that gives larger ones.
        ``ceiling``, with ``ceiling_se``, is the most that any model can expect to score per trial. ``rmse`` is between
        the cells' predicted and observed means, and so are ``r`` and ``rho``, Pearson's and Spearman's correlations.

        LOO's ``rmse`` is in sample. It adds ``p_loo``, the effective number of parameters. Of the trials or groups with
        too high a Pareto k, ``n_refitted`` were scored by a refit and ``n_unreliable`` were not.

        K-fold's ``rmse`` sets each fold against its own answers, and has ``rmse_se``. Where whole participants are
        held out, ``rmse_other_people`` is the RMSE of the other folds' means.

        K-fold, and LOO of groups, add ``per_trial_joint``, for which a person's or a group's trials are scored
        together. It has a Monte Carlo error ``joint_mcse``, and its own ``joint_diff``, ``joint_dse`` and
        ``joint_behind`` from the model that is best by it.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> rival = bayes.SimilarityModel(fit.model.space, rule="max", sensitivity="infer", lapse="infer")
    >>> table = bayes.compare({"Bayes": fit, "nearest example": rival}, fit.trials, sampler={"method": "importance"})
    >>> table.index.tolist()
    ['Bayes', 'nearest example']
    """
    if method not in ("loo", "kfold"):
        raise ValueError(f"method is {method!r}. Use 'loo' or 'kfold'.")
    folds, refits, seed = whole_number("folds", folds), whole_number("refits", refits), whole_number("seed", seed)
    bounds = _bound(models, trials)
    first = _with_every_column(list(bounds.values()))
    trials, levels = first.trials, Levels(first.trials, by)
    hold_out = what_to_hold_out([first, *bounds.values()], hold_out, "trial" if method == "loo" else "participant")
    fitter, units = _Fitter(models, bounds, seed, sampler, executor, store), [trials.person]
    if method == "kfold" or hold_out != "trial":
        units.append(groups_by(trials, hold_out))
    if method == "loo":
        if hold_out != "trial" and not units[-1].any():
            raise ValueError(f"All trials form one group by {hold_out}, so none can be held out. Hold out trials.")
        held_out = [np.ones(len(trials), bool)]
        scored = fitter.leave_one_out(levels, refits, hold_out, units[-1])
    else:
        fold = assign_folds(trials, folds, hold_out, seed)
        held_out = [fold == number for number in range(folds)]
        scored = fitter.k_fold(levels, held_out)

    test, means = ElpdTest(units, len(models)), CellMeans(first, levels, held_out)
    by_trial = {name: xr.concat([one.drop_dims("cell") for one in own], "trial") for name, own in scored.items()}
    table = elpd_table({name: scores.sortby("trial") for name, scores in by_trial.items()}, test)
    agreement = {name: means.agreement([one["mean"].to_numpy() for one in own]) for name, own in scored.items()}
    table = table.join(pd.DataFrame.from_dict(agreement, orient="index"))
    table.attrs = {"participants_known": "participant" in trials.table, "hold_out": hold_out}
    if not table.attrs["participants_known"]:
        table["verdict"] = table["verdict"].replace(BEHIND, f"{BEHIND}, if participants are alike")
    elif method == "kfold" and (pd.Series(fold).groupby(trials.person).nunique() == 1).all():
        table["rmse_other_people"] = means.agreement(means.of_other_folds())["rmse"]

    conditions = columns_named(trials, sorted({name for one in bounds.values() for name in one.effects.conditions}))
    highest, table.attrs["ceiling_of"] = ceiling(first, [*levels.dims[:-2], *conditions])
    return table.assign(ceiling=highest.mean(), ceiling_se=test.standard_error(highest) / len(trials))


@dataclass(frozen=True)
class _Fitter:
    """Runs the fits that a comparison needs, as parts. Its fields are `compare`'s arguments, and the bound models."""

    models: Mapping[str, Fit | Model]
    bounds: Mapping[str, BoundModel]
    seed: int
    sampler: Mapping[str, Any] | None
    executor: Executor | None
    store: str | Path | None

    def k_fold(self, levels: Levels, held_out: list[np.ndarray]) -> Scored:
        arguments = [(np.flatnonzero(fold).tolist(), levels.dims[:-2]) for fold in held_out]
        return self._run(scoring.held_out, dict.fromkeys(self.models, arguments), "Fitting without each fold")

    def leave_one_out(self, levels: Levels, most_refits: int, hold_out: str, groups: np.ndarray) -> Scored:
        by, fits = levels.dims[:-2], {name: given for name, given in self.models.items() if isinstance(given, Fit)}
        unfitted = {name: [(by, hold_out, groups.tolist())] for name in self.models if name not in fits}
        fitted = self._run(_fit_and_loo, unfitted, "Fitting the models")
        loo = {
            name: _loo(fits[name].draws, levels, hold_out, groups) if name in fits else fitted[name][0]
            for name in self.models
        }
        single, plans = hold_out == "trial", {}
        for name, scores in loo.items():
            left_out = (plan if single else plan_groups)(self.bounds[name], scores, most_refits)
            plans[name] = [(trials,) if single else (trials, hold_out) for trials in left_out]
        refitted = self._run(refit if single else refit_group, plans, "Refitting without what PSIS cannot score")
        for name, given in fits.items():
            _warn_of_problems(name, [" ".join(given.draws.problems())])
        scored = {name: (corrected if single else corrected_groups)(loo[name], refitted[name]) for name in loo}
        what = f"{hold_out}s" if hold_out in ("trial", "participant") else f"groups by {hold_out}"
        for name, scores in scored.items():
            if n := n_units(scores, "unreliable"):
                folds = "method='kfold' (--folds 4)"
                if single and "participant" not in levels.trials.table:
                    folds = "method='kfold', hold_out='trial' (--folds 4 --hold-out trial)"
                mend = f"Raise refits (--refits), or use {folds}."
                if len(plans[name]) < most_refits:
                    mend = "Its prior was not stored, so it cannot be refitted. Pass the model in place of its fit."
                warn(f"PSIS-LOO cannot score {n:,} of the {what} under {name!r}: their Pareto k is too high. {mend}")
        return {name: [scores] for name, scores in scored.items()}

    def _run(
        self, function: Callable[..., xr.Dataset], arguments: Mapping[str, Sequence[tuple[Any, ...]]], description: str
    ) -> Scored:
        """Call ``function(model, trials, *one, settings)`` for each of each model's ``arguments``."""
        jobs = []
        for name in filter(arguments.get, arguments):
            bound, given = self.bounds[name], self.models[name]
            _ = bound.posterior  # Bad input is refused here, before any sampling.
            options = (
                {key: x for key, x in given.info.items() if key in parts.SAMPLER} if isinstance(given, Fit) else {}
            )
            mark = parts.fingerprint(bound.model, bound.trials) if self.store else ""
            for number, one in enumerate(arguments[name]):
                rest = (*one, parts.part_settings(options | dict(self.sampler or {}), self.seed, number))
                jobs.append(parts.Part(function, (bound.model, bound.trials, *rest), (mark, *rest)))
        done = iter(parts.run(jobs, self.executor, self.store, description, self.sampler))
        results = {name: [next(done) for _ in own] for name, own in arguments.items()}
        for name, own in results.items():
            _warn_of_problems(name, [result.attrs["problems"] for result in own])
        return results


def _warn_of_problems(name: str, problems: list[str]) -> None:
    """``problems`` has one text per fit of the model, which is empty if the sampler passed its checks."""
    if failed := list(filter(None, problems)):
        warn(f"{name!r}, in {len(failed)} of {len(problems)} fits: {failed[0]}")


def _bound(models: Mapping[str, Fit | Model], trials: Trials | Source | None) -> dict[str, BoundModel]:
    """Each model bound to its trials, once it is certain that their scores can be compared."""
    if not isinstance(models, Mapping) or not models:
        raise ValueError("Give one or more fits by name, as in {'paper': fit}.")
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


def _with_every_column(bounds: Sequence[BoundModel]) -> BoundModel:
    """The first model, on trials with the others' columns too, since a saved fit holds only those that it uses."""
    own = bounds[0].trials
    more = {name: x.array for one in bounds for name, x in one.trials.answers.items() if name not in own.answers}
    return (
        BoundModel(bounds[0].model, Trials(own.answers.assign(**more), own.row_trial, own.ratings))
        if more
        else bounds[0]
    )


def _same(a: Trials, b: Trials) -> bool:
    def columns(one: Trials) -> list[Any]:
        rows = one.answers
        shown = [rows["step"], rows["feedback"].fillna(-1)] if one.has_feedback else [rows["examples"]]
        return [one.row_trial, one.counts, rows["query"], rows["response"], *shown]

    return a.has_feedback == b.has_feedback and all(map(np.array_equal, columns(a), columns(b)))


def _loo(fit: Draws, levels: Levels, hold_out: str, groups: np.ndarray) -> xr.Dataset:
    scores = scoring.loo(fit) if hold_out == "trial" else loo_by(fit, hold_out, groups)
    mean = as_new(fit, hold_out).mean_p_yes(levels.mean).mean(axis=0)
    return scores.assign(mean=("cell", mean)).assign_coords(trial=np.arange(len(levels.trials)))


def _fit_and_loo(
    model: Model, trials: Trials, by: Sequence[str], hold_out: str, groups: list[int], settings: Settings
) -> xr.Dataset:
    bound = BoundModel(model, trials)
    fit = sample_unattended(bound, bound.posterior, settings)
    scores = _loo(fit, Levels(trials, by), hold_out, np.array(groups))
    return scores.assign_attrs(parts.sampler_notes(fit.info), problems=" ".join(fit.problems()))
