"""Stored parts, and what a long job prints."""

import threading

import pytest
import xarray as xr

from bayes.inference import progress
from bayes.workflow import parts

DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "without its checksum": lambda content: content[:-10],
    "one byte changed": lambda content: content[:-200] + bytes([content[-200] ^ 1]) + content[-199:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_part_is_computed_again_and_mended(damage, tmp_path):
    calls = []

    def square(x):
        calls.append(x)
        return xr.Dataset({"y": x**2})

    def run():
        jobs = [parts.Part(square, (x,), (x,)) for x in (2, 3)]
        return [result["y"].item() for result in parts.run(jobs, None, tmp_path, "Squaring")]

    run()
    path = min(tmp_path.glob("*.nc"))
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert run() == run() == [4, 9]
    assert len(calls) == 3


def test_a_long_job_says_what_it_is_doing_while_a_part_runs(monkeypatch):
    lines, printed = [], threading.Event()
    monkeypatch.setattr(progress, "FIRST_LINE", 0.001)
    monkeypatch.setattr("sys.stderr.write", lambda text: (lines.append(text), printed.set()))
    parts.run([parts.Part(lambda: xr.Dataset({"heard": printed.wait(60)}), (), ())], None, None, "Fitting")
    assert lines[0].startswith("Fitting: 0 of 1 done after")


@pytest.mark.parametrize(("first_line", "shown"), [(0.001, False), (600, True)])
def test_a_short_job_or_one_without_progress_is_silent(first_line, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "FIRST_LINE", first_line)
    job = parts.Part(lambda: xr.Dataset({"set": threading.Event().wait(0.05)}), (), ())
    parts.run([job], None, None, "Fitting", {"progress": shown})
    assert capsys.readouterr().err == ""
