"""The main job: Jia et al.'s model and a fitted one, set against group results from two studies of people."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import xarray as xr

import bayes
from experiments import datasets
from experiments.inputs import load_taxonomy
from experiments.jia.means import fit_means
from experiments.report import Report

__all__ = ["report_main_job"]

MODELS = {"paper": "Jia et al.'s sigma = 200 and no noise", "inferred": "sigma and noise inferred"}
NAMES = {"paper": "Jia et al.", "inferred": "inferred"}
TERMS = {
    "RMSE": "the root mean square error: the typical gap between the model's and people's share of yeses",
    "sigma": "the size of category that the learner expects a new word to name, counted in leaves",
    "leaves": "the narrowest categories of a taxonomy, such as breeds of dog",
    "noise": "the chance of taking an item for some other one",
    "lapse, guess": "the chance of answering at random, and of then saying yes",
    "exemplar": "the weight on generalizing from the one nearest example",
    "r_hat, ess": "how far the sampler's chains disagree (at most 1.01), and how many independent draws they are worth",
}
ANCHORS = {"included": True, "by chance": False}


def report_main_job(*, taxonomy: str | Path = "imagenet", n_trials: int = 1000, seed: int = 0) -> Report:
    """Fit Lewis and Frank's (2018) 32 counts and the 20 means of Jia et al. (2013), offline.

    Parameters
    ----------
    taxonomy : str or path
        Where Jia et al.'s trials are generated: ``"imagenet"``, ``"wordnet"``, a table of edges or a folder.
    n_trials : int
        How many trials the model's means are averaged over.
    seed : int

    Returns
    -------
    Report
        ``print`` shows it, and ``write(folder)`` saves it.
    """
    concepts = load_taxonomy(taxonomy)
    counts = datasets.lewis_frank_counts()
    paper = bayes.GeneralizationModel(counts.taxonomy, counts.items, sigma=200, noise=0, lapse="infer", guess="infer")
    models = {"paper": paper, "inferred": paper.replace(sigma="infer", noise="infer")}
    with ThreadPoolExecutor() as pool:  # One compiles while another computes.
        anchored = pool.map(lambda x: fit_means(concepts, n_trials=n_trials, anchor=x, seed=seed), ANCHORS.values())
        fits = {name: model.fit(counts.trials, seed=seed) for name, model in models.items()}
        means = xr.concat(list(anchored), pd.Index(list(ANCHORS), name="anchor"))
    # Counts do not say who answered, so no interval from them would hold.
    levels = {name: fit.per_level(by="order")[["people", "model", "n_answers"]] for name, fit in fits.items()}

    rmse = {name: float(_rmse(cells["model"] - cells["people"])) for name, cells in levels.items()}
    sigma = float(fits["inferred"].posterior["sigma"].median())
    jia = _rmse(means[["fitted", "held_out"]] - means["people"]).sel(anchor="included")
    better = min(rmse, key=rmse.__getitem__)
    report = Report(
        "How well does Bayesian generalization describe people?",
        f"The model with {MODELS[better]} describes Lewis & Frank's (2018) people better. With Jia et al.'s (2013) "
        f"sigma = 200 it misses their shares of yeses by {rmse['paper']:.3f} (RMSE), and with inferred sigma "
        f"({sigma:.1f} leaves) and noise by {rmse['inferred']:.3f}. On Jia et al.'s own 20 means, five fitted "
        f"parameters miss by {float(jia['fitted']):.3f}, and by {float(jia['held_out']):.3f} when the means for each "
        "kind of examples are predicted from the others.",
    )
    report.define(TERMS)
    _add_counts(report, counts, fits, levels)
    source = "the built-in ImageNet-1k (ILSVRC 2012) taxonomy" if taxonomy == "imagenet" else f"the taxonomy {taxonomy}"
    _add_means(report, means, f"{n_trials:,} trials generated on {source}")
    report.summary["jia"] |= {"taxonomy": str(taxonomy), "n_trials": n_trials}
    return report


def _rmse(errors: xr.DataArray | xr.Dataset) -> xr.DataArray | xr.Dataset:
    """Unweighted, over the cells of the design."""
    return (errors**2).mean([dim for dim in errors.dims if dim != "anchor"]) ** 0.5


def _without_intervals(cells: xr.Dataset) -> xr.Dataset:
    """For the figures, which then draw intervals of no length."""
    return cells.assign({name + end: cells[name] for name in ("people", "model") for end in ("_lower", "_upper")})


def _add_counts(
    report: Report, counts: datasets.Dataset, fits: dict[str, bayes.Fit], levels: dict[str, xr.Dataset]
) -> None:
    n_answers = counts.trials.n_answers
    scores = {
        name: {
            "rmse": float(_rmse(levels[name]["model"] - levels[name]["people"])),
            "nats_per_answer": float(fit.log_likelihood().sum("trial").mean()) / n_answers,
        }
        for name, fit in fits.items()
    }
    summaries = {name: fit.summary()[["median", "r_hat", "ess_bulk", "ess_tail"]] for name, fit in fits.items()}
    report.summary["lewis_frank"] = {
        name: scores[name] | {"parameters": summaries[name].to_dict("index")} for name in fits
    }

    report.section("Lewis & Frank: fixed and inferred sigma")
    report.text(
        f"People saw one or three examples of a new word and chose the photos that it applied to: {n_answers:,} "
        f"answers, counted in 32 cells. Both models infer lapse and guess. Source: {counts.citation}"
    )
    report.text(
        "Jia et al. chose sigma = 200 for a far larger taxonomy than the "
        f"{len(counts.taxonomy.leaves)} leaves of this study. Counts do not say who answered, so no intervals are "
        "given. For those, fit the single answers: blicket fit --dataset lewis-frank-2018"
    )
    side_by_side = pd.DataFrame(
        [
            {"model": NAMES[name], "sigma": 200.0, "noise": 0.0, **summaries[name]["median"].to_dict(), **scores[name]}
            for name in fits
        ]
    )
    caption = "Fixed values or posterior medians, the RMSE over the cells, and the mean log likelihood. All in sample."
    report.table(
        "lewis-frank-models",
        side_by_side,
        caption,
        True,
        {"nats_per_answer": "the mean log probability of an answer. Higher is better"},
    )
    for name, description in MODELS.items():
        caption = f"Bars are people, and diamonds the model with {description}."
        report.figure(f"lewis-frank-{name}", bayes.plots.per_level(_without_intervals(levels[name])), caption)
    report.figure(
        "lewis-frank-scatter",
        bayes.plots.scatter(_without_intervals(levels["inferred"])),
        f"With {MODELS['inferred']}.",
    )

    cells = pd.concat({name: table.to_dataframe() for name, table in levels.items()}, names=["model"])
    cells = cells.rename(columns=lambda column: column.replace("model", "predicted"))
    inferred = cells.loc["inferred"]
    order, examples, queries = worst = (inferred["predicted"] - inferred["people"]).abs().idxmax()
    report.text(
        f"Neither model knows which trials came first. The inferred model's largest miss is for {queries} queries "
        f"in the condition '{examples}' and the order '{order}': people said yes "
        f"{inferred.loc[worst, 'people']:.0%} of the time, and the model {inferred.loc[worst, 'predicted']:.0%}."
    )
    problems = [f"With {MODELS[name]}: {problem}" for name, fit in fits.items() for problem in fit.problems()]
    report.text(" ".join(problems) or "Both fits passed the checks of convergence.")
    report.table(
        "lewis-frank-parameters",
        pd.concat(summaries, names=["model"]).rename(index=NAMES, level="model"),
        "Medians, and the diagnostics of the sampler.",
    )
    report.file("lewis-frank-cells.csv", cells.to_csv)


def _add_means(report: Report, means: xr.Dataset, trials: str) -> None:
    bars = datasets.jia_means()
    rmse = _rmse(means[["fitted", "held_out", "paper"]] - means["people"]).to_dataframe()
    estimates = means["estimate"].to_series().unstack("parameter", sort=False).round(5)
    published = {source: float(_rmse(bars.sel(source=source) - bars.sel(source="human"))) for source in ("np", "vg")}
    report.summary["jia"] = {"rmse_of_published_bars": published} | {
        key: {"rmse": rmse.loc[anchor].to_dict(), "parameters": estimates.loc[anchor, "none"].to_dict()}
        for key, anchor in zip(("with_anchor", "without_anchor"), ANCHORS, strict=True)
    }
    report.warn(
        "The fit to Jia et al.'s means is in sample, five parameters on 20 numbers, and always including the anchor "
        "leaf among the examples was chosen after a look at them."
    )

    report.section("Jia et al.: means over generated trials")
    report.text(
        "People saw five examples from one of four nested concepts (L0 to L3) round one leaf, called the anchor. They "
        "judged queries from the anchor itself (L0) to outside them all (L4). Only the means are public, so the model "
        f"is averaged over {trials}, and fitted by least squares. Their own taxonomy is that of ILSVRC 2010. "
        f"Source: {bars.attrs['citation']}"
    )
    report.table(
        "jia-models",
        estimates.xs("none", level="left_out").join(rmse.rename(columns={"paper": "jia"}).add_prefix("rmse_")),
        "Estimates, and the RMSE of the fit, of each row predicted from the other three, and of Jia et al.'s "
        "own parameters. The anchor is either always included among the examples, or only by chance. An estimate "
        "of 0 or 1 lies at the end of its range.",
        show=True,
    )
    report.text(
        "Jia et al. threshold their models' scores before averaging them. Their bars miss people by "
        f"{published['np']:.3f} from true labels and by {published['vg']:.3f} from photos. Nothing here is thresholded."
    )
    drawn = xr.Dataset(
        {"people": means["people"], "model": means["fitted"]}, attrs={"scale": [0, 1], "label": "P(yes)"}
    )
    figure = bayes.plots.per_level(_without_intervals(drawn))
    report.figure("jia-means", figure, "People and the fitted model. The means were published without intervals.")

    by_row = ((means["held_out"] - means["people"]) ** 2).mean("query_level") ** 0.5
    by_row = by_row.to_series().rename("rmse_of_that_row").rename_axis(["anchor", "left_out"])
    report.table("jia-left-out", estimates.join(by_row, how="inner"), "Fits that leave out one example level.")
    report.file("jia-cells.csv", means.drop_dims(["left_out", "parameter"]).to_dataframe().to_csv)
