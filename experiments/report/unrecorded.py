"""Recognising the results of releases up to 0.2.0, which kept no record of their files, from the report itself."""

import base64
import csv
import hashlib
import html
import json
import math
import re
from pathlib import Path

_STORED = ("fit.nc", "percepts.nc", "results.nc", "classifier.safetensors", "aligned.safetensors")
_NAME = "x" + "[0-9a-f]" * 11 + ".jpg"
# The files that no caption names, by a file that the same command always wrote.
_COMPANIONS = {
    "jia-models.csv": "lewis-frank-cells.csv jia-cells.csv",
    "odd_one_out.csv": "sparsity.csv losses.csv",
    "precision-recall.svg": "precision_recall.csv",
    "held-out.svg": "pairs.csv",
    "stimuli.json": f"stimuli.json design.csv items.csv taxonomy.csv images/{_NAME} online/images/{_NAME}",
}
# The files of an experiment that users often edit, with the start of their SHA-256 as they were released.
_COPIED = {"wording.toml": "8033b8522832d419", "serve.py": "59624f08cfb26753"}
# A file that is newer than the report by more than this was changed later. Copying a folder spreads its times a little.
_SECONDS = 10


def files_of_earlier_release(folder: Path) -> list[str]:
    """The files that such a release wrote there, without those that show a sign of having been changed."""
    try:
        made = json.loads((folder / "summary.json").read_bytes())["made_with"]
        page = (folder / "report.html").read_text(encoding="utf-8")
        if f"blicket {made['versions']['blicket']}" not in page:
            return []
    except (OSError, ValueError, KeyError, TypeError):
        return []

    names = ["report.html", "summary.json"]
    for shown, name in re.findall(r"<figure>(.*?)[( ]([\w-]+\.(?:csv|svg))\)</figcaption>", page, re.DOTALL):
        if (folder / name).is_file() and _is_as_shown(folder / name, shown):
            names.append(name)
    names += [name for name in _STORED if b"blicket_format" in _read(folder / name)]
    patterns = [pattern for sign, its in _COMPANIONS.items() if (folder / sign).exists() for pattern in its.split()]
    patterns += ["taxonomy.csv"] * ("taxonomy.csv has WordNet" in page)
    patterns += [name for name, sha in _COPIED.items() if hashlib.sha256(_read(folder / name)).hexdigest()[:16] == sha]
    if _read(folder / "experiment.html") == _read(folder / "online/index.html"):
        patterns += ["experiment.html", "online/index.html"]
    companions = (path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern))
    names += [name for name in companions if name not in (made.get("command") or "")]  # That would be an input.

    written = min((folder / name).stat().st_mtime for name in ("report.html", "summary.json"))
    files = (name for name in names if (folder / name).is_file() and not (folder / name).is_symlink())
    return [name for name in files if (folder / name).stat().st_mtime < written + _SECONDS]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _is_as_shown(path: Path, shown: str) -> bool:
    """Whether a figure is the one in the page, or a table has the page's header, length and numbers."""
    if path.suffix == ".svg":
        return base64.b64encode(path.read_bytes()).decode() in shown
    rows = re.findall(r"<tr.*?</tr>", shown, re.DOTALL)
    header, *body = [[html.unescape(cell) for cell in re.findall(r"<t[hd]>(.*?)</t[hd]>", row)] for row in rows] or [[]]
    length = re.search(r"\(The first \d+ of (\d+) rows", shown)
    try:
        with path.open(encoding="utf-8", newline="") as file:
            saved_header, *saved = csv.reader(file)
        pairs = [pair for rows in zip(body, saved, strict=False) for pair in zip(*rows, strict=True)]
    except (ValueError, csv.Error):
        return False
    return (
        [name.lstrip("'").split() for name in saved_header] == [name.lstrip("'").split() for name in header]
        and len(saved) == (int(length[1]) if length else len(body))
        and not any(_numbers_differ(*pair) for pair in pairs)
    )


def _numbers_differ(shown: str, saved: str) -> bool:
    try:
        return not math.isclose(float(shown.replace(",", "")), float(saved), rel_tol=0.01)  # The page has three digits.
    except ValueError:
        return False
