"""The page that participants get. It is one file, which names trials and photos only by their opaque names."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from experiments.stimuli.key import digest
from experiments.stimuli.lists import attention_check, deal
from experiments.stimuli.procedure import DATA, Procedure, read_document, read_wording, read_words


def page_design(key: Mapping[str, Any], procedure: Procedure, rng: np.random.Generator) -> dict[str, Any]:
    """What the page draws a person's screens from. All is sorted by opaque name, so that order gives nothing away."""
    trials = dict(sorted(key["trials"].items()))
    kinds = {name: (trial["example_level"], trial["concept"]) for name, trial in trials.items()}
    lists = sorted(deal(kinds, procedure.per_participant, rng))
    labels = {name: photo["label"] for name, photo in key["photos"].items()}
    design = {
        "key": digest(key),
        "trials": {name: {part: sorted(one[part]) for part in ("examples", "queries")} for name, one in trials.items()},
        "lists": lists,
        "checks": [attention_check(labels, rng) for _ in range(procedure.attention_checks)],
        "words": read_words(procedure.words, needed=len(lists[0])),
    }
    return design | {"version": digest(design)}


def render_page(design: Mapping[str, Any], procedure: Procedure) -> str:
    """The page's HTML, with its design, settings, styles and scripts inside it."""
    wording = read_wording(procedure.wording)
    settings = {
        "wording": wording,
        "consent": procedure.consent and read_document(procedure.consent),
        "instructions": read_document(procedure.instructions or DATA / "instructions.html"),
        "saveTo": procedure.save_to,
        "completionUrl": procedure.completion_url,
    }
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(DATA), autoescape=True)
    return pages.get_template("page.html").render(design=design, settings=settings, wording=wording)


def earlier_settings(folder: Path) -> dict[str, Any]:
    """The settings of the page that was last written into an experiment's folder. Without a page, there are none."""
    for name in ("online/index.html", "experiment.html"):
        with suppress(OSError, ValueError):
            page = (folder / name).read_text(encoding="utf-8")
            return json.JSONDecoder().raw_decode(page.partition('<script type="application/json" id="settings">')[2])[0]
    return {}
