"""A fit to a study of learning: its curves, its hypotheses at each step, and all that it shares with other fits."""

import numpy as np
import pandas as pd
import pytest

import bayes
from tests.bayes.models.learning import by_hand

CUBE = bayes.HypothesisSpace.rules(by_hand.cube())
VALUES = {"noise": 0.5, "decay": 0.1, "lapse": 0.1, "weight_literals": -0.5}
FIXED = bayes.LearningModel(CUBE, prior="literals", **VALUES)


def accuracy(model, rows):
    """The model's chance of the right answer on each row."""
    return np.exp(model.log_likelihood(rows.assign(response=rows["feedback"]))).to_numpy()


@pytest.fixture(scope="module")
def stopped():
    """Two people learn one type. The first stops after two blocks, the second of which is right but for one answer."""
    rows = by_hand.six_types(2, 4, [4])
    wrong = np.where(rows["participant"] == "p1", rows["step"].isin([1, 2, 3, 9]), rows["step"] % 2 == 0)
    rows = rows.assign(response=rows["feedback"] ^ wrong)
    return rows[(rows["participant"] == "p2") | (rows["step"] <= 16)]


def test_those_who_stopped_are_carried_on_or_dropped(stopped):
    fit, (first, second) = FIXED.fit(stopped), (rows for _, rows in stopped.groupby("participant"))
    again = pd.concat([first, first.assign(step=first["step"] + 16)])
    one, other = (accuracy(FIXED, rows).reshape(4, 8).mean(axis=1) for rows in (again, second))
    carried, dropped = (fit.learning_curves(None, block=8, stopped=how) for how in ("carry", "drop"))
    assert carried["step"].values.tolist() == [8, 16, 24, 32]
    assert carried["people"].values == pytest.approx(np.array([9, 11, 11, 11]) / 16)
    assert carried["model"].values == pytest.approx((one + other) / 2)
    assert carried["remaining"].values == pytest.approx([1, 1, 0.5, 0.5])
    assert dropped["people"].values == pytest.approx(np.array([9, 11, 8, 8]) / 16)
    assert dropped["model"].values == pytest.approx([*(one + other)[:2] / 2, *other[2:]])
    assert "keeps the accuracy of their last block" in carried.attrs["stopped"]


def test_curves_of_counts_leave_out_test_trials():
    rows = by_hand.six_types(1, 1, [1]).drop(columns="participant").assign(n_answers=10, response=7)
    rows.loc[3, "feedback"] = np.nan
    curves = FIXED.fit(rows).learning_curves().sel(episode="type 1")
    assert curves["people"].values == pytest.approx(rows["feedback"].map({1: 0.7, 0: 0.3}).to_numpy(), nan_ok=True)
    assert curves.attrs["stopped"] == "Nobody stopped early."


def test_the_hypotheses_at_each_step_equal_enumeration():
    trials = bayes.read_trials(by_hand.untidy_study(CUBE.leaves.tolist(), np.random.default_rng(4)))
    fit, rows = FIXED.fit(trials), list(trials.to_frame().itertuples())
    found = fit.hypotheses_by_step("y", "b").sel(hypothesis=CUBE.ids)
    mass = dict(zip(CUBE.leaves, CUBE.membership.toarray().T, strict=True))
    own = [row for row in rows if (row.participant, row.episode) == ("b", "y")]
    assert found["step"].values.tolist() == sorted({row.step for row in own})
    for row in own:
        expected = by_hand.posterior(rows, row, mass, np.exp(-0.5 * CUBE.features["literals"]), 0.5, 0.5, 0.1)
        assert found.sel(step=row.step).values == pytest.approx(expected)
    with pytest.raises(ValueError, match="There is no episode 'w'"):
        fit.hypotheses_by_step("w")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["learning", "ALCOVE"])
def test_an_effect_is_recovered_and_the_fit_opens_again(name, tmp_path):
    design = by_hand.six_types(24, 3, [1, 6]).assign(group=lambda rows: rows["participant"].str[1:].astype(int) % 2)
    if name == "learning":
        model, values = FIXED.replace(noise="infer", effects={"noise": "group"}), {"noise": 0.6, "noise_group": -1.5}
    else:
        model = bayes.AlcoveModel(by_hand.cube(), specificity=5, gain=2, attention_rate=0.01, effects={"rate": "group"})
        values = {"rate": 0.1, "rate_group": 1.2}
    fit = model.fit(model.simulate(design, values=values), draws=300)
    table = fit.summary(0.99)
    assert all(table["lower"][key] < x < table["upper"][key] for key, x in values.items())
    assert table["lower"].iloc[1] * table["upper"].iloc[1] > 0
    assert "1,152 answers in 1,152 trials of 48 episodes from 24 participants" in fit.methods()
    fit.save(tmp_path / "fit.nc")
    opened = bayes.load_fit(tmp_path / "fit.nc")
    assert repr(opened.model) == repr(model)
    assert opened.learning_curves("group").equals(curves := fit.learning_curves("group"))
    assert (curves["model"].diff("group").mean() > 0.03).item()
    item = CUBE.leaves[0]
    assert fit.contrast("group", [item], [item])["lower"].item() > 0


@pytest.mark.slow
def test_counts_have_their_episodes_as_the_units():
    rows = FIXED.simulate(by_hand.six_types(1, 4)).to_frame().drop(columns="participant")
    fit = FIXED.replace(lapse="infer").fit(rows.assign(n_answers=9, response=2 + 5 * rows["response"]), draws=200)
    assert "They take the 6 episodes as independent" in fit.intervals
