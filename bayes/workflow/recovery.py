"""Parameter and model recovery: simulate a study from the prior, refit it, and see what comes back."""

import html
import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from bayes.core import simulation
from bayes.core.bound import BoundModel
from bayes.core.parameters import LOG
from bayes.core.specification import Model
from bayes.inference import diagnostics
from bayes.inference.fitting import sample_unattended
from bayes.inference.intervals.robust import with_robust_intervals
from bayes.inference.mixtures import label_switching
from bayes.inference.samplers.settings import Settings
from bayes.inference.simulation import heterogeneity
from bayes.inference.simulation.heterogeneity import Heterogeneity, People
from bayes.inference.simulation.predictive import Draw, prior_draws
from bayes.limits import whole_number
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials
from bayes.workflow import parts, scoring

MIN_CONTRACTION = 0.5
MAX_CORRELATION = 0.7
MIN_HIT_RATE = 0.7
COVERAGE_ALARMS = 0.005  # How often intervals that are right are said to hold the truth too seldom.

Fault = tuple[list[Any], str]  # The parameters that a finding is about, and its text.


@dataclass(frozen=True, repr=False)
class Recovery:
    """What `recover` returns.

    Attributes
    ----------
    parameters
        One row per model, data set and parameter: truth, mean, lower, upper, median. Classes are numbered by the
        first parameter that differs between them, lowest first.
    summary
        By model and parameter. ``coverage``: how often the interval holds the truth. ``correlation``: of truth and
        estimate, by rank. ``contraction``: the median share of the prior's variance that the data remove.
    confusion
        For data from each model (rows), how often each model (columns) has the best PSIS-LOO score. For models that
        learn from feedback, whole people or episodes are left out.
    findings
        What the design cannot identify or tell apart, in plain words.
    people
        What was assumed about the simulated people, in a sentence.
    poorly_recovered
        The (model, parameter) pairs that a finding is about.
    """

    parameters: pd.DataFrame
    summary: pd.DataFrame
    confusion: pd.DataFrame
    findings: list[str]
    people: str
    poorly_recovered: list[tuple[str, str]]

    def __repr__(self) -> str:
        tables = [self.summary, self.confusion] if len(self.confusion) > 1 else [self.summary]
        return "\n\n".join([self.people, *(table.round(2).to_string() for table in tables), *self.findings])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def recover(
    models: Model | Mapping[str, Model],
    design: Trials | Source,
    *,
    n_sets: int = 50,
    participants: int | None = None,
    people: People = "observed",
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
        A model, or several by name. True values are drawn from each one's priors, and are the typical person's.
    design
        Trials. Their responses, if any, serve only to show how people differ.
    n_sets
        Simulated data sets for each model.
    participants
        The sample size. Each person takes the trials of one of the design's participants, with equally many people in
        each condition of the models' effects. A design without participants is one person's. By default the design is
        used as it is.
    people
        How the simulated people differ, beyond the model's own classes and terms with a bar. ``"observed"``: as the
        design's own people do, if it holds their responses. ``"alike"``: not at all. Or a standard deviation for some
        inferred parameters, on their links' scales: ``{"sigma": 1.0}``.
    prob
        The probability of the intervals, which are robust, as a fit's are by default.
    seed, sampler, executor, store
        As for `compare`.

    Returns
    -------
    Recovery
        With ``parameters``, ``summary``, ``confusion``, ``findings`` and ``people``.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> result = bayes.recover(fit.model, fit.trials, n_sets=3, sampler={"method": "importance"})
    >>> result.summary.columns.tolist()
    ['coverage', 'correlation', 'contraction']
    """
    named = {"model": models} if isinstance(models, Model) else dict(models)
    if not named or len({model.spec.family for model in named.values()}) > 1:
        raise ValueError("Give one or more models of one family and scale.")
    n_sets, seed = whole_number("n_sets", n_sets, 2), whole_number("seed", seed)
    diagnostics.interval(np.zeros(1), prob)
    given = as_trials(design, next(iter(named.values())).spec.family.ratings, None if people == "observed" else False)
    trials = simulation.with_participants(given, participants, simulation.conditions_used(named.values()))
    bounds = [BoundModel(model, trials) for model in named.values()]
    for bound in bounds:
        bound.refuse_counts()
    with parts.stage("Finding out how people differ", sampler):
        differences, assumed = _people(people, [BoundModel(model, given) for model in named.values()], seed)
    marks = [parts.fingerprint(model, trials) for model in named.values()] if store else []
    jobs, spreads = [], {}
    for source, (name, bound) in enumerate(zip(named, bounds, strict=True)):
        truths = prior_draws(bound, max(n_sets, 500), parts.part_settings(None, seed, source).seed)
        spreads[name] = pd.DataFrame(_linked(bound, _scalars(bound, _stacked(truths[:500])))).var()
        for number, truth in enumerate(truths[:n_sets]):
            settings = parts.part_settings(sampler, seed, source, number + 1)
            offsets = differences[source].drawn(trials.person.max() + 1, np.random.default_rng([settings.seed, 2]))
            arguments = (list(named.values()), source, trials, truth, offsets, prob, settings)
            jobs.append(parts.Part(_one_study, arguments, (marks, source, number, seed, prob, settings, assumed)))
    done = iter(parts.run(jobs, executor, store, "Simulating and refitting", sampler))
    results = {name: list(itertools.islice(done, n_sets)) for name in named}
    return _summarised(results, spreads, dict(zip(named, bounds, strict=True)), prob, assumed)


def _people(people: People, bounds: Sequence[BoundModel], seed: int) -> tuple[list[Heterogeneity], str]:
    """For each model, how its simulated people differ beyond what it says itself; and that in a sentence."""

    def observed(bound: BoundModel) -> Heterogeneity:
        effects = [term.name for term in bound.effects.terms]  # An effect must have one true value to recover.
        found = heterogeneity.unmodelled(bound).around(effects, the_same=effects)
        # A true value is the typical person's. The offsets are from a pooled estimate, which is a blend of people.
        return found._replace(offsets={name: x - np.median(x, axis=0) for name, x in found.offsets.items()})

    found = heterogeneity.assumed(people, bounds, observed, seed)
    spreads, modelled = next((one.sd for one in found if one.sd), {}), any(map(heterogeneity.models_people, bounds))
    return found, heterogeneity.assumption(people, spreads, modelled, heterogeneity.can_show_people(bounds[0]))


def _stacked(draws: Sequence[Draw]) -> Draw:
    return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}


def _scalars(bound: BoundModel, draws: Draw) -> dict[str, np.ndarray]:
    """The draws' population-level values, under the labels of `Fit.summary`."""
    draws, shown = (
        label_switching.ordered(bound.population, draws),
        [site for site in bound.population.sites if site.role != "z"],
    )
    variables = {site.name: (("chain", "draw", *site.dims), draws[site.name][None]) for site in shown}
    return {name: x[0] for name, x in diagnostics.scalars(xr.Dataset(variables, bound.coords)).items()}


def _linked(bound: BoundModel, values: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters on the scale of their link, where variances mean something. Effects are already on it."""
    links = [site.link for site in bound.population.sites if site.role != "z" for _ in np.ndindex(site.shape)]
    return {label: link(values[label]) for label, link in zip(values, links, strict=True)}


def _one_study(
    models: Sequence[Model], source: int, design: Trials, truth: Draw, offsets: Draw, prob: float, settings: Settings
) -> xr.Dataset:
    generator = BoundModel(models[source], design)
    rng, elpd = np.random.default_rng([settings.seed, 1]), np.zeros(len(models))
    simulated = simulation.simulated(models[source], design, simulation.by_trial(generator), truth, offsets, rng)
    for at, model in enumerate(models):
        bound = BoundModel(model, simulated)
        if at != source and bound.impossible().any():
            elpd[at] = -np.inf
            continue
        fit = sample_unattended(bound, bound.posterior_of(np.ones(len(design), bool)), settings)
        if len(models) > 1:
            elpd[at] = scoring.usual_scores(fit).sum()
        if at == source:
            draws, troubled = _scalars(bound, with_robust_intervals(fit).values), bool(fit.problems())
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
    return xr.Dataset({**variables, **more}, attrs={"troubled": int(troubled)} | parts.sampler_notes(fit.info))


def _summarised(
    results: dict[str, list[xr.Dataset]],
    spreads: dict[str, pd.Series],
    bounds: Mapping[str, BoundModel],
    prob: float,
    people: str,
) -> Recovery:
    tables, summaries, findings, poor, wins = [], {}, [], [], []
    for model, studies in results.items():
        names, stacked = list(spreads[model].index), xr.concat(studies, "data_set", combine_attrs="drop")
        stacked = stacked.assign_coords(parameter=names, data_set=np.arange(1, len(studies) + 1))
        table = stacked[["truth", "mean", "lower", "upper", "median"]].to_dataframe(["data_set", "parameter"])
        tables.append(table.reset_index().assign(model=model)[["model", *table.index.names, *table.columns]])
        summaries[model] = summary = _summary(stacked, spreads[model])
        faults = [*_faults(summary, len(studies), prob), *_trade_offs(stacked, bounds[model])]
        prefix = f"In {model!r}, " if len(results) > 1 else "With this design, "
        findings += [prefix + text for _, text in faults]
        poor += [(model, name) for name in names if any(name in about for about, _ in faults)]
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
    parameters = pd.concat(tables, ignore_index=True)
    declared = (one for bound in bounds.values() for one in bound.spec.parameters.values())
    parameters.attrs["log_scale"] = sorted({one.name for one in declared if one.link == LOG})
    return Recovery(parameters, pd.concat(summaries, names=["model", "parameter"]), confusion, findings, people, poor)


def _summary(studies: xr.Dataset, prior_variance: pd.Series) -> pd.DataFrame:
    """One row per parameter."""
    truth, mean, lower, upper, variance = (
        pd.DataFrame(studies[name].to_numpy(), columns=prior_variance.index)
        for name in ("truth", "mean", "lower", "upper", "variance")
    )
    columns = {
        "coverage": ((lower <= truth) & (truth <= upper)).mean(),
        "correlation": truth.corrwith(mean, method="spearman"),
        "contraction": 1 - variance.median() / prior_variance,
    }
    return pd.DataFrame(columns)


def _faults(summary: pd.DataFrame, n_sets: int, prob: float) -> Iterator[Fault]:
    for name, row in summary.iterrows():
        if stats.binom.cdf(round(row["coverage"] * n_sets), n_sets, prob) < COVERAGE_ALARMS:
            yield (
                [name],
                f"the {prob:.0%} intervals of {name} held the true value in only {row['coverage']:.0%} of the data "
                "sets. That happens where a model pools people who differ, since it then estimates a blend of them and "
                "not the typical person. If so, let the parameters vary, with (1 | participant).",
            )
        if row["contraction"] < MIN_CONTRACTION:
            yield (
                [name],
                f"{name} is not identified: the data remove only {max(row['contraction'], 0):.0%} of its prior "
                "variance. Fix it, or add participants or trials that bear on it.",
            )


def _trade_offs(studies: xr.Dataset, bound: BoundModel) -> Iterator[Fault]:
    """A parameter and its own effects are left out, since the choice of a reference level alone correlates them."""
    names, typical = studies["parameter"].to_numpy().tolist(), np.median(studies["correlation"], axis=0)
    moved = {term.name: term.parameter for term in bound.effects.terms}
    for a, b in zip(*np.nonzero(np.triu(np.abs(typical) > MAX_CORRELATION, 1)), strict=True):
        sites = [names[at].partition("[")[0] for at in (a, b)]
        if not (moved.keys() & sites and len({moved.get(site, site) for site in sites}) == 1):
            remedies, pair = bound.spec.learner.remedies, [names[a], names[b]]
            advice = remedies.get(frozenset(pair), "add trials on which they predict differently")
            yield (
                pair,
                f"{names[a]} trades off against {names[b]} (posterior correlation {typical[a, b]:.2f}), so "
                f"neither is identified well on its own. Fix one, or {advice}.",
            )
