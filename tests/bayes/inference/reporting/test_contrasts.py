import numpy as np
import pytest
from scipy import special

import bayes
from tests.bayes.inference.reporting.coins import coin_model, tosses, with_draws

RNG = np.random.default_rng(0)
BIAS, EFFECT = RNG.normal(0.5, 0.1, 200), RNG.normal(1, 0.2, (200, 1))


def assert_summarizes(row, start, end, tolerance=1e-9):
    expected = [(end - start).mean(), *np.quantile(end - start, [0.025, 0.975]), start.mean(), end.mean()]
    np.testing.assert_allclose(row[["difference", "lower", "upper", "from", "to"]], expected, atol=tolerance)


def test_every_pair_of_levels_is_contrasted_draw_by_draw():
    effects = np.hstack([EFFECT, -EFFECT])
    fit = with_draws(coin_model(), tosses([0, 0, 0], 12), bias=BIAS, bias_group=effects)
    table, p = fit.contrast("GROUP", "x", "q"), special.expit(BIAS[:, None] + np.pad(effects, [(0, 0), (1, 0)]))
    assert table.index.tolist() == [("b minus a", "q"), ("c minus a", "q"), ("c minus b", "q")]
    assert_summarizes(table.loc["c minus b", "q"], p[:, 1], p[:, 2])
    assert_summarizes(fit.contrast("group", "x", "q", levels=["c", "a"]).loc["a minus c", "q"], p[:, 2], p[:, 0])
    drawn = fit.predict("x", "q", conditions={"group": "c"}, draws=True)
    assert drawn.dims == ("chain", "draw", "query")
    np.testing.assert_allclose(drawn.values.ravel(), p[:, 2])


def test_wider_draws_give_the_interval_and_leave_the_estimate_alone():
    own, wide = (with_draws(coin_model(), tosses([0, 0], 12), bias=k * BIAS, bias_group=EFFECT) for k in (1, 3))
    found, alone, widened = (x.contrast("group", "x", "q") for x in (bayes.Fit(own.draws, wide.draws), own, wide))
    assert found[["difference", "from", "to"]].equals(alone[["difference", "from", "to"]])
    assert found[["lower", "upper"]].equals(widened[["lower", "upper"]])
    assert abs(widened["from"].item() - alone["from"].item()) > 0.01


def test_with_effects_by_participant_it_is_the_difference_in_the_populations_mean():
    model = coin_model(effects={"bias": "group + (1 | participant)"})
    people = {"bias_participant_sd": np.full(200, 2.0), "bias_participant_z": RNG.normal(size=(200, 12))}
    fit = with_draws(model, tosses([0, 0], 12), bias=BIAS, bias_group=EFFECT, **people)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    start, end = (special.expit(BIAS[:, None] + x + 2 * nodes) @ weights / weights.sum() for x in (0, EFFECT))
    assert_summarizes(fit.contrast("group", "x", "q").iloc[0], start, end, 0.002)


def test_classes_count_by_their_shares():
    biases, shares = np.column_stack([BIAS, BIAS - 4]), RNG.dirichlet([30, 10], 200)
    fit = with_draws(coin_model(classes=2), tosses([0, 0], 12), bias=biases, bias_group=EFFECT, class_share=shares)
    start, end = ((shares * special.expit(biases + x)).sum(axis=1) for x in (0, EFFECT))
    assert_summarizes(fit.contrast("group", "x", "q").iloc[0], start, end)


def test_ratings_are_on_their_own_scale():
    rows = bayes.read_trials(tosses([0, 0], 12).eval("response = 1 + 6 * response"), ratings=True)
    model = coin_model(family="rating", scale=(1, 7), precision=5.0)
    fit = with_draws(model, rows, bias=BIAS, bias_group=EFFECT)
    start, end = (1 + 6 * special.expit(BIAS + x) for x in (0, EFFECT[:, 0]))
    assert_summarizes(fit.contrast("group", "x", "q").iloc[0], start, end)
    drawn = fit.predict("x", "q", conditions={"group": "b"}, draws=True)
    np.testing.assert_allclose(drawn["rating"].values.ravel(), end)


def test_a_column_that_only_a_custom_function_reads_can_be_contrasted():
    def halved(rows):
        return lambda bias: np.where(rows["group"] == "b", 0.5, 1) / (1 + 2.0**-bias)

    model = coin_model().replace(function=halved, effects={})
    fit = with_draws(model, tosses([0, 0], 12).assign(idle=np.arange(48) // 24), bias=BIAS)
    assert_summarizes(fit.contrast("group").iloc[0], 1 / (1 + 2**-BIAS), 0.5 / (1 + 2**-BIAS))
    with pytest.raises(ValueError, match="Nothing in this model depends on idle"):
        fit.contrast("idle")


def test_without_a_trial_it_is_the_mean_over_the_fitted_ones(model, trials):
    rows = trials.to_frame().assign(half=np.array(["a", "b"])[trials.person[trials.row_trial] % 2])
    draws = {"sigma": np.exp(BIAS), "lapse": np.full(200, 0.1), "sigma_half": EFFECT}
    fit = with_draws(model.replace(effects={"sigma": "half"}), rows, **draws)
    table = fit.contrast("half").loc["b minus a"]
    # Both halves saw the same trials, so each half's own cells are the reference.
    cells = fit.per_level("half")["model"].to_series().unstack("half").loc[table.index]
    np.testing.assert_allclose(table["difference"], cells["b"] - cells["a"], atol=1e-9)
    assert table["difference"].abs().max() > 0.05


def test_there_is_no_interval_where_the_data_do_not_say_who_answered():
    rows = tosses([0, 0], 12).rename(columns={"participant": "trial"})
    table = with_draws(coin_model(), rows, unit="trial", bias=BIAS, bias_group=EFFECT).contrast("group", "x", "q")
    assert table[["lower", "upper"]].isna().all(axis=None)
    assert table["difference"].item() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"examples": "x"}, "both examples and queries"),
        ({"examples": "x", "queries": []}, "both examples and queries"),
        ({"levels": ["a"]}, "two or more levels"),
        ({"levels": ["a", "z"]}, "no group 'z'"),
        ({"conditions": {"group": "a"}}, "leave it out of conditions"),
        ({"conditions": {"grup": "a"}}, "grup"),
    ],
)
def test_bad_arguments_are_refused_by_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        with_draws(coin_model(), tosses([0, 0], 12), bias=BIAS, bias_group=EFFECT).contrast("group", **arguments)
