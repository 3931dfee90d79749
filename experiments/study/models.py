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
from bayes.models.base import Model
from bayes.models.generalization import features
from bayes.models.generalization import learner as bayesian
from bayes.models.learning import alcove
from bayes.models.learning import learner as learning
from bayes.models.learning.model import prior_formula
from bayes.models.similarity.model import RULES
from bayes.trials.trials import split_labels
from experiments.study.data import Data, load_data
from experiments.study.options import pairs

__all__ = ["ladder"]

SHARED = (*RESPONSE_PARAMETERS, *FAMILY_PARAMETERS)
OWN = {"generalization": bayesian.PARAMETERS, "learning": learning.PARAMETERS, "ALCOVE": alcove.PARAMETERS}
INFERRED = {
    "generalization": ("sigma", "noise", "lapse", "guess"),
    "learning": ("noise", "decay", "lapse"),
    "ALCOVE": ("lapse",),
}


def load_study(
    args: argparse.Namespace, sources: Sequence[Path] | None, responses: bool | None = True
) -> tuple[Any, Data]:
    """The model and the data that the options describe. The trials' columns decide what kind of model it is."""
    data = load_data(args, sources, responses)
    space, answering = data.space(args.unions), data.answering(args)
    if data.trials is None or not data.trials.has_feedback:
        if args.learner:
            raise ValueError("--learner is for trials with step and feedback, and no examples. Leave it out.")
        arguments = _arguments(args, "generalization", answering, list(features.coded(space, args.features)))
        decision: Any = args.decision or "average"
        return bayes.GeneralizationModel(space, data.items, prior=args.features, decision=decision, **arguments), data
    if args.decision:
        raise ValueError("--decision is for trials with examples. Leave it out.")
    if args.learner == "alcove":
        if args.features:
            raise ValueError("--features is for a prior over hypotheses, and ALCOVE has none. Leave it out.")
        return bayes.AlcoveModel(_objects(data), data.items, **_arguments(args, "ALCOVE", answering, [])), data
    prior = None if str(args.features).lower() == "none" and args.features else args.features or "default"
    weights = list(features.coded(space, prior_formula(space, prior)))
    return bayes.LearningModel(space, data.items, prior=prior, **_arguments(args, "learning", answering, weights)), data


def _objects(data: Data) -> Any:
    if data.objects is None:
        raise ValueError("ALCOVE needs the objects' features. Add --objects, a table of item and features.")
    return data.objects


def fixed(args: argparse.Namespace, kind: str = "generalization") -> dict[str, Any]:
    """The values that --fix gives, by parameter."""
    values = {name: _setting(kind, name, text) for name, text in pairs(args.fix, "--fix").items()}
    if free := [name for name, value in values.items() if not (value is None or isinstance(value, float))]:
        raise ValueError(f"--fix takes a number for {listed(free)}. To infer it, use --infer or --prior.")
    return values


def _arguments(args: argparse.Namespace, kind: str, answering: dict[str, Any], weights: list[str]) -> dict[str, Any]:
    effects, held = pairs(args.effect, "--effect", "~"), fixed(args, kind)
    priors = {name: _prior(text) for name, text in pairs(args.prior, "--prior").items()}
    free = {name: _setting(kind, name, "infer") for name in args.infer}
    free |= {name: prior for name, prior in priors.items() if name in (*_parameters(kind), *weights)}
    if both := [name for name in held if name in free]:
        raise ValueError(f"{listed(both)} is both fixed and inferred. Choose one.")
    inferred = [name for name in INFERRED[kind] if (name, answering.get("family")) != ("guess", "choice")]
    arguments = {name: _setting(kind, name, "infer") for name in [*inferred, *effects]} | free | held
    arguments |= {"effects": effects, "effect_priors": {k: v for k, v in priors.items() if k not in free}}
    return arguments | {"classes": max(args.classes), "by_class": args.by_class or None} | answering


def _parameters(kind: str) -> list[str]:
    """A saved fit may be of a model that no option describes. All models have the parameters of responses."""
    return [one.name for one in (*OWN.get(kind, ()), *SHARED)]


def _setting(kind: str, name: str, text: str) -> Any:
    if name not in _parameters(kind) and not (name.startswith("weight_") and kind != "ALCOVE"):
        raise ValueError(f"There is no parameter {name!r} in the {kind} model. {suggest(name, _parameters(kind))}")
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


