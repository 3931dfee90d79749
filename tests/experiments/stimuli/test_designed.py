"""`blicket stimuli --design`: photos for the user's own trials."""

import json

import pandas as pd
import pytest

import bayes
from experiments.photos.stimuli import photo_trials
from experiments.run import main

ONE = "c0/c00/c000/c0000/3.png"
DESIGN = pd.DataFrame(
    [
        *[("a", "c0000|c0000|c0000", query) for query in ("c0000", ONE, "c0001", "c1")],
        *[("b", "c0000", query) for query in ("c0000", "c0011")],
        ("c", "c0000|c0010", "c0011"),
    ],
    columns=["trial", "examples", "query"],
)


def test_each_label_gets_a_photo_of_its_class_and_everyone_gets_every_trial(photos, tmp_path, without_galleries):
    DESIGN.to_csv(tmp_path / "mine.csv", index=False)
    assert main(["stimuli", str(photos), "--design", str(tmp_path / "mine.csv"), "--out", str(tmp_path / "out")]) == 0
    trials = pd.read_csv(tmp_path / "out/design.csv")
    for asked, got in zip(DESIGN.itertuples(), trials.itertuples(), strict=True):
        labels, shown = ([*row.examples.split("|"), row.query] for row in (asked, got))
        assert all(label == photo or label in photo.split("/") for label, photo in zip(labels, shown, strict=True))
    every = [*(photo for cell in trials["examples"].unique() for photo in cell.split("|")), *trials["query"][:-1]]
    assert len(every) == len(set(every))
    assert trials["in_concept"].tolist() == [1, 1, 0, 0, 1, 0, 1]
    assert trials["concept"].unique().tolist() == ["c0000", "c0000 (2)", "c00"]
    assert json.loads((tmp_path / "out/summary.json").read_text(encoding="utf-8"))["per_participant"] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"examples": "|".join(["c0000"] * 9)}, "more photos of 'c0000' than the 8"),
        ({"query": "zebra"}, "'zebra' is unknown"),
        ({"negatives": "c1"}, "negative examples"),
        ({"participant": range(7)}, "several participants"),
    ],
)
def test_a_design_that_cannot_be_shown_is_refused(photos, change, message):
    with pytest.raises(ValueError, match=message):
        photo_trials(photos, bayes.Taxonomy.from_folders(photos), design=DESIGN.assign(**change))


def test_the_design_is_not_overwritten(photos, tmp_path, capsys):
    DESIGN.to_csv(tmp_path / "design.csv", index=False)
    assert main(["stimuli", str(photos), "--design", str(tmp_path / "design.csv"), "--out", str(tmp_path)]) == 2
    assert "is an input" in capsys.readouterr().err
