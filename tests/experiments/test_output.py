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
    assert any(name.endswith(".tmp") for name in during)
    status, (line,) = blicket("main-job").end()
    assert (status, "Another run of blicket is writing to out" in line) == (2, True)
    assert contents() == during

    first.send(signal.SIGKILL).end()
    half = f".blicket-{'0' * 32}.tmp"
    for name in (f"parts/{half}", f"checkpoints/{half}", "parts/finished.nc"):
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
    assert [path.name for path in Path("out").glob("[!.]*")] == ["fit.nc"]
    assert netcdf.read_whole("out/fit.nc", "fit").attrs["blicket_format"] == "fit"


def test_what_was_stored_first_takes_its_name_with_the_report(earlier, contents):
    output = Output(Path("out"))
    output.store_first("fit.nc", lambda path: netcdf.write_whole(xr.Dataset({"a": 1}), path))
    assert contents().items() > earlier.items()
    output.write(Report("new", "new"), "", 0)
    assert (set(contents()), netcdf.read_whole("out/fit.nc", "fit")["a"], output.release()) == (set(earlier), 1, "")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_of_both_streams_that_leaves_costs_nothing(unbuffered, blicket, probe, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reading, writing = os.pipe()
    os.close(reading)
    assert probe("import warnings; warnings.warn('Mind this.')", stdout=writing, stderr=writing).end()[0] == 0
    assert "Mind this." in Path("out/report.html").read_text()
    assert blicket("fit", "--help", stdout=writing).end() == (0, [])
    os.close(writing)


@pytest.fixture
def work(blicket, monkeypatch):
    """Gives a command the work of calling a function with its report. Returns the list of the runs that began."""
    began = []

    def replace(command, function=lambda *_: None):
        def run(args):
            began.append(command)
            function(args, report := Report("new", "new"))
            return report

        monkeypatch.setattr(f"experiments.commands.{command}.run", run)
        return began

    return replace


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        *(("fit", name) for name in ("participants.csv", "fit.nc", "report.html", "summary.json", "scatter.svg")),
        ("compare", "parts"),
        ("perceive photos", "percepts.nc"),
        ("stimuli photos", "online/index.html"),
        ("stimuli photos", "trial-12.svg"),
        ("ssltt clips --random-contexts 2x2", "checkpoints"),
    ],
)
def test_a_users_file_in_the_way_is_refused_before_the_work(line, name, work, contents, capsys):
    put(f"out/{name}")
    began, before = work(line.split()[0]), contents()
    assert (main([*line.split(), "--out", "out"]), began, contents()) == (2, [], before)
    assert f"out/{name} is in the way" in capsys.readouterr().err


def test_so_is_a_file_of_ours_that_was_changed(work, earlier, contents):
    put("out/fit.nc")
    began = work("fit")
    assert (main(["fit", "--out", "out"]), began, contents()) == (2, [], earlier | {"out/fit.nc": b"mine"})


@pytest.mark.parametrize("typed", ["out/model.csv", "out/../out/model.csv", "out/*.csv"])
def test_so_is_an_input_even_if_blicket_wrote_it(typed, work, capsys):
    (report := Report("", "")).file("model.csv", Path.touch)
    report.write("out")
    began = work("fit")
    assert (main(["fit", typed, "--out", "out"]), began) == (2, [])
    assert "model.csv is an input" in capsys.readouterr().err


def test_a_users_other_files_and_folders_stay_through_two_runs(study, contents):
    for name in (".unfinished-drafts/a", ".unfinished-chapters/a", ".writing-x/a", ".blicket-x.tmp", "notes.csv"):
        put(f"out/{name}")
    for name in ("trials.csv", "taxonomy.csv"):
        Path(name).rename(f"out/{name}")
    before = contents()
    for _ in range(2):
        assert main(["check", "out/trials.csv", "--taxonomy", "out/taxonomy.csv", "--out", "out"]) == 0
        assert contents().items() > before.items()


def test_files_of_ours_that_a_command_reads_stay(work, contents):
    first = Report("", "")
    for name in ("fit.nc", "kinds.csv", "parameters.csv"):
        first.file(name, Path.touch)
    first.write("out")
    work("predict")
    line = "predict --fit out/fit.nc --items out/kinds.csv --examples a --queries b --out out"
    assert main(line.split()) == 0
    assert set(contents()) == {"out/fit.nc", "out/kinds.csv", "out/report.html", "out/summary.json"}


def test_an_edited_wording_serves_in_place_and_is_the_users_from_then_on(work):
    work("stimuli", lambda args, report: report.file("wording.toml", lambda path: path.write_text(text)))
    text = "ours"
    assert main(["stimuli", "photos", "--out", "out"]) == 0
    put("out/wording.toml", text := "mine")
    assert main(["stimuli", "photos", "--wording", "out/wording.toml", "--out", "out"]) == 0
    text = "ours"
    assert main(["stimuli", "photos", "--out", "out"]) == 2
    assert Path("out/wording.toml").read_text() == "mine"


def test_a_file_that_comes_during_the_work_costs_neither_it_nor_the_results(work, earlier, contents, capsys):
    def fit(args, report):
        put("out/participants.csv")
        put("out/fit.unreported.nc")
        args.output.store_first("fit.nc", lambda path: path.write_text("new fit"))
        report.file("participants.csv", lambda path: path.write_text("new table"))

    work("fit", fit)
    assert main(["fit", "--out", "out"]) == 2
    assert "this run's are in out/new-results." in capsys.readouterr().err
    mine = {"out/participants.csv": b"mine", "out/fit.unreported.nc": b"mine"}
    new = {"out/new-results/fit.nc": b"new fit", "out/new-results/participants.csv": b"new table"}
    assert contents().items() > (earlier | mine | new).items()


def test_a_file_that_is_open_in_excel_is_found_before_the_work(work, earlier, contents, lock, capsys):
    lock("out/fit.nc")
    began = work("fit")
    assert (main(["fit", "--out", "out"]), began, contents()) == (2, [], earlier)
    assert "open in another program" in capsys.readouterr().err
