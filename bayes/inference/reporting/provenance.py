"""What a methods paragraph needs and only the time of fitting can tell. It is kept in the fit's ``info``."""

import platform
import re
from collections import Counter
from functools import cache
from importlib import metadata
from typing import Any

from bayes.tables import fold
from bayes.trials.account import account_of
from bayes.trials.privacy import pseudonyms, redacted
from bayes.trials.trials import Trials

FILTERED = "do not meet "  # How the reader's account introduces the condition of ``where=``.
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_NUMBER = r"(?<![\w.])\d[\w.]*"


def provenance(trials: Trials, backend: str) -> dict[str, Any]:
    """``versions``, and ``exclusions`` as [how many, of what, why], which is None where the reading is not known."""
    account, counts = account_of(trials.answers), Counter[tuple[str, str]]()
    person = account.origins.get("participant", "participant").removeprefix("the column ")
    for what, n, why, _ in account.left_out:
        # The reader's reason for passing over a file holds the file's name, which may be a participant's.
        counts[what, "could not be read as trials" if what == "files" else _without_private_values(why, person)] += n
    exclusions = [[n, what, why] for (what, why), n in counts.items()]
    return {"versions": dict(_versions(backend)), "exclusions": exclusions if account.shape else None}


def _without_private_values(why: str, person: str) -> str:
    """Quoted text in a condition may be anyone's name. Its numbers are hidden too, if it names a column of ids."""
    if why.startswith(FILTERED):
        why = re.sub(_QUOTED, "...", why)
        names_ids = any(fold(name) in fold(why) for name in ("participant", person)) or pseudonyms(["1"], why)
        why = re.sub(_NUMBER, "...", why) if names_ids else why
    return redacted(why)


@cache
def _versions(backend: str) -> dict[str, str]:
    names = dict.fromkeys(["blicket", "numpyro", backend, "jax", "arviz-stats"])
    return {name: metadata.version(name) for name in names} | {"python": platform.python_version()}
