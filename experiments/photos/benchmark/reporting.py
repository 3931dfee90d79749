"""The benchmark's report. Every table and figure names its ground truth."""

import pandas as pd

from experiments.photos.benchmark import plots
from experiments.photos.benchmark.evaluation import BASELINES, PEOPLE, Evaluation
from experiments.photos.gallery import evenly_spaced
from experiments.report import Report

_CURVE_POINTS = 500


def report_concepts(evaluation: Evaluation, confusions: pd.DataFrame | None = None) -> Report:
    """Lay out an evaluation, and optionally the table from `compare_confusions`."""
    summary, truth = evaluation.summary(), evaluation.ground_truth
    ap = summary["ap"]
    best = ap[ap.index.isin(BASELINES)].idxmax()
    found = {
        "VG-full": "on all class probabilities",
        "VG": "on the top class",
        "VG-learned": "on clusters of the photos",
        "VG-joined": "on those joined to the taxonomy",
    }
    *others, last = (f"{ap[name]:.3f} {text}" for name, text in found.items() if name in ap)
    report = Report(
        "Concepts from photos",
        f"Against {truth}, the model's average precision is {', '.join(others)}{' and ' * bool(others)}{last}, with "
        f"nothing fitted to these trials. The best baseline, {best}, has {ap[best]:.3f}.",
    )
    n_answers = int(evaluation.answers["n_answers"].sum())
    if tuned := [f"{name} {ap[name]:.3f}" for name in ap.index if name.endswith(("-fitted", "+NN", "Baselines"))]:
        report.answer += f" Fitted, and held out by {evaluation.hold_out}: {', '.join(tuned)}."
    report.summary |= {
        "ground_truth": truth,
        "hold_out": evaluation.hold_out,
        "n_answers": n_answers,
        "methods": summary[["ap", "f1"]].to_dict("index"),
        "one_against_others": evaluation.agreement,
    }
    if truth != PEOPLE:
        report.warn("Nobody answered these trials. A query counts as a yes where it lies under the sampled node.")
    report.table(
        "methods",
        summary.round(3),
        f"Average precision, and F1 where precision equals recall, on {n_answers:,} answers against {truth}.",
        show=True,
    )
    if evaluation.agreement:
        report.text(
            f"One person's answers, against the others' to the same question: F1 {evaluation.agreement['f1']:.3f}."
        )
    if evaluation.accuracy:
        report.text(
            "The likeliest class is the photo's own for {accuracy:.1%}, and that is among the likeliest five for "
            "{top5_accuracy:.1%}, as means over classes.".format(**evaluation.accuracy)
        )
    curves = evaluation.curves().groupby("method", sort=False, group_keys=False)
    thinned = pd.concat([evenly_spaced(curve, _CURVE_POINTS) for _, curve in curves], ignore_index=True)
    report.figure(
        "precision-recall",
        plots.precision_recall(evaluation, thinned),
        f"Precision and recall against {truth}. Tied scores form one step.",
    )
    report.file("precision_recall.csv", lambda path: thinned.to_csv(path, index=False))

    if {"example_level", "query_level"} <= set(evaluation.answers):
        levels, lines = evaluation.per_level(), evaluation.regressions()
        report.section("Per level")
        report.figure(
            "per-level",
            plots.per_level(levels, truth),
            f"Each method says yes above the threshold where its precision equals its recall. r is the correlation "
            f"of its bars with those of {truth}.",
        )
        report.table("per_level", levels.round(3), f"The share of yeses. The column truth is {truth}.")
        if len(lines):
            report.figure(
                "regressions",
                plots.regressions(levels, lines, truth),
                "Each point is one bar above. The solid line is the least-squares fit, and the dotted one is equality.",
            )
            report.table("regressions", lines.round(3), f"The line of {truth} on each method's shares.")

    report.section(f"Held out by {evaluation.hold_out}")
    report.text("Each answer is scored with thresholds, weights and parameters that were tuned on the other folds.")
    report.table("per_fold", evaluation.per_fold().round(3), f"Average precision in each fold, against {truth}.")
    if not evaluation.tuned.empty:
        report.table("tuned", evaluation.tuned.assign(ground_truth=truth), "What was tuned for each fold.")

    if confusions is not None:
        report.section("The confusion matrix")
        report.summary["confusion"] = confusions.to_dict("index")
        report.table(
            "confusion",
            confusions,
            "Four estimates of P(true | predicted), against the test photos' folders. Lower perplexity is better.",
            show=True,
        )
    return report
