"""The figures that a fit's report adds for particular paradigms: a line, the number game, and arguments."""

from contextlib import suppress

import bayes
from bayes.plots.stimuli import fitted_conditions
from experiments.report import Report


def add_figures(report: Report, fit: bayes.Fit, by: list[str]) -> None:
    """Add the figure that suits the fit's paradigm, if one does, and that of the prior's weights, if it has any."""
    space, answers = getattr(fit.model, "space", None), fit.trials.answers
    apart, single = [*fitted_conditions(fit), *by], len(answers) == len(fit.trials)
    space = None if fit.trials.has_feedback else space  # These figures go by the examples.
    with suppress(ValueError):  # A figure with too many panels or conditions is left out.
        if space is not None and space.on_line:
            report.figure("gradients", bayes.plots.gradients(fit, by=apart), "Generalization along the line, in sample")
        elif (
            space is not None
            and "rule" in set(space.features.get("kind", ()))
            and all(map(str.isdecimal, space.leaves))
        ):
            report.figure(
                "number_game", bayes.plots.number_game(fit, by=apart), "The model's bars and people's means, in sample"
            )
        elif fit.trials.ratings and list(answers.filter(["examples", "example_level"])) == ["examples"] and single:
            report.figure("arguments", bayes.plots.arguments(fit, by), "The strength of each argument, in sample")
    if any(name.startswith("weight_") for name in map(str, fit.posterior)):
        report.figure("weights", bayes.plots.weights(fit), "The prior's weights: medians, 50% and 95% intervals")
