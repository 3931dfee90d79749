"""Simulating new people, from stated values and from a fit."""

import numpy as np
import pandas as pd
import pytest

import bayes
from tests.bayes.enumeration import people_who_differ, study


def shares(trials, query="dog2"):
    """Each person's share of yeses to one query, after one example."""
    return trials.to_frame().query("examples == 'dog1' and query == @query").groupby("participant").response.mean()


LONG = pd.DataFrame({"trial": np.arange(200), "examples": "dog1", "query": "dog2"})


def test_stated_effects_and_spreads_give_what_the_fixed_models_predict(taxonomy):
    model = bayes.GeneralizationModel(taxonomy, lapse=0.1, effects={"sigma": "order"})
    design = pd.concat([LONG.assign(participant=order, order=order) for order in "ab"])
    values = {"sigma": 1, "sigma_order[b]": 1.5}
    found = model.simulate(design, values=values, participants=100).to_frame().groupby("order").response.mean()
    p = [model.replace(effects={}, sigma=x).predict("dog1", "dog2").item() for x in np.exp([0, 1.5])]
    np.testing.assert_allclose(found, p, atol=0.015)

    fixed, (z, weights) = model.replace(effects={}, sigma=2), np.polynomial.hermite_e.hermegauss(20)
    p = np.array([fixed.replace(sigma=2 * np.exp(x)).predict("dog1", "dog2").item() for x in z])
    mean, second = (weights @ x / weights.sum() for x in (p, p**2 + p * (1 - p) / 200))
    own = shares(fixed.simulate(LONG, values={"sigma_participant_sd": 1}, participants=400))
    assert (own.mean(), own.std()) == pytest.approx((mean, (second - mean**2) ** 0.5), abs=0.025)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "needs a value for 'sigma'"),
        ({"sigma": 3, "lapse": 0.1}, r"needs a value for 'sigma_order\[b\]'"),
        ({"sigma_ordr": 1}, "Did you mean 'sigma_order'"),
        ({"sigma": 3, "lapse": 0.1, "sigma_order": [1, 2]}, "one number"),
        ({"sigma": 3, "lapse": 0.1, "sigma_order": 0, "sigma_participant_sd": -1}, "lie from 0"),
    ],
)
def test_bad_values_are_refused_by_name(model, values, message):
    with pytest.raises(ValueError, match=message):
        model.replace(effects={"sigma": "order"}).simulate(study(2), values=values)


def test_a_pooled_fit_simulates_people_who_differ_as_its_own_do(model, taxonomy, fit):
    assert fit.heterogeneity.sd == {}
    pooled = model.fit(people_who_differ(taxonomy, 1.0, seed=0, n=80))
    assert pooled.heterogeneity.sd == pytest.approx({"sigma": 1.0}, abs=0.25)
    truth = model.simulate(LONG, values={"sigma": 3, "lapse": 0.1, "sigma_participant_sd": 1}, participants=200)
    assert shares(pooled.simulate(LONG, participants=200)).std() == pytest.approx(shares(truth).std(), rel=0.25)
    assert shares(fit.simulate(LONG, participants=200)).std() < 0.05


def test_a_fit_keeps_its_coding_on_a_new_design_and_takes_stated_effects(model, trials):
    fit = model.replace(effects={"sigma": "order"}).fit(trials)
    values = {"sigma": 1, "lapse": 0.1, "sigma_order": 1.5}
    found = shares(fit.simulate(LONG.assign(order="b"), values=values, participants=50)).mean()
    assert found == pytest.approx(model.replace(sigma=np.exp(1.5), lapse=0.1).predict("dog1", "dog2").item(), abs=0.015)
    with pytest.raises(ValueError, match="cannot be applied to this design"):
        fit.simulate(LONG.assign(order="c"))


def test_a_stated_effect_keeps_the_differences_that_one_condition_showed(model, taxonomy):
    alike, varied = (people_who_differ(taxonomy, sd, seed=1, n=80) for sd in (0, 1.5))
    pilot = pd.concat([alike.query("order == 'a'"), varied.query("order == 'b'")])
    fit = model.replace(effects={"sigma": "order"}).fit(pilot)
    design = pd.concat([LONG.assign(participant=order, order=order) for order in "ab"])
    spreads = {}
    for name, values in (("fitted", {}), ("none", {"sigma_order": 0})):
        own = shares(fit.simulate(design, values=values, participants=400)).sort_index(
            key=lambda x: x.str[1:].astype(int)
        )
        spreads[name] = np.array([own.iloc[0::2].std(), own.iloc[1::2].std()])
    assert spreads["fitted"][1] > 1.5 * spreads["fitted"][0]
    assert spreads["none"] == pytest.approx(np.sqrt(np.mean(spreads["fitted"] ** 2)), rel=0.2)
