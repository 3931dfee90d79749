"""The power curve: simulate a planned study many times at each sample size, and analyse each as a real one."""

import html
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from bayes.core import simulation
from bayes.core.bound import BoundModel
from bayes.core.families import Mean
from bayes.core.specification import Model
from bayes.inference.draws import Draws
from bayes.inference.fit import Fit
from bayes.inference.fitting import sample_unattended
from bayes.inference.samplers import importance
from bayes.inference.samplers.settings import Settings
from bayes.inference.simulation.heterogeneity import People
from bayes.limits import whole_number
from bayes.messages import listed, suggest, warn
from bayes.netcdf import pack, unpack
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import Trials
from bayes.workflow import parts
from bayes.workflow.power import sample_size
from bayes.workflow.power.allocation import Conditions, allocated
from bayes.workflow.power.criteria import STUDY, Criterion, FindEffect, PickModel
from bayes.workflow.power.truth import Scenario, Truth, digest

PER_PART = 10  # Studies that share their tables, their trip to a worker, and their file.
LIGHT_DRAWS = 300  # Per chain. With four chains that places an interval's ends to about a tenth of a standard error.
MOST_UNSETTLED = 0.05  # A larger share of fits that fail a check is warned of.
NOTES = ("answer", "rule", "truth", "people", "design")


class PowerTable(pd.DataFrame):
    """A DataFrame that prints what was found and assumed beneath itself. ``studies`` has each study's result."""

    _metadata: ClassVar[list[str]] = ["studies"]
    studies: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join([self.round(3).to_string(), "", *(self.attrs[name] for name in NOTES)])

    def _repr_html_(self) -> str:
        return self.round(3).to_html() + "".join(f"<p>{html.escape(self.attrs[name])}</p>" for name in NOTES)


def power(
    truth: Fit | Model,
    design: Trials | Source | None = None,
    *,
    effect: str | None = None,
    participants: int | Sequence[int] = (20, 40, 80),
    sets: int = 200,
    values: Mapping[str, Any] | None = None,
    analysis: Fit | Model | Mapping[str, Fit | Model] | None = None,
    winner: str | None = None,
    between: Conditions = None,
    within: Conditions = None,
    people: People = "observed",
    assurance: bool = False,
    seed: int = 0,
    sampler: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    store: str | Path | None = None,
) -> PowerTable:
    """The chance that a planned study finds an effect, or picks the true model, by its number of participants.

    Parameters
    ----------
    truth
        A pilot's fit, whose estimates (posterior medians) are taken as true. Or a model, together with ``values``.
    design
        The planned trials, such as the table from `informative_trials`. A design without participants is one person's.
        By default it is the pilot's own trials.
    effect
        The effect to find, as a fit's summary names it. It is found if its robust 95% interval leaves out 0. An effect
        with several contrasts is found if any is, with Bonferroni's correction; or name one, as ``"sigma_order[b]"``.
        The default is the model's only effect.
    participants
        The sample sizes, each counting all groups together. Groups are of equal size.
    sets
        How many studies to simulate at each size.
    values
        True values, under the names in a fit's summary. With a fit they replace its estimates, or state an effect that
        only ``analysis`` has.
    analysis
        The model that each study is fitted with. By default it is the truth's. Give several by name, and no ``effect``,
        for the chance of picking the true one: that is, that `compare` finds all the others clearly behind it.
    winner
        The name of the model in ``analysis`` that should be picked. By default it is the truth's own model.
    between, within
        Conditions to vary between people, or within them, in which case everyone gets each trial under each level.
        Give their names, or their levels too: ``{"order": ["early", "late"]}``. By default a condition varies as in the
        design, and one that the design lacks varies as in the pilot.
    people
        How the simulated people differ, beyond the model's own classes and terms with a bar. ``"observed"``: as the
        pilot's people do, or with a model as those in the design's responses do. ``"alike"``: not at all. Or a standard
        deviation for some inferred parameters, on their links' scales: ``{"sigma": 1.0}``.
    assurance
        Draw each study's true values from the pilot's posterior, so that the chance allows for what the pilot leaves
        uncertain (O'Hagan, Stevens & Campbell 2005).
    seed, sampler, executor, store
        As for `compare`. Without ``sampler``, a fit first tries 1,200 importance draws, and goes on to the usual
        settings if those fail a check.

    Returns
    -------
    DataFrame
        One row per sample size. ``power`` is the share of studies that succeed, with its Monte Carlo standard error
        ``mcse`` and a 95% Wilson interval from ``lower`` to ``upper``. For an effect, ``wrong_sign`` is the share that
        find it in the wrong direction, which ``power`` includes. For models, ``best_score`` is the share in which the
        true one scores best, however narrowly, and ``wrong_model`` the share in which it is clearly behind.
        ``unsettled`` counts the studies in which a fit failed a convergence check.

        ``attrs["needed"]`` has the ``participants`` needed for 80%, with ``lower`` and ``upper``, or is None where
        these sizes do not pin that down. ``answer``, ``rule``, ``truth``, ``people`` and ``design`` in the attrs say in
        words what was found and assumed. The attribute ``studies`` is a table of each study's result.

    Examples
    --------
    >>> import bayes
    >>> pilot = bayes.example_fit()
    >>> model = pilot.model.replace(effects={"sigma": "order"})
    >>> table = bayes.power(pilot, analysis=model, values={"sigma_order": 1}, participants=[10, 40], sets=5)
    >>> table["power"].index.tolist()
    [10, 40]
    """
    sizes = sorted({whole_number("participants", n, 1) for n in np.atleast_1d(np.array(participants, object))})
    if not sizes:
        raise ValueError("participants is empty. Give one or more sample sizes, as in [20, 40, 80].")
    sets, seed = whole_number("sets", sets, 1), whole_number("seed", seed)
    true_model, models = _model(truth), _analysis_models(truth, analysis)
    contest = _contest(true_model, models, effect, winner)
    given = _design(truth, design, people)
    needed = simulation.conditions_used([true_model, *models.values()])
    allocation = allocated(given, needed, between, within, truth.draws.bound if isinstance(truth, Fit) else None)
    designs = {n: allocation.of_size(n) for n in sizes}
    first = {n: BoundModel(models[contest.winner] if contest else models[""], one) for n, one in designs.items()}
    criterion = contest or FindEffect.of(effect, first[sizes[0]])
    with parts.stage("Finding out how people differ", sampler):
        assumed = Truth(truth, given, values or {}, people, assurance, sets, seed)
    scenarios = {n: assumed.on(designs[n], first[n]) for n in sizes}

    jobs = []
    light = not set(sampler or {}) - {"progress"}
    for n, scenario in scenarios.items():
        analyses = _Analyses(models, designs[n], criterion, light)
        marks = [scenario.fingerprint(), *(parts.fingerprint(x, designs[n]) for x in models.values())] if store else []
        for numbers in (range(start, min(start + PER_PART, sets)) for start in range(0, sets, PER_PART)):
            own, settings = scenario.for_studies(numbers), [parts.part_settings(sampler, seed, n, x) for x in numbers]
            identity = (marks, digest(own.values), list(models), repr(criterion), light, settings)
            jobs.append(parts.Part(_studies, (own, analyses, numbers, settings), identity))
    _check(scenarios[sizes[0]], models)
    if isinstance(criterion, FindEffect):
        _warn_of_an_unsure_pilot(assumed, criterion)
    done = parts.run(jobs, executor, store, f"Simulating and fitting studies, {PER_PART} at a time", sampler)
    table = _summarised(pd.concat(map(unpack, done), ignore_index=True), criterion, sets, allocation.n_groups)
    people_assumed = assumed.people_assumed(scenarios[sizes[0]])
    table.attrs |= {"truth": assumed.described(), "people": people_assumed, "design": str(allocation)}
    return table


