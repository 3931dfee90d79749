import json

import numpy as np
import pandas as pd
import pytest
from scipy import io

from experiments import datasets
from experiments.datasets import han, navarro
from experiments.study import options


def test_the_command_line_offers_every_data_set():
    assert options.DATASETS == datasets.NAMES


def test_the_built_in_tables_are_the_published_ones(data):
    for name, path in (
        ("osherson-1990", "osherson-1990/arguments.csv"),
        ("tenenbaum-1999", "figures/tenenbaum-1999-number-game.csv"),
    ):
        theirs = pd.read_csv(data / path, dtype={"examples": str, "query": str})
        ours = datasets.load(name).trials.to_frame()
        assert ours[list(theirs)].values.tolist() == theirs.values.tolist()
    theirs = pd.read_csv(data / "osherson-1990/similarities.csv", index_col=0)
    np.testing.assert_allclose(
        datasets.load("osherson-1990").similarities.to_frame().loc[theirs.index, theirs.columns], theirs
    )


def test_a_built_in_study_has_its_hypotheses_and_takes_no_folder(tmp_path):
    study = datasets.load("osherson-1990")
    assert (len(study.trials), len(study.space), len(study.space.leaves_of("mammals"))) == (81, 19, 10)
    with pytest.raises(ValueError, match="built in"):
        datasets.load("tenenbaum-1999", tmp_path)


def test_blicket_data_serves_in_place_of_a_download(server, data, monkeypatch):
    monkeypatch.setenv("BLICKET_DATA", str(data))
    names = ("grant-2019", "han-2023-mammals", "han-2023-birds", "navarro-2012")
    assert [len(datasets.load(name).trials) for name in names] == [7256, 5984, 5950, 198]
    assert not server.requests


def test_han_is_downloaded_without_controls_and_excluded_people(server):
    source = han.SOURCES["birds"]
    root = server.root / source.repository / source.commit / "data"
    (root / "experiment_2").mkdir(parents=True)
    (root / "setup/processed").mkdir(parents=True)
    rows = [
        (0, "Birds", "General", False, "('Owls',)", "All birds", 7, False),
        (0, "Birds", "General", True, "('All animals',)", "All birds", 100, False),
        (0, "Birds", "Specific", False, "('Owls', 'Swans')", "Ducks", 60, False),
        (1, "Birds", "General", False, "('Owls',)", "All birds", 100, True),
        (2, "Mammals", "General", False, "('Cats',)", "All mammals", 10, False),
    ]
    columns = ["pid", "domain", "conclusion_type", "is_control", "premises", "conclusion", "rating", "light_cut"]
    pd.DataFrame(rows, columns=columns).to_csv(root / "experiment_2/clean_human_ratings.csv")
    names = ["Owls", "Swans", "Ducks", "Dodos"]
    table = pd.DataFrame(20 - 3.0 * abs(np.subtract.outer(range(4), range(4))), names, names)
    (root / "setup/processed/similarity_map.json").write_text(json.dumps({"Birds": table.to_dict()}))
    with pytest.warns(UserWarning, match="hold 2 trials"):
        study = datasets.load("han-2023-birds")
    assert study.trials.to_frame()[["examples", "query", "response", "conclusion", "premises"]].values.tolist() == [
        ["owls", "birds", 7, "general", "one"],
        ["owls|swans", "ducks", 60, "specific", "two"],
    ]
    assert study.similarities.to_frame().loc["owls", "ducks"] == 14
    assert sorted(study.space.leaves_of("birds")) == ["ducks", "owls", "swans"]


def test_navarros_scenarios_are_put_on_one_grid(tmp_path):
    rng, stored = np.random.default_rng(0), {}
    for number, (low, high) in enumerate([(6, 8), (5, 70), (6, 18)], start=1):
        stored[f"Z{number}"] = np.linspace(low, high, 26)[1:-1]
        for stage in (1, 2, 3):
            stored[f"X{number}{stage}"] = low + (high - low) * np.array([0.45, 0.49, 0.55][:stage])
            stored[f"D{number}{stage}"] = rng.random((22, 24)).round(3)
    io.savemat(tmp_path / "alldata.mat", stored)
    frame = datasets.load("navarro-2012", tmp_path).trials.to_frame()
    assert set(frame["examples"]) == {"45", "45|49", "45|49|55"}
    own = frame.query("participant == '5' and trial == 'temperature-2'")
    assert own["query"].tolist() == [str(x) for x in range(4, 100, 4)]
    np.testing.assert_allclose(own["response"], stored["D22"][4])
    io.savemat(tmp_path / "alldata.mat", stored | {"Z1": stored["Z1"] + 1})
    with pytest.raises(ValueError, match=r"not the authors' alldata\.mat"):
        navarro.read(tmp_path)
