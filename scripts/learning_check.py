"""The figures of the manual's pages on learning from feedback: ``python scripts/learning_check.py [PART ...]``.

boolean    Piantadosi's concepts, fitted on list 1 and scored on list 2
types      both learners on Lewandowsky's people, each of whom is scored as someone new
people     the same, with two parameters that differ from person to person
recovery   whether that design finds the parameters, and tells the two learners apart
"""

import sys
import warnings
from typing import Any

import numpy as np

import bayes
from experiments import datasets

COLUMNS = ["verdict", "per_trial", "per_trial_joint", "joint_diff", "joint_dse", "joint_mcse", "n_refitted"]
PERSONAL = {"Bayes": ("noise", "lapse"), "ALCOVE": ("rate", "lapse")}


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


def types(differ: bool = False) -> None:
    study, fits = datasets.load("lewandowsky-2011"), {}
    for name, model in learners(study).items():
        effects = dict.fromkeys(PERSONAL[name] if differ else (), "(1 | participant)")
        fits[name] = fit = model.replace(effects=effects).fit(study.trials)
        errors = 1 - fit.learning_curves()[["people", "model"]].mean("step").to_dataframe()
        print(name, fit.summary().round(3).to_string(), errors.round(3), *fit.problems(), sep="\n")
    print(bayes.compare(fits)[COLUMNS].round(4).to_string())


def recovery() -> None:
    study = datasets.load("lewandowsky-2011")
    print(bayes.recover(learners(study), study.trials, n_sets=20, participants=12, sampler={"draws": 300}))


PARTS: dict[str, Any] = {"boolean": boolean, "types": types, "people": lambda: types(True), "recovery": recovery}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
