"""Turning what a user typed on the command line into files and taxonomies."""

import argparse
import glob
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayes import Taxonomy

PHOTOS = ("images", "examples", "queries", "negatives")


def expand_patterns(args: argparse.Namespace) -> None:
    """Expand patterns such as ``*.jpg`` and ``*/fit.nc``, which the shells of Windows pass on as they are.

    Patterns for tables are left to the reader of trials, which also takes them in Python.
    """
    for option, values in vars(args).items():
        if isinstance(values, list):
            expanded = []
            for value in values:
                wanted = option in PHOTOS or (isinstance(value, Path) and value.suffix == ".nc")
                expanded += [type(value)(match) for match in _matches(value)] if wanted else [value]
            setattr(args, option, expanded)


def files_named(args: argparse.Namespace) -> dict[Path, str]:
    """The files that the arguments name, each with the name of its option."""
    found: dict[Path, str] = {}
    for option, values in vars(args).items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, str | Path) and option != "command":
                paths = map(os.path.expanduser, _matches(value))
                found |= {Path(path): option for path in filter(os.path.isfile, paths)}
    return found


def _matches(value: str | Path) -> list[str]:
    """The paths that a pattern matches. Any other text, such as the label ``what?``, stands for itself."""
    text = str(value)
    if not re.search(r"\*|\?.*[./\\]|[./\\].*\?", text) or os.path.lexists(text):
        return [text]
    return sorted(glob.glob(os.path.expanduser(text), recursive=True)) or [text]  # noqa: PTH111, PTH207


def load_taxonomy(spec: str | Path) -> "Taxonomy":
    """``imagenet``, ``everyday``, ``wordnet``, a table of edges, or nested folders."""
    from bayes import Taxonomy

    if spec in ("imagenet", "wordnet") or (spec == "everyday" and not Path(spec).exists()):
        return getattr(Taxonomy, str(spec))()
    if not Path(spec).exists():
        raise FileNotFoundError(
            f"There is no taxonomy {spec}. Give imagenet, everyday, wordnet, a CSV file or a folder."
        )
    return Taxonomy.from_folders(spec) if Path(spec).is_dir() else Taxonomy.read(spec)
