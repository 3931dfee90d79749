"""Held-out scores and their ceiling, against values worked out directly."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import bayes
from tests.bayes.enumeration import QUICK, people_who_differ, study


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(Pareto k|effective draws)")
def test_junk_effects_do_not_lower_the_held_out_rmse(taxonomy):
    truth = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.3)
    design = study(96).query("trial == 'one' and query == 'dog2'").assign(junk=np.arange(96) // 8)
    trials = truth.simulate(design.loc[design.index.repeat(2)])
    junk = truth.replace(sigma=3, lapse=0.9, effects={"guess": "C(junk)"})
    table = bayes.compare({"true": truth, "junk": junk}, trials, method="kfold", by="junk", sampler=QUICK)
    frame = trials.to_frame()
    own = frame.groupby([frame.participant.str[1:].astype(int) % 4, "junk"]).response.mean()
    assert table.rmse["true"] == pytest.approx(np.sqrt(((truth.predict("dog1", "dog2").item() - own) ** 2).mean()))
    assert table.rmse["junk"] > table.rmse["true"]


@pytest.mark.parametrize("decision", ["average", "sample"])
def test_the_true_model_does_not_beat_the_ceiling_and_nears_it_with_many_people(taxonomy, decision):
    truth = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.1, decision=decision)
    for n, within in ((20, 1.0), (600, 0.06)):
        row = bayes.compare({"true": truth}, truth.simulate(study(n))).loc["true"]
        assert 0 < row.ceiling - row.per_trial < within


def test_the_ceiling_by_hand(taxonomy):
    answers = [(1, 1)] * 10 + [(1, 0)] * 6 + [(0, 1)] * 4
    frame = pd.DataFrame(
        {"trial": np.arange(20).repeat(2), "examples": "dog1", "query": "dog2", "response": np.ravel(answers)}
    )
    table = bayes.compare({"any": bayes.GeneralizationModel(taxonomy, lapse=0.1)}, frame)
    scores = np.log([0.5] * 10 + [0.25] * 10)  # One yes of two, in either order.
    assert table.loc["any", ["ceiling", "ceiling_se"]].tolist() == pytest.approx([scores.mean(), stats.sem(scores)])


@pytest.mark.slow
def test_the_joint_score_integrates_a_new_person_out_once(taxonomy):
    frame = people_who_differ(taxonomy, 1, 0, n=6)
    fixed = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.1, guess=0.3)
    model = fixed.replace(
        effects={"sigma": "(1 | participant)"}, effect_priors={"sigma_participant_sd": dist.LogNormal(0, 1e-3)}
    )
    row = bayes.compare({"m": model}, frame, method="kfold", folds=2).loc["m"]
    z, weights = np.polynomial.hermite_e.hermegauss(60)
    logs = xr.concat([fixed.replace(sigma=3 * np.exp(x)).log_likelihood(frame) for x in z], "z")
    for name, values in (("per_trial", logs), ("per_trial_joint", logs.groupby("participant").sum())):
        expected = special.logsumexp(values.transpose("z", ...), 0, weights[:, None] / weights.sum()).sum() / 72
        assert row[name] == pytest.approx(expected, abs=max(4 * row.joint_mcse, 0.004))
    assert 0 < row.joint_mcse < 0.002
