"""Score every method on the same answers. Whatever is tuned is tuned on the other folds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import stats
from tqdm.auto import tqdm

import perception.requirements

# isort: split
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from bayes import GeneralizationModel, Taxonomy, Trials
from bayes.core.bound import BoundModel
from bayes.inference.samplers.settings import Settings
from bayes.messages import listed, warn
from bayes.tables import TRUTH, as_text
from bayes.workflow.folds import fitted_without
from experiments.photos.benchmark import baselines, measures
from experiments.photos.benchmark.questions import Questions, assign_folds, held_out
from experiments.photos.learned import learned_model
from perception.classifier.confusion import accuracy, top5_accuracy

PEOPLE, SAMPLED_NODE = "people's answers", "the sampled node"
FITTED = ("sigma", "noise", "strength", "exemplar", "lapse", "guess")
BASELINES = ("NN", "PM", "HC", "HB", "NV")
# Those that see more than the photos: true labels, the true concept, or other people's answers to the same question.
ORACLES = ("NP", "IC", "Others")
METHODS = {
    "VG-joined-fitted": "VG-joined with fitted parameters and weights",
    "VG-joined": "the model on the taxonomy and the photos' clusters",
    "VG-learned-fitted": "VG-learned with fitted parameters and weights",
    "VG-learned": "the model on the photos' clusters",
    "VG-full+NN": "logistic blend of VG-full and NN",
    "VG-fitted": "VG-full with six fitted parameters",
    "VG-full": "the model on all class probabilities",
    "VG": "the model on the top class's confusion",
    "Baselines": "logistic blend of all baselines",
    "NN": "nearest neighbour on deep features",
    "PM": "prototype model",
    "HC": "histogram of classifier outputs",
    "HB": "hedging the bets",
    "NV": "nearest neighbour on GIST",
    "NP": "the model on true labels (oracle)",
    "IC": "the sampled node itself (oracle)",
    "Others": "other people's mean answer",
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate_concepts` returns.

    Attributes
    ----------
    ground_truth
        ``"people's answers"`` or ``"the sampled node"``.
    hold_out
        What the folds keep together.
    answers
        One row per answer: the trials' columns, then ``yeses`` and ``n_answers`` (the ground truth) and ``fold``.
    scores
        One row per answer and one column per method. Higher means more likely in the concept.
    descriptions
        What each method is.
    tuned
        One row per fold: what was tuned on the other folds.
    agreement
        ``precision``, ``recall`` and ``f1`` of one person against the others, or None.
    accuracy
        The classifier's ``accuracy`` and ``top5_accuracy`` on the photos, as means over classes, or None.
    """

    ground_truth: str
    hold_out: str
    answers: pd.DataFrame
    scores: pd.DataFrame
    descriptions: dict[str, str]
    tuned: pd.DataFrame
    agreement: dict[str, float] | None
    accuracy: dict[str, float] | None = None

    def summary(self) -> pd.DataFrame:
        """By method: average precision, and F1 where precision equals recall."""
        table = pd.DataFrame({"description": self.descriptions})
        for name, measure in (("ap", measures.average_precision), ("f1", measures.break_even_f1)):
            table[name] = [measure(self.scores[method].to_numpy(), *self._truth) for method in table.index]
        return table.assign(ground_truth=self.ground_truth).rename_axis("method")

    def per_fold(self) -> pd.DataFrame:
        """Each method's average precision within each fold that has a yes."""
        rows = {}
        for fold, part in self.answers.groupby("fold"):
            if part["yeses"].any():
                truth = part["yeses"].to_numpy(), part["n_answers"].to_numpy()
                scores = self.scores.loc[part.index]
                rows[fold] = {"first_examples": part["examples"].iloc[0]} | {
                    method: measures.average_precision(scores[method].to_numpy(), *truth) for method in scores
                }
        return pd.DataFrame.from_dict(rows, orient="index").assign(ground_truth=self.ground_truth).rename_axis("fold")

    def curves(self) -> pd.DataFrame:
        """One row for each method and threshold: ``precision`` and ``recall``."""
        curves = {
            name: measures.precision_recall(scores.to_numpy(), *self._truth) for name, scores in self.scores.items()
        }
        return pd.concat(curves, names=["method", None]).reset_index("method").assign(ground_truth=self.ground_truth)

    def per_level(self) -> pd.DataFrame:
        """The share of yeses by example and query level, with scores binarised where precision equals recall."""
        levels = ["example_level", "query_level"]
        if lacking := [column for column in levels if column not in self.answers]:
            raise ValueError(f"Results per level need the column {listed(lacking)} in the trials.")
        yeses, answers = self._truth
        said = {"truth": yeses}
        for method, scores in self.scores.items():
            binary = scores.to_numpy() if method == "IC" else measures.break_even(scores.to_numpy(), yeses, answers)
            said[str(method)] = answers * binary
        cells = pd.DataFrame(said | {"n_answers": answers}).groupby([self.answers[name] for name in levels]).sum()
        return cells[list(said)].div(cells["n_answers"], axis=0).assign(ground_truth=self.ground_truth).reset_index()

    def regressions(self) -> pd.DataFrame:
        """By method: the least-squares line of the ground truth's `per_level` shares on the method's, and their r."""
        levels = self.per_level()
        varying = [name for name in self.scores if min(levels[name].std(), levels["truth"].std()) > 1e-9]
        lines = [stats.linregress(levels[name], levels["truth"])[:3] for name in varying]
        table = pd.DataFrame(lines, pd.Index(varying, name="method"), ["slope", "intercept", "r"])
        return table.assign(ground_truth=self.ground_truth)

    def __repr__(self) -> str:
        table = self.summary().drop(columns="ground_truth").round(3).to_string()
        return f"Evaluation against {self.ground_truth}, held out by {self.hold_out}\n{table}"

    @property
    def _truth(self) -> tuple[np.ndarray, np.ndarray]:
        return self.answers["yeses"].to_numpy(float), self.answers["n_answers"].to_numpy(float)


