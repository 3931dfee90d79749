"""Bringing the fits of earlier releases up to today's format. Their draws are never changed.

Version 1 held only the Bayesian model, and read formulas as `formulae` alone does. Version 2 read them as lme4 does,
except that a single bar gave independent effects. Both held only the model's own draws, and version 3 holds robust ones
too.
"""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import formulae
import numpy as np
import xarray as xr

from bayes.core.bound import BoundModel
from bayes.core.effects.design import Effects
from bayes.core.effects.formulas import Block, Reading, columns_of, parse, respelt
from bayes.messages import warn
from bayes.netcdf import unpack

OLD_NEGATIVES = (
    "This similarity model was fitted by blicket 0.2, whose rules made no sound use of negative examples. Its draws "
    "are unchanged, but its predictions and scores now follow today's rules. Fit it again before you quote it."
)


class _FirstReading(Reading):
    """How version 1 read formulas: as `formulae` alone does, and with unscaled priors on terms that have contrasts."""

    def blocks(self, formula: str) -> list[Block]:
        model = formulae.model_description(formula.strip().removeprefix("~"))
        blocks = [Block([*model.common_terms])]
        for factor in dict.fromkeys(term.factor.name for term in model.group_terms):
            varying = [term for term in model.group_terms if term.factor.name == factor]
            blocks.append(Block([term.expr for term in varying], tuple(sorted(varying[0].factor.var_names))))
        return blocks

    def predictors(self, block: Block) -> set[str]:
        return set()

    def unit(self, components: list[Any], n_trials: int) -> float:
        return 1.0

    def spreads(self, components: list[Any], has_contrasts: bool) -> np.ndarray:
        return np.ones(1) if has_contrasts else super().spreads(components, has_contrasts)


class _FirstFormula(str):
    """A formula from a version 1 fit."""

    reading = _FirstReading()


def upgraded(attrs: dict[str, Any], groups: dict[str, xr.Dataset], path: str | Path) -> dict[str, Any]:
    """The file's attributes as today's version has them. Its groups are changed in place."""
    if "model" not in groups:
        raise ValueError(
            f"{path} no longer holds its model: ArviZ drops it when it saves a fit of blicket 0.2 or earlier again. "
            "Open the file that blicket wrote. ArviZ's from_netcdf still reads the draws of this one."
        )
    model = groups["model"].attrs
    if attrs["format_version"] < 2:
        model |= {
            "kind": "generalization",
            "coding": json.dumps(dict.fromkeys(json.loads(model["arguments"])["effects"], 1)),
        }
        attrs["cautions"] = "null"
    if attrs["format_version"] < 3:
        info = json.loads(attrs["info"]) | {"intervals": "model", "unit": None, "n_units": 0}
        # Importance sampling's draws were shuffled, so their order no longer shows how many are effective.
        attrs["info"] = json.dumps(info | ({"known_ess": info["importance_ess"]} if "importance_ess" in info else {}))
        if model["kind"] == "similarity" and any(unpack(groups["answers"]).get("negatives", ())):
            attrs["cautions"] = json.dumps([*json.loads(attrs["cautions"]), OLD_NEGATIVES])
            warn(f"{path}: {OLD_NEGATIVES}")
    return attrs


def coding_of(formula: str) -> int:
    """The number under which a file records how this formula is read: the first format version to read it so."""
    return 1 if isinstance(formula, _FirstFormula) else 3


def coded_as(text: str, coding: int) -> str:
    """The formula that means today what ``text`` meant under that coding."""
    if coding == 2 and any(block.factors and columns_of(block) for block in parse("a stored parameter", text)):
        return respelt(text, {"|": "||"})
    return _FirstFormula(text) if coding == 1 else text


def warn_of_old_coding(bound: BoundModel, path: str | Path) -> None:
    """Warn of each formula that meant something else when it was fitted than it does today."""
    links = {name: one.link for name, one in bound.spec.parameters.items()}

    def coded(name: str, formula: str) -> tuple[object, list[Any]]:
        with warnings.catch_warnings(action="ignore"):
            one = Effects({name: formula}, links, bound.trials)
        terms = sorted(one.terms, key=lambda term: term.name)
        arrays = [x for term in terms for x in (term.columns[one.group], np.unique(one.spreads[term.name]))]
        return ([term.name for term in terms], one.coords), arrays

    for name, formula in bound.spec.effects.items():
        if isinstance(formula, _FirstFormula):
            first, today = coded(name, formula), None
            with suppress(ValueError):
                today = coded(name, str(formula))
            if today is None or first[0] != today[0] or not same_arrays(first[1], today[1]):
                warn(
                    f"{path} was fitted by blicket 0.1, which did not read {name} ~ {formula} as lme4 does, or did not "
                    "scale its prior. It opens with the meaning that it was fitted with. Fit it again before you "
                    "quote these effects or their predictions."
                )


def same_arrays(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(
        a.shape == b.shape and np.allclose(a, b) for a, b in zip(first, second, strict=True)
    )
