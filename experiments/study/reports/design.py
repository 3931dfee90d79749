"""The report of a choice of trials: how much they should teach, the trials, and what each model predicts on them."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from bayes.messages import listed
from bayes.models.base import Model
from bayes.plots.chosen_trials import MAX_ROWS, MAX_TRIALS, design, information
from bayes.trials.trials import join_labels
from bayes.workflow.design.choosing import is_result
from experiments.report import Report
from experiments.report.export import write_csv
from experiments.study.reports.models import list_models

NEAR_MOST = 0.95  # of the highest gain that can be reported
_TRIALS = {
    "examples": "what is shown as examples of the new word, joined by |",
    "negatives": "what is shown as not covered by the word",
    "queries": "what the participant is asked about",
    "gain": "the expected information gain, in bits, of this trial together with all before it",
    "gain_se": "the standard error of gain, from simulating a limited number of studies",
    "gain_random": "the mean gain of as many trials, picked at random from the same candidates",
}
_LEVELS = {
    "same": "of the same kind as an example",
    "inside": "in the smallest hypothesis that holds all the examples",
    "near": "in the next larger hypothesis",
    "far": "further from the examples than that",
}


def report_design(trials: pd.DataFrame, models: Mapping[str, Model]) -> Report:
    """``trials`` is from `bayes.informative_trials`, for these models."""
    report = Report("The most informative trials", f"{_answer(trials, list(models))} {trials.attrs['people']}")
    last = trials.iloc[-1]
    report.summary |= {"n_trials": last["trial"], **last[["gain", "gain_se", "gain_random"]], **trials.attrs}
    report.define(
        {
            "expected information gain": "how much the study should reduce the uncertainty, averaged over what people "
            "might answer and over the values that the parameters might have",
            "bit": "its unit. One bit halves the possibilities, as in going from two equally likely models to one",
            "candidate": "a trial that could have been chosen",
            "link scale": "the log of a positive parameter, or the log odds of one between 0 and 1",
        }
    )

    report.section("The trials")
    by_trial = trials.assign(queries=trials.groupby("trial")["query"].transform(lambda x: join_labels(tuple(x))))
    steady = [name for name in trials if not is_result(name) and trials.groupby("trial")[name].nunique().max() == 1]
    shown = [name for name in steady if name not in ("trial", "query", "concept", "example_level", "query_level")]
    overview = by_trial.drop_duplicates("trial").set_index("trial")[
        [*shown, "queries", "gain", "gain_se", "gain_random"]
    ]
    report.table("information", overview.round(3), "The chosen trials, and their gain so far", show=True, terms=_TRIALS)
    report.file("design.csv", partial(write_csv, trials[[name for name in trials if not is_result(name)]]))
    if len(models) > 1:
        report.text(
            "Read these trials before you run them. The search goes wherever the models disagree most, such as to "
            "examples that do not belong together, and every model may be wrong there. To rule such trials out, give "
            "your own with --candidates."
        )
    report.text(
        "design.csv holds these trials with one row per query. Give it to blicket power to find how many participants "
        "you need, to blicket recover to see which parameters it identifies, and to blicket stimuli --design to show "
        "it with your photos."
    )
    report.figure("information", information(trials), "The gain from the first trial, the first two, and so on")

    report.section("What each model predicts")
    drawn = trials[(trials["trial"] <= MAX_TRIALS) & (trials.index < MAX_ROWS)]
    caption = (
        "Each panel is a trial, with its examples on top and its queries on the left. A point is a new person's "
        "expected response, and its line covers 80% of simulated people, who vary also because the parameters are "
        "uncertain"
    )
    report.figure(
        "predictions", design(drawn), caption + ". The table has the other trials" * (len(drawn) < len(trials))
    )
    if len(models) > 1:
        report.text(
            "A query on which the models agree can still help: it pins down a parameter that would otherwise let one "
            "model imitate another elsewhere."
        )
    terms = dict(_LEVELS)
    for name in models:
        terms[f"predicted: {name}"] = f"a new person's expected response under {name!r}"
        terms[f"lower: {name}"] = (
            f"with upper: {name}, the range that holds 80% of simulated people's expected responses"
        )
    labels = ["trial", "query", *["query_level"] * ("query_level" in trials)]
    predictions = trials.set_index(labels).filter(regex="^(predicted|lower|upper): ")
    report.table("predictions", predictions, "The predictions for every query", terms=terms)
    list_models(report, models)
    return report


def _answer(trials: pd.DataFrame, names: list[str]) -> str:
    last, about, most, people = (
        trials.iloc[-1],
        trials.attrs["about"],
        trials.attrs["most"],
        trials.attrs["participants"],
    )
    these = f"These {last['trial']} trials are" if last["trial"] > 1 else "This trial is"
    where = f" ({listed(names, 5)}), where {most:.3g} would settle it" if len(names) > 1 else ""
    who = f" with {people:,} participants" * (people > 1)
    sentences = [
        f"{these} expected to give {last['gain']:.2f} bits of information{who} about {about}{where}.",
        f"As many random ones of the {trials.attrs['candidates']:,} candidates would give {last['gain_random']:.2f}.",
    ]
    if last["gain"] > NEAR_MOST * most:
        sentences.append(
            "Fewer participants may do: blicket power says how many."
            if len(names) > 1
            else f"The simulation cannot show more than {most:.0f} bits, so the true gain may be higher."
        )
    return " ".join(sentences)
