import os
import signal
from pathlib import Path

import pytest
import xarray as xr

from bayes import netcdf
from experiments.output import Output
from experiments.report import Report
from experiments.run import main

WRITING = "report.file('x', lambda path: (Path('ready').touch(), time.sleep(9999)))"


def test_a_second_run_is_refused_and_what_a_kill_leaves_is_cleared(blicket, probe, earlier, contents):
    first = probe(WRITING).until(Path("ready").exists)
    during = contents()
    assert any(".unfinished-" in name for name in during)
    status, (line,) = blicket("main-job").end()
    assert (status, "Another run of blicket is writing to out" in line) == (2, True)
    assert contents() == during

    first.send(signal.SIGKILL).end()
    for name in ("parts/.unfinished-x/part.nc", "checkpoints/.writing-x/run.safetensors", "parts/finished.nc"):
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).touch()
    assert probe("").end() == (0, [])
    assert set(contents()) - set(earlier) == {"out/parts", "out/parts/finished.nc", "out/checkpoints"}


def test_torchruns_other_processes_share_the_firsts_folder(tmp_path, monkeypatch):
    first, second = Output(tmp_path), Output(tmp_path)
    first.claim()
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "job")
    monkeypatch.setenv("RANK", "1")
    second.claim()
    second.release()
    monkeypatch.setenv("RANK", "0")
    with pytest.raises(OSError, match="Another run"):
        second.claim()
    first.release()


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(probe, earlier, contents):
    status, (line,) = probe("Path('began').touch()", file_size=0).end()
    assert (status, "--out out cannot be written" in line, Path("began").exists()) == (2, True, False)
    assert contents() == earlier


@pytest.mark.slow
def test_a_full_disk_gives_one_message_with_the_files_name(blicket, fixed_study, earlier, contents):
    status, (line,) = blicket("fit", *fixed_study, file_size=10_000).end()
    assert status == 2
    assert line.startswith("blicket: error: out/fit.unreported.nc could not be written: File too large.")
    assert contents() == earlier


def test_so_does_a_disk_that_fills_during_the_report(probe, earlier, contents):
    status, (line,) = probe("report.file('big.svg', lambda path: path.write_bytes(bytes(9999)))", file_size=999).end()
    assert (status, line.startswith("blicket: error: out/big.svg could not be written")) == (2, True)
    assert contents() == earlier


@pytest.mark.slow
def test_a_fit_outlives_a_report_that_fails(fixed_study, monkeypatch, capsys):
    def fail(*_, **__):
        raise ValueError("No figure.")

    monkeypatch.setattr(Report, "figure", fail)
    assert main(["fit", *fixed_study, "--out", "out"]) == 2
    assert capsys.readouterr().err.endswith("No figure. This run's fit is kept in out/fit.nc.\n")
    assert [path.name for path in Path("out").iterdir()] == ["fit.nc"]
    assert netcdf.read_whole("out/fit.nc", "fit").attrs["blicket_format"] == "fit"


def test_what_was_stored_first_takes_its_name_with_the_report(earlier, contents):
    output = Output(Path("out"))
    output.store_first("fit.nc", lambda path: netcdf.write_whole(xr.Dataset({"a": 1}), path))
    assert contents().items() > earlier.items()
    output.write(Report("new", "new"), "", 0)
    assert (set(contents()), netcdf.read_whole("out/fit.nc", "fit")["a"], output.release()) == (set(earlier), 1, "")


def test_ctrl_c_in_python_never_leaves_half_of_each_report(earlier, contents, monkeypatch):
    replace, moved = Path.replace, []

    def interrupted(*paths):
        moved.append(replace(*paths))
        if len(moved) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Report("new", "new").write("out")
    assert [name for name, content in contents().items() if b"earlier" in content] == ["out/fit.nc"]


def test_a_folder_in_a_files_place_changes_nothing(earlier, contents):
    Path("out/x").mkdir()
    (report := Report("new", "new")).file("x", Path.touch)
    with pytest.raises(IsADirectoryError, match="out/x"):
        report.write("out")
    assert contents() == earlier | {"out/x": False}


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_of_both_streams_that_leaves_costs_nothing(unbuffered, blicket, probe, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reading, writing = os.pipe()
    os.close(reading)
    assert probe("import warnings; warnings.warn('Mind this.')", stdout=writing, stderr=writing).end()[0] == 0
    assert "Mind this." in Path("out/report.html").read_text()
    assert blicket("fit", "--help", stdout=writing).end() == (0, [])
    os.close(writing)


def test_a_stored_file_holds_what_xarray_would_write(tmp_path):
    group = xr.Dataset({"p": (("leaf", "k"), [[0.5], [float("nan")]], {"a": "犬"})}, {"leaf": ["é", "b"]}, {"n": 2})
    group["flag"] = xr.Variable("leaf", [True, False], encoding={"zlib": True})
    tree = xr.DataTree.from_dict({"/": xr.Dataset({"x": 1}, {"top": [1, 2]}, {"v": 1}), "a/b": group})
    netcdf.write_whole(tree, tmp_path / "ours.nc")
    tree.to_netcdf(tmp_path / "theirs.nc", engine="h5netcdf")
    ours, theirs = (netcdf.read_whole(tmp_path / name, "fit") for name in ("ours.nc", "theirs.nc"))
    xr.testing.assert_identical(ours, theirs)
    assert ours["a/b/flag"].encoding["zlib"]