def evaluate_concepts(
    trials: Trials,
    taxonomy: Taxonomy | None,
    classifier: perception.Classifier | None,
    features: xr.DataArray,
    *,
    gist: xr.DataArray | None = None,
    labels: Mapping[str, str] | None = None,
    sigma: float = 200.0,
    hold_out: str | None = None,
    fit: bool = False,
    learned: bool = False,
    seed: int = 0,
) -> Evaluation:
    """Compare the model with the baselines of Jia et al. (2013) and nearest neighbour on deep features.

    Parameters
    ----------
    trials
        On photos. The ground truth is their responses where they have any, and otherwise their column
        ``in_concept``, which says whether the query lies under the node that was sampled.
    taxonomy, classifier
        With the same leaves. Where the classifier has no confusion matrix, VG spreads its errors evenly. With
        ``learned``, both may be None, which leaves the methods that need no classes.
    features, gist
        The photos' features from the classifier's encoder, and from ``"gist"`` for NV.
    labels
        Each photo's true label by its id, for NP.
    sigma
        For VG, VG-full and NP. It is counted in leaves, and the paper chose 200 for a taxonomy of 1,000.
    hold_out
        What the five folds keep together: ``"participant"`` (the default where there are several), ``"trial"``,
        ``"examples"`` (trials that are linked by a common example), or another column.
    fit
        Add each model with six parameters, and any weights, fitted to the other folds' answers.
    learned
        Add the model on clusters of the photos, alone and joined to the taxonomy.
    seed
        Fixes the folds and the fits.
    """
    if (taxonomy is None) != (classifier is None) or (classifier is None and not learned):
        raise ValueError("Give a taxonomy and a classifier, or neither with learned=True.")
    frame = trials.to_frame()
    people = "response" in frame
    if fit and not people:
        raise ValueError("Fitting needs people's answers, and these trials have no responses.")
    answers = frame["n_answers"].to_numpy(float) if "n_answers" in frame else np.ones(len(frame))
    yeses = frame["response"].to_numpy(float) if people else _in_concept(frame) * answers
    if not 0 < yeses.sum() < answers.sum():
        raise ValueError("Precision and recall need both yes and no among the answers, and these have only one.")
    items, percepts, top_class = features["item"].values, None, False
    models: dict[str, GeneralizationModel] = {}
    untuned: dict[str, tuple[Callable[[np.ndarray, np.ndarray], ArrayLike], np.ndarray]] = {
        "NN": (baselines.nearest_neighbour, features.transpose("item", ...).values)
    }
    if taxonomy is not None and classifier is not None:
        percepts = classifier.percepts(features)
        models["VG-full"] = model = GeneralizationModel(taxonomy, percepts, sigma=sigma)
        percepts, top_class = percepts.sel(leaf=taxonomy.leaves), classifier.confusion is None
        paper = _even_confusion(percepts) if top_class else classifier.percepts(features, "confusion")
        untuned |= {
            "VG": (model.replace(items=paper).predict, items),
            "PM": (baselines.prototype, percepts.values),
            "HC": (baselines.histogram, percepts.values),
            "HB": (partial(baselines.hedging, taxonomy.membership), percepts.values),
        }
        if labels is not None:
            if unlabelled := [item for item in items if item not in labels]:
                raise ValueError(f"There is no label for the photo {listed(unlabelled, 3)}. Label all photos, or none.")
            untuned["NP"] = (model.replace(items=None).predict, np.array([labels[item] for item in items], object))
        if learned:
            models["VG-joined"] = learned_model(features, taxonomy, percepts)
    if learned:
        models["VG-learned"] = learned_model(features)
    if gist is not None:
        untuned["NV"] = (baselines.naive_vision, gist.sel(item=items).transpose("item", ...).values)
    untuned |= {name: (model.predict, items) for name, model in models.items()}

    questions = Questions.read(trials, items, taxonomy)
    several = "participant" in frame and frame["participant"].nunique() > 1
    hold_out = hold_out or ("participant" if several else "trial")
    folds = _Folds(questions, assign_folds(trials, questions, hold_out, seed), yeses, answers)
    by_question = {
        name: questions.score(*method) for name, method in tqdm(untuned.items(), "methods", disable=None, leave=False)
    }

    def hedged(train: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        best = int(np.argmax([measures.average_precision(one, *folds.truth(train)) for one in by_question["HB"].T]))
        return by_question["HB"][:, best], {"hb_threshold": baselines.HEDGING_THRESHOLDS[best]}

    def blended(methods: Sequence[str], train: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        columns = [hedged(train)[0] if name == "HB" else by_question[name] for name in methods if name in by_question]
        return _blend(np.column_stack(columns), *folds.truth(train)), {}

    def fitted(name: str, model: GeneralizationModel) -> np.ndarray:
        inferred = [*FITTED, *(parameter for parameter in model.spec.fixed if parameter.startswith("weight_"))]
        free = BoundModel(model.replace(**dict.fromkeys(inferred, "infer")), trials)
        prefix = "" if name == "VG-fitted" else f"{name}: "

        def without_a_fold(train: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
            draws = fitted_without(free, ~train[trials.first_row], Settings(seed, method="importance"))
            for problem in draws.problems():
                warn(f"{name}: {problem}")
            means = {parameter: float(draws.posterior[parameter].mean()) for parameter in inferred}
            return questions.score(model.replace(**means).predict, items), {prefix + k: x for k, x in means.items()}

        return folds.cross_fit(without_a_fold)

    def others(train: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        said_yes, asked = folds.truth(train)
        return (said_yes + said_yes.sum() / asked.sum()) / (asked + 1), {}

    scores = {name: values[questions.of_answer] for name, values in by_question.items()}
    if "HB" in scores:
        scores["HB"] = folds.cross_fit(hedged)
    if "in_concept" in frame:
        scores["IC"] = _in_concept(frame)
    agreement = None
    if people:
        if "VG-full" in scores:
            scores["VG-full+NN"] = folds.cross_fit(partial(blended, ("VG-full", "NN")))
        scores["Baselines"] = folds.cross_fit(partial(blended, BASELINES))
        person = pd.factorize(frame["participant"])[0] if "participant" in frame else None
        agreement = measures.one_against_others(questions.of_answer, person, yeses, answers)
        if hold_out == "participant" and all(folds.truth(~test)[1].all() for test in held_out(folds.of_answer)):
            scores["Others"] = folds.cross_fit(others)
    if fit:
        to_fit = {f"{name.removesuffix('-full')}-fitted": model for name, model in models.items()}
        scores |= {name: fitted(name, model) for name, model in tqdm(to_fit.items(), "fits", disable=None, leave=False)}
    descriptions = METHODS | ({"VG": "the model on the top class, errors spread evenly"} if top_class else {})
    return Evaluation(
        ground_truth=PEOPLE if people else SAMPLED_NODE,
        hold_out=hold_out,
        answers=frame.assign(yeses=yeses, n_answers=answers, fold=folds.of_answer),
        scores=pd.DataFrame({name: scores[name] for name in METHODS if name in scores}),
        descriptions={name: text for name, text in descriptions.items() if name in scores},
        tuned=pd.DataFrame(folds.tuned).rename_axis("fold"),
        agreement=agreement,
        accuracy=_accuracy(percepts, labels) if percepts is not None and labels else None,
    )


class _Folds:
    """Cross-fitting: each answer is scored by what was tuned without its fold."""

    def __init__(self, questions: Questions, of_answer: np.ndarray, yeses: np.ndarray, answers: np.ndarray) -> None:
        self.questions, self.of_answer, self.yeses, self.answers = questions, of_answer, yeses, answers
        self.tuned: list[dict[str, float]] = [{} for _ in held_out(of_answer)]
        if not all(0 < yeses[~test].sum() < answers[~test].sum() for test in held_out(of_answer)):
            raise ValueError("Without one of the folds, all answers are the same. Give more trials.")

    def truth(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The yeses and the answers to each question, among these rows."""
        return self.questions.total(self.yeses * rows), self.questions.total(self.answers * rows)

    def cross_fit(self, tune: Callable[[np.ndarray], tuple[np.ndarray, dict[str, float]]]) -> np.ndarray:
        """`tune` maps the training rows to one score per question, and to the settings that it chose."""
        scores = np.empty(len(self.of_answer))
        for test, tuned in zip(held_out(self.of_answer), self.tuned, strict=True):
            by_question, settings = tune(~test)
            scores[test] = by_question[self.questions.of_answer[test]]
            tuned |= settings
        return scores


def _accuracy(percepts: xr.DataArray, labels: Mapping[str, str]) -> dict[str, float] | None:
    truth = percepts.get_index("leaf").get_indexer([labels[item] for item in percepts["item"].values])
    if (truth < 0).any():
        return None
    chances = percepts.to_numpy()
    return {"accuracy": accuracy(truth, chances.argmax(axis=1)), "top5_accuracy": top5_accuracy(truth, chances)}


def _even_confusion(percepts: xr.DataArray) -> xr.DataArray:
    """Stand in for a confusion matrix: the top class gets its mean probability, and all leaves share the rest."""
    trust = float(percepts.max("leaf").mean())
    columns = np.full_like(percepts.values, (1 - trust) / percepts.sizes["leaf"])
    columns[np.arange(len(columns)), percepts.values.argmax(axis=1)] += trust
    return percepts.copy(data=columns)


def _blend(columns: np.ndarray, yeses: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """P(yes) for each question from a logistic regression with one weight per column."""
    inputs = StandardScaler().fit(columns, sample_weight=answers).transform(columns)
    regression = LogisticRegression(max_iter=1000).fit(
        np.vstack([inputs, inputs]), np.repeat([1, 0], len(inputs)), sample_weight=np.r_[yeses, answers - yeses]
    )
    return regression.predict_proba(inputs)[:, 1]


def _in_concept(frame: pd.DataFrame) -> np.ndarray:
    if "in_concept" not in frame:
        raise ValueError("The trials have no ground truth. Give the column response, or else in_concept.")
    values = frame["in_concept"].map(lambda cell: TRUTH.get(as_text(cell).lower()))
    if values.isna().any():
        raise ValueError(f"in_concept is {frame['in_concept'][values.isna()].iloc[0]!r} in one row. Write 0 or 1.")
    return values.to_numpy(float)
