"""What a release offers and what it computes. `fixtures/release-*.json` hold these as each release gave them."""

import importlib
import inspect
import warnings

import numpy as np
import pandas as pd

import bayes
from experiments import run
from tests.bayes.enumeration import animals, random_parameters, random_trials, random_world, study

MODULES = (
    *("bayes", "bayes.plots", "perception", "perception.ssltt", "sequences"),
    *(f"experiments.{name}" for name in ("run", "report", "main_job", "study.reports", "study.models", "datasets")),
    *(f"experiments.{name}" for name in ("jia.generator", "jia.means", "photos.stimuli", "photos.benchmark", "aubret")),
)
# Users get these from functions, and their constructors are internal.
NOT_CONSTRUCTED = ("Fit", "Trials", "HypothesisSpace", "Taxonomy")
# The order in which the fixture holds the cells.
LEVELS = {
    "example_level": ["one", "three same", "three basic", "odd"],
    "query_level": ["same", "basic", "super", "other"],
}
QUICK = {"method": "importance", "chains": 1, "draws": 1500}


def arguments(function):
    found = inspect.signature(function).parameters.values()
    return [[one.name, one.kind.name, None if one.default is one.empty else repr(one.default)] for one in found]


def signatures():
    """Every public name, with the arguments of those that take any."""
    found = {}
    for name in MODULES:
        module = importlib.import_module(name)
        for key in module.__all__:
            value = getattr(module, key)
            found[f"{name}.{key}"] = arguments(value) if callable(value) and key not in NOT_CONSTRUCTED else []
            if inspect.isclass(value):
                for member in (member for member in dir(value) if not member.startswith("_")):
                    method = getattr(value, member)
                    found[f"{name}.{key}.{member}"] = arguments(method) if callable(method) else []
    return found


def flags():
    """Each command's flags, with how many values they take and their defaults."""
    commands = run._parser()._subparsers._group_actions[0].choices
    return {
        f"{command} {flag}": [action.nargs, repr(action.default), sorted(map(str, action.choices or ()))]
        for command, parser in commands.items()
        for action in parser._actions
        for flag in action.option_strings or [action.dest]
    }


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
        fit = model.fit(trials, **QUICK)
        tables = [bayes.compare({"m": fit}, method=method) for method in ("loo", "kfold")]
    return {
        "summary": fit.summary()[["mean", "sd"]].stack().tolist(),
        "evidence": [fit.info["log_marginal_likelihood"]],
        "predict": fit.predict("dog1", ["dog2", "cat1"], conditions={"order": "b"}).values.tolist(),
        "per_level": fit.per_level().model.sel(LEVELS).values.ravel().tolist(),
        "compare": pd.concat(tables)[["elpd", "se", "per_trial"]].stack().tolist(),
    }