def _model(given: Fit | Model) -> Model:
    if not isinstance(given, Fit | Model):
        raise ValueError(f"Give a fit or a model, not a {type(given).__name__}. Rival models go in analysis=, by name.")
    return given.model if isinstance(given, Fit) else given


def _analysis_models(truth: Fit | Model, analysis: Fit | Model | Mapping[str, Fit | Model] | None) -> dict[str, Model]:
    """By name. A lone model has an empty one."""
    named = analysis if isinstance(analysis, Mapping) else {"": truth if analysis is None else analysis}
    if isinstance(analysis, Mapping) and len(analysis) < 2:
        raise ValueError("To pick among models, give analysis two or more by name, the true one among them.")
    models, family = {name: _model(one) for name, one in named.items()}, _model(truth).spec.family
    if any(model.spec.family != family for model in models.values()):
        raise ValueError("analysis has another family or scale than the truth, so it cannot fit its studies. Use one.")
    if isinstance(family, Mean):
        raise ValueError("Group means have no participants to count. Plan with family='rating', for single answers.")
    return models


def _contest(truth: Model, models: Mapping[str, Model], effect: str | None, winner: str | None) -> PickModel | None:
    if len(models) == 1:
        if winner is not None:
            raise ValueError("winner is for picking among models. Give analysis two or more by name.")
        return None
    if effect is not None:
        raise ValueError("Give an effect to find with one model, or several models to pick among, but not both.")
    if winner is None:
        own = [name for name, model in models.items() if model is truth]
        own = own or [name for name, model in models.items() if repr(model) == repr(truth)]
        if len(own) != 1:
            raise ValueError(f"Which of {listed(models)} stands for the truth? Name it with winner=.")
        (winner,) = own
    if winner not in models:
        raise ValueError(f"winner is {winner!r}, which is not in analysis. {suggest(winner, models)}")
    return PickModel(winner, tuple(name for name in models if name != winner))


