"""The trials that `informative_trials` chose: what each model predicts on them, and how much they should teach."""

import math
from collections import Counter

import pandas as pd
import seaborn.objects as so
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayes.plots.cells import DODGE
from bayes.plots.style import BLUE, COLUMN, GREY, Target, draw, figure_of
from bayes.plots.text import categories, fitted
from bayes.trials.trials import split_labels

MAX_TRIALS, MAX_ROWS = 24, 200
_PREDICTED = "predicted: "
_LABELS = {"binary": "P(yes)", "choice": "P(chosen)", "rating": "Mean rating", "mean": "Mean response"}


def design(trials: pd.DataFrame, *, ax: Target = None) -> Figure:
    """What each model predicts for each query, with one panel per trial.

    A point is a new person's expected response. Its line covers 80% of simulated people, and so holds both how people
    differ and what is unknown of the parameters.

    Parameters
    ----------
    trials
        From `informative_trials`, or some of its rows.
    ax
        A SubFigure to draw on, or for one trial an Axes. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> figure = bayes.plots.design(bayes.informative_trials(bayes.example_fit(), n=2, studies=100))
    """
    names = [column.removeprefix(_PREDICTED) for column in trials if column.startswith(_PREDICTED)]
    if not names:
        raise ValueError("This table holds no predictions. Give the one that informative_trials returned.")
    if trials["trial"].nunique() > MAX_TRIALS or len(trials) > MAX_ROWS:
        raise ValueError(
            f"A figure holds up to {MAX_TRIALS} trials and {MAX_ROWS} queries. Draw some of the rows, as in "
            "trials[trials['trial'] <= 4]."
        )
    by_trial = trials.groupby("trial", sort=False)
    place = {"panel": by_trial.ngroup().to_numpy(), "place": by_trial.cumcount().to_numpy()}
    rows = pd.concat(
        [
            pd.DataFrame(
                {x: trials[f"{x}: {name}"].to_numpy() for x in ("predicted", "lower", "upper")} | place
            ).assign(model=name)
            for name in names
        ],
        ignore_index=True,
    )
    rows["model"], most = categories(rows["model"], 30), int(by_trial.size().max())
    low, high = trials.attrs.get("scale", (rows["lower"].min(), rows["upper"].max()))
    plot = (
        so.Plot(rows, x="predicted", y="place", color="model")
        .add(so.Range(), DODGE, xmin="lower", xmax="upper", orient="y", legend=False)
        .add(so.Dot(), DODGE, marker="model", orient="y", legend=len(names) > 1)
        .share(y=False)
        .limit(x=(low - 0.04 * (high - low), high + 0.04 * (high - low)))
        .label(x=_LABELS.get(trials.attrs.get("family", ""), "Expected response"), y="")
    )
    titles = [fitted([_title(own.iloc[0])], 30, 2)[0] for _, own in by_trial]
    panels = draw(plot, ax, titles, size=(COLUMN, 0.45 + most * max(0.15, 0.075 * len(names))))
    for panel, (_, own) in zip(panels, by_trial, strict=True):
        panel.set_yticks(range(len(own)), fitted(own["query"], 18))
        panel.set_ylim(len(own) - 0.5, -0.5)
    return figure_of(panels[0])


def _title(trial: pd.Series) -> str:
    shown, against = (_counted(trial.get(name, "")) for name in ("examples", "negatives"))
    return f"Trial {trial['trial']}: {shown}" + f"; not {against}" * bool(against)


def _counted(cell: str) -> str:
    """A cell's labels, with a repeated one as in "pug ×3"."""
    return ", ".join(label + f" ×{n}" * (n > 1) for label, n in Counter(split_labels(cell)).items())


def information(trials: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """The expected information gain of the first trial, the first two, and so on, beside that of random trials.

    Parameters
    ----------
    trials
        From `informative_trials`.
    ax
        An Axes to draw on. By default a new figure is made.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import bayes
    >>> figure = bayes.plots.information(bayes.informative_trials(bayes.example_fit(), n=2, studies=100))
    """
    if "gain" not in trials:
        raise ValueError("This table holds no gains. Give the one that informative_trials returned.")
    gains = trials.drop_duplicates("trial").rename(columns={"gain": "chosen trials", "gain_random": "random trials"})
    rows = gains[["trial", "chosen trials", "random trials"]].melt("trial", var_name="kind", value_name="bits")
    plot = (
        so.Plot(rows, x="trial", y="bits", color="kind", marker="kind")
        .add(so.Line())
        .scale(x=so.Continuous().tick(MaxNLocator(integer=True, min_n_ticks=1)), color=[BLUE, GREY])
        .limit(y=(0, math.ceil(10.5 * max(rows["bits"].max(), 0.01)) / 10))
        .label(x="Number of trials", y="Expected information\ngain (bits)")
    )
    return figure_of(draw(plot, ax)[0])
