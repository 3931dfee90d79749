"""Figures of single stimuli: the number game, generalization along a line, and the arguments of property induction."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn.objects as so
from matplotlib.figure import Figure

from bayes.core.arrays import at
from bayes.inference import questions
from bayes.inference.fit import Fit
from bayes.inference.levels import Levels, from_unit
from bayes.plots.cells import By, flattened, padded, panels_of, response_axis
from bayes.plots.style import BLUE, COLUMN, DARK, PALETTE, WIDE, Target, draw, figure_of
from bayes.plots.text import categories, fitted
from bayes.trials.design import Question
from bayes.trials.trials import split_labels

MAX_PANELS = 24
DRAWS = 200  # How many draws the number game's bars are averaged over.


def number_game(fit: Fit, *, by: By = None, ax: Target = None) -> Figure:
    """The model's mean response as a bar for every number, and people's as points (Tenenbaum 1999).

    Each set of examples has a panel in each condition, and 24 panels can be drawn.

    Parameters
    ----------
    fit
        Of a model whose leaves are numbers.
    by
        The columns whose conditions are kept apart. By default they are those whose effects were fitted.
    ax
        An Axes to draw on, or a SubFigure for several panels. By default a new figure is made.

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
    levels = Levels(fit.trials, fitted_conditions(fit) if by is None else by, stimuli=True)
    cells, conditions = _cells(fit, levels)
    condition, names = panels_of(cells, conditions)
    cells["panel"] = cells.groupby([_sets(cells, levels), condition]).ngroup()
    _check_panels(cells["panel"].nunique())
    items: Any = getattr(fit.model.spec.learner, "items", None)
    bars, titles = [], []
    for panel, own in cells.groupby("panel"):
        examples, queries = own["example_level"].iloc[0], items.space.leaves if items else own["query_level"]
        trials = np.unique(fit.trials.row_trial[np.isin(levels.cell, own["cell"])])
        mean = from_unit(_mean_p_yes(fit, trials, list(queries)), fit.model.spec.family)
        bars.append(pd.DataFrame({"panel": panel, "number": _numbers(queries), "bar": mean}))
        titles.append(
            "; ".join(filter(None, ["Examples: " + ", ".join(split_labels(examples)), names[condition[own.index[0]]]]))
        )
    rows = pd.concat([cells.assign(x=_numbers(cells["query_level"])), *bars], ignore_index=True)
    low, high, label = response_axis(cells.attrs)
    plot = (
        so.Plot(rows)
        .add(so.Bars(color=BLUE, alpha=0.8, edgewidth=0, width=0.8, baseline=low), x="number", y="bar", orient="x")
        .add(so.Dot(color=DARK, pointsize=2.5), x="x", y="people")
        .scale(y=so.Continuous().tick(at=[low, high]))
        .limit(y=(low, high + 0.1 * (high - low)))
        .label(x="Number", y=label.replace(" ", "\n"))
    )
    titles, size = fitted(titles, 60, 2), (WIDE, 0.75 + 0.5 / len(titles))
    return figure_of(draw(plot, ax, titles, size=size, key="Bars: model; points: people")[0])


