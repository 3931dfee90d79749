"""The key: what the page's opaque names stand for. It stays with the researcher, and never goes online.

A key's file is named by its contents, and every row of answers carries that name. So answers cannot be read with the
key of other trials, and writing new trials into a folder leaves the keys of earlier answers in place.
"""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bayes import Trials
from bayes.messages import listed
from bayes.tables import Sources
from bayes.trials.filters import rows_meeting
from bayes.trials.people import PAGE_COLUMN
from bayes.trials.reader import trials_from
from bayes.trials.shapes import read_shaped
from bayes.trials.trials import join_labels, row_named, split_labels

FORMAT = {"blicket_format": "key", "format_version": 1}

Place = str | os.PathLike[str]


def digest(value: object) -> str:
    """Return a short name for a JSON value. It starts with a letter, so that no program takes it for a number."""
    return "x" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:11]


def make_key(trials: pd.DataFrame, names: Mapping[str, str], labels: Mapping[str, str]) -> dict[str, Any]:
    """The key to trials from `photo_trials`, whose photos go online under ``names``."""
    described = {}
    for _, rows in trials.groupby("trial"):
        first = rows.iloc[0]
        trial = {
            "trial": int(first["trial"]),
            "example_level": first["example_level"],
            "concept": first["concept"],
            "examples": [names[item] for item in split_labels(first["examples"])],
            "queries": {
                names[item]: {"query_level": level, "in_concept": int(inside)}
                for item, level, inside in rows[["query", "query_level", "in_concept"]].itertuples(index=False)
            },
        }
        described[digest(trial)] = trial
    photos = {name: {"item": item, "label": labels[item]} for item, name in names.items()}
    return FORMAT | {"photos": photos, "trials": described}


def read_answers(source: Place, experiment: Place | None = None, **options: Any) -> tuple[Trials, dict[str, str]]:
    """Read what the page of ``blicket stimuli`` saved, with the photos' own ids and the trials' levels put back.

    Parameters
    ----------
    source
        The folder of answers, one of its files, or JATOS's results.
    experiment
        The folder that ``stimuli`` wrote. It is not needed where the answers lie in it or beside it.
    **options
        For `bayes.read_trials`, such as ``where``. It is applied once each person's runs have been merged, so
        ``finished`` and ``checks_failed`` describe the person.

    Returns
    -------
    trials : bayes.Trials
    labels : dict
        Each photo's class, for a model's ``items``.

    Examples
    --------
    >>> from experiments.stimuli import read_answers
    >>> trials, labels = read_answers("experiment/answers", where="finished == 1")  # doctest: +SKIP
    """
    trials, labels = read_study(Path(source), [experiment, source], **options)
    if labels is None:
        raise ValueError(f"{source} has no column {PAGE_COLUMN}, so the page did not save it. Use bayes.read_trials.")
    return trials, labels


def read_study(
    source: Sources,
    near: Iterable[Place | None],
    columns: Mapping[str, str] | None = None,
    *,
    where: str | None = None,
    responses: bool = True,
    **options: Any,
) -> tuple[Trials, dict[str, str] | None]:
    """Read trials from any program. If the page saved them, decode them with a key that lies ``near`` these paths."""
    gathered, shape = read_shaped(source, columns, responses)
    before = None if PAGE_COLUMN in gathered.table else where
    return decoded(trials_from(gathered, shape, where=before, responses=responses, **options), near, where)


def decoded(
    trials: Trials, near: Iterable[Place | None], where: str | None = None
) -> tuple[Trials, dict[str, str] | None]:
    """Return the page's answers in the design's terms, and each photo's label. Other trials come back as they are.

    Only a person's first answers are kept, and of those the ones that meet ``where``.
    """
    if PAGE_COLUMN not in trials.answers:
        return trials, None
    places = [Path(place).absolute() for place in near if place]
    keys = {name: _read_key(str(name), places) for name in trials.answers[PAGE_COLUMN].unique()}
    rows = []
    labels: dict[str, str] = {}
    for position, (name, trial, examples, query) in enumerate(
        trials.answers[[PAGE_COLUMN, "trial", "examples", "query"]].values
    ):
        photos, known = keys[name]["photos"], keys[name]["trials"].get(trial)
        shown = split_labels(examples)
        if known is None or query not in known["queries"] or sorted(shown) != sorted(known["examples"]):
            raise ValueError(
                f"{row_named(trials, position)} is no trial of key-{name}.json. Use the file as the page saved it, "
                "or remove it."
            )
        labels |= {photos[photo]["item"]: photos[photo]["label"] for photo in (*shown, query)}
        rows.append(
            {
                "trial": str(known["trial"]),
                "examples": join_labels(tuple(photos[photo]["item"] for photo in shown)),
                "query": photos[query]["item"],
                "example_level": known["example_level"],
                "concept": known["concept"],
                **known["queries"][query],
            }
        )
    answers = trials.answers.assign(**{name: column.to_numpy() for name, column in pd.DataFrame(rows).items()})
    for level in ("example_level", "query_level"):
        answers[level] = pd.Categorical(answers[level], ordered=True)
    answers = _with_clicks(_first_answers(_with_totals(answers)))
    answers = rows_meeting(_with_selection(answers), where, {})[0].drop(columns=[PAGE_COLUMN, "selected"])
    _warn_of_people(answers)
    trial = answers.groupby(["participant", "run", "trial"], sort=False).ngroup().to_numpy()
    return Trials(answers, trial), labels


