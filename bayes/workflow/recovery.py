"""Parameter and model recovery: simulate a study from the prior, refit it, and see what comes back."""

import html
import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes.core.arrays import NUMPY
from bayes.core.bound import BoundModel
from bayes.core.numbering import members
from bayes.core.parameters import LOG
from bayes.core.specification import Model
from bayes.inference import diagnostics, labels
from bayes.inference.fitting import Settings, sample_unattended
from bayes.inference.predictive import Draw, prior_draws
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials
from bayes.workflow import parts, scoring

MIN_CONTRACTION = 0.5
MAX_CORRELATION = 0.7
MIN_HIT_RATE = 0.7


@dataclass(frozen=True, repr=False)
class Recovery:
    """What `recover` returns.

    Attributes
    ----------
    parameters
        One row for each model, data set and parameter: truth, mean, lower, upper, median. Classes are numbered by the
        first parameter that differs between them, lowest first.
    summary
        By model and parameter. ``coverage``: how often the interval holds the truth. ``correlation``: of truth and
        estimate, by rank. ``contraction``: the median share of the prior's variance that the data remove.
    confusion
        For data from each model (rows), how often each model (columns) has the best PSIS-LOO score.
    findings
        What the design cannot identify or tell apart, in plain words.
    """

    parameters: pd.DataFrame
    summary: pd.DataFrame
    confusion: pd.DataFrame
    findings: list[str]

    def __repr__(self) -> str:
        tables = [self.summary, self.confusion] if len(self.confusion) > 1 else [self.summary]
        return "\n\n".join([*(table.round(2).to_string() for table in tables), *self.findings])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def recover(
    models: Model | Mapping[str, Model],
    design: Trials | Source,
    *,
    n_sets: int = 50,
    participants: int | None = None,
    prob: float = 0.9,
    seed: int = 0,
    sampler: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    store: str | Path | None = None,
) -> Recovery:
    """Find out what a design can show, before or after running it.

    Parameters
    ----------
    models
        A model, or several by name. True values are drawn from each one's priors.
    design
        Trials. Their responses, if any, are ignored.
    n_sets
        Simulated data sets for each model.
    participants
        The sample size. The design's participants are taken in turn, again and again; a design without participants
        is one person's. By default the design is used as it is.
    prob
        The intervals' probability.
    seed, sampler, executor, store
        As for `compare`.

    Returns
    -------
    Recovery
        With ``parameters``, ``summary``, ``confusion`` and ``findings``.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> result = bayes.recover(fit.model, fit.trials, n_sets=3, sampler={"method": "importance"})
    >>> result.summary.columns.tolist()
    ['coverage', 'correlation', 'contraction']
    """
    named = {"model": models} if isinstance(models, Model) else dict(models)
    if not named or n_sets < 2 or len({model.spec.family for model in named.values()}) > 1:
        raise ValueError("Give one or more models of one family and scale, and n_sets of 2 or more.")
    diagnostics.interval(np.zeros(1), prob)
    trials = as_trials(design, next(iter(named.values())).spec.family.ratings, responses=False)
    trials = trials if participants is None else _with_participants(trials, participants)
    marks = [parts.fingerprint(model, trials) for model in named.values()] if store else []
    jobs, spreads = [], {}
    for source, (name, model) in enumerate(named.items()):
        bound = BoundModel(model, trials)
        bound.refuse_counts()
        truths = prior_draws(bound, max(n_sets, 500), parts.part_settings(None, seed, source).seed)
        spreads[name] = pd.DataFrame(_linked(bound, _scalars(bound, _stacked(truths[:500])))).var()
        for number, truth in enumerate(truths[:n_sets]):
            settings = parts.part_settings(sampler, seed, source, number + 1)
            arguments = (list(named.values()), source, trials, truth, prob, settings)
            jobs.append(parts.Part(_one_study, arguments, (marks, source, number, seed, prob, settings)))
    done = iter(parts.run(jobs, executor, store, "Simulating and refitting", sampler))
    return _summarised({name: list(itertools.islice(done, n_sets)) for name in named}, spreads, named)


def _with_participants(trials: Trials, n: int) -> Trials:
    if n < 1:
        raise ValueError(f"participants is {n}. Give 1 or more.")
    person = trials.person if "participant" in trials.table else np.zeros(len(trials), int)
    chosen = list(itertools.islice(itertools.cycle(members(person[trials.row_trial])), n))
    rows, new = np.concatenate(chosen), np.repeat(np.arange(n), [len(rows) for rows in chosen])
    answers = trials.answers.iloc[rows].assign(participant=[f"p{number + 1}" for number in new])
    return Trials(answers, new * len(trials) + trials.row_trial[rows], trials.ratings)


def _stacked(draws: Sequence[Draw]) -> Draw:
    return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}


def _scalars(bound: BoundModel, draws: Draw) -> dict[str, np.ndarray]:
    """The draws' population-level values, under the labels of `Fit.summary`."""
    draws, shown = (
        labels.ordered(bound.population, draws),
        [site for site in bound.population.sites if site.role != "z"],
    )
    variables = {site.name: (("chain", "draw", *site.dims), draws[site.name][None]) for site in shown}
    return {name: x[0] for name, x in diagnostics.scalars(xr.Dataset(variables, bound.coords)).items()}


