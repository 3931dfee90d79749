import pandas as pd
import pytest

from experiments import datasets


def test_jias_bars_equal_the_reference_table(data):
    expected = pd.read_csv(data / "figures" / "jia-2013-per-level.csv", index_col=[0, 1, 2])["p_yes"]
    assert datasets.jia_means().to_series().to_dict() == expected.to_dict()


def test_the_counts_give_the_known_order_effect():
    dataset = datasets.lewis_frank_counts()
    frame = dataset.trials.to_frame()
    assert frame["n_answers"].sum() == 172_800
    after_one = frame.query("example_level == 'one' and query_level == 'basic'").set_index("order")
    shares = after_one["response"] / after_one["n_answers"]
    assert shares.to_dict() == pytest.approx({"one first": 0.59, "three first": 0.17}, abs=0.005)
    assert repr(dataset).startswith("Lewis & Frank (2018)")
