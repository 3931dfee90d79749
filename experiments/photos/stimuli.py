"""Jia et al.'s trials on the user's own photos, and the files of an experiment that shows them."""

import json
import shutil
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes import Taxonomy, Trials
from bayes.messages import listed
from bayes.tables import Source
from bayes.trials.reader import as_trials
from bayes.trials.trials import join_labels, split_labels
from experiments.jia.generator import concept_levels, generate_trials
from experiments.photos.gallery import gallery
from experiments.photos.taxonomies import cut_to
from experiments.report import Report
from experiments.report.export import write_csv
from experiments.stimuli import Procedure, serve
from experiments.stimuli.designed import with_photos
from experiments.stimuli.key import make_key
from experiments.stimuli.page import page_design, render_page
from experiments.stimuli.photos import copy_for_browsers, find_originals, name_of_copy
from experiments.stimuli.procedure import DATA
from experiments.stimuli.shallow import shallow_trials
from perception.images import Images, folder_labels

__all__ = ["photo_trials", "report_stimuli"]

FORMAT = {"blicket_format": "stimuli", "format_version": 1}
MIN_PHOTOS_A_CLASS = 8  # five examples and three queries of one leaf
_WHERE_ANSWERS_GO = {
    "server": "Answers are saved by serve.py, which has to serve the page. A host of static files, such as GitHub "
    "Pages, cannot receive answers, so there the page stops before the first trial: give --save-to an address.",
    "jatos": "Answers are saved by JATOS.",
    "download": "Answers are not sent to you: they are downloaded to the computer on which the page runs.",
}


