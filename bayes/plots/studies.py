"""The figures of the number game, of generalization along a line and of property induction, and a prior's weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayes.core.arrays import at
from bayes.inference import diagnostics, questions
from bayes.inference.fit import Fit
from bayes.inference.levels import Levels
from bayes.plots.style import POINTS, colours, legend, panels
from bayes.plots.text import fitted
from bayes.trials.design import Question
from bayes.trials.trials import split_labels

MAX_SETS = 24
DRAWS = 200


def number_game(fit: Fit) -> Figure:
    """For each set of examples, the model's P(yes) as a bar for every number, and people's means as points.

    Parameters
    ----------
    fit
        Of a model whose leaves are numbers, to trials with at most 24 sets of examples.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> model = bayes.GeneralizationModel(bayes.HypothesisSpace.numbers(30), lapse=0.1)
    >>> design = pd.DataFrame({"trial": 1, "examples": "16|8|2", "query": [4, 9, 10], "n_answers": 20})
    >>> figure = bayes.plots.number_game(model.fit(model.simulate(design)))
    """
    sets, learner = _along_a_line(fit), fit.draws.bound.spec.learner
    leaves: Any = getattr(learner, "items", None) and learner.items.space.leaves  # type: ignore[attr-defined]
    figure, axes = panels(len(sets), 1, 9, 1.15 + 0.6 / len(sets), sharey=True)
    for (panel,), (examples, cells) in zip(axes, sets.items(), strict=True):
        first = (fit.trials.table["examples"] == examples).to_numpy().argmax()
        conditions = {
            name: fit.draws.bound.effects.table[name].iloc[first] for name in fit.draws.bound.effects.conditions
        }
        theta = at(fit.draws.theta(conditions, None), slice(None, None, -(-len(fit.draws) // DRAWS)))
        queries = cells["query_level"] if leaves is None else leaves
        p = questions.p_yes(fit.model, Question.of(split_labels(examples), None, list(queries)), theta)
        panel.bar(_numbers(queries), p.mean(axis=0), 0.8, color=colours(2)[0])
        panel.scatter(cells["x"], cells["people"], 16, color=colours(2)[1], zorder=3, **POINTS)
        panel.set(ylim=(0, 1.08), yticks=[0, 1], ylabel="P(yes)", xmargin=0.01)
        panel.set_title(f"Examples: {_shown(examples, 80)}", fontsize=10, loc="left")
    panel.set_xlabel("Number")
    legend(figure, "", ["model", "people"], "so")
    return figure


def gradients(fit: Fit) -> Figure:
    """Generalization along a line: a panel for each set of examples, which are marked below it.

    The model has its 95% interval as a band, and people's means have theirs as lines.

    Parameters
    ----------
    fit
        To trials whose examples and queries are numbers, with at most 24 sets of examples.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> import pandas as pd
    >>> model = bayes.GeneralizationModel(bayes.HypothesisSpace.intervals(range(11)), lapse=0.1)
    >>> design = pd.DataFrame({"trial": 1, "examples": "4|5.5", "query": range(11), "n_answers": 20})
    >>> figure = bayes.plots.gradients(model.fit(model.simulate(design)))
    """
    sets, (blue, orange, green) = _along_a_line(fit), colours(3)
    figure, axes = panels(-(-len(sets) // 3), min(len(sets), 3), 3.2 + 1.5 / min(len(sets), 3), 2.3, sharey=True)
    for panel, (examples, cells) in zip(axes.flat, sets.items(), strict=False):
        panel.fill_between(cells["x"], cells["model_lower"], cells["model_upper"], color=blue, alpha=0.3, lw=0)
        panel.plot(cells["x"], cells["model"], color=blue)
        panel.vlines(cells["x"], cells["people_lower"], cells["people_upper"], color=orange, lw=0.8)
        panel.scatter(cells["x"], cells["people"], 16, color=orange, zorder=3, **POINTS)
        shown = _numbers(split_labels(examples))
        panel.scatter(shown, np.full(len(shown), -0.05), 30, color=green, marker="^", **POINTS)
        panel.set(ylim=(-0.1, 1.05), xlabel="Query")
        panel.set_title(f"{len(shown)} example{'s' * (len(shown) > 1)}", fontsize=10)
    for panel in axes.flat[len(sets) :]:
        panel.set_visible(False)
    for panel in axes[:, 0]:
        panel.set_ylabel("P(yes)")
    legend(figure, "", ["model", "people", "examples"], "so^")
    return figure


def arguments(fit: Fit, by: str | Sequence[str] | None = None) -> Figure:
    """The model's strength of each argument against people's, in sample, with their correlations.

    An argument is a set of examples, its premises, with one query, its conclusion.

    Parameters
    ----------
    fit
        Of any model.
    by
        Conditions, each combination of which gets a panel with its own axes.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> figure = bayes.plots.arguments(bayes.example_fit(), by="order")
    """
    cells = _cells(fit, by)
    conditions = list(cells.columns[: cells.columns.get_loc("example_level")])
    groups = list(cells.groupby(conditions, observed=True)) if conditions else [((), cells)]
    if len(groups) > MAX_SETS:
        raise ValueError(f"by makes {len(groups):,} panels, and {MAX_SETS} can be drawn. Name fewer conditions.")
    figure, axes = panels(
        -(-len(groups) // 3) if len(groups) != 4 else 2, min(len(groups), 3) - (len(groups) == 4), 3.6, 3.5
    )
    titles = fitted((", ".join(f"{a}: {b}" for a, b in zip(conditions, key, strict=True)) for key, _ in groups), 38, 2)
    for panel, title, (_, own) in zip(axes.flat, titles, groups, strict=False):
        panel.scatter(own["model"], own["people"], 22, color=colours(1)[0], **POINTS)
        r, rho = (own[["model", "people"]].corr(method).iloc[0, 1] for method in ("pearson", "spearman"))
        panel.set(xlabel="Model", ylabel="People")
        panel.set_title(f"{title}\nr = {r:.2f}, Spearman's ρ = {rho:.2f}".strip(), fontsize=10)
    for panel in axes.flat[len(groups) :]:
        panel.set_visible(False)
    return figure


def weights(fit: Fit) -> Figure:
    """The fitted prior's weights, and the effects on them: medians with 50% and 95% intervals.

    Parameters
    ----------
    fit
        Of a model with ``prior=``, of which at least one weight is inferred.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> model = fit.model.replace(prior="depth", sigma=3)
    >>> figure = bayes.plots.weights(model.fit(fit.trials, method="importance"))
    """
    found = fit.draws.scalars(participants=False)
    draws = {name.removeprefix("weight_"): x.ravel() for name, x in found.items() if name.startswith("weight_")}
    if not draws:
        raise ValueError("This fit infers no weight of a prior. Fit a model with prior=, such as prior='depth'.")
    figure, ((axes,),) = panels(1, 1, 6, 1 + 0.4 * len(draws))
    values, y = np.column_stack(list(draws.values())), -np.arange(len(draws))
    axes.axvline(0, color="0.7", lw=1)
    for prob, width in ((0.95, 1.2), (0.5, 4)):
        axes.hlines(y, *diagnostics.interval(values, prob), color=colours(1)[0], lw=width)
    axes.scatter(np.median(values, axis=0), y, 45, color="white", edgecolors=colours(1)[0], zorder=3)
    axes.set_yticks(y, fitted(draws, 28))
    axes.set(xlabel="Added to a hypothesis's log prior, for each unit", ylim=(y[-1] - 0.6, 0.6))
    return figure


def _cells(fit: Fit, by: str | Sequence[str] | None) -> pd.DataFrame:
    """As `Fit.per_level`, with one row for each set of examples and query."""
    levels = Levels(fit.trials, by, stimuli=True)
    labels = {dim: levels.labels[dim].values[levels.places.get_level_values(at)] for at, dim in enumerate(levels.dims)}
    return pd.DataFrame(labels | fit.draws.beside_people(levels, 0.95))


def _along_a_line(fit: Fit) -> dict[str, pd.DataFrame]:
    """Each set of examples' cells, in the order of the queries' values, ``x``."""
    if (n := fit.trials.table["examples"].nunique()) > MAX_SETS:
        raise ValueError(f"These trials have {n:,} sets of examples, and {MAX_SETS} can be drawn. Use plots.scatter.")
    cells = _cells(fit, None)
    cells = cells.assign(x=_numbers(cells["query_level"]))
    return {str(examples): own.sort_values("x") for examples, own in cells.groupby("example_level", sort=False)}


def _numbers(labels: Any) -> np.ndarray:
    try:
        return np.array([float(label) for label in labels])
    except ValueError as error:
        raise ValueError(f"This figure is for items that are numbers ({error}). Use plots.arguments.") from None


def _shown(examples: str, width: int) -> str:
    return fitted([", ".join(split_labels(examples))], width)[0]
