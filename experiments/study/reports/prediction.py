"""The report of a prediction from labels."""

import pandas as pd
import xarray as xr

import bayes
from bayes.inference.levels import from_unit
from bayes.models.base import Model
from experiments.report import Report
from experiments.study.reports.models import describe_model

IN_THE_ANSWER = 5  # queries

TERMS = {
    "p_yes": "P(yes), the chance that someone says that the word covers this query",
    "rating": "the mean rating that the model expects",
    "lower": "the lower end of the 95% interval",
    "upper": "its upper end",
    "hypothesis": "a concept that the word might mean, by its id",
    "n_leaves": "how many of the most specific kinds of thing it covers",
    "posterior": "the probability that the word means this concept, given the examples",
}


def report_prediction(p_yes: xr.DataArray, hypotheses: xr.DataArray | None, model: Model) -> Report:
    """P(yes) for each query, and the likeliest concepts."""
    queries = p_yes.to_dataframe().reset_index()
    queries = queries[["query", "p_yes", *queries.columns.intersection(["lower", "upper", "rating"])]]
    summary, family = {"queries": queries.to_dict("records")}, model.spec.family
    measure, terms = "P(yes)", TERMS
    if "rating" in queries:
        queries = queries.drop(columns="rating").set_index("query").apply(from_unit, family=family)
        queries = queries.rename(columns={"p_yes": "rating"}).reset_index()
        measure = f"The mean rating, on the scale from {family.low:g} to {family.high:g},"
    elif family.name == "choice":
        measure, terms = "The chance of being chosen", TERMS | {"p_yes": "the chance that someone chooses this query"}
    report = Report("Prediction", _answer(queries, measure))
    report.summary |= summary
    report.table("queries", queries, f"{measure} for each query", show=True, terms=terms)
    if "intervals" in p_yes.attrs:
        report.text(p_yes.attrs["intervals"])
        if model.spec.by_class or any("|" in formula for formula in model.effects.values()):
            report.text("Each interval is for one person. For someone new, it includes how much people differ.")
    if hypotheses is not None and isinstance(model, bayes.GeneralizationModel):
        best, top = hypotheses[0], hypotheses[:20].to_dataframe().query("posterior > 0").reset_index()
        concept = f"The likeliest concept is {best['name'].item()!r}, with probability {best.item():.3f}."
        report.answer = f"{concept} {report.answer}"
        report.summary["concept"] = top.iloc[0].to_dict()
        report.section("What the word might mean")
        caption = "How likely each concept is, given the examples"
        report.figure("hypotheses", bayes.plots.hypotheses(hypotheses, model.space), caption)
        report.table("hypotheses", top, "The likeliest concepts", terms=terms)
    report.section("The model")
    describe_model(report, model)
    return report


def _answer(queries: pd.DataFrame, measure: str) -> str:
    """Each query's value with any interval, or for many queries an overview."""
    values = queries.iloc[:, 1]
    if len(queries) <= IN_THE_ANSWER:
        parts = [
            f"{row[1]:.3g}"
            + (f" (95% interval {row.lower:.3g} to {row.upper:.3g})" if "lower" in queries else "")
            + f" for {row.query}"
            for row in queries.itertuples(index=False)
        ]
        return f"{measure} is {'; '.join(parts)}."
    if measure == "P(yes)":
        return f"P(yes) is above one half for {int((values > 0.5).sum()):,} of {len(values):,} queries."
    return f"{measure} runs from {values.min():.3g} to {values.max():.3g} over {len(values):,} queries."