def _linked(bound: BoundModel, values: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters on the scale of their link, where variances mean something. Effects are already on it."""
    links = [site.link for site in bound.population.sites if site.role != "z" for _ in np.ndindex(site.shape)]
    return {label: link(values[label]) for label, link in zip(values, links, strict=True)}


def _one_study(
    models: Sequence[Model], source: int, design: Trials, truth: Draw, prob: float, settings: Settings
) -> xr.Dataset:
    generator = BoundModel(models[source], design)
    responses = generator.simulate(generator.population.theta(NUMPY, truth), np.random.default_rng([settings.seed, 1]))
    simulated, elpd = generator.with_responses(responses), np.zeros(len(models))
    for at, model in enumerate(models):
        bound = simulated if at == source else BoundModel(model, simulated.trials)
        if at != source and bound.impossible().any():
            elpd[at] = -np.inf
            continue
        fit = sample_unattended(bound, bound.posterior_of(np.ones(len(design), bool)), settings)
        if len(models) > 1:
            elpd[at] = scoring.loo(fit)["score"].sum()
        if at == source:
            draws, troubled = _scalars(bound, fit.values), bool(fit.problems())
    linked = pd.DataFrame(_linked(generator, draws))
    columns = {
        "truth": [x.item() for x in _scalars(generator, _stacked([truth])).values()],
        "mean": [x.mean() for x in draws.values()],
        "lower": [diagnostics.interval(x, prob)[0] for x in draws.values()],
        "upper": [diagnostics.interval(x, prob)[1] for x in draws.values()],
        "median": [np.median(x) for x in draws.values()],
        "variance": linked.var().to_numpy(float),
    }
    variables = {name: ("parameter", np.array(values, float)) for name, values in columns.items()}
    more = {"elpd": ("fitted", elpd), "correlation": (("parameter", "other"), linked.corr("spearman").to_numpy(float))}
    return xr.Dataset({**variables, **more}, attrs={"troubled": int(troubled)})


def _summarised(
    results: dict[str, list[xr.Dataset]], spreads: dict[str, pd.Series], models: Mapping[str, Model]
) -> Recovery:
    tables, rows, findings, wins = [], [], [], []
    for model, studies in results.items():
        names, stacked = list(spreads[model].index), xr.concat(studies, "data_set", combine_attrs="drop")
        stacked = stacked.assign_coords(parameter=names, data_set=np.arange(1, len(studies) + 1))
        table = (
            stacked[["truth", "mean", "lower", "upper", "median"]].to_dataframe(["data_set", "parameter"]).reset_index()
        )
        tables.append(table.assign(model=model)[["model", *table.columns]])
        prefix = f"In {model!r}, " if len(results) > 1 else "With this design, "
        for name, one in table.groupby("parameter", sort=False):
            contraction = float(1 - stacked["variance"].sel(parameter=name).median() / spreads[model][name])
            covered = (one["lower"] <= one["truth"]) & (one["truth"] <= one["upper"])
            rows.append((model, name, covered.mean(), one["truth"].corr(one["mean"], "spearman"), contraction))
            if contraction < MIN_CONTRACTION:
                findings.append(
                    f"{prefix}{name} is not identified: the data remove only {max(contraction, 0):.0%} of its prior "
                    "variance. Fix it, or add participants or trials that bear on it."
                )
        remedies = models[model].spec.learner.remedies
        typical = np.median(stacked["correlation"], axis=0)
        for a, b in zip(*np.nonzero(np.triu(np.abs(typical) > MAX_CORRELATION, 1)), strict=True):
            advice = remedies.get(frozenset((names[a], names[b])), "add trials on which they predict differently")
            findings.append(
                f"{prefix}{names[a]} trades off against {names[b]} (posterior correlation {typical[a, b]:.2f}), so "
                f"neither is identified well on its own. Fix one, or {advice}."
            )
        if troubled := sum(study.attrs["troubled"] for study in studies):
            findings.append(f"{prefix}{troubled} of {len(studies)} refits failed a convergence check. Raise draws.")
        wins.append(np.bincount(stacked["elpd"].to_numpy().argmax(axis=1), minlength=len(results)) / len(studies))
    confusion = pd.DataFrame(wins, pd.Index(list(results), name="simulated"), pd.Index(list(results), name="chosen"))
    for model, chosen in confusion.iterrows():
        if chosen[model] < MIN_HIT_RATE:
            findings.append(
                f"{model!r} is hard to tell from {chosen.drop(model).idxmax()!r}: it is chosen for only "
                f"{chosen[model]:.0%} of its own data sets. Add participants, or trials on which the two disagree."
            )
    summary = pd.DataFrame(rows, columns=["model", "parameter", "coverage", "correlation", "contraction"])
    parameters = pd.concat(tables, ignore_index=True)
    declared = (one for model in models.values() for one in model.spec.parameters.values())
    parameters.attrs["log_scale"] = sorted({one.name for one in declared if one.link == LOG})
    return Recovery(parameters, summary.set_index(["model", "parameter"]), confusion, findings)
