"""A report: gathered piece by piece, then put in place whole."""

import base64
import json
import platform
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.report.staging import put_in_place

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SHOWN_ROWS = 60
LIBRARIES = ("numpy", "jax", "numpyro", "pymc", "arviz", "torch", "timm", "lightning", "transformers", "av")


class Report:
    """The outcome of a command.

    Parameters
    ----------
    title
        The page's heading.
    answer
        The result in a sentence. It leads the page and the printed output.

    Attributes
    ----------
    summary
        Becomes ``summary.json``.
    """

    def __init__(self, title: str, answer: str) -> None:
        self.title = title
        self.answer = answer
        self.summary: dict[str, Any] = {}
        self._warnings: list[str] = []
        self._blocks: list[dict[str, Any]] = []
        self._printed: list[str] = []
        self._files: dict[str, Callable[[Path], object]] = {}

    def section(self, heading: str) -> None:
        """Start a section."""
        self._blocks.append({"kind": "section", "text": heading})

    def text(self, paragraph: str) -> None:
        """Add a paragraph of plain text."""
        self._blocks.append({"kind": "text", "text": paragraph})

    def warn(self, text: str) -> None:
        """Add a caution, shown under the answer."""
        if text not in self._warnings:
            self._warnings.append(text)

    def table(self, name: str, frame: "pd.DataFrame", caption: str, show: bool = False) -> None:
        """Add a table to the page and as ``NAME.csv``; with ``show``, to the printed output too."""
        from experiments.report.export import tidy, write_csv

        frame = tidy(frame)
        head = frame.head(SHOWN_ROWS)
        style = {"index": False, "float_format": _number, "na_rep": "–"}
        self.file(f"{name}.csv", partial(write_csv, frame))
        html = head.to_html(border=0, escape=True, **style)
        self._blocks.append({"kind": "table", "name": name, "text": caption, "html": html, "rows": len(frame)})
        if show:
            more = f"\n... {len(frame) - len(head):,} more rows in {name}.csv" if len(frame) > len(head) else ""
            self._printed.append(head.to_string(**style) + more)

    def figure(self, name: str, figure: "Figure", caption: str) -> None:
        """Add a figure to the page and as ``NAME.svg``."""
        from experiments.report.figures import to_svg

        svg = to_svg(figure)
        self.file(f"{name}.svg", lambda path: path.write_bytes(svg))
        self._blocks.append({"kind": "figure", "name": name, "text": caption, "svg": svg})

    def file(self, name: str, writer: Callable[[Path], object]) -> None:
        """Add a file, which ``writer(path)`` makes when the report is written."""
        self._files[name] = writer

    def write(self, out: str | Path, *, command: str | None = None, seed: int | None = None) -> None:
        """Write everything into the folder ``out``. Nothing there changes until every file is complete.

        The tables and figures of an earlier report there are removed. Other files, such as a fit, are not.
        """
        import jinja2

        from experiments.report.export import plain

        made = {"command": command, "seed": seed, "versions": _versions()}
        summary = plain({"answer": self.answer, **self.summary, "warnings": self._warnings, "made_with": made})
        pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        pages.filters["base64"] = lambda content: base64.b64encode(content).decode()
        page = pages.get_template("page.html").render(
            title=self.title, answer=self.answer, warnings=self._warnings, blocks=self._blocks, shown=SHOWN_ROWS, **made
        )
        texts = {"summary.json": json.dumps(summary, indent=2, allow_nan=False), "report.html": page}
        files = self._files | {name: partial(Path.write_text, data=x, encoding="utf-8") for name, x in texts.items()}
        put_in_place(Path(out), files, _shown(Path(out, "report.html")))

    def __str__(self) -> str:
        return "\n\n".join([self.answer, *self._printed, *(f"Note: {text}" for text in self._warnings)])


def _shown(page: Path) -> list[str]:
    """The files that a report's captions name."""
    text = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    return re.findall(r"[( ]([\w-]+\.(?:csv|svg))\)</figcaption>", text)


def _number(value: float) -> str:
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) >= 1 else f"{value:.3g}"


def _versions() -> dict[str, str]:
    used = ["blicket", *(name for name in LIBRARIES if name in sys.modules)]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in used}
