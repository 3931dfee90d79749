"""Turning what a user typed on the command line into taxonomies and trials."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayes import Taxonomy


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
