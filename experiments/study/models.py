"""The models that the command line's options describe: one model, its variants, the ladder and similarity rivals."""

import argparse
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpyro.distributions as dist

import bayes
from bayes.core.families import FAMILY_PARAMETERS
from bayes.core.responses import RESPONSE_PARAMETERS
from bayes.messages import listed, suggest
from bayes.models.generalization import features
from bayes.models.generalization import learner as bayesian
from bayes.models.similarity.model import RULES
from bayes.trials.trials import split_labels
from experiments.study.data import Data, load_data
from experiments.study.options import pairs

__all__ = ["ladder"]

PARAMETERS = [one.name for one in (*bayesian.PARAMETERS, *RESPONSE_PARAMETERS, *FAMILY_PARAMETERS)]
INFERRED = ("sigma", "noise", "lapse", "guess")


def load_study(
    args: argparse.Namespace, sources: Sequence[Path] | None, responses: bool | None = True
) -> tuple[bayes.GeneralizationModel, Data]:
    """The model and the data that the options describe."""
    data = load_data(args, sources, responses)
    space, answering = data.space(args.unions), data.answering(args)
    weights = list(features.coded(space, args.features))
    inferred = [name for name in INFERRED if (name, answering.get("family")) != ("guess", "choice")]
    arguments = _arguments(args, inferred, weights) | answering
    return bayes.GeneralizationModel(space, data.items, prior=args.features, **arguments), data


def fixed(args: argparse.Namespace) -> dict[str, Any]:
    """The values that --fix gives, by parameter."""
    values = {name: _setting(name, text) for name, text in pairs(args.fix, "--fix").items()}
    if free := [name for name, value in values.items() if not (value is None or isinstance(value, float))]:
        raise ValueError(f"--fix takes a number for {listed(free)}. To infer it, use --infer or --prior.")
    return values


def _arguments(args: argparse.Namespace, inferred: list[str], weights: list[str]) -> dict[str, Any]:
    effects, held = pairs(args.effect, "--effect", "~"), fixed(args)
    priors = {name: _prior(text) for name, text in pairs(args.prior, "--prior").items()}
    free = {name: _setting(name, "infer") for name in args.infer}
    free |= {name: prior for name, prior in priors.items() if name in (*PARAMETERS, *weights)}
    if both := [name for name in held if name in free]:
        raise ValueError(f"{listed(both)} is both fixed and inferred. Choose one.")
    arguments = {name: _setting(name, "infer") for name in [*inferred, *effects]} | free | held
    arguments |= {"effects": effects, "effect_priors": {k: v for k, v in priors.items() if k not in free}}
    arguments |= {"classes": max(args.classes), "by_class": args.by_class or None}
    return arguments | {"decision": args.decision or "average"}


def _setting(name: str, text: str) -> Any:
    if name not in PARAMETERS and not name.startswith("weight_"):
        raise ValueError(f"There is no parameter {name!r}. {suggest(name, PARAMETERS)}")
    if text.lower() in ("infer", "none"):
        return "infer" if text.lower() == "infer" else None
    try:
        return _prior(text) if "(" in text else float(text)
    except ValueError as error:
        raise ValueError(f"{name}={text} cannot be read ({error}). Give a number such as 0.05.") from None


def _prior(text: str) -> dist.Distribution:
    name, _, numbers = text.strip().removesuffix(")").partition("(")
    try:
        prior = getattr(dist, name)(*(float(number) for number in numbers.split(",")), validate_args=True)
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{text!r} is not a NumPyro distribution such as 'Beta(1, 9)' ({error}).") from None
    return prior


def variants(base: bayes.GeneralizationModel, texts: Sequence[str]) -> dict[str, bayes.GeneralizationModel]:
    """Models from texts such as ``graded: strength=infer; sigma ~ order``."""
    models = {}
    for text in texts:
        name, _, changes = (part.strip() for part in text.partition(":"))
        if not name or name in models or re.search("[=~]", name):
            raise ValueError(f"--model {text!r} needs a name of its own first, as in 'graded: strength=infer'.")
        parts = [part for part in changes.split(";") if part.strip()]
        effects = pairs([part for part in parts if "~" in part], "--model", "~")
        given = pairs([part for part in parts if "~" not in part], "--model")
        arguments = {name: _setting(name, "infer") for name in effects if name not in base.spec.free}
        if "features" in given:
            arguments["prior"] = None if (formula := given.pop("features")).lower() == "none" else formula
        arguments |= {key: _setting(key, value) for key, value in given.items() if key not in ("decision", "classes")}
        arguments |= {key: int(x) if x.isdecimal() else x for key, x in given.items() if key in ("decision", "classes")}
        models[name] = base.replace(**arguments, effects=base.effects | effects)
    return models


