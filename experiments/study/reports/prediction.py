"""The report of a prediction from labels."""

from typing import TYPE_CHECKING

import xarray as xr

import bayes
from bayes.inference.levels import from_unit
from bayes.models.base import Model
from experiments.report import Report
from experiments.study.reports.models import describe_model

if TYPE_CHECKING:
    pass


def report_prediction(p_yes: xr.DataArray, hypotheses: xr.DataArray | None, model: Model) -> Report:
    """The likeliest concepts, and P(yes) for each query."""
    queries = p_yes.to_dataframe().reset_index()
    queries = queries[["query", "p_yes", *queries.columns.intersection(["lower", "upper", "rating"])]]
    report = Report(
        "Prediction", f"P(yes) is above one half for {int((p_yes > 0.5).sum()):,} of {len(p_yes):,} queries."
    )
    report.summary["queries"] = queries.to_dict("records")
    caption = "P(yes) for each query"
    if "rating" in queries:
        family = model.spec.family
        queries = queries.drop(columns="rating").set_index("query").apply(from_unit, family=family)
        queries = queries.rename(columns={"p_yes": "rating"}).reset_index()
        caption = f"The mean rating of each query, from {family.low:g} to {family.high:g}"
        report.answer = f"The mean ratings run from {queries['rating'].min():.3g} to {queries['rating'].max():.3g}."
    report.table("queries", queries, caption + ", with its 95% interval" * ("lower" in queries), show=True)
    if "intervals" in p_yes.attrs:
        report.text(p_yes.attrs["intervals"])
    if hypotheses is not None and isinstance(model, bayes.GeneralizationModel):
        best, top = hypotheses[0], hypotheses[:20].to_dataframe().query("posterior > 0").reset_index()
        report.answer = f"The likeliest concept is {best['name'].item()!r}, with probability {best.item():.3f}."
        report.summary["concept"] = top.iloc[0].to_dict()
        report.figure("hypotheses", bayes.plots.hypotheses(hypotheses, model.space), "The posterior over hypotheses")
        report.table("hypotheses", top, "The likeliest hypotheses")
    describe_model(report, model)
    return report
