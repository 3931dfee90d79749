"""Seeded results are those that the first release gave. The fixture is never regenerated."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes
from tests.bayes.enumeration import QUICK, animals, random_parameters, random_trials, random_world, study

LEVELS = {
    "example_level": ["one", "three same", "three basic", "odd"],
    "query_level": ["same", "basic", "super", "other"],
}
RELEASED = json.loads((Path(__file__).parent / "fixtures/release-0.1.0.json").read_text())


def exact_numbers():
    """Results that a seed fixes to the last digits."""
    found = {}
    for seed, (decision, scale) in enumerate([(d, s) for d in ("average", "sample") for s in (None, (1, 5), (0, 1))]):
        for photos in (False, True):
            rng = np.random.default_rng(seed)
            world = random_world(rng, photos)
            design, p = random_trials(rng, world, 6), random_parameters(rng)
            if scale:
                p |= {"family": "rating", "scale": scale, "precision": 5} | ({"ends": 0.2} if scale == (0, 1) else {})
            model = world.model(decision=decision, **p)
            trials, examples = model.simulate(design, seed=seed), design.examples[0].split("|")
            found[f"{decision} {scale} {photos}"] = [
                *trials.to_frame().response,
                *model.log_likelihood(trials).values,
                *model.predict(examples, design["query"][:4]).values,
                *model.hypotheses(examples).values[:3],
            ]
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(animals()), sigma="infer", noise=0.1, lapse="infer")
    trials = model.replace(sigma=3, lapse=0.1).simulate(study(24), seed=1)
    varied = model.replace(effects={"sigma": "order + (1 | participant)"})
    found["prior predictive"] = varied.prior_predictive(trials, draws=3).simulated.sel(LEVELS).values.ravel()
    found["sweep"] = bayes.sweep(model, trials, {"sigma": [1, 9], "lapse": [0, 0.2]}).values.ravel()
    return {name: np.array(values, float).tolist() for name, values in found.items()}


def sampled_numbers():
    """Results that are the same up to Monte Carlo error."""
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(animals()), sigma="infer", noise=0.1, lapse="infer")
    trials = model.replace(sigma=3, lapse=0.1).simulate(study(24), seed=1)
    model = model.replace(effects={"sigma": "order"})
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(trials, intervals="model", **QUICK)
        tables = [bayes.compare({"m": fit}, method=method) for method in ("loo", "kfold")]
    return {
        "summary": fit.summary()[["mean", "sd"]].stack().tolist(),
        "evidence": [fit.info["log_marginal_likelihood"]],
        "predict": fit.predict("dog1", ["dog2", "cat1"], conditions={"order": "b"}).values.tolist(),
        "per_level": fit.per_level().model.sel(LEVELS).values.ravel().tolist(),
        "compare": pd.concat(tables)[["elpd", "se", "per_trial"]].stack().tolist(),
    }


def test_seeded_results_are_the_released_ones():
    now = exact_numbers()
    for name, then in RELEASED["exact_numbers"].items():
        assert now[name] == pytest.approx(then, rel=1e-9), name


@pytest.mark.slow
def test_sampled_results_are_the_released_ones():
    now, released = sampled_numbers(), dict(RELEASED["sampled_numbers"])
    released["compare"] = np.reshape(released["compare"], (2, 2, 3))[:, 0].ravel()  # Each table had a second row.
    for name, then in released.items():
        assert now[name] == pytest.approx(then, rel=0.03, abs=0.01), name
