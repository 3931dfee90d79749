"""The held-out scores of the manual's gallery: ``python scripts/gallery.py [STUDY ...]``.

Within each fold, a family's form is chosen by the Laplace approximation of its marginal likelihood, on the training
trials alone.
"""

import itertools
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import bayes
from bayes.core.arrays import double_precision
from bayes.core.bound import BoundModel
from bayes.inference.batches import on_device
from bayes.inference.levels import Levels
from bayes.inference.samplers.modes import find_modes
from bayes.inference.samplers.settings import Settings
from bayes.models.similarity.model import RULES
from bayes.workflow.folds import assign_folds, fitted_without
from experiments import datasets

Forms = dict[str, Any]
Contest = tuple[str, bayes.Trials, int, dict[str, Forms]]  # A title, the trials, the folds' number, and each family.

ANSWERING: dict[str, Any] = dict.fromkeys(("lapse", "guess", "exponent"), "infer")


def similarity_models(sources: Forms, responses: Any) -> dict[str, Forms]:
    """Every similarity rule on every source of distances, with the same response parameters as the Bayesian model."""
    families = {}
    for rule, own in RULES.items():
        free: Any = {"rule": rule} | dict.fromkeys(["sensitivity", *(one.name for one in own)], "infer") | ANSWERING
        families[rule] = {name: bayes.SimilarityModel(**x, **free, **responses) for name, x in sources.items()}
    return families


def numbers() -> Iterator[Contest]:
    study = datasets.load("tenenbaum-1999")
    free: dict[str, Any] = ANSWERING | {"sigma": "infer", "strength": "infer"}
    priors = None, "kind", "kind * log_size"

    def forms(space: bayes.HypothesisSpace, *priors: str | None) -> Forms:
        return {f"prior={x}": bayes.GeneralizationModel(space, prior=x, **free, **study.responses) for x in priors}

    extended = bayes.HypothesisSpace.numbers(100, rules="extended")
    families = {"Bayes": forms(study.space, *priors)}
    families["Bayes, extended rules"] = forms(extended, *priors, "kind * log_size + operations")
    magnitude = pd.DataFrame({"magnitude": np.arange(1, 101) / 100}, study.space.leaves)
    ruled = study.space.membership[(study.space.features["kind"] == "rule").to_numpy()].toarray().T
    sources = {"magnitude": {"similar": magnitude}}
    sources |= {
        f"rules, magnitude × {x}": {"similar": (x * magnitude).join(pd.DataFrame(ruled, magnitude.index))}
        for x in (1, 10)
    }
    yield "number game", study.trials, 8, families | similarity_models(sources, study.responses)


def line() -> Iterator[Contest]:
    study = datasets.load("navarro-2012")
    rows = study.trials.to_frame().groupby(["trial", "examples", "query"], as_index=False)["response"].mean()
    means: dict[str, Any] = {"family": "mean", "scale": (0, 1)}
    base = bayes.GeneralizationModel(study.space, sigma="infer", **ANSWERING, **means)
    forms = {"strong": base, "weak": base.replace(weak="infer"), "strength": base.replace(strength="infer")}
    points = {label: [float(label)] for label in {*rows["query"], *rows["examples"].str.split("|").explode()}}
    families = {"Bayes": forms, "strong sampling": {"strong": base}} | similarity_models(
        {"line": {"similar": points}}, means
    )
    yield "line", bayes.read_trials(rows, ratings=True), 9, families


def induction(
    name: str, parts: dict[str, str], most: int, top: int = 1, sum_exponent: Any = "infer"
) -> Iterator[Contest]:
    study = datasets.load(name)
    means: dict[str, Any] = {"family": "mean", "scale": (0, top)}
    branches = study.space.features["distinctiveness"].clip(lower=0.01)
    tree = study.space.with_features(np.log(branches).to_frame("log_branch"))
    forms = {
        f"unions of {k}, prior={prior}": bayes.GeneralizationModel(
            tree.unions(k) if k > 1 else tree, prior=prior, sigma=None, strength="infer", **ANSWERING, **means
        )
        for k, prior in [(1, "log_branch"), *itertools.product(range(2, most + 1), ("parts", "parts + log_branch"))]
    }
    table = {"similar": study.similarities, "taxonomy": study.taxonomy}
    families = {"Bayes": forms} | similarity_models({x: table | {"distance": x} for x in ("linear", "log")}, means)
    families["sum"] = {form: model.replace(exponent=sum_exponent) for form, model in families["sum"].items()}
    for part, condition in parts.items():
        rows = (
            study.trials.to_frame().query(condition).groupby(["examples", "query"], as_index=False)["response"].mean()
        )
        yield f"{name}, {part}", bayes.read_trials(rows.assign(trial=rows.index), ratings=True), 5, families


def evidence(bound: BoundModel, counted: np.ndarray) -> float:
    """The Laplace approximation of the log marginal likelihood of the ``counted`` trials."""
    with double_precision():
        best = find_modes(on_device(bound.posterior_of(counted)), np.random.default_rng(0))[0]
    return best.log_mass + len(best.centre) * np.log(2 * np.pi) / 2


def held_out(forms: Forms, trials: bayes.Trials, fold: np.ndarray) -> dict[str, Any]:
    """Score a family of models by cross-validation, choosing its form anew within each fold."""
    levels = Levels(trials, None, stimuli=True)
    bounds = {name: BoundModel(model, trials) for name, model in forms.items()}
    predicted, chosen, troubled = np.empty(len(levels.n_answers)), [], 0
    for number in np.unique(fold):
        test = fold == number
        fitting = {name: evidence(x, ~test) if len(forms) > 1 else 0.0 for name, x in bounds.items()}
        chosen.append(best := max(fitting, key=fitting.__getitem__))
        fit = fitted_without(bounds[best], test, Settings(method="importance"))
        cells = levels.cell[test[trials.row_trial]]
        predicted[cells], troubled = fit.mean_p_yes(levels.mean).mean(axis=0)[cells], troubled + bool(fit.problems())
    both = pd.DataFrame({"model": predicted, "people": levels.mean @ fit.bound.responses})
    r, rho = (both.corr(method).iloc[0, 1] for method in ("pearson", "spearman"))
    rmse = ((both["model"] - both["people"]) ** 2).mean() ** 0.5
    scores = {name: round(float(x), 3) for name, x in (("r", r), ("rho", rho), ("rmse", rmse))}
    return scores | {"unconverged": troubled, "chosen": dict(Counter(chosen))}


SPECIFIC = {f"{n} premise": f"conclusion == 'specific' and premises == '{n}'" for n in ("one", "two")}
# The sum rule's own parameters absorb an exponent there, and with one its chains do not converge.
HAN = {"top": 100, "sum_exponent": 1}
STUDIES: dict[str, Callable[[], Iterator[Contest]]] = {
    "numbers": numbers,
    "line": line,
    "osherson": lambda: induction("osherson-1990", {x: f"conclusion == '{x}'" for x in ("specific", "general")}, 3),
    "mammals": lambda: induction("han-2023-mammals", SPECIFIC, 2, **HAN),
    "birds": lambda: induction("han-2023-birds", SPECIFIC, 2, **HAN),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for study in sys.argv[1:] or STUDIES:
        for title, trials, n_folds, families in STUDIES[study]():
            fold = assign_folds(trials, n_folds, "examples")
            for name, forms in families.items():
                print(title, name, held_out(forms, trials, fold), sep="; ", flush=True)
