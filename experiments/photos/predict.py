"""The concept that a few photos suggest, and which other photos belong to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import bayes
import perception
from experiments.photos.gallery import (
    COLUMNS,
    draw_gallery,
    evenly_spaced,
    gallery_size,
    shortened,
    top_classes,
    warn_of_doubtful,
)
from experiments.photos.learned import learned_model
from experiments.photos.taxonomies import default_taxonomy, matched
from experiments.photos.vision import Vision
from experiments.report import Report

# The word covers a query whose P(yes) is at least the first of these, and does not cover one at or below the second.
COVERED, NOT_COVERED = 0.75, 0.25
VERDICTS = ("covered", "borderline", "not covered")

_SHOWN_PHOTOS = 2 * COLUMNS
_SHOWN_CONCEPTS = 6
_LISTED_CONCEPTS = 50
_FEW_PHOTOS = 10


def report_photos(
    examples: Sequence[str | Path],
    queries: Sequence[str | Path],
    *,
    negatives: Sequence[str | Path] = (),
    taxonomy: bayes.HypothesisSpace | None = None,
    encoder: str | None = None,
    parameters: Mapping[str, float | None] | None = None,
    classifier: Path | None = None,
    zero_shot: bool = False,
    hypotheses: str = "taxonomy",
    device: str | None = None,
    batch_size: int | None = None,
) -> Report:
    """Infer a concept from photos, and rank other photos by P(yes).

    Parameters
    ----------
    examples, queries, negatives
        Photos and folders of photos. A photo that is given twice as an example counts twice.
    taxonomy
        By default `bayes.Taxonomy.everyday`, whose leaves are known by name. With an encoder that cannot read names,
        or with a classifier, the default is WordNet above its classes.
    encoder, classifier
        An encoder's name, and a saved classifier in place of the encoder's ImageNet head.
    parameters
        Values for `bayes.GeneralizationModel`.
    zero_shot
        Know the taxonomy's leaves by their names even where they are ImageNet's, or the hypotheses are learned.
    hypotheses
        ``"learned"`` for clusters of the photos, which are joined to a taxonomy if another argument names classes.
    device, batch_size
        See `perception.Encoder` and `perception.extract_features`.
    """
    parameters = dict(parameters or {})
    photos: dict[str, Path] = {}
    items: dict[str, list[str]] = {}
    for role, paths in {"example": examples, "negative": negatives, "query": queries}.items():
        found = [perception.find_images([path]) for path in paths]
        items[role] = [item for part in found for item in part]
        photos |= {item: path for part in found for item, path in part.items()}
    vision = Vision(
        encoder, classifier=classifier, zero_shot=zero_shot, hypotheses=hypotheses, device=device, batch_size=batch_size
    ).for_everyday_photos(taxonomy)
    network, whole, taxonomy = vision.load(taxonomy)
    features = vision.features(photos, network)
    space = percepts = chances = seen = None
    if whole is not None:
        head, space = matched(whole, default_taxonomy(whole.leaves) if taxonomy is None else taxonomy)
        percepts = head.percepts(features)
        # Not renormalised, so that a photo of something outside the taxonomy shows as doubtful.
        chances = whole.percepts(features).sel(leaf=list(head.leaves))
        seen = top_classes(chances)
        seen["name"] = seen["leaf"].map(space.to_frame()["name"]).fillna(seen["name"])
    if vision.learned or space is None:
        model = learned_model(features, space, percepts, **parameters)
    else:
        model = bayes.GeneralizationModel(space, percepts, **parameters)  # type: ignore[arg-type]

    concepts = _concepts(model.hypotheses(items["example"], negatives=items["negative"]), model.space, vision.learned)
    p_yes = model.predict(items["example"], items["query"], negatives=items["negative"])
    ranked = pd.DataFrame({"query": pd.Series(items["query"], dtype=object), "p_yes": p_yes.to_numpy()})
    ranked["verdict"] = np.select([p_yes >= COVERED, p_yes > NOT_COVERED], VERDICTS[:2], VERDICTS[2])
    if seen is not None:
        described = seen.set_index("item").rename(columns={"name": "seen_as", "probability": "p_seen_as"})
        ranked = ranked.join(described[["seen_as", "p_seen_as"]], on="query")
    ranked = ranked.sort_values("p_yes", ascending=False, kind="stable", ignore_index=True)

    best = concepts.iloc[0]
    answer = f"The likeliest concept is {best['name']} (probability {best['probability']:.2f})."
    counts = {verdict: int((ranked["verdict"] == verdict).sum()) for verdict in VERDICTS}
    if queries:
        answer += (
            f" The word covers {counts['covered']:,} of the {len(ranked):,} queries (P(yes) at least {COVERED}), is "
            f"borderline for {counts['borderline']:,}, and does not cover {counts['not covered']:,} (at most "
            f"{NOT_COVERED})."
        )
    report = Report("A concept from photos", answer)
    report.summary |= {
        "examples": items["example"],
        "negatives": items["negative"],
        "encoder": network.name,
        "parameters": parameters,
        "hypotheses": concepts.head(_SHOWN_CONCEPTS).to_dict("records"),
        "queries": ranked[["query", "p_yes"]].to_dict("records"),
        "verdicts": counts,
        "doubtful": [] if chances is None else warn_of_doubtful(report, chances, space),
    }
    seen_as = {} if seen is None else seen.set_index("item")["name"].to_dict()
    captions = {item: f"{path.stem}\n{seen_as.get(item, '')}" for item, path in photos.items()}
    classes = " Under each photo is its likeliest class." * (seen is not None)
    report.figure(
        "concept",
        _concept_figure(items, photos, captions, concepts),
        f"The examples, and the concepts that they make likeliest.{classes}",
    )
    if queries:
        report.figure(
            "boundary",
            _boundary_figure(ranked, photos, captions),
            "Where the word stops. P(yes) is the probability that the word applies to a query. A group of more than "
            f"{_SHOWN_PHOTOS} is shown in even steps from its highest P(yes) to its lowest.{classes}",
        )
        report.table("queries", ranked, "P(yes) for each query, and any class that it was seen as.", show=True)
    report.table("hypotheses", concepts, "The likeliest concepts, of those with different leaves.")
    if seen is not None:
        report.table("photos", seen, "The likeliest class of each photo.")
    if vision.learned:
        note = report.warn if len(photos) < _FEW_PHOTOS else report.text
        note(f"The hypotheses were learned from these {len(photos):,} photos. Other queries would give other ones.")
    return report


def _concepts(posterior: xr.DataArray, space: bayes.HypothesisSpace, learned: bool) -> pd.DataFrame:
    """Tabulate the posterior. No example can tell apart nodes with the same leaves, so those are added up as one."""
    table = space.to_frame()[["name", "n_leaves"]]
    if learned:
        table = table[["name"]].assign(kind=space.features["kind"], n_photos=space.sizes.round(1))
    table = table.loc[posterior["hypothesis"].values].reset_index()
    rows = space.membership[space.ids.get_indexer(table["hypothesis"])].tolil().rows
    same = table.assign(probability=posterior.values).groupby(pd.factorize(pd.Series(map(tuple, rows)))[0], sort=False)
    merged = same.agg(dict.fromkeys(table, "first") | {"probability": "sum"})
    return merged.sort_values("probability", ascending=False, ignore_index=True).head(_LISTED_CONCEPTS)


def _boundary_figure(ranked: pd.DataFrame, photos: Mapping[str, Path], captions: Mapping[str, str]) -> Figure:
    """P(yes) of all queries by rank, and below it photos from each of the three groups."""
    groups = {verdict: ranked[ranked["verdict"] == verdict] for verdict in VERDICTS}
    shown = {verdict: evenly_spaced(group, _SHOWN_PHOTOS) for verdict, group in groups.items()}
    heights = [2.0, *(1.1 * gallery_size(len(rows))[1] + 0.3 for rows in shown.values())]
    figure = Figure(figsize=(gallery_size(1)[0], sum(heights)), layout="constrained")
    curve, *panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]

    axes = curve.add_subplot(ylim=(-0.05, 1.05), xlabel="Queries, by rank", ylabel="P(yes)")
    axes.axhspan(NOT_COVERED, COVERED, color="0.93")
    axes.plot(ranked.index + 1, ranked["p_yes"], ".", color="#0173b2")
    axes.set_yticks([0, NOT_COVERED, COVERED, 1])
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.spines[["top", "right"]].set_visible(False)
    for panel, (verdict, rows) in zip(panels, shown.items(), strict=True):
        total = len(groups[verdict])
        title = f"{verdict.capitalize()}: {total or 'none'}" + f" ({len(rows)} shown)" * (len(rows) < total)
        panel.suptitle(title, x=0.01, ha="left", fontweight="bold")
        if total:
            texts = [f"P(yes) {row.p_yes:.2f}\n{captions[row.query]}" for row in rows.itertuples()]
            draw_gallery(panel, [photos[item] for item in rows["query"]], texts)
    return figure


def _concept_figure(
    items: Mapping[str, list[str]], photos: Mapping[str, Path], captions: Mapping[str, str], concepts: pd.DataFrame
) -> Figure:
    given = [(photos[item], captions[item]) for item in items["example"][:_SHOWN_PHOTOS]]
    given += [(photos[item], f"not: {captions[item]}") for item in items["negative"][:COLUMNS]]
    width, height = gallery_size(len(given))
    heights = [height + 0.3, 2.2]
    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    panels = figure.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
    for panel, title in zip(panels, ("Examples", "Likeliest concepts"), strict=True):
        panel.suptitle(title, x=0.01, ha="left", fontweight="bold")
    draw_gallery(panels[0], *zip(*given, strict=True))

    top = concepts.head(_SHOWN_CONCEPTS)
    axes = panels[1].add_subplot(xlim=(0, 1.06), xlabel="Posterior probability")
    axes.bar_label(axes.barh(range(len(top)), top["probability"], color="#0173b2"), fmt="%.2f", padding=3)
    column, one, many = ("n_photos", "photo", "photos") if "n_photos" in top else ("n_leaves", "leaf", "leaves")
    names = [f"{shortened(name, 50)} ({n:,g} {one if n == 1 else many})" for name, n in top[["name", column]].values]
    axes.set_yticks(range(len(top)), names, parse_math=False)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
