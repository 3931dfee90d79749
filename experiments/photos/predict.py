"""The concept that a few photos suggest, and which other photos belong to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import bayes
import perception
from experiments.photos.gallery import COLUMNS, draw_gallery, gallery_size, shortened, top_classes, warn_of_doubtful
from experiments.photos.learned import learned_model
from experiments.photos.taxonomies import default_taxonomy, matched
from experiments.photos.vision import Vision
from experiments.report import Report

_SHOWN_EXAMPLES = 2 * COLUMNS
_SHOWN_QUERIES = 3 * COLUMNS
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
) -> Report:
    """Infer a concept from photos, and rank other photos by P(yes).

    Parameters
    ----------
    examples, queries, negatives
        Photos and folders of photos. A photo that is given twice as an example counts twice.
    taxonomy
        By default WordNet above the classifier's classes, which for the pretrained head is ImageNet's.
    encoder, classifier
        An encoder's name, and a saved classifier in place of the encoder's ImageNet head.
    parameters
        Values for `bayes.GeneralizationModel`.
    zero_shot
        Know the taxonomy's leaves by their names. The taxonomy is then `bayes.Taxonomy.everyday` by default.
    hypotheses
        ``"learned"`` for clusters of the photos, which are joined to a taxonomy if another argument names classes.
    """
    parameters = dict(parameters or {})
    photos: dict[str, Path] = {}
    items: dict[str, list[str]] = {}
    for role, paths in {"example": examples, "negative": negatives, "query": queries}.items():
        found = [perception.find_images([path]) for path in paths]
        items[role] = [item for part in found for item in part]
        photos |= {item: path for part in found for item, path in part.items()}
    vision = Vision(encoder, classifier=classifier, zero_shot=zero_shot, hypotheses=hypotheses)
    network, whole, taxonomy = vision.load(taxonomy)
    features = perception.extract_features(photos, network)
    space = percepts = seen = None
    if whole is not None:
        head, space = matched(whole, default_taxonomy(whole.leaves) if taxonomy is None else taxonomy)
        percepts = head.percepts(features)
        # Not renormalised, so that a photo of something outside the taxonomy shows as doubtful.
        seen = top_classes(whole.percepts(features).sel(leaf=list(head.leaves)))
        seen["name"] = seen["leaf"].map(space.to_frame()["name"]).fillna(seen["name"])
    if vision.learned or space is None:
        model = learned_model(features, space, percepts, **parameters)
    else:
        model = bayes.GeneralizationModel(space, percepts, **parameters)  # type: ignore[arg-type]

    concepts = _concepts(model.hypotheses(items["example"], negatives=items["negative"]), model.space, vision.learned)
    p_yes = model.predict(items["example"], items["query"], negatives=items["negative"])
    ranked = pd.DataFrame({"query": pd.Series(items["query"], dtype=object), "p_yes": p_yes.to_numpy()})
    if seen is not None:
        described = seen.set_index("item").rename(columns={"name": "seen_as", "probability": "p_seen_as"})
        ranked = ranked.join(described[["seen_as", "p_seen_as"]], on="query")
    ranked = ranked.sort_values("p_yes", ascending=False, kind="stable", ignore_index=True)

    best = concepts.iloc[0]
    answer = f"The likeliest concept is {best['name']} (probability {best['probability']:.2f})."
    if queries:
        answer += f" P(yes) is above one half for {(ranked['p_yes'] > 0.5).sum():,} of {len(ranked):,} queries."
    report = Report("A concept from photos", answer)
    report.summary |= {
        "examples": items["example"],
        "negatives": items["negative"],
        "encoder": network.name,
        "parameters": parameters,
        "hypotheses": concepts.head(_SHOWN_CONCEPTS).to_dict("records"),
        "queries": ranked[["query", "p_yes"]].to_dict("records"),
        "doubtful": [] if seen is None else warn_of_doubtful(report, seen),
    }
    report.figure(
        "concept",
        _picture(items, photos, {} if seen is None else seen.set_index("item")["name"].to_dict(), concepts, ranked),
        "The examples, the likeliest concepts and the ranked queries."
        + " Under each photo is its likeliest class." * (seen is not None),
    )
    if queries:
        report.table("queries", ranked, "P(yes) for each query, and any class that it was seen as.", show=True)
    report.table("hypotheses", concepts, "The likeliest concepts, of those with different leaves.")
    if seen is not None:
        report.table("photos", seen, "The likeliest class of each photo.")
    if vision.learned:
        note = report.warn if len(photos) < _FEW_PHOTOS else report.text
        note(f"The hypotheses were learned from these {len(photos):,} photos. Other queries would give other ones.")
    return report


def _concepts(posterior: xr.DataArray, space: bayes.HypothesisSpace, learned: bool) -> pd.DataFrame:
    """Add up nodes with the same leaves, which no example can tell apart, under the name of the first."""
    table = space.to_frame()[["name", "n_leaves"]]
    if learned:
        table = table[["name"]].assign(kind=space.features["kind"], n_photos=space.sizes.round(1))
    table = table.loc[posterior["hypothesis"].values].reset_index()
    rows = space.membership[space.ids.get_indexer(table["hypothesis"])].tolil().rows
    same = table.assign(probability=posterior.values).groupby(pd.factorize(pd.Series(map(tuple, rows)))[0], sort=False)
    merged = same.agg(dict.fromkeys(table, "first") | {"probability": "sum"})
    return merged.sort_values("probability", ascending=False, ignore_index=True).head(_LISTED_CONCEPTS)


def _picture(
    items: Mapping[str, list[str]],
    photos: Mapping[str, Path],
    seen_as: Mapping[str, str],
    concepts: pd.DataFrame,
    ranked: pd.DataFrame,
) -> Figure:
    def captioned(item: str, note: str = "") -> tuple[Path, str]:
        return photos[item], f"{note}{photos[item].stem}\n{seen_as.get(item, '')}"

    given = [captioned(item) for item in items["example"][:_SHOWN_EXAMPLES]]
    given += [captioned(item, "not: ") for item in items["negative"][:COLUMNS]]
    asked = [captioned(row.query, f"P(yes) {row.p_yes:.2f}\n") for row in ranked.head(_SHOWN_QUERIES).itertuples()]
    width, height = gallery_size(len(given))
    heights = [height + 0.3, 2.2] + [1.1 * gallery_size(len(asked))[1] + 0.3] * bool(asked)
    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    cut = f" (the first {len(asked)} of {len(ranked):,})" * (len(ranked) > len(asked))
    for panel, title in zip(panels, ("Examples", "Likeliest concepts", f"Queries, ranked{cut}"), strict=False):
        panel.suptitle(title, x=0.01, ha="left", fontweight="bold")
    draw_gallery(panels[0], *zip(*given, strict=True))
    if asked:
        draw_gallery(panels[2], *zip(*asked, strict=True))

    top = concepts.head(_SHOWN_CONCEPTS)
    axes = panels[1].add_subplot(xlim=(0, 1.06), xlabel="Posterior probability")
    axes.bar_label(axes.barh(range(len(top)), top["probability"], color="#0173b2"), fmt="%.2f", padding=3)
    column, one, many = ("n_photos", "photo", "photos") if "n_photos" in top else ("n_leaves", "leaf", "leaves")
    names = [f"{shortened(name, 50)} ({n:,g} {one if n == 1 else many})" for name, n in top[["name", column]].values]
    axes.set_yticks(range(len(top)), names, parse_math=False)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