def photo_trials(
    images: Images,
    taxonomy: Taxonomy,
    *,
    n_trials: int | None = None,
    design: Trials | Source | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Generate trials of five example photos and twenty query photos, by section 3.2 of Jia et al. (2013).

    No photo occurs twice in a trial, and the queries are in random order.

    Parameters
    ----------
    images
        Class folders, each named by a node's id or name and holding at least eight photos. Leaves without photos are
        left out of the trials.
    taxonomy
        Where it lacks the paper's three levels between a leaf and the root, the trials use those that it has.
    n_trials
        By default, four per class.
    design
        Your own trials in place of those, such as the table from `bayes.informative_trials`. A label that names a
        class gets one of its photos, and one that names a photo stays as it is. A class then needs only as many photos
        as one trial shows.
    seed
        Fixes the random choice of concepts and photos.

    Returns
    -------
    pandas.DataFrame
        One row per answer, as from `experiments.jia.generator.generate_trials`, with photo ids for labels.
    """
    labels, generator = _labels(find_originals(images), taxonomy), np.random.default_rng(seed)
    if design is not None:
        if n_trials is not None:
            raise ValueError("A design has its own number of trials. Leave out n_trials (--n-trials).")
        return with_photos(as_trials(design, ratings=False, responses=False), labels, taxonomy, generator)
    by_class = pd.Series(list(labels)).groupby(list(labels.values())).agg(list).to_dict()
    if few := [leaf for leaf, own in by_class.items() if len(own) < MIN_PHOTOS_A_CLASS]:
        raise ValueError(
            f"A trial may show {MIN_PHOTOS_A_CLASS} different photos of one class, and there are fewer of "
            f"{listed(few, 5)}. Add photos, or remove those folders."
        )
    pictured = cut_to(taxonomy, by_class)
    if bare := sorted(set(taxonomy.leaves).difference(by_class)):
        warnings.warn(f"There are no photos of {listed(bare, 3)}, so the trials leave them out.", stacklevel=2)
    if concept_levels(pictured).empty:
        return shallow_trials(by_class, pictured, n_trials, generator)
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


def report_stimuli(
    trials: pd.DataFrame, images: Images, taxonomy: Taxonomy, *, procedure: Procedure | None = None, seed: int = 0
) -> Report:
    """Gather the files of an experiment. Of these, only the folder ``online`` is for participants.

    Parameters
    ----------
    trials
        From `photo_trials`.
    images, taxonomy
        As they were given to it.
    procedure
        Consent, instructions, attention checks and where answers go. By default ``serve.py`` receives them.
    seed
        For the participants' lists of trials, and the attention checks.

    Returns
    -------
    experiments.report.Report
        Its ``write(folder)`` writes the experiment.
    """
    procedure, photos = procedure or Procedure(), find_originals(images)
    labels = _labels(photos, taxonomy)
    used = dict.fromkeys([item for cell in trials["examples"].unique() for item in split_labels(cell)])
    used |= dict.fromkeys(trials["query"])
    names = {item: name_of_copy(item, photos[item]) for item in used}
    urls = {item: f"images/{name}" for item, name in names.items()}
    timeline = [_timeline_variables(rows, urls) for _, rows in trials.groupby("trial")]
    key = make_key(trials, names, labels)
    design = page_design(key, procedure, np.random.default_rng(seed))
    page, each = render_page(design, procedure), len(design["lists"][0])

    report = Report(
        "Stimuli",
        f"{len(timeline):,} trials on {len(used):,} photos, of which a participant gets {each}. Open experiment.html "
        "to try it. Put only the folder 'online' online: the other files hold the answers' key. "
        + _WHERE_ANSWERS_GO.get(procedure.save_to, f"Answers are posted to {procedure.save_to}."),
    )
    report.summary |= {"n_trials": len(timeline), "n_photos": len(used), "per_participant": each, "key": design["key"]}
    items = pd.DataFrame({"item": list(used), "label": [labels[item] for item in used], "image": list(urls.values())})
    for name, table in {"design.csv": trials, "items.csv": items, "taxonomy.csv": taxonomy.edges()}.items():
        report.file(name, partial(write_csv, table))
    texts = {
        "stimuli.json": json.dumps(FORMAT | {"trials": timeline}, ensure_ascii=False),
        f"key-{design['key']}.json": json.dumps(key, ensure_ascii=False),
        "experiment.html": page,
        "online/index.html": page,
    }
    for name, text in texts.items():
        report.file(name, partial(Path.write_text, data=text, encoding="utf-8"))
    report.file("wording.toml", partial(shutil.copyfile, procedure.wording or DATA / "wording.toml"))
    if procedure.save_to not in ("download", "jatos"):
        report.file("serve.py", partial(shutil.copyfile, serve.__file__))
    jpeg = lru_cache(maxsize=1)(copy_for_browsers)
    # Servers reveal when each file was written, so the order of writing must not follow the classes.
    for item in sorted(used, key=names.__getitem__):
        for folder in ("", "online/"):
            report.file(folder + urls[item], partial(lambda photo, path: path.write_bytes(jpeg(photo)), photos[item]))

    for caution in _cautions(trials, procedure, each):
        report.warn(caution)
    _describe(report, trials, photos, labels, taxonomy)
    return report


def _labels(items: Iterable[str], taxonomy: Taxonomy) -> dict[str, str]:
    """Each photo's node, which its folder gives by id or by name."""
    folders = dict(zip(items := list(items), folder_labels(items), strict=True))
    nodes = {}
    for folder in dict.fromkeys(folders.values()):
        try:
            nodes[folder] = taxonomy.ids[taxonomy.lookup.find(folder)]
        except ValueError as error:
            raise ValueError(f"Name each class folder by the id or name of its node in the taxonomy. {error}") from None
    return {item: nodes[folder] for item, folder in folders.items()}


def _cautions(trials: pd.DataFrame, procedure: Procedure, each: int) -> Iterator[str]:
    if set(trials["query_level"]) == {"L0", "L4"}:
        yield (
            "The classes have no groups above them, so every trial's examples are of one class, and answers will say "
            "little about how far people generalize. Nest the folders, or give --taxonomy."
        )
    if each < min(procedure.per_participant, trials["trial"].nunique()):
        yield f"There are {each} concepts in the trials, and no one meets a concept twice, so each gets that many."
    if procedure.save_to != "download" and not procedure.consent:
        yield "The page asks for no consent. Give your form with --consent, unless people consent elsewhere."
    if procedure.save_to == "download" and procedure.completion_url:
        yield "Remote participants would have to send you their files. To receive answers, give another --save-to."
    if procedure.save_to.startswith("http:"):
        yield "--save-to is not an https:// address, so a page that is served over HTTPS cannot post to it."


def _describe(
    report: Report, trials: pd.DataFrame, photos: Mapping[str, Path], labels: Mapping[str, str], taxonomy: Taxonomy
) -> None:
    names, overview = taxonomy.to_frame()["name"], trials.drop_duplicates("trial")
    report.section("The first trials")
    for trial in overview.head(4).itertuples():
        examples, concept = split_labels(trial.examples), names.get(trial.concept, trial.concept)
        report.figure(
            f"trial-{trial.trial}",
            gallery([photos[item] for item in examples], [names[labels[item]] for item in examples]),
            f"The examples of trial {trial.trial}, drawn from {concept} ({trial.example_level}).",
        )
    report.table(
        "concepts",
        overview[["trial", "example_level", "concept"]].assign(name=[names.get(x, x) for x in overview["concept"]]),
        "The node that each trial's examples were drawn from. design.csv has the photos, and items.csv their classes.",
    )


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
