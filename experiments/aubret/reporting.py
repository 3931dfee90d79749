"""The report of the SSLTT experiments."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from experiments.aubret import figures
from experiments.aubret.figures import NAMES
from experiments.aubret.intervals import over_seeds
from experiments.aubret.protocol import top_layer
from experiments.report import Report
from perception.ssltt import Settings

# A realised switch rate further than this from p_c is worth a caution.
RATE_TOLERANCE = 0.05


def report_ssltt(results: xr.Dataset) -> Report:
    """Turn the results of `run_protocol` into figures, tables and a summary.

    Returns
    -------
    Report
        Its ``summary["odd_one_out"][LABEL][LAYER]`` is the main model's mean over seeds.
    """
    settings, counts = json.loads(results.attrs["settings"]), json.loads(results.attrs["counts"])
    swept = results.sel(model=settings["losses"], drop=True)
    compared = results.sel(p_switch=settings["p_switch"], drop=True)
    main = swept.sel(p_switch=settings["p_switch"], drop=True)
    accuracy = pd.DataFrame(main["odd_one_out"].mean("seed").dropna("layer", how="all").to_pandas())
    top = top_layer(accuracy.columns)

    report = Report("Learning from simulated experience", _answer(results, settings, counts, top))
    report.summary = {
        "odd_one_out": accuracy.to_dict("index"),
        "sparsity": main["sparsity"].mean("seed").to_series().dropna().to_dict(),
        "switch_rate": float(main["switch_rate"].mean()),
        "seeds": results["seed"].to_numpy(),
        "counts": counts,
        "settings": settings,
    }
    _cautions(report, results, settings, accuracy)
    n_seeds = results.sizes["seed"]
    bars = f" Means over {n_seeds} seeds, with 95% intervals (Student's t)." if n_seeds > 1 else ""

    report.section("What each layer knows")
    report.text(
        "In an odd-one-out triplet, two frames share a context, a category or an object, and a third does not. The "
        "network is right when those two are the most alike pair. SSLTT is the head trained on closeness in time, and "
        "VLA the head trained on category labels. Figures carry the numbers that they have in Aubret et al. (2024)."
    )
    report.figure("figure5", figures.layers(main["odd_one_out"]), f"Figure 5. Accuracy by layer.{bars}")
    by_layer = accuracy.T.rename_axis(columns=None)
    report.table("accuracy", by_layer, f"Accuracy of {NAMES[settings['losses']]}, as in Figure 5.", show=True)
    if "temporal" in results["model"] and settings["losses"] != "temporal":
        alone = figures.layers(compared["odd_one_out"].sel(model="temporal"))
        report.figure("figure6a", alone, f"Figure 6a. The same for a model trained on the temporal loss alone.{bars}")
    report.figure("figure6b", figures.sparsity(compared["sparsity"]), f"Figure 6b. Sparsity by layer.{bars}")

    report.section("Where the knowledge of contexts comes from")
    report.figure(
        "figure3",
        figures.models(compared["odd_one_out"]),
        f"Figure 3. Context accuracy by model. A model has only the heads of its losses.{bars} A positive from the "
        "anchor's own category can be found without any knowledge of contexts, so those from another are the test.",
    )
    points = swept["tsne"].isel(seed=0).dropna("p_switch")
    report.figure("figure4", figures.maps(points), f"Figure 4. t-SNE of test frames at {NAMES[top]}, by context.")
    if results.sizes["p_switch"] > 1:
        report.figure("figure7", figures.sweep(swept["odd_one_out"]), f"Figure 7. Context accuracy against p_c.{bars}")
    else:
        report.text("For Figure 7, give several switch probabilities: --p-switch 0.1 0.5 1.")
    if results.sizes["model"] == 1:
        report.text("For Figure 6a and the other models of Figure 3, add --controls.")
    if "generalization" in results:
        _bridge(report, results, settings, top, bars)

    report.section("Training")
    report.text(_described(settings, counts))
    report.figure("losses", figures.losses(main["loss"]), "The main model's losses, smoothed.")
    runs = _runs(results)
    report.summary["runs"] = runs.to_dict("records")
    report.table("runs", runs, "Each run's realised p_c, and its context accuracy at SSLTT(2), or VLA(2) without it.")
    report.table("odd_one_out", over_seeds(results["odd_one_out"]), f"All accuracies.{bars}")
    report.file("sparsity.csv", partial(over_seeds(results["sparsity"]).to_csv, index=False))
    log = results["loss"].to_series().dropna().unstack("objective")
    report.file("losses.csv", log.to_csv)
    report.file("results.nc", partial(results.to_netcdf, engine="h5netcdf"))
    return report


def _answer(results: xr.Dataset, settings: dict[str, Any], counts: dict[str, Any], top: str) -> str:
    means = results["odd_one_out"].sel(label="context").mean("seed")
    by_p = means.sel(model=settings["losses"], layer=top).to_series()
    p_switch, rivals = settings["p_switch"], []
    if (highest := by_p.index.max()) != p_switch:
        rivals.append(f"{by_p[highest]:.2f} with p_c = {highest:g}")
    if "label" in results["model"] and settings["losses"] != "label":
        rivals.append(f"{float(means.sel(model='label').max()):.2f} at the best layer of the label loss alone")
    encoder = "a pretrained encoder" if settings["pretrained"] else "an encoder trained from scratch"
    if settings["frozen"]:
        encoder = f"a frozen {'pretrained' if settings['pretrained'] else 'random'} encoder"
    return (
        f"On {counts['test']['object']:,} unseen objects, with {encoder} and p_c = {p_switch:g}, odd-one-out accuracy "
        f"for context at {NAMES[top]} is {by_p[p_switch]:.2f} (chance: 0.33)"
        + (f", against {' and '.join(rivals)}." if rivals else ".")
    )


def _cautions(report: Report, results: xr.Dataset, settings: dict[str, Any], accuracy: pd.DataFrame) -> None:
    if results.sizes["seed"] == 1:
        report.warn("This is one seed, so there are no intervals. For those, add --seeds 3.")
    if settings["pretrained"]:
        report.warn(
            f"The encoder {settings['encoder']} was pretrained, so these representations were not learned from the "
            "stream alone. If the photos are ImageNet's, it may have seen them."
        )
    if undefined := accuracy.index[accuracy.isna().all(axis=1)].tolist():
        report.warn(
            f"The test frames make no triplet for {', '.join(undefined)}. All four measures need two categories in "
            "a context, two test objects in a category, and two frames of an object."
        )
    rates = results["switch_rate"].mean(["model", "seed"]).to_series()
    for p_switch, rate in rates[abs(rates - rates.index) > RATE_TOLERANCE].items():
        report.warn(
            f"With p_c = {p_switch:g}, the context changed after {rate:.2f} of the clips. Contexts with few clips, or "
            "with unequal numbers of them, run out of clips: add objects, or balance the contexts."
        )


def _bridge(report: Report, results: xr.Dataset, settings: dict[str, Any], top: str, bars: str) -> None:
    joined, alone = results["generalization"].sel(model=settings["losses"]), float(results["generalization_taxonomy"])
    report.summary["generalization"] = {
        "taxonomy": alone,
        "joined": float(joined.sel(p_switch=settings["p_switch"]).mean()),
    }
    report.section("From contexts to concepts")
    report.text(
        f"The test frames' embeddings at {NAMES[top]} are averaged by category and clustered, and the clusters join "
        "the taxonomy as hypotheses. Given two categories of one context as examples of a new word, the Bayesian "
        "model ranks all the others, and is scored on finding the rest of that context."
    )
    report.figure("generalization", figures.generalization(joined, alone), f"Generalization to a context.{bars}")
    table = over_seeds(results["generalization"])
    # Shuffled contexts set other targets, for which the taxonomy alone was not scored.
    table["taxonomy_alone"] = pd.Series(alone, table.index).mask(table["model"] == "shuffled")
    report.table("generalization", table, "Average precision of the joined hypothesis space.", show=True)


def _described(settings: dict[str, Any], counts: dict[str, Any]) -> str:
    train, test = counts["train"], counts["test"]
    changes = [f"{name}={settings[name]}" for name, value in asdict(Settings()).items() if settings[name] != value]
    return (
        f"{train['category']:,} categories in {train['context']:,} contexts. Trained on {train['frame']:,} frames of "
        f"{train['object']:,} objects, and tested on {test['frame']:,} frames of {test['object']:,} others. Seeds "
        "share this split, so intervals cover the chance in training and not that in the choice of objects. "
        f"The settings are the paper's{', except for ' * bool(changes)}{', '.join(changes)}."
    )


def _runs(results: xr.Dataset) -> pd.DataFrame:
    accuracy = results["odd_one_out"].sel(label=["context", "context_other_category"])
    temporal, label = (accuracy.reindex(layer=[layer]).squeeze("layer", drop=True) for layer in ("ssltt2", "vla2"))
    table = temporal.fillna(label).to_dataset("label").assign(switch_rate=results["switch_rate"]).to_dataframe()
    return table.dropna(how="all").reset_index()
