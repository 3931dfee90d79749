"""The tables that list models' fixed values and priors."""

from collections.abc import Mapping

import pandas as pd

from bayes.models.base import Model
from experiments.report import Report


def describe_model(report: Report, model: Model) -> None:
    """Add the table of one model's parameters."""
    lines = model.spec.described().rename_axis("parameter")
    table = pd.DataFrame({"is": lines.str[0].map({"=": "fixed at", "~": "inferred from"}), "setting": lines.str[2:]})
    terms = {name: one.meaning for name, one in model.spec.parameters.items()}
    terms |= {"inferred from": "estimated from the data, starting from this prior: what was believed before them"}
    report.table("model", table, f"The {model.spec.learner.name} model {model.spec.learner}", terms=terms)


def list_models(report: Report, models: Mapping[str, Model]) -> None:
    """Add a section with one row per model."""
    rows = {
        name: {
            "kind": model.spec.learner.name,
            **model.spec.learner.options,
            **model.spec.described().str.lstrip("=~ "),
        }
        for name, model in models.items()
    }
    report.section("Models")
    report.table(
        "models",
        pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all").fillna("").rename_axis("model"),
        "Fixed values and priors",
    )