def gradients(fit: Fit, *, by: By = None, ax: Target = None) -> Figure:
    """Generalization along a line, with one panel for each set of examples and one colour for each condition.

    The model is a line with its 95% interval as a band, and people's means are points with theirs. Triangles mark the
    examples. Up to 24 sets of examples and 10 conditions can be drawn.

    Parameters
    ----------
    fit
        To trials whose examples and queries are numbers.
    by
        The columns whose conditions are kept apart. By default they are those whose effects were fitted.
    ax
        An Axes to draw on, or a SubFigure for several panels. By default a new figure is made.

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
    _check_panels(fit.trials.table["examples"].nunique())
    levels = Levels(fit.trials, fitted_conditions(fit) if by is None else by, stimuli=True)
    cells, conditions = _cells(fit, levels)
    condition, names = panels_of(cells, conditions)
    if len(names) > len(PALETTE):
        raise ValueError(
            f"{', '.join(conditions)} makes {len(names):,} conditions, and {len(PALETTE)} can be drawn. Name fewer "
            "columns in by, or pass by=[] to average over them."
        )
    cells["panel"], sets = _sets(cells, levels), levels.labels["example_level"]
    low, high, label = response_axis(cells.attrs)
    colour = categories(pd.Series(names).iloc[condition], 40, 2)
    plot = (
        so.Plot(cells.assign(x=_numbers(cells["query_level"]), colour=colour), x="x", color="colour")
        .add(so.Band(alpha=0.25), ymin="model_lower", ymax="model_upper", legend=False)
        .add(so.Line(), y="model", legend=bool(conditions))
        .add(so.Range(linewidth=0.5), ymin="people_lower", ymax="people_upper", legend=False)
        .add(so.Dot(pointsize=2.5), y="people", legend=False)
        .limit(y=(low - 0.12 * (high - low), padded(low, high)[1]))
        .label(x="Query", y=label)
    )
    examples = [_numbers(split_labels(one)) for one in sets]
    titles = [f"{len(shown)} example{'s' * (len(shown) != 1)}" for shown in examples]
    wrap, size = (1, (COLUMN, 1.5)) if len(sets) <= 2 else (2 if len(sets) == 4 else 3, (WIDE, 1.25))
    panels = draw(plot, ax, titles, wrap=wrap, size=size, key="Lines: model; points: people; triangles: examples")
    for panel, shown in zip(panels, examples, strict=True):
        panel.plot(shown, np.full(len(shown), low - 0.06 * (high - low)), "^", color=DARK, ms=3)
    return figure_of(panels[0])


def arguments(fit: Fit, by: By = None, *, ax: Target = None) -> Figure:
    """People's strength of each argument against the model's, in sample, with their correlations.

    An argument is a set of examples, its premises, with one query, its conclusion.

    Parameters
    ----------
    fit
        Of any model.
    by
        Columns of conditions. Each combination gets a panel with its own axes.
    ax
        An Axes to draw on, or a SubFigure for several panels. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> figure = bayes.plots.arguments(bayes.example_fit(), by="order")
    """
    cells, conditions = _cells(fit, Levels(fit.trials, by, stimuli=True))
    cells["panel"], names = panels_of(cells, conditions)
    _check_panels(len(names))
    titles = []
    for name, (_, own) in zip(fitted(names, 26, 2), cells.groupby("panel"), strict=True):
        r, rho = (own[["model", "people"]].corr(method).iloc[0, 1] for method in ("pearson", "spearman"))
        titles.append(f"{name}\nr = {r:.2f}, Spearman's ρ = {rho:.2f}".strip())
    label = response_axis(cells.attrs)[2]
    plot = so.Plot(cells, x="model", y="people").add(so.Dot(color=BLUE, pointsize=3.5, alpha=0.8))
    plot = plot.share(x=False, y=False).label(x=f"{label}: model", y=f"{label}: people")
    return figure_of(draw(plot, ax, titles, wrap=2, size=(COLUMN, 2.6) if len(names) == 1 else (WIDE, 2))[0])


def fitted_conditions(fit: Fit) -> list[str]:
    """The columns, besides the examples and the query, on which the fit's predictions depend."""
    answers = fit.trials.answers
    negatives = ["negatives"] if "negatives" in answers and answers["negatives"].nunique() > 1 else []
    return [*sorted(fit.draws.bound.effects.conditions), *negatives]


def _cells(fit: Fit, levels: Levels) -> tuple[pd.DataFrame, list[str]]:
    """As `rows_of` gives for `Fit.per_level`, without spreading a sparse design over all its combinations."""
    table = levels.table(fit.draws.beside_people(fit.reported, levels, 0.95), fit.model.spec.family)
    return flattened(table), levels.dims[:-2]


def _sets(cells: pd.DataFrame, levels: Levels) -> np.ndarray:
    """The position of each cell's set of examples among all the sets."""
    return pd.Index(levels.labels["example_level"]).get_indexer(pd.Index(cells["example_level"]))


def _mean_p_yes(fit: Fit, trials: np.ndarray, queries: list[str]) -> np.ndarray:
    """Each query's P(yes) for someone new, averaged over these trials, which share their examples."""
    effects, table = fit.draws.bound.effects, fit.trials.table
    kinds = effects.table[sorted(effects.conditions)].assign(**table.filter(["examples", "negatives"])).iloc[trials]
    counts = kinds.value_counts(dropna=False, normalize=True)
    step = -(-len(fit.draws) // DRAWS)
    total = np.zeros(len(queries))
    for values, share in counts.items():
        given = dict(zip(kinds, values, strict=True))  # type: ignore[call-overload]
        shown = [split_labels(given.pop(name, "")) for name in ("examples", "negatives")]
        theta = at(fit.draws.theta(given, None), slice(None, None, step))
        total += share * questions.p_yes(fit.model, Question.of(shown[0], shown[1], queries, given), theta).mean(axis=0)
    return total


def _check_panels(n: int) -> None:
    if n > MAX_PANELS:
        raise ValueError(
            f"This figure would have {n:,} panels, and {MAX_PANELS} can be drawn. Name fewer columns in by, or use "
            "plots.scatter."
        )


def _numbers(labels: Any) -> np.ndarray:
    try:
        return np.array([float(label) for label in labels])
    except ValueError as error:
        raise ValueError(f"This figure is for items that are numbers ({error}). Use plots.arguments.") from None
