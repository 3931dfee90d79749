"""The figures of the manual's pages on learning from feedback: ``python scripts/learning_check.py [PART ...]``.

boolean    Piantadosi's concepts, fitted on list 1 and scored on list 2
types      both learners on Lewandowsky's people, in four folds
people     the Bayesian learner on those people, with and without two parameters that differ between them
recovery   whether that design finds the parameters, and tells the two learners apart
"""

import sys
import warnings
from typing import Any

import numpy as np

import bayes
from experiments import datasets

COLUMNS = ["verdict", "per_trial", "per_trial_joint", "joint_diff", "joint_dse", "n_unreliable"]


def learners(study: datasets.Dataset) -> dict[str, Any]:
    return {
        "Bayes": bayes.LearningModel(study.space, noise="infer", decay="infer", lapse="infer"),
        "ALCOVE": bayes.AlcoveModel(study.objects, lapse="infer"),
    }


def boolean() -> None:
    study = datasets.load("piantadosi-2016")
    first = (study.trials.table["list"] == 1).to_numpy()
    second = study.trials.select(~first)
    rows = second.to_frame()
    for name, model in learners(study).items():
        medians = model.fit(study.trials.select(first)).summary()["median"].to_dict()
        r = np.corrcoef(model.compile(second).p_yes(**medians), rows["response"] / rows["n_answers"])[0, 1]
        nats = model.replace(**medians).log_likelihood(second).sum().item() / second.n_answers
        print(f"{name}: R² {r**2:.4f}, {nats:.4f} nats per answer, with {medians}")


def types() -> None:
    study = datasets.load("lewandowsky-2011")
    fits = {name: model.fit(study.trials) for name, model in learners(study).items()}
    for name, fit in fits.items():
        errors = 1 - fit.learning_curves()[["people", "model"]].mean("step").to_dataframe()
        print(name, fit.summary().round(3).to_string(), errors.round(3), *fit.problems(), sep="\n")
    print(bayes.compare(fits, method="kfold").filter(COLUMNS).round(4).to_string())


def people() -> None:
    study = datasets.load("lewandowsky-2011")
    alike = learners(study)["Bayes"]
    differ = alike.replace(effects=dict.fromkeys(["noise", "lapse"], "(1 | participant)"))
    print(bayes.compare({"alike": alike, "differ": differ}, study.trials, refits=0)[COLUMNS].round(4).to_string())


def recovery() -> None:
    study, spreads = datasets.load("lewandowsky-2011"), {"noise": 1.5, "lapse": 1.25}  # As `people` finds them.
    quick = {"method": "importance", "draws": 300}
    found = bayes.recover(learners(study), study.trials, n_sets=15, participants=12, people=spreads, sampler=quick)
    print(found.summary.round(2).to_string(), found.confusion, *found.findings, sep="\n")


PARTS: dict[str, Any] = {"boolean": boolean, "types": types, "people": people, "recovery": recovery}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
