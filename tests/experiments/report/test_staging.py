"""What `Report.write` does to the folder that it writes into."""

import json
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from bayes import netcdf
from experiments.report import Report
from experiments.report.ownership import RECORD, checksum

pytestmark = pytest.mark.usefixtures("blicket")


def report_of(text, *names):
    report = Report(text, text)
    for name in names:
        report.file(name, lambda path: path.write_text(text))
    return report


def test_a_second_report_leaves_none_of_the_firsts_tables_and_all_other_files(contents):
    kept = ["fit.nc", "taxonomy.csv", "key-a.json", "online/images/a.svg"]
    first = report_of("first", "cells.csv", "edited.csv", *kept)
    first.table("parameters", pd.DataFrame({"a": range(100)}), "Estimates")
    first.figure("posterior", Figure(), "A figure")
    first.write("out")
    for name in ("notes.csv", "edited.csv"):
        Path("out", name).write_text("mine")
    report_of("second").write("out")
    left = {name.removeprefix("out/") for name, content in contents().items() if content}
    assert left == {*kept, "notes.csv", "edited.csv", "report.html", "summary.json"}


NAMES = st.sampled_from(["a.csv", "b.svg", "c.nc", "d/e.csv"])


@given(st.lists(NAMES | st.sets(NAMES), max_size=6))
def test_whatever_the_user_and_blicket_write_in_turn_the_users_files_stay(steps):
    with tempfile.TemporaryDirectory() as out:
        users = {}
        for number, step in enumerate(steps):
            if isinstance(step, str):
                Path(out, step).parent.mkdir(exist_ok=True)
                Path(out, step).write_text(users.setdefault(step, f"user {number}"))
            else:
                with suppress(FileExistsError):
                    report_of(f"run {number}", *step).write(out)
                done = Path(out, "report.html").exists() and f"run {number}" in Path(out, "report.html").read_text()
                assert done == step.isdisjoint(users)
            assert {name: Path(out, name).read_text() for name in users} == users


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("nowhere")])
def test_a_folder_or_a_link_in_a_files_place_changes_nothing(make, earlier, contents):
    make(Path("out/x"))
    with pytest.raises(FileExistsError, match="out/x is in the way"):
        report_of("new", "x").write("out")
    assert contents() == earlier | {"out/x": False}


@pytest.mark.parametrize("name", ["replaced.csv", "outdated.csv", "report.html"])
def test_a_file_that_is_open_in_excel_leaves_the_earlier_report_whole(name, contents, lock):
    report_of("first", "a.csv", "replaced.csv", "outdated.csv", "z.csv").write("out")
    before, record = contents(), Path("out", RECORD).read_text()
    lock(f"out/{name}")
    with pytest.raises(PermissionError, match=f"out/{name} cannot be replaced.*Excel"):
        report_of("second", "a.csv", "added.csv", "replaced.csv").write("out")
    assert (contents(), Path("out", RECORD).read_text()) == (before, record)


@pytest.mark.parametrize("moves", [1, 2, 3, 4])
def test_ctrl_c_in_python_never_leaves_half_of_each_report(moves, earlier, contents, monkeypatch):
    replace, moved = Path.replace, []

    def interrupted(*paths):
        moved.append(replace(*paths))
        if len(moved) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        report_of("new", "a.csv").write("out")
    assert contents() == earlier


def test_nor_does_ctrl_c_while_a_file_is_made(earlier, contents):
    def interrupt(path):
        raise KeyboardInterrupt

    (report := report_of("new", "a.csv")).file("late", interrupt)
    with pytest.raises(KeyboardInterrupt):
        report.write("out")
    assert contents() == earlier


def test_a_record_cannot_claim_a_file_outside_its_folder(earlier):
    (outside := Path("mine.csv")).write_text("mine")
    files = {name: [checksum(outside)] for name in ("../mine.csv", str(outside.absolute()))}
    record = json.loads(Path("out", RECORD).read_text())
    Path("out", RECORD).write_text(json.dumps(record | {"files": record["files"] | files}))
    report_of("new").write("out")
    assert outside.exists()
    assert "mine" not in Path("out", RECORD).read_text()


def test_a_damaged_record_is_named(earlier):
    Path("out", RECORD).write_text("[")
    with pytest.raises(ValueError, match="is damaged"):
        report_of("new").write("out")


@pytest.mark.skipif(os.name != "posix", reason="reads the modes of folders")
def test_no_file_is_made_in_a_private_folder_whose_rights_it_would_inherit_on_windows(monkeypatch):
    Path("ordinary").mkdir()
    replace, modes = Path.replace, set()

    def watched(source, target):
        modes.update(stat.S_IMODE(folder.stat().st_mode) for folder in source.parents[:-1])
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    (report := report_of("new")).file("fit.nc", lambda path: netcdf.write_whole(xr.Dataset({"a": 1}), path))
    report.write("out")
    assert modes == {stat.S_IMODE(Path("ordinary").stat().st_mode)}