def ladder(
    base: bayes.GeneralizationModel, by: Sequence[str] = (), sample: bool = True, further: bool = False
) -> dict[str, bayes.GeneralizationModel]:
    """From the paper's model to the fullest, one step at a time, each under both decision rules.

    Parameters
    ----------
    base
        Gives the taxonomy, the items, the family and the settings of sigma, noise, lapse and guess.
    by
        Conditions. A last step lets every inferred parameter depend on them.
    sample
        Include ``decision="sample"``, which needs single answers and no exponent.
    further
        Add three changes to "+ exemplar", each alone: weak in place of strength, a prior on depth, and an exponent.
    """
    graded = ["strength", "basic_bias"] if base.space.to_frame()["basic"].any() else ["strength"]
    steps = {
        "paper": base.replace(sigma=200, noise=0, effects={}, effect_priors={}, classes=1, by_class=None),
        "+ sigma, noise": base,
    }
    steps[f"+ {', '.join(graded)}"] = model = base.replace(**dict.fromkeys(graded, "infer"))
    steps["+ exemplar"] = model = model.replace(exemplar="infer")
    if by:
        steps[f"+ all by {', '.join(by)}"] = model.replace(effects=dict.fromkeys(model.spec.free, _factors(by)))
    if further:
        steps["+ exemplar, weak for strength"] = model.replace(weak="infer", strength=1)
        steps["+ exemplar, depth"] = model.replace(
            prior=" + ".join(filter(None, [base.spec.arguments.get("prior"), "depth"]))
        )
    rules = ["average", *["sample"] * (sample and "exponent" not in base.spec.settings and base.family != "mean")]
    models = {f"{rule}: {step}": model.replace(decision=rule) for rule in rules for step, model in steps.items()}
    return models | (
        {"average: + exemplar, exponent": model.replace(exponent="infer", decision="average")} if further else {}
    )


def _factors(by: Sequence[str]) -> str:
    return " + ".join(f"C({column})" if column.isidentifier() else f"C(`{column}`)" for column in by)


def similarity_rivals(
    models: Mapping[str, bayes.GeneralizationModel], data: Data, rules: Sequence[str], similarities: Path | None
) -> dict[str, bayes.SimilarityModel]:
    """Similarity models for a fair contest with the Bayesian ``models``.

    Each rule comes once for each distinct way in which those models let people answer and differ, so that none of them
    can win by a lapse, an exponent, an effect, a class or answers that go together, which its rivals lack.
    """
    items = next(iter(models.values())).spec.learner.items  # type: ignore[attr-defined]
    if items.percepts is not None:
        raise ValueError("The similarity rivals need labels. Give --items in place of --percepts.")
    rivals = {}
    for rule, (distance, source) in itertools.product(rules, _distances(data, items.labels, similarities).items()):
        own = ["sensitivity", *(one.name for one in RULES[rule])]
        seen: dict[str, str] = {}  # Each rival so far, and its decision rule.
        for name, model in models.items():
            rival = bayes.SimilarityModel(items=items.labels, rule=rule, **source, **_matched(model, own))
            if repr(rival) not in seen:
                step = re.search(r": \+ (all by .*)", name)
                first = rival.decision not in seen.values()
                match = "" if first else f", {step[1]}" if step else f", matched to {name}"
                rivals[f"similarity: {rule}{distance}{', sample' * rival.spec.whole_trials}{match}"] = rival
                seen[repr(rival)] = rival.decision
    return rivals


def _matched(model: bayes.GeneralizationModel, own: list[str]) -> dict[str, Any]:
    """The arguments of a similarity model that answers and differs as ``model`` does.

    Its ``own`` parameters are inferred. They get every term that any of the Bayesian learner's parameters has, and they
    differ by class if any of those does.
    """
    spec = model.spec
    theirs = (*(one.name for one in spec.learner.parameters), *spec.learner.absent)
    arguments = {name: x for name, x in spec.arguments.items() if name not in (*theirs, *spec.learner.options)}
    formulas = dict.fromkeys(text.strip().removeprefix("~") for name, text in spec.effects.items() if name in theirs)
    effects = {name: text for name, text in spec.effects.items() if name not in theirs}
    if listed_by_class := arguments["by_class"]:
        mapped = (one for name in listed_by_class for one in (own if name in theirs else [name]))
        arguments["by_class"] = list(dict.fromkeys(mapped))
    return (
        arguments
        | dict.fromkeys(own, "infer")
        | {"decision": "sample" if spec.whole_trials else "average"}
        | {"effects": effects | (dict.fromkeys(own, " + ".join(formulas)) if formulas else {})}
        | {"effect_priors": {name: x for name, x in spec.effect_priors.items() if name.startswith(tuple(effects))}}
    )


def _distances(data: Data, labels: Mapping[str, str] | None, similarities: Path | None) -> dict[str, dict[str, Any]]:
    """Where the rivals' distances come from, as arguments of `SimilarityModel`, by what each adds to a rival's name.

    A table of similarities is tried under both distances. Without one, distance is path length in the taxonomy, or the
    difference between two numbers.
    """
    if (similar := bayes.read_similarities(similarities) if similarities else data.similarities) is not None:
        return {f", {x}": {"similar": similar, "taxonomy": data.taxonomy, "distance": x} for x in ("linear", "log")}
    if isinstance(data.taxonomy, bayes.Taxonomy):
        return {"": {"similar": data.taxonomy}}
    cells = data.trials.answers.filter(["examples", "negatives", "query"]).stack().unique()
    numbers = (labels or {}).values() or {label for cell in cells for label in split_labels(cell)}
    return {"": {"similar": {label: [float(label)] for label in sorted(numbers)}}}