def _candidates(file: str, places: list[Path]) -> Iterator[Path]:
    for place in [*places, Path.cwd()]:
        folder = place if place.is_dir() else place.parent
        for pattern in (file, f"*/{file}"):
            yield from folder.glob(pattern)
            yield from folder.parent.glob(pattern)


def _read_key(name: str, places: list[Path]) -> dict[str, Any]:
    if not re.fullmatch(r"x[0-9a-f]{11}", name):
        raise ValueError(
            f"The column {PAGE_COLUMN} holds {name[:40]!r}, which the page did not write. Keep the page's files as it "
            "saved them, in a folder with no other trials."
        )
    file = f"key-{name}.json"
    if (path := next(_candidates(file, places), None)) is None:
        raise FileNotFoundError(
            f"These answers name their photos by a key, {file}, which is in the folder that `blicket stimuli` wrote. "
            "Move the answers into that folder, or give its taxonomy.csv as --taxonomy."
        )
    damaged = ValueError(f"{path} has been changed or damaged. Restore it, or run the same `blicket stimuli` again.")
    try:
        key = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        raise damaged from None
    if digest(key) != name:
        raise damaged
    if key["format_version"] > FORMAT["format_version"]:
        raise ValueError(f"{path} was written by a later version of blicket. Upgrade blicket to read it.")
    return key


def _with_totals(answers: pd.DataFrame) -> pd.DataFrame:
    """Make finishing and the attention checks describe the person, over all their runs and all copies of each."""
    runs = answers.groupby(["participant", "run"])[["finished", "checks_passed", "checks_failed"]].max()
    people = runs.groupby("participant").agg({"finished": "max", "checks_passed": "sum", "checks_failed": "sum"})
    return answers.assign(**{name: totals[answers["participant"]].to_numpy() for name, totals in people.items()})


def _first_answers(answers: pd.DataFrame) -> pd.DataFrame:
    """Keep each person's first answers to a concept.

    A reload or a second tab may save a run again, and a second browser starts the same person on a new run.
    """
    saved = answers[~answers.index.duplicated()]  # One row per trial, as the page saved it.
    when = (
        saved["answered"].where(saved["answered"] != "", saved["started"]) if "answered" in saved else saved["started"]
    )
    saved = saved.loc[when.sort_values(kind="stable").index].drop_duplicates(["participant", "run", "trial"])
    later = saved["run"] != saved.groupby(["participant", "concept"])["run"].transform("first")
    if later.any():
        warnings.warn(
            f"{listed(saved['participant'][later].unique(), 5)} started more than once. "
            "Of a concept that one person met again, only the first answers are kept.",
            stacklevel=5,
        )
    return answers[answers.index.isin(saved.index[~later])]


def _with_clicks(answers: pd.DataFrame) -> pd.DataFrame:
    """Add each query's place on the screen, and the time at which it was selected."""
    place = answers.groupby(["participant", "run", "trial"]).cumcount().to_numpy()
    clicks = [str(cell).split("|")[at] for cell, at in zip(answers["clicks_ms"], place, strict=True)]
    return answers.drop(columns="clicks_ms").assign(query_position=place + 1, click_ms=pd.to_numeric(clicks))


def _with_selection(answers: pd.DataFrame) -> pd.DataFrame:
    """Put back the saved column ``selected``, so that ``where`` can leave out the trials on which none was."""
    chosen = answers["query"].where(answers["response"] == 1, "") if "response" in answers else answers["query"].str[:0]
    lists = chosen.groupby(level=0).agg(lambda photos: "|".join(filter(None, photos)) or "[]")
    return answers.assign(selected=lists[answers.index].to_numpy())


def _warn_of_people(answers: pd.DataFrame) -> None:
    people = answers.groupby("participant", sort=False)[["finished", "checks_failed"]].max()
    for flagged, what, condition in (
        (people["finished"] == 0, "did not finish", "finished == 1"),
        (people["checks_failed"] > 0, "failed an attention check", "checks_failed == 0"),
    ):
        if flagged.any():
            warnings.warn(
                f"{flagged.sum():,} of {len(people):,} participants {what}: {listed(people.index[flagged], 5)}. "
                f'Their answers are kept. To leave them out, add --where "{condition}".',
                stacklevel=5,
            )
