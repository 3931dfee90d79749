import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from experiments.run import main

pytestmark = pytest.mark.slow

# This process fails if it connects anywhere or imports torch.
WITHOUT_TORCH_OR_NETWORK = """
import socket, sys
socket.socket.connect = socket.getaddrinfo = None
from experiments.run import main
sys.exit(main(sys.argv[1:]) or ("torch was imported" if "torch" in sys.modules else 0))
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    out = tmp_path_factory.mktemp("main-job")
    command = [sys.executable, "-c", WITHOUT_TORCH_OR_NETWORK, "--out", out, "--n-trials", "200"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return out, done.stdout, json.loads((out / "summary.json").read_text(encoding="utf-8"))


def test_inferred_sigma_describes_the_counts_better(job):
    _, printed, summary = job
    paper, inferred = (summary["lewis_frank"][name] for name in ("paper", "inferred"))
    assert set(paper["parameters"]) == {"lapse", "guess"}
    assert set(inferred["parameters"]) == {"sigma", "noise", "lapse", "guess"}
    assert all(row["r_hat"] <= 1.01 for fit in (paper, inferred) for row in fit["parameters"].values())
    # By maximum likelihood on the single answers, 24 to a trial.
    assert [paper["rmse"], inferred["rmse"]] == pytest.approx([0.161, 0.084], abs=0.002)
    assert [24 * fit["nats_per_answer"] for fit in (paper, inferred)] == pytest.approx([-4.41, -2.91], abs=0.01)
    assert all(f"{fit['rmse']:.3f}" in printed for fit in (paper, inferred))


def test_jias_means_are_met_only_with_the_anchor(job):
    jia = job[2]["jia"]
    assert jia["with_anchor"]["rmse"]["fitted"] <= 0.05 < jia["without_anchor"]["rmse"]["fitted"]
    assert jia["with_anchor"]["rmse"]["fitted"] < jia["with_anchor"]["rmse"]["held_out"]
    assert jia["rmse_of_published_bars"]["vg"] == pytest.approx(0.113, abs=0.001)


def test_the_tables_give_the_reported_errors(job):
    out, _, summary = job
    cells = pd.read_csv(out / "lewis-frank-cells.csv").query("model == 'inferred'")
    assert len(cells) == 32
    rmse = np.sqrt(np.mean((cells["predicted"] - cells["people"]) ** 2))
    assert rmse == pytest.approx(summary["lewis_frank"]["inferred"]["rmse"])

    cells = pd.read_csv(out / "jia-cells.csv").query("anchor == 'by chance'")
    by_row = ((cells["held_out"] - cells["people"]) ** 2).groupby(cells["example_level"]).mean()
    left_out = pd.read_csv(out / "jia-left-out.csv").query("anchor == 'by chance'").set_index("left_out")
    assert left_out["rmse_of_that_row"].to_dict() == pytest.approx(np.sqrt(by_row).to_dict())
    assert np.sqrt(by_row.mean()) == pytest.approx(summary["jia"]["without_anchor"]["rmse"]["held_out"])


@pytest.mark.parametrize("caveat", ["five parameters on 20 numbers", "Jia et al."])
def test_the_caveats_are_printed_and_reported(job, caveat):
    out, printed, _ = job
    assert caveat in printed
    assert caveat in (out / "report.html").read_text(encoding="utf-8")


def test_a_shallow_taxonomy_is_refused_and_nothing_written(tmp_path, capsys):
    (tmp_path / "flat.csv").write_text("child,parent\npug,dog\ncollie,dog\n")
    assert main(["--taxonomy", str(tmp_path / "flat.csv"), "--out", str(tmp_path / "out")]) == 2
    assert "deeper taxonomy" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_counts_get_no_intervals(job):
    out, _, summary = job
    assert "no intervals are given" in (out / "report.html").read_text(encoding="utf-8")
    assert "lower" not in summary["lewis_frank"]["inferred"]["parameters"]["sigma"]
    for name in ("cells", "parameters"):
        assert "lower" not in (out / f"lewis-frank-{name}.csv").read_text(encoding="utf-8")
