import numpy as np
import pandas as pd
import pytest

import bayes
from experiments import datasets

NAME = "lewis-frank-2018"


@pytest.fixture(scope="module")
def real(data):
    return datasets.load(NAME, data / NAME)


@pytest.mark.slow
def test_answers_equal_the_reference_table(real, data):
    expected = bayes.read_trials(data / NAME / "trials.csv.gz").to_frame()
    assert len(expected) == 172_800
    pd.testing.assert_frame_equal(real.trials.to_frame().astype(str), expected.astype(str))


def test_the_twelve_effect_sizes_of_table_1(real):
    basic = real.trials.to_frame().query("query_level == 'basic'").astype({"experiment": int})
    shares = basic.pivot_table("response", ["experiment", "participant"], "example_level", observed=True)
    by_experiment = shares[["one", "three subordinate"]].groupby("experiment")
    means = by_experiment.mean()
    d = (means["one"] - means["three subordinate"]) / np.sqrt(by_experiment.var().mean(axis=1))
    published = [1.27, 1.20, 1.10, 0.02, -0.02, -0.04, 1.43, 1.24, 1.27, -0.43, -0.30, -0.18]
    assert d.tolist() == pytest.approx(published, abs=0.005)


def test_the_design_gives_the_reference_log_likelihood(real):
    parameters = {"sigma": 5, "noise": 0.02, "strength": 0.5, "basic_bias": 1, "exemplar": 0.2}
    model = bayes.GeneralizationModel(real.taxonomy, items=real.items, **parameters, lapse=0.05, guess=0.2)
    assert float(model.log_likelihood(real.trials).sum()) == pytest.approx(-22054.38, abs=0.05)


def test_the_built_in_counts_are_these_answers(real):
    cells = ["order", "example_level", "query_level"]
    counts = datasets.lewis_frank_counts()
    expected = real.trials.to_frame().groupby(cells, observed=True)["response"].agg(["sum", "size"])
    built_in = counts.trials.to_frame().set_index(cells).loc[expected.index, ["response", "n_answers"]]
    assert built_in.shape == (32, 2)
    np.testing.assert_array_equal(built_in, expected)

    model = bayes.GeneralizationModel(counts.taxonomy, items=counts.items, sigma=200, lapse=0.05)
    assert float(model.log_likelihood(counts.trials).sum()) == pytest.approx(-39563.67, abs=0.05)


def test_every_item_has_its_photo(real, data):
    photos = datasets.lewis_frank_photos(data / NAME)
    assert len(photos) == 45
    assert photos.keys() == real.items.keys()
    assert all(path.is_file() and path.stem == name for name, path in photos.items())


def test_made_up_files(lewis_frank_folder):
    with pytest.warns(UserWarning, match="24 trials, and the published lewis-frank-2018 has 7,200") as caught:
        frame = datasets.load(NAME, lewis_frank_folder).trials.to_frame()
    assert caught[0].filename == __file__
    assert set(frame["participant"]) == {"p007"}
    assert not frame.isin(["private"]).any(axis=None)
    assert frame["response"].sum() == 2 * (12 * 2 + 3)
    trial = frame[frame["trial"] == "e10t02"]
    assert trial.loc[trial["response"] == 1, ["query", "query_level"]].to_numpy().tolist() == [
        ["c2_sub1", "subordinate"],
        ["c2_sub2", "subordinate"],
        ["c2_bas2", "basic"],
    ]
    conditions = ["examples", "example_level", "experiment", "order", "timing", "blocking", "word"]
    assert trial[conditions].astype(str).drop_duplicates().to_numpy().tolist() == [
        ["c2_sub3", "one", "10", "three first", "sequential", "blocked", "different"]
    ]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("all_raw_A.csv", "c1_bas2", "c1_bas9", "column selected_T1: 'c1_bas9'"),
        ("all_raw_A.csv", "3bas", "3sup", "column trainPics_T7.*not the examples"),
        ("all_raw_A.csv", "3bas", "four", "column condition_T7: 'four'"),
        ("all_raw_A.csv", "\n7,4,", "\n7,5,", "column exp: '5'"),
        ("all_raw_A.csv", "\n7,4,", "\n7,1,", "subids 7 twice in exp 1"),
        ("all_raw_A.csv", "\n7,4,", "\nx,4,", "whole number"),
        ("all_raw_A.csv", "selected_T12", "other", "selected_T12"),
        ("experiment_key.csv", "3-1", "3-Jan", "column order: '3-Jan'"),
    ],
)
def test_damaged_files_are_refused(lewis_frank_folder, file, old, new, message):
    path = lewis_frank_folder / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"{file}.*{message}"):
        datasets.load(NAME, lewis_frank_folder)
