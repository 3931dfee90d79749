"""The private table that maps the codes in a report back to participants' ids."""

import io
from pathlib import Path

import bayes
from experiments.report.export import write_csv


def write_id_table(trials: bayes.Trials, path: Path | None, out: Path) -> None:
    """Write a file that only its owner can read. It never replaces another, and never lies among the results."""
    if path is None:
        return
    if path.resolve().is_relative_to(out.resolve()):
        raise ValueError(f"--id-table {path} lies among the results, which are made to be shared. Put it elsewhere.")
    write_csv(bayes.participant_codes(trials), buffer := io.BytesIO())
    text = buffer.getvalue()
    if path.exists():
        if path.read_bytes() == text:
            return
        raise FileExistsError(f"--id-table {path} exists, and holds something else. Give another name.")
    path.touch(mode=0o600, exist_ok=False)
    path.write_bytes(text)
