"""What a report says, in its page, its summary and its printed form."""

import json
import re
import warnings
from pathlib import Path

import pandas as pd
import pytest

from experiments.report import Report
from experiments.report.sharing import without_folders
from experiments.run import main

pytestmark = pytest.mark.usefixtures("blicket")


def written(report, **options):
    report.write("out", **options)
    return Path("out/report.html").read_text(encoding="utf-8"), json.loads(Path("out/summary.json").read_text())


def test_users_text_stays_text():
    report = Report("<i>", "<script>")
    frame = pd.DataFrame({"=name": ["=1+1", "<b>", "@x"], '"><s>': [-1.5, 2, float("nan")]})
    report.table("t", frame, "<u>", terms={"<b>": "<em>"})
    report.summary["nan"] = float("nan")
    page, summary = written(report)
    assert not [tag for tag in ("<i>", "<script>", "<b>", "<u>", "<s>", "<em>") if tag in page]
    assert Path("out/t.csv").read_text().splitlines() == ['\'=name,"""><s>"', "'=1+1,-1.5", "<b>,2.0", "'@x,"]
    assert summary["nan"] is None


def test_the_terms_that_a_table_has_are_defined_under_it():
    report = Report("", "")
    report.define({"nat": "a unit"})
    terms = {"sd": "standard deviation", "lapse": "a slip", "r_hat": "not in this table"}
    report.table("t", pd.DataFrame({"sd": [1.0]}, ["lapse"]), "", terms=terms)
    found = re.findall("<dt>(.*?)</dt> <dd>(.*?)</dd>", written(report)[0])
    assert found == [("nat", "a unit"), ("sd", "standard deviation"), ("lapse", "a slip")]


@pytest.mark.parametrize("frame", [pd.DataFrame(), pd.DataFrame({"a": []}), pd.DataFrame({"a": [[1, 2], None]})])
def test_odd_tables_are_written(frame):
    (report := Report("", "")).table("t", frame, "Odd")
    assert "Odd (t.csv)" in written(report)[0]


def test_a_huge_table_says_that_the_page_has_only_its_first_rows():
    (report := Report("", "")).table("t", pd.DataFrame({"a": range(1001)}), "")
    page, _ = written(report)
    assert (page.count("<td"), "Only the first 60 of 1,001 rows are shown here. All are in t.csv" in page) == (60, True)
    assert len(pd.read_csv("out/t.csv")) == 1001


def test_repeated_warnings_are_said_once():
    report = Report("", "")
    for text in ("Few draws.", "Few draws.", "Few draws. Raise them.", "'a': Stuck.", "'b': Stuck.", "'c': Slow."):
        report.warn(text)
    assert written(report)[1]["warnings"] == ["Few draws. Raise them.", "'a'; 'b': Stuck.", "'c': Slow."]


def test_nor_does_the_terminal_repeat_one(monkeypatch, capsys):
    def run(args):
        warnings.warn("Few draws.", stacklevel=1)
        (report := Report("", "")).warn("Few draws.")
        return report

    monkeypatch.setattr("experiments.commands.fit.run", run)
    assert main(["fit"]) == 0
    assert "".join(capsys.readouterr()).count("Few draws.") == 1


@pytest.mark.parametrize("secret", ["ann.lee@example.org", "192.0.2.17", "5f8d0d55b54764421b7156c3", "A2XKV9TQ81LZ4P"])
def test_nothing_that_identifies_a_person_is_in_the_page_or_the_summary(secret):
    report = Report("", f"Predicted for {secret}.")
    report.warn(f"{secret!r} did not finish.")
    report.text(f"Left out {secret}.")
    report.summary["left_out"] = [{"why": f"{secret} did not finish"}]
    page, summary = written(report, command=f"blicket predict --participant {secret}")
    assert secret not in page + json.dumps(summary)
    assert summary["made_with"]["command"] == "blicket predict --participant [hidden]"


def test_nor_is_an_absolute_path(tmp_path_factory):
    (far := tmp_path_factory.mktemp("far") / "ann lee" / "my study").mkdir(parents=True)
    Path("data").mkdir()
    trials, near = far / "trials.csv", Path("data/items.csv").absolute()
    report = Report("", f"Read {trials}.")
    report.warn(f"{trials}, row 3: empty.")
    report.table("t", pd.DataFrame({"file": [trials]}), f"From {trials}")
    report.summary["files"] = {trials: near, far.parent / "trials.csv": 2}
    page, summary = written(report, command=f"blicket fit '{trials}' --items={near}")
    assert not [name for name in ("ann lee", tmp_path_factory.getbasetemp().name) if name in page + json.dumps(summary)]
    assert summary["made_with"]["command"] == "blicket fit '.../trials.csv' --items=data/items.csv"
    assert summary["files"] == {".../trials.csv": "data/items.csv", ".../trials.csv (2)": 2}


def test_a_path_on_a_windows_network_loses_its_folders():
    assert without_folders(r"Read \\lab\people\ann lee\trials.csv now") == "Read .../trials.csv now"


@pytest.mark.parametrize("text", ["the phoneme /ba/", "yes/no", "a / b", "https://example.org/tmp/a", "../tmp/a.csv"])
def test_other_slashes_stay(text):
    assert without_folders(text) == text