def variants(base: Any, texts: Sequence[str]) -> dict[str, Any]:
    """Models from texts such as ``graded: strength=infer; sigma ~ order``."""
    models, kind = {}, base.spec.learner.name
    for text in texts:
        name, _, changes = (part.strip() for part in text.partition(":"))
        if not name or name in models or re.search("[=~]", name):
            raise ValueError(f"--model {text!r} needs a name of its own first, as in 'graded: strength=infer'.")
        parts = [part for part in changes.split(";") if part.strip()]
        effects = pairs([part for part in parts if "~" in part], "--model", "~")
        given = pairs([part for part in parts if "~" not in part], "--model")
        arguments = {name: _setting(kind, name, "infer") for name in effects if name not in base.spec.free}
        if "features" in given and kind != "ALCOVE":
            arguments["prior"] = None if (formula := given.pop("features")).lower() == "none" else formula
        if "decision" in given and base.spec.learner.sequential:
            raise ValueError(f"--model {text!r}: decision is for trials with examples. Leave it out.")
        arguments |= {
            key: _setting(kind, key, value) for key, value in given.items() if key not in ("decision", "classes")
        }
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


def other_learners(models: Mapping[str, Any], data: Data) -> dict[str, Any]:
    """ALCOVE for a Bayesian learner from feedback, or the reverse, matched as `similarity_rivals` are."""
    rivals: dict[str, Model] = {}
    rival: Model
    for name, model in models.items():
        if isinstance(model, bayes.AlcoveModel):
            label, rival = (
                "Bayes",
                bayes.LearningModel(data.space(None), data.items, **_matched(model, ["noise", "decay"])),
            )
        else:
            arguments = _matched(model, ["rate", "attention_rate"])
            label, rival = "ALCOVE", bayes.AlcoveModel(_objects(data), data.items, **arguments)
        if repr(rival) not in map(repr, rivals.values()):
            rivals[label + f", matched to {name}" * bool(rivals)] = rival
    return rivals


def rivals_of(models: Mapping[str, Any], data: Data, args: argparse.Namespace) -> dict[str, Any]:
    """The models that --rivals and --similarities ask for."""
    if not next(iter(models.values())).spec.learner.sequential:
        return similarity_rivals(models, data, args.rivals or list(RULES), args.similarities)
    if args.rivals or args.similarities:
        raise ValueError("With feedback, the rival is the other learner. Give --rivals alone, and no --similarities.")
    return other_learners(models, data)


def named_learner(model: Any) -> dict[str, Any]:
    return {"ALCOVE" if isinstance(model, bayes.AlcoveModel) else "Bayes": model}


def similarity_rivals(
    models: Mapping[str, bayes.GeneralizationModel], data: Data, rules: Sequence[str], similarities: Path | None
) -> dict[str, bayes.SimilarityModel]:
    """Similarity models for a fair contest with the Bayesian ``models``.

    Each rule comes once for each distinct way in which those models let people answer and differ, so that none of them
    can win by a lapse, an exponent, an effect, a class or answers that go together, which its rivals lack.

    A Bayesian learner who samples can take no exponent, but its beliefs are already sharp. So its rivals always infer
    one, without which a threshold would have them cover far too much.
    """
    items = next(iter(models.values())).spec.learner.items  # type: ignore[attr-defined]
    if items.percepts is not None:
        raise ValueError("The similarity rivals need labels. Give --items in place of --percepts.")
    rivals = {}
    for rule, (distance, source) in itertools.product(rules, _distances(data, items.labels, similarities).items()):
        own = ["sensitivity", *(one.name for one in RULES[rule])]
        seen: dict[str, str] = {}  # Each rival so far, and its decision rule.
        for name, model in models.items():
            matched = _matched(model, own + ["exponent"] * model.spec.whole_trials)
            rival = bayes.SimilarityModel(items=items.labels, rule=rule, **source, **matched)
            if repr(rival) not in seen:
                step = re.search(r": \+ (all by .*)", name)
                first = rival.decision not in seen.values()
                match = "" if first else f", {step[1]}" if step else f", matched to {name}"
                rivals[f"similarity: {rule}{distance}{', sample' * rival.spec.whole_trials}{match}"] = rival
                seen[repr(rival)] = rival.decision
    return rivals


def _matched(model: Model, own: list[str]) -> dict[str, Any]:
    """The arguments of a rival that answers and differs as ``model`` does.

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
        | ({} if spec.learner.sequential else {"decision": "sample" if spec.whole_trials else "average"})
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
