"""The parts of a fit's report that a paper quotes: tests of effects, sensitivity to the priors, draws and methods."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayes
from bayes.core.priors import UnsavedPrior
from bayes.inference import estimates
from bayes.inference.batches import table_size
from bayes.inference.intervals.units import lack_people
from bayes.inference.levels import LABELS, Levels
from bayes.inference.reporting.contrasts import NEW_PEOPLE
from bayes.inference.reporting.methods import prior_of
from bayes.messages import listed
from bayes.tables import as_text
from bayes.trials.privacy import STIMULI
from experiments.report import Report
from experiments.report.export import write_csv

MOST_CELLS = 100  # for a table of contrasts
MOST_WORK = 2_000_000  # values in the model's tables, times the levels and the people that the contrasts go through
HIGHEST = 1000  # Beyond it, only the order of a Bayes factor's size means anything.
STRENGTHS = {100: "extreme", 30: "very strong", 10: "strong", 3: "moderate"}  # As in Lee & Wagenmakers (2013).

BAYES_FACTOR = {
    "Bayes factor": "how many times likelier the data are with an effect than without it. Above 1 it favours the "
    "effect, below 1 it favours none, and from 1/3 to 3 the data cannot tell"
}
FACTOR_TERMS = {
    "prior": "the sizes of effect that were expected before the data. A wider prior gives a smaller Bayes factor, so "
    "report the two together",
    "log10": "the Bayes factor as a power of ten. Beyond 3 it is only rough",
}
CONTRAST_TERMS = {
    "contrast": "which level is subtracted from which",
    "difference": "the posterior mean of the difference, which is 'to' less 'from'",
    "lower": "the lower end of its 95% interval",
    "upper": "its upper end",
    "from": "the model's mean response at the level that is subtracted",
    "to": "the model's mean response at the other level",
    "holding": "the values at which the other conditions were held",
}
SENSITIVITY_TERMS = {
    "weaker_priors": "the median if every prior had half its weight",
    "stronger_priors": "the median if every prior had twice its weight",
    "sensitivity": "how far the priors move the posterior, relative to its width. Under 0.05 is negligible",
    "the priors matter": "the data say little about this parameter, or only that it is near an end of its range, or "
    "they disagree with a prior. Quote its interval and its prior, or try other priors",
}


def bayes_factors(fit: bayes.Fit) -> pd.DataFrame:
    """One row per effect. It is empty unless the intervals allow for people who differ, as a test must."""
    bound, rows = fit.draws.bound, {}
    for site in bound.population.sites:
        if (
            site.role == "contrast"
            and _can_test(fit)
            and not isinstance(bound.population.priors[site.name], UnsavedPrior)
        ):
            factor = fit.bayes_factor(site.name)
            rows[site.name] = (_quoted(factor), _evidence(factor), prior_of(bound, site.name), factor)
    columns = ["quote as", "evidence", "prior", "bayes_factor"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="effect"), columns)


def add_effects(report: Report, fit: bayes.Fit, factors: pd.DataFrame) -> None:
    """Add the Bayes factors, and what each condition does to the responses."""
    effects = fit.draws.bound.effects
    if not any(site.role == "contrast" for site in fit.draws.bound.population.sites):
        return
    report.section("Effects")
    if len(factors):
        table = factors[["quote as", "evidence", "prior"]].rename(columns={"quote as": "Bayes factor"})
        table["log10"] = np.log10(factors["bayes_factor"]).round(1)
        report.table("bayes_factors", table, "Each effect against none", terms=FACTOR_TERMS)
        report.summary["bayes_factors"] = factors["bayes_factor"].to_dict()
    elif not _can_test(fit):
        report.text("There are no Bayes factors, because this fit's intervals do not allow for people who differ.")
    conditions = {
        name: [one[name] for one in estimates.conditions_in(effects.table[[name]])]
        for name in sorted(effects.conditions)
    }
    if not (contrasted := [name for name in conditions if name not in STIMULI]):
        return
    if not _is_quick(fit, sum(len(conditions[name]) for name in contrasted)):
        report.text(
            "For what each condition does to the responses on a trial of your choice, use fit.contrast in Python."
        )
        return
    # Another condition is held at its first level, or at its median if it is a measure.
    held = {name: x[len(x) // 2 if effects.table[name].nunique() > len(x) else 0] for name, x in conditions.items()}
    tables = {}
    for name in contrasted:
        others = {other: level for other, level in held.items() if other != name}
        tables[name] = fit.contrast(name, conditions=others).round(3) + 0.0  # The sum turns −0 into 0.
        if others:
            tables[name]["holding"] = ", ".join(f"{other} = {as_text(level)}" for other, level in others.items())
    measure = LABELS[fit.model.spec.family.name].replace("Mean", "the mean")
    caption = f"The difference that each condition makes to {measure} in the model, on average over people"
    report.table("contrasts", pd.concat(tables, names=["condition"]), caption, terms=CONTRAST_TERMS)
    report.text(
        "These differences are the model's, and can be smaller or larger than people's own, which the next section "
        "shows. They all follow from the fitted effects, so they are not separate tests."
    )


def add_sensitivity(report: Report, fit: bayes.Fit) -> None:
    """Add the section on what the estimates owe to the priors."""
    if any(isinstance(prior, UnsavedPrior) for prior in fit.draws.bound.population.priors.values()):
        return
    table = fit.sensitivity()
    report.section("Do the priors matter?")
    swayed = table.index[table["verdict"] == "the priors matter"]
    report.text(
        "A prior is what was believed of a parameter before the data. "
        + (
            f"The priors matter for {listed(swayed)}."
            if len(swayed)
            else "Here the priors hardly matter for any estimate."
        )
    )
    caption = "The estimates under weaker and stronger priors" + ". A dash needs a new fit" * bool(
        table.isna().any(axis=None)
    )
    report.table("sensitivity", table, caption, terms=SENSITIVITY_TERMS)


def add_draws(report: Report, fit: bayes.Fit) -> None:
    """Add ``draws.csv``, which is too long for the page."""
    report.file("draws.csv", partial(write_csv, fit.to_frame().reset_index()))
    limit = "" if _can_test(fit) else " They do not allow for people who differ, so do not test an effect with them."
    report.text(f"draws.csv holds the {len(fit.draws):,} draws behind these estimates, for R or a spreadsheet.{limit}")


def add_methods(report: Report, fit: bayes.Fit, citation: str | None) -> None:
    """Add the methods paragraph, to the page and as ``methods.md``. ``citation`` is the source of the data."""
    text = fit.methods() + f"\nData: {citation}\n" * bool(citation)
    report.file("methods.md", partial(Path.write_text, data=text, encoding="utf-8"))
    report.section("Methods")
    report.text(
        "This is a draft for your paper, and is also in methods.md. Add any exclusions that the data came with."
    )
    for line in filter(None, text.splitlines()):
        report.text(line.removeprefix("- ").replace("`", ""))


def _can_test(fit: bayes.Fit) -> bool:
    return fit.info["intervals"] == "robust" and not lack_people(fit.info)


def _is_quick(fit: bayes.Fit, n_levels: int) -> bool:
    """Whether the contrasts over the fitted trials make a short table, and take no more than about a second."""
    bound = fit.draws.bound
    people = NEW_PEOPLE // 4 if any(term.level_dim for term in bound.effects.terms) else bound.spec.classes
    size = table_size(bound.tables.beliefs()[0]) / (bound.effects.group.max() + 1)
    return len(Levels(fit.trials, None).n_answers) <= MOST_CELLS and size * people * n_levels <= MOST_WORK


def _quoted(factor: float) -> str:
    if not 1 / HIGHEST <= factor <= HIGHEST:
        return f"over {HIGHEST:,}" if factor > 1 else f"under {1 / HIGHEST}"
    return np.format_float_positional(factor, 2, fractional=False, trim="-")


def _evidence(factor: float) -> str:
    strength = next((word for least, word in STRENGTHS.items() if not 1 / least < factor < least), None)
    if strength is None:
        return "the data cannot tell"
    return f"{strength} evidence for {'an effect' if factor > 1 else 'no effect'}"
