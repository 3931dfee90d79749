"""Jia et al.'s trials on the user's own photos, and a jsPsych experiment that shows them."""

import json
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from bayes import Taxonomy
from bayes.messages import listed
from bayes.trials.trials import join_labels, split_labels
from experiments.jia.generator import generate_trials
from experiments.photos.gallery import gallery
from experiments.photos.taxonomies import cut_to
from experiments.report import Report
from experiments.report.export import write_csv
from perception.images import Images, find_images, folder_labels, load_image

__all__ = ["photo_trials", "report_stimuli"]

FORMAT = {"blicket_format": "stimuli", "format_version": 1}
MIN_PHOTOS_A_CLASS = 8  # five examples and three queries of one leaf
_WEB_PIXELS = 512


def photo_trials(images: Images, taxonomy: Taxonomy, *, n_trials: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Generate trials of five example photos and twenty query photos, by section 3.2 of Jia et al. (2013).

    No photo occurs twice in a trial, and the queries are in random order.

    Parameters
    ----------
    images
        Class folders, each named by a node's id and holding at least eight photos. Leaves without photos are
        left out of the trials.
    taxonomy
    n_trials
        By default four a class.
    seed

    Returns
    -------
    pandas.DataFrame
        One row an answer, as from `experiments.jia.generator.generate_trials`, with photo ids for labels.
    """
    items = list(find_images(images))
    by_class = pd.Series(items).groupby(folder_labels(items)).agg(list).to_dict()
    if few := [leaf for leaf, own in by_class.items() if len(own) < MIN_PHOTOS_A_CLASS]:
        raise ValueError(
            f"A trial may show {MIN_PHOTOS_A_CLASS} different photos of one class, and there are fewer of "
            f"{listed(few, 5)}. Add photos, or remove those folders."
        )
    pictured = cut_to(taxonomy, by_class)
    if bare := sorted(set(taxonomy.leaves).difference(by_class)):
        warnings.warn(f"There are no photos of {listed(bare, 3)}, so the trials leave them out.", stacklevel=2)
    generator = np.random.default_rng(seed)
    trials = generate_trials(pictured, n_trials=n_trials, seed=seed).sample(frac=1, random_state=generator)
    trials = trials.sort_values("trial", kind="stable", ignore_index=True)
    leaves_shown, leaves_asked = trials["examples"].to_numpy(object), trials["query"].to_numpy(object)
    examples, queries = [], []
    for rows in trials.groupby("trial").indices.values():
        shown = split_labels(leaves_shown[rows[0]])
        leaves = [*shown, *leaves_asked[rows]]
        drawn = {
            leaf: [by_class[leaf][index] for index in generator.choice(len(by_class[leaf]), n, replace=False)]
            for leaf, n in Counter(leaves).items()
        }
        photos = [drawn[leaf].pop() for leaf in leaves]
        examples += [join_labels(tuple(photos[: len(shown)]))] * len(rows)
        queries += photos[len(shown) :]
    return trials.assign(examples=examples, query=queries, in_concept=trials["in_concept"].astype(int))


def report_stimuli(trials: pd.DataFrame, images: Images, taxonomy: Taxonomy) -> Report:
    """Gather the files of an experiment for trials from `photo_trials`.

    They are ``design.csv``, ``items.csv``, ``stimuli.json``, ``experiment.html`` and ``images/``.
    """
    photos = find_images(images)
    labels = dict(zip(photos, folder_labels(photos), strict=True))
    used = dict.fromkeys([item for cell in trials["examples"].unique() for item in split_labels(cell)])
    used |= dict.fromkeys(trials["query"])
    # Numbers for names, since a participant can see a photo's address.
    urls = {item: f"images/{number:06}.jpg" for number, item in enumerate(used, start=1)}
    timeline = [_timeline_variables(rows, urls) for _, rows in trials.groupby("trial")]

    report = Report(
        "Stimuli",
        f"{len(timeline):,} trials on {len(used):,} photos. Open experiment.html to take part, "
        "or load stimuli.json in your own jsPsych experiment.",
    )
    report.summary |= {"n_trials": len(timeline), "n_photos": len(used)}
    page = jinja2.Template(Path(__file__).with_name("experiment.html").read_text(encoding="utf-8"), autoescape=True)
    items = pd.DataFrame({"item": list(used), "label": [labels[item] for item in used], "image": list(urls.values())})
    texts = {
        "stimuli.json": json.dumps(FORMAT | {"trials": timeline}, ensure_ascii=False),
        "experiment.html": page.render(trials=timeline),
    }
    report.file("design.csv", partial(write_csv, trials))
    report.file("items.csv", partial(write_csv, items))
    for name, text in texts.items():
        report.file(name, partial(Path.write_text, data=text, encoding="utf-8"))
    for item, url in urls.items():
        report.file(url, partial(_save_for_browsers, photos[item]))

    names = taxonomy.to_frame()["name"]
    report.section("The first trials")
    for trial in timeline[:4]:
        report.figure(
            f"trial-{trial['trial']}",
            gallery([photos[item] for item in trial["examples"]], [names[labels[item]] for item in trial["examples"]]),
            f"The examples of trial {trial['trial']}, drawn from {names[trial['concept']]} ({trial['example_level']}).",
        )
    overview = trials.drop_duplicates("trial")[["trial", "example_level", "concept"]]
    report.table(
        "concepts",
        overview.assign(name=overview["concept"].map(names)),
        "The node that each trial's examples were drawn from. design.csv has the photos, and items.csv their classes.",
    )
    return report


def _timeline_variables(rows: pd.DataFrame, urls: dict[str, str]) -> dict[str, Any]:
    first = rows.iloc[0]
    examples = split_labels(first["examples"])
    return {
        "trial": int(first["trial"]),
        "example_level": first["example_level"],
        "concept": first["concept"],
        "examples": examples,
        "example_images": [urls[item] for item in examples],
        "queries": rows["query"].tolist(),
        "query_images": [urls[item] for item in rows["query"]],
        "query_levels": rows["query_level"].tolist(),
        "in_concept": rows["in_concept"].tolist(),
    }


def _save_for_browsers(photo: Path, path: Path) -> None:
    image = load_image(photo)
    image.thumbnail((_WEB_PIXELS, _WEB_PIXELS))
    image.info.clear()  # a photo's comments and place are not for participants
    image.save(path, quality=92)
