"""A report, which is gathered piece by piece and then written whole."""

import json
import platform
import sys
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.report.staging import Writer, put_report

# pandas and matplotlib are imported where they are used, so that `blicket --help` answers at once.
if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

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

    Examples
    --------
    >>> import pandas as pd
    >>> from experiments.report import Report
    >>> report = Report("A pilot", "Most people extended the word to a collie.")
    >>> answers = pd.DataFrame({"query": ["collie", "tabby"], "share": [0.8, 0.1]})
    >>> report.table("answers", answers, "People's answers", terms={"share": "the share who said yes"})
    >>> report.write("results/pilot")
    """

    def __init__(self, title: str, answer: str) -> None:
        self.title = title
        self.answer = answer
        self.summary: dict[str, Any] = {}
        self._warnings: list[str] = []
        self._blocks: list[dict[str, Any]] = []
        self._printed: list[str] = []
        self._files: dict[str, Writer] = {}

    def section(self, heading: str) -> None:
        """Start a section."""
        self._blocks.append({"kind": "section", "text": heading})

    def text(self, paragraph: str) -> None:
        """Add a paragraph of plain text."""
        self._blocks.append({"kind": "text", "text": paragraph})

    def define(self, terms: Mapping[str, str]) -> None:
        """Add a list of terms and their meanings."""
        self._blocks.append({"kind": "terms", "terms": dict(terms)})

    def warn(self, text: str) -> None:
        """Add a warning, which is shown under the answer, and only once however often it is given."""
        self._warnings.append(text)

    def table(
        self, name: str, frame: "pd.DataFrame", caption: str, show: bool = False, terms: Mapping[str, str] | None = None
    ) -> None:
        """Add a table to the page and as ``NAME.csv``; with ``show``, to the printed output too.

        ``terms`` gives meanings. Those of the table's column names and cells are listed under it.
        """
        from experiments.report.export import tidy, write_csv
        from experiments.report.tables import FIRST_ROWS, lay_out, number

        table = tidy(frame)
        self.file(f"{name}.csv", partial(write_csv, table))
        parts = lay_out(table, n_labels=table.shape[1] - frame.shape[1])
        texts = {text for part in parts for column in part.columns for text in (column.name, *column.cells)}
        used = {term: meaning for term, meaning in (terms or {}).items() if term in texts}
        self._blocks.append(
            {"kind": "table", "name": name, "text": caption, "parts": parts, "rows": len(table), "terms": used}
        )
        if show:
            more = f"\n... {len(table) - FIRST_ROWS:,} more rows in {name}.csv" if len(table) > FIRST_ROWS else ""
            self._printed.append(table.head(FIRST_ROWS).to_string(index=False, float_format=number, na_rep="–") + more)

    def figure(self, name: str, figure: "Figure", caption: str) -> None:
        """Add a figure to the page and as ``NAME.svg``."""
        from experiments.report.figures import to_picture, to_svg

        svg = to_svg(figure)
        self.file(f"{name}.svg", lambda path: path.write_bytes(svg))
        self._blocks.append({"kind": "figure", "name": name, "text": caption, "picture": to_picture(figure, svg)})

    def file(self, name: str, writer: Writer) -> None:
        """Add a file, which ``writer(path)`` makes when the report is written."""
        self._files[name] = writer

    def write(
        self, out: str | Path, *, command: str | None = None, seed: int | None = None, inputs: Collection[str] = ()
    ) -> None:
        """Write every file into a folder, or else none.

        The tables and figures of an earlier report there are removed. Other files, such as a fit, are not.

        Parameters
        ----------
        out
            The folder.
        command, seed
            How the report was made, for its last lines.
        inputs
            The names of files in the folder that the report was made from. They are neither replaced nor removed.

        Raises
        ------
        FileExistsError
            If a file would be replaced that blicket did not write, or that has been changed since.
        PermissionError
            If a file is open in a program that locks it, as Excel does on Windows.
        """
        import jinja2

        from experiments.report.export import plain
        from experiments.report.sharing import shareable, shareable_json
        from experiments.report.tables import SCREENS

        answer, warnings = shareable(self.answer), _each_once(map(shareable, self._warnings))
        made = {"command": command and shareable(command), "seed": seed, "versions": _versions()}
        summary = {"answer": answer, **shareable_json(plain(self.summary)), "warnings": warnings, "made_with": made}
        pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        pages.filters["shareable"] = shareable
        page = pages.get_template("page.html").render(
            title=shareable(self.title), answer=answer, warnings=warnings, blocks=self._blocks, screens=SCREENS, **made
        )
        texts = {"summary.json": json.dumps(plain(summary), indent=2, allow_nan=False), "report.html": page}
        files = self._files | {name: partial(Path.write_text, data=x, encoding="utf-8") for name, x in texts.items()}
        put_report(Path(out).expanduser(), files, inputs)

    def printed(self, already_said: Collection[str] = ()) -> str:
        """The answer, the tables to show and the warnings, without those that the user has seen."""
        notes = [text for text in self._warnings if not any(text in said for said in already_said)]
        return "\n\n".join([self.answer, *self._printed, *(f"Note: {text}" for text in _each_once(notes))])

    def __str__(self) -> str:
        return self.printed()


def _each_once(warnings: Iterable[str]) -> list[str]:
    """Drop a warning that another contains, and join those that say the same of several things, as "A; B: text"."""
    distinct = list(dict.fromkeys(warnings))
    subjects: dict[str, list[str]] = {}
    for warning in distinct:
        if not any(warning != other and f" {warning} " in f" {other} " for other in distinct):
            subject, _, text = warning.partition(": ")
            subjects.setdefault(text or warning, []).extend([subject] if text else [])
    return [f"{'; '.join(names)}: {text}" if names else text for text, names in subjects.items()]


def _versions() -> dict[str, str]:
    used = ["blicket", *(name for name in LIBRARIES if name in sys.modules)]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in used}
