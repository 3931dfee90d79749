"""The report of a fit."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

import bayes
from bayes.inference.estimates import MOST_LEVELS
from bayes.inference.intervals.units import lack_people
from bayes.inference.levels import Levels
from bayes.inference.reporting.methods import scale_of
from bayes.messages import listed
from bayes.trials.privacy import STIMULI
from bayes.trials.trials import columns_named, split_labels
from experiments.report import Report
from experiments.study.paradigm_figures import add_figures
from experiments.study.reports import for_a_paper
from experiments.study.reports.learning import add_learning
from experiments.study.reports.models import describe_model
from experiments.study.understood import describe

MAX_CELLS = 200_000
MAX_DRAWN = 2_000
MOST_PANELS = 12
IN_THE_ANSWER = 6  # estimates
BASELINE = "before its effects are added"

OPENING_TERMS = {
    "posterior": "what is known of a parameter after the data: a distribution, of which the fit holds random draws",
    "95% interval": "the middle 95% of the posterior. If an effect's interval holds 0, there may be no effect",
    "convergence": "whether the sampler, which makes the draws, made enough good ones for the estimates to be trusted",
}
SCALES = {
    "the log scale": "an effect x on it multiplies the parameter by exp(x), so 0.69 doubles it and -0.69 halves it",
    "the logit scale": "an effect x on it multiplies the parameter's odds, p / (1 - p), by exp(x)",
}

TERMS = {
    "median": "the estimate: half of the posterior lies on either side of it",
    "lower": "the lower end of the 95% interval",
    "upper": "its upper end",
    "mean": "the posterior's mean",
    "sd": "the posterior's standard deviation",
    "r_hat": "how far the sampler's chains disagree. It should be at most 1.01",
    "ess_bulk": "how many independent draws the estimate is worth. It should be at least 400",
    "ess_tail": "the same for the ends of the interval",
    "people": "people's mean response",
    "people_lower": "the lower end of its 95% interval, and people_upper the upper end",
    "model": "the mean response that the fit predicts",
    "model_lower": "the lower end of its 95% interval, and model_upper the upper end",
    "n_answers": "how many answers the cell holds",
}


def report_fit(
    fit: bayes.Fit, by: Sequence[str] = (), seed: int = 0, keep: Sequence[str] = (), citation: str | None = None
) -> Report:
    """The estimates, tests of effects, people beside the model, diagnostics and methods. It writes ``fit.nc`` too.

    The results by level are split by the conditions whose effects were fitted, and by those in ``by``. The report and
    the file hold only the columns that the model and ``by`` use, and those to ``keep``.
    """
    private, by, keep = fit.trials, columns_named(fit.trials, by), columns_named(fit.trials, keep)
    fit = fit.shareable(by=by, keep=keep)
    model, table, problems = fit.model, fit.summary(), fit.reported.problems()
    factors = for_a_paper.bayes_factors(fit)
    report = Report(f"Fit of the {model.spec.learner.name} model", _answer(fit, table, factors, problems))
    report.file("fit.nc", partial(fit.save, keep=[*by, *keep]))
    report.summary |= {"parameters": table.to_dict("index"), "inferred": model.spec.varying, "fixed": model.spec.fixed}
    report.summary |= {"n_answers": fit.trials.n_answers, "n_trials": len(fit.trials), "sampler": fit.info}
    report.summary |= {"converged": not problems, "cautions": fit.cautions, "intervals": fit.intervals}
    for problem in fit.problems():
        report.warn(problem)
    if len(table):
        used = {term: x for term, x in (SCALES | for_a_paper.BAYES_FACTOR).items() if term in report.answer}
        report.define(OPENING_TERMS | used)
        _estimates(report, fit, table)
        for_a_paper.add_effects(report, fit, factors)
    _against_people(report, fit, by, seed)
    add_figures(report, fit, by)
    if model.spec.by_class:
        _classes(report, fit)
    if len(table):
        for_a_paper.add_sensitivity(report, fit)
        _diagnostics(report, fit, table, problems)
        for_a_paper.add_draws(report, fit)
    for_a_paper.add_methods(report, fit, citation)
    report.section("The model")
    describe_model(report, model)
    items = getattr(model.spec.learner, "items", None)
    describe(report, private, items, model.family, used=list(fit.trials.answers), keep=keep)
    return report


def _answer(fit: bayes.Fit, table: pd.DataFrame, factors: pd.DataFrame, problems: list[str]) -> str:
    """The estimates with their intervals, effects first, their Bayes factors, and whether the sampler converged."""
    data = f"{fit.trials.n_answers:,} answers in {len(fit.trials):,} trials"
    if table.empty:
        return f"Every parameter is fixed, so the model was only scored, on {data}."
    holds = fit.info["intervals"] == "robust" and not lack_people(fit.info)
    meanings, estimates = _meanings(fit), []
    for name in sorted(table.index, key=lambda name: not meanings[name].startswith("an effect"))[:IN_THE_ANSWER]:
        row, meaning = table.loc[name], meanings[name]
        interval = f" ({row['lower']:.3g} to {row['upper']:.3g})" if holds else ""
        qualified = meaning.startswith(("an effect", "the standard deviation")) or meaning.endswith(BASELINE)
        estimates.append(f"{name} = {row['median']:.3g}{interval}" + f" {meaning.rpartition(', ')[2]}" * qualified)
    text = f"From {data}, the medians{' and 95% intervals' * holds} are: {'; '.join(estimates)}."
    if fit.model.spec.by_class:
        shares = ", ".join(f"{share:.0%}" for share in fit.classes().mean("participant").values)
        text = f"The {fit.model.spec.classes} classes hold {shares} of the people. {text}"
    for effect, row in factors.head(IN_THE_ANSWER).iterrows():
        text += f" The Bayes factor for {effect} is {row['quote as']}: {row['evidence']}."
    if any(":" in term.name and not term.level_dim for term in fit.draws.bound.effects.terms):
        text += " Beside an interaction, a condition's own effect is that at the other's first level, or at 0."
    return f"{text} The sampler {'failed a check' if problems else 'passed its checks'} of convergence."


def _meanings(fit: bayes.Fit) -> dict[str, str]:
    """What each row of the summary is, in a few words."""
    parameters, found = fit.model.spec.parameters, {"class_share": "the share of people in this class"}
    found |= {name: one.meaning for name, one in parameters.items()}
    for term in fit.draws.bound.effects.terms:
        where = f"on {scale_of(term.link)}"
        if not term.level_dim:
            found[term.parameter] = f"{parameters[term.parameter].meaning}, {BASELINE}"
        found[term.name] = f"an effect on {term.parameter}, {where}"
        found[term.sd] = f"the standard deviation of {term.parameter} by {term.level_dim}, {where}"
        found[term.cor] = f"the correlation of two effects on {term.parameter} by {term.level_dim}"
    labels = fit.reported.scalars(participants=False)
    return {label: found.get(label) or found.get(label.partition("[")[0], "") for label in labels}


def _estimates(report: Report, fit: bayes.Fit, table: pd.DataFrame) -> None:
    report.section("Estimates")
    brief = table.filter(["median", "lower", "upper", "caveat"])
    report.table("estimates", brief, "Posterior medians and central 95% intervals", True, _meanings(fit) | TERMS)
    (report.text if fit.info["intervals"] == "robust" and not lack_people(fit.info) else report.warn)(fit.intervals)
    if len(values := fit.by_condition()):
        caption = "Each parameter's value in each condition, on its own scale, for a typical person"
        report.table("conditions", values, caption, show=True)
        report.summary["conditions"] = values.reset_index().to_dict("records")


def _classes(report: Report, fit: bayes.Fit) -> None:
    report.section("Kinds of people")
    if _drawable(Levels(fit.trials, None)):
        report.figure("classes", bayes.plots.classes(fit), "Each class's members beside its model, with 95% intervals")
    membership = fit.classes().to_pandas().add_prefix("class ").rename_axis(columns=None)
    report.table("membership", membership, "Each participant's probability of being in each class")
    report.text("To choose the number of classes, run compare with --folds and --classes, and go by the joint score.")


def _diagnostics(report: Report, fit: bayes.Fit, table: pd.DataFrame, problems: list[str]) -> None:
    report.section("The posterior in detail")
    report.text("The warnings above say which checks failed." if problems else _all_clear(fit, table))
    report.table("parameters", table, "Every summary of the posterior, with the sampler's diagnostics", terms=TERMS)
    report.figure("posterior", bayes.plots.posterior(fit), "Posterior distributions, with one outline per chain")
    if len(everyone := fit.summary(participants=True)) > len(table):
        caption = "Each participant's effects, on the log or logit scale of the parameter"
        report.table("participants", everyone.drop(table.index), caption)
    if "device" in fit.info:
        report.text(f"The fit ran on the device: {fit.info['device']}.")


def _drawable(levels: Levels) -> bool:
    return len(levels.n_answers) <= MAX_DRAWN and max(map(len, levels.labels.values())) <= MOST_PANELS


def _all_clear(fit: bayes.Fit, table: pd.DataFrame) -> str:
    if "pareto_k" in fit.info:
        return (
            f"Importance sampling worked. Pareto k, which should be under 0.7, is {fit.info['pareto_k']:.2f}, and the "
            f"draws are worth {fit.info['importance_ess']:,.0f} independent ones."
        )
    shares = [f"{share:.0%}" for share in fit.info.get("modes", ()) if share >= 0.005]
    modes = (len(shares) > 1) * (
        f" The posterior was sampled in {len(shares)} parts, round its modes. By bridge sampling they hold "
        f"{', '.join(shares)} of it."
    )
    return (
        f"The chains agree (R-hat at most {table['r_hat'].max():.3f}), every parameter rests on at least "
        f"{table['ess_bulk'].min():,.0f} effective draws, and no transition diverged.{modes}"
    )


def _fitted_conditions(fit: bayes.Fit) -> tuple[list[str], list[str]]:
    """The columns whose effects were fitted: those to show level by level, and those with too many values for that."""
    answers = fit.trials.answers
    names = [
        name for name in columns_named(fit.trials, sorted(fit.draws.bound.effects.conditions)) if name not in STIMULI
    ]
    few = [
        name
        for name in names
        if answers[name].nunique() <= (MOST_LEVELS if answers[name].dtype.kind in "iuf" else MOST_PANELS)
    ]
    return few, [name for name in names if name not in few]


def _against_people(report: Report, fit: bayes.Fit, by: Sequence[str], seed: int) -> None:
    report.section("People and the model")
    apart, pooled = _fitted_conditions(fit)
    by = list(dict.fromkeys([*by, *apart]))
    if fit.trials.has_feedback:
        add_learning(report, fit, by)
        return
    if pooled := [name for name in pooled if name not in by]:
        report.text(f"These results are pooled over {listed(pooled)}, which has too many values for a panel each.")
    labels = (found := Levels(fit.trials, by)).labels
    if np.prod([len(values) for values in labels.values()], dtype=float) > MAX_CELLS:
        report.text("To see people beside the model, add example_level and query_level columns to the trials.")
        return
    levels = fit.per_level(by)
    cells = levels.to_dataframe().dropna().astype({"n_answers": int})
    report.summary["rmse"] = float(np.sqrt(((cells["model"] - cells["people"]) ** 2).mean()))
    lines = "95% intervals" + ", which cannot allow for people who differ" * lack_people(fit.info)
    if _drawable(found):
        caption = f"Mean responses. Bars are people and diamonds the model, and lines are {lines}"
        report.figure("per_level", bayes.plots.per_level(levels), caption)
    caption = "People against the model, on the fitted data. The RMSE is the typical distance from the line of equality"
    report.figure("scatter", bayes.plots.scatter(levels), caption)
    report.table("per_level", cells, f"The mean response in each cell, with {lines}", terms=TERMS)
    if len(cells) <= MAX_DRAWN:
        report.figure(
            "predictive",
            bayes.plots.predictive(fit.posterior_predictive(by=by, draws=50, seed=seed)),
            "Posterior predictive check. Bars hold 90% of the studies simulated from the fit, and points are people: "
            "a point off its bar is something that the model misses",
        )
    if not isinstance(fit.model, bayes.GeneralizationModel):
        return
    first = fit.trials.table.iloc[0]
    conditions = {name: column.iloc[0] for name, column in fit.draws.bound.effects.table.items()}
    shown = (split_labels(first.get(name, "")) for name in ("examples", "negatives"))
    tree = bayes.plots.hypotheses(fit.hypotheses(*shown, conditions=conditions), fit.model.space)
    caption = "How likely each hypothesis, a concept that the word might mean, is in the first trial"
    report.figure("hypotheses", tree, f"{caption}, given {listed(split_labels(first['examples']))}")