def _design(truth: Fit | Model, design: Trials | Source | None, people: People) -> Trials:
    """Its responses are read only where they must show how people differ."""
    if design is not None:
        responses = None if people == "observed" and not isinstance(truth, Fit) else False
        return as_trials(design, _model(truth).spec.family.ratings, responses)
    if not isinstance(truth, Fit):
        raise ValueError("A model has no trials of its own. Give a design: a table of examples and query.")
    if "participant" not in truth.trials.table:
        raise ValueError(
            "The pilot does not say who answered, so it does not show which trials one person gets. Give those as the "
            "design (--design), or fit the pilot with a participant column."
        )
    return truth.trials


def _check(scenario: Scenario, models: Mapping[str, Model]) -> None:
    """Refuse a bad design before any sampling. A copy simulates it, so that no table has to be sent to a worker."""
    study = replace(scenario, simulator=replace(scenario.simulator)).study(0, np.random.default_rng(0))
    for model in models.values():
        _ = BoundModel(model, study).posterior


def _warn_of_an_unsure_pilot(truth: Truth, criterion: FindEffect) -> None:
    if truth.fit is None or truth.assurance or criterion.site in [name.partition("[")[0] for name in truth.stated]:
        return
    rows = truth.fit.summary(criterion.prob).filter(criterion.labels, axis=0)
    if len(rows) and not ((rows["lower"] > 0) | (rows["upper"] < 0)).any():
        warn(
            f"The pilot does not itself find {criterion.site}, so its estimate is a poor guide to the true effect, and "
            f"the power may be far off. State the smallest effect that would matter, as in values={{"
            f"{criterion.site!r}: 0.5}} (--value), or allow for the uncertainty with assurance=True (--assurance)."
        )


@dataclass(frozen=True)
class _Analyses:
    """How each study of one design is analysed. With ``light``, a fit first tries fewer draws."""

    models: Mapping[str, Model]
    design: Trials
    criterion: Criterion
    light: bool

    @cached_property
    def bounds(self) -> dict[str, BoundModel]:
        return {name: BoundModel(model, self.design, responses=False) for name, model in self.models.items()}

    def fitted(self, name: str, study: Trials, settings: Settings) -> Draws:
        bound = simulation.answered(self.bounds[name], study)
        if self.light and importance.is_suitable(bound.population):
            quick = sample_unattended(bound, bound.posterior, replace(settings, draws=LIGHT_DRAWS, method="importance"))
            if not quick.problems():
                return quick
        return sample_unattended(bound, bound.posterior, settings)


def _studies(scenario: Scenario, analyses: _Analyses, numbers: range, settings: Sequence[Settings]) -> xr.Dataset:
    tables, notes = [], dict[str, Any]()
    for at, (number, own) in enumerate(zip(numbers, settings, strict=True)):
        study = scenario.study(at, np.random.default_rng([own.seed, 1]))
        fits = {name: analyses.fitted(name, study, own) for name in analyses.models}
        rows, unsettled = analyses.criterion.judged(fits, scenario, at, own), any(x.problems() for x in fits.values())
        labels = {"participants": study.person.max() + 1, "study": number + 1}
        tables.append(rows.assign(**labels, unsettled=unsettled)[[*STUDY, *rows, "unsettled"]])
        for fit in fits.values():
            notes |= parts.sampler_notes(fit.info)
    return pack(pd.concat(tables)).assign_attrs(notes)


def _summarised(rows: pd.DataFrame, criterion: Criterion, sets: int, n_groups: int) -> PowerTable:
    shares = criterion.outcomes(rows).astype(float).groupby("participants").mean()
    share = shares.pop("power")
    lower, upper = np.array([stats.binomtest(round(x * sets), sets).proportion_ci(method="wilson") for x in share]).T
    unsettled = rows.groupby(STUDY)["unsettled"].any().groupby("participants").sum()
    columns = {"power": share, "mcse": (share * (1 - share) / sets) ** 0.5, "lower": lower, "upper": upper}
    table = PowerTable(pd.DataFrame(columns).join(shares).assign(unsettled=unsettled))
    table.studies = rows
    if unsettled.max() > MOST_UNSETTLED * sets:
        warn(
            f"In {unsettled.sum():,} of {sets * len(table):,} studies a fit failed a convergence check. They are "
            "counted like the others. Raise the sampler's draws, or fix a parameter that so few people cannot pin down."
        )

    found = sample_size.needed(table.index, share, sets, n_groups)
    chances = [f"{x:.0%} with {n:,}" for n, x in share.items()]
    chances[0] += " participants"
    answer = f"The chance of {criterion} is {', '.join(chances)}, in {sets:,} simulated studies per size. "
    if "truth" in rows and (rows["truth"] == 0).all():
        found, answer = None, answer + "The true effect is 0, so these are false findings."
    else:
        answer += sample_size.in_words(table.index, share, found)
    table.attrs = {"needed": found and found._asdict(), "sets": sets, "answer": answer, "rule": criterion.rule}
    return table
