"""What a fit says is wrong with it, beside the sampler's diagnostics."""

import warnings

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bayes
from bayes.core.bound import BoundModel
from bayes.inference import model_checks
from bayes.inference.draws import Draws
from tests.bayes.enumeration import QUICK, study


@pytest.mark.filterwarnings("ignore:.*(Pareto k|effective draws)")
@pytest.mark.parametrize(("answer", "word"), [(0, "no"), (1, "yes")])
def test_one_answer_throughout_is_pointed_out(model, answer, word):
    with pytest.warns(UserWarning, match=f"Every answer is {word}"):
        model.fit(study(40).assign(response=answer), **QUICK)


def test_a_mean_outside_its_interval_gives_way_to_the_median(taxonomy):
    model = bayes.GeneralizationModel(taxonomy, sigma=dist.LogNormal(0, 7), lapse=0.1)
    frame = pd.DataFrame({"examples": "dog1", "query": "dog1", "response": [1, 0]})
    with pytest.warns(UserWarning, match="mean of 'sigma' lies outside.*median"):
        row = model.fit(frame, method="importance").summary().loc["sigma"]
    assert row.lower < row["median"] < row.upper < row["mean"]


@pytest.mark.parametrize("kind", ["reversed", "shuffled"])
def test_a_fit_that_explains_nothing_says_so(model, trials, kind):
    frame = trials.to_frame()
    responses = 1 - frame.response if kind == "reversed" else np.random.default_rng(0).permutation(frame.response)
    with warnings.catch_warnings(action="ignore"):
        (text,) = [x for x in model.fit(frame.assign(response=responses), **QUICK).cautions if "explains next to" in x]
    assert ("yes and no are reversed" in text) == (kind == "reversed")


@pytest.mark.parametrize(
    ("lot", "factor"),
    [
        ("trial == 'three same'", "having negative examples"),
        ("trial == 'one'", "the number of examples"),
        ("order == 'a'", None),
    ],
)
def test_a_condition_that_is_the_same_split_as_the_stimuli_is_named(fit, lot, factor):
    frame = fit.trials.to_frame()
    frame = frame.assign(
        lot=frame.eval(lot).map({True: "x", False: "y"}), negatives=np.where(frame.trial == "three same", "car1", "")
    )
    bound = BoundModel(fit.model.replace(effects={"sigma": "lot"}), frame)
    text = model_checks._confounded(Draws(bound, fit.posterior, fit.draws.statistics, fit.info))
    assert text.startswith(f"lot splits the trials just as {factor} does") if factor else text is None
