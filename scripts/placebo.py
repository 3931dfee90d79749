"""Placebo studies on real people: how often do the default intervals find an effect that cannot be there?

Each study draws people from a published one, with replacement, and gives them a condition by lot: between people, or
trial by trial within them. It then fits an effect of that condition. This prints the tables of docs/intervals.md.

    python scripts/placebo.py                      # every row
    python scripts/placebo.py --rows 0 1 --studies 50
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import bayes
from bayes.core.numbering import members
from bayes.core.simulation import of_people
from bayes.models.base import Model
from experiments import datasets

SHARED: dict[str, Any] = {"lapse": "infer", "guess": "infer"}
QUICK: dict[str, Any] = {"draws": 300}
SHORT: dict[str, Any] = {"chains": 2, "draws": 400}


def bayesian(**arguments: Any) -> Callable[[datasets.Dataset], Model]:
    return lambda data: bayes.GeneralizationModel(
        data.space, data.items, sigma="infer", **SHARED, **data.responses, **arguments
    )


def nearest_example(data: datasets.Dataset) -> Model:
    return bayes.SimilarityModel(data.taxonomy, data.items, sensitivity="infer", **SHARED)


def rule_learner(data: datasets.Dataset) -> Model:
    return bayes.LearningModel(data.space, prior="literals", noise="infer", decay="infer", lapse="infer")


class Row(NamedTuple):
    """With ``alike``, the people's answers are simulated from one set of parameters."""

    label: str
    dataset: str
    people: int
    within: bool = False
    studies: int = 200
    model: Callable[[datasets.Dataset], Model] = bayesian()
    sampler: dict[str, Any] = QUICK
    alike: bool = False


LEWIS = "lewis-frank-2018"
SAMPLES = [(LEWIS, 12), (LEWIS, 40), (LEWIS, 200), ("grant-2019", 40), ("han-2023-mammals", 40)]
ROWS = [
    *(Row(name, name, people, within) for name, people in SAMPLES for within in (False, True)),
    Row("simulated people who are alike", LEWIS, 40, studies=100, alike=True),
    Row("noise inferred too", LEWIS, 12, studies=100, model=bayesian(noise="infer")),
    Row("noise inferred too", LEWIS, 40, studies=100, model=bayesian(noise="infer")),
    Row('decision="sample"', LEWIS, 40, studies=100, model=bayesian(decision="sample")),
    Row("nearest example", LEWIS, 40, studies=100, model=nearest_example),
    Row("lapse ~ (1 | participant)", LEWIS, 40, False, 50, bayesian(effects={"lapse": "(1 | participant)"}), SHORT),
    Row("classes=3", LEWIS, 40, False, 40, bayesian(classes=3), SHORT),
    Row("learning from feedback", "lewandowsky-2011", 20, studies=100, model=rule_learner),
]


def placebo_study(trials: bayes.Trials, people: int, within: bool, rng: np.random.Generator) -> bayes.Trials:
    """So many of these people, drawn with replacement, with the column ``lot``."""
    everyone = members(trials.person[trials.row_trial])
    study = of_people(trials, [everyone[person] for person in rng.integers(len(everyone), size=people)])
    lot = rng.integers(2, size=len(study)) if within else study.person % 2
    return bayes.Trials(
        study.answers.assign(lot=np.array(["a", "b"])[lot[study.row_trial]]), study.row_trial, study.ratings
    )


def measured(row: Row, n_studies: int, seed: int) -> dict[str, Any]:
    """Shares of 95% intervals that miss, and the intervals' widths."""
    data = datasets.load(row.dataset)
    model, rng = row.model(data), np.random.default_rng([seed, ROWS.index(row)])
    name = next(iter(model.spec.free))
    # Where people differ by a class or a bar, the parameters mean something else in every sample's own people.
    pooled = not (model.spec.by_class or model.effects)
    truth = model.fit(data.trials, **QUICK).summary()["median"].to_dict() if pooled else {}
    analysis, tables, factors = model.replace(effects=model.effects | {name: "lot"}), [], []
    for number in range(n_studies):
        study = placebo_study(data.trials, row.people, row.within, rng)
        study = model.simulate(study, number, values=truth) if row.alike else study
        fit = analysis.fit(study, seed=number, progress=False, **row.sampler)
        tables.append(_on_link_scales(fit, truth, f"{name}_lot"))
        factors.append(fit.bayes_factor(f"{name}_lot"))
    table = pd.concat(tables).groupby(level=0, sort=False)
    spread = 2 * stats.norm.ppf(0.975) * table["median"].std()
    found = {"misses": table["misses"].mean(), "width / spread": table["width"].mean() / spread}
    found |= {"own misses": table["own misses"].mean(), "width / own": table["widening"].mean()}
    found |= {"own width / spread": table["own width"].mean() / spread}
    heading = {
        "row": row.label,
        "people": row.people,
        "lot": "within" if row.within else "between",
        "studies": n_studies,
    }
    return heading | {"Bayes factors over 10": np.mean(np.greater(factors, 10)), "table": pd.DataFrame(found)}


def _on_link_scales(fit: bayes.Fit, truth: dict[str, float], effect: str) -> pd.DataFrame:
    rows = {}
    for name, value in ({effect: 0.0} | truth).items():
        link = fit.model.spec.parameters[name].link if name != effect else np.asarray
        robust, own = (
            link(x[name].quantile([0.025, 0.5, 0.975]).to_numpy()) for x in (fit.posterior, fit.model_posterior)
        )
        rows["effect" if name == effect else name] = {
            "median": robust[1],
            "misses": not robust[0] < link(np.array(value)) < robust[2],
            "own misses": not own[0] < link(np.array(value)) < own[2],
            "width": np.ptp(robust),
            "own width": np.ptp(own),
            "widening": np.ptp(robust) / np.ptp(own),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--rows", type=int, nargs="+", default=range(len(ROWS)), help="which rows, from 0 (default: all)"
    )
    parser.add_argument("--studies", type=int, help="studies per row (default: 200, and fewer for the slow rows)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # Every study counts, whatever its fit warns of.
    for row in (ROWS[number] for number in args.rows):
        result = measured(row, args.studies or row.studies, args.seed)
        table = result.pop("table")
        print(
            ", ".join(f"{name}: {value}" for name, value in result.items()),
            table.round(3).to_string(),
            "",
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
