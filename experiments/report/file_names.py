"""The names of the files that each command may write, so that a clash with a user's file is found before the work."""

_UNDERSTOOD = "columns.csv left_out.csv unmatched.csv one_answer.csv episodes.csv"

# Patterns as a shell writes them. A name that ends in a slash is a folder, to which files are only added.
_WRITTEN = {
    "align": "aligned.safetensors scores.csv pairs.csv held-out.svg matrices.svg map.svg",
    "check": _UNDERSTOOD,
    "compare": f"{_UNDERSTOOD} parts/ standings.csv comparison.csv models.csv comparison.svg",
    "concepts": """classifier.safetensors methods.csv precision_recall.csv per_level.csv regressions.csv per_fold.csv
        tuned.csv confusion.csv sigma.csv precision-recall.svg per-level.svg regressions.svg""",
    "design": "design.csv information.csv predictions.csv models.csv information.svg predictions.svg",
    "fit": f"""{_UNDERSTOOD} fit.nc draws.csv methods.md contrasts.csv bayes_factors.csv sensitivity.csv
        model.csv estimates.csv conditions.csv parameters.csv participants.csv
        per_level.csv membership.csv per_level.svg scatter.svg predictive.svg hypotheses.svg posterior.svg classes.svg
        gradients.svg number_game.svg arguments.svg weights.svg
        learning_curves.csv learning_curves.svg errors.csv likeliest.csv hypotheses_by_step.svg""",
    "main-job": """lewis-frank-models.csv lewis-frank-parameters.csv lewis-frank-cells.csv lewis-frank-*.svg
        jia-models.csv jia-left-out.csv jia-cells.csv jia-means.svg""",
    "perceive": "percepts.nc classifier.safetensors taxonomy.csv top_classes.csv photos.svg",
    "power": "parts/ power.csv pilot.csv studies.csv models.csv power.svg",
    "predict": "queries.csv hypotheses.csv model.csv hypotheses.svg concept.svg queries.svg boundary.svg photos.csv",
    "recover": "parts/ recovery.csv data_sets.csv confusion.csv models.csv recovery.svg",
    "speed": """gradient.csv posterior.csv agreement.csv scaling.csv commands.csv reading.csv
        samplers.csv power.csv large.csv studies.csv features.csv ssltt.csv""",
    "ssltt": """checkpoints/ results.nc accuracy.csv runs.csv odd_one_out.csv sparsity.csv losses.csv generalization.csv
        objects.csv figure[3457].svg figure6[ab].svg losses.svg generalization.svg""",
    "stimuli": """design.csv items.csv taxonomy.csv concepts.csv stimuli.json wording.toml serve.py experiment.html
        images/ online/ online/images/ online/index.html trial-[0-9]*.svg""",
}

LASTING = ("design.csv", "items.csv", "taxonomy.csv")
"""The CSV files that other commands read. A later report leaves them, as it leaves a fit."""


def written_by(command: str) -> list[str]:
    """Patterns for the files that a command may write into its folder."""
    return ["report.html", "summary.json", *_WRITTEN.get(command, "").split()]


def belongs_to_report(name: str) -> bool:
    """Whether a file is one of a report's tables and figures, which the next report in that folder removes."""
    return name.endswith((".csv", ".svg")) and "/" not in name and name not in LASTING
