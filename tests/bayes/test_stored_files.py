"""Files that a release wrote. Every later release must open them, so they are never regenerated."""

from pathlib import Path

import pytest

import bayes
from bayes.workflow import parts

FIXTURES = Path(__file__).parent.parent / "fixtures"


def test_a_version_1_fit_opens_whole():
    fit = bayes.load_fit(FIXTURES / "fit-v1.nc")
    means = {"sigma": 10.021997, "lapse": 0.098180, "sigma_order[b]": -0.310585, "sigma_participant_sd": 0.962586}
    assert fit.summary()["mean"].to_dict() == pytest.approx(means, abs=1e-6)
    assert fit.predict("rex", "dog2", conditions={"order": "b"}, participant="p1").item() == pytest.approx(0.355808)
    assert fit.log_likelihood().sum("trial").mean().item() == pytest.approx(-28.453583)
    assert "lapse ~ Beta(2, 18)" in repr(fit.model)
    assert fit.model.space.to_frame().query("basic").index.tolist() == ["dog", "cat", "car", "bus"]


def test_version_1_percepts_open_whole():
    percepts = bayes.read_percepts(FIXTURES / "percepts-v1.nc")
    assert percepts.sizes == {"item": 3, "leaf": 12}
    assert percepts.sel(item="b/tom.jpg", leaf=["cat1", "dog1"]).values == pytest.approx([0.89, 0.01])


def test_a_version_1_part_opens_whole():
    assert parts._read(FIXTURES / "part-v1.nc")["total"].values == pytest.approx([-32.94214739, -29.12905611])
