"""A fit's netCDF file: ArviZ's groups, and beside them the model, its learner's data, and the trials."""

import json
import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core import priors
from bayes.core.bound import BoundModel
from bayes.core.effects.design import Effects
from bayes.core.effects.formulas import FirstCoding
from bayes.core.specification import Specification
from bayes.inference.draws import Draws
from bayes.messages import warn
from bayes.netcdf import pack, write_whole
from bayes.trials.trials import Trials

FORMAT_VERSION = 2


def encoded_arguments(spec: Specification) -> dict[str, Any]:
    plain = {name: priors.encode(x) if isinstance(x, dist.Distribution) else x for name, x in spec.arguments.items()}
    effect_priors = {name: priors.encode(prior) for name, prior in spec.effect_priors.items()}
    return plain | {"effect_priors": effect_priors, "scale": priors.encode(spec.scale)}


def model_groups(spec: Specification, trials: Trials) -> dict[str, xr.Dataset]:
    """Everything that defines a posterior, as datasets."""
    groups, attrs = spec.learner.stored(), {"kind": spec.learner.name, "arguments": json.dumps(encoded_arguments(spec))}
    attrs["coding"] = json.dumps({name: 1 if isinstance(x, FirstCoding) else 2 for name, x in spec.effects.items()})
    answers = pack(trials.answers).assign(source_row=("row", trials.answers.index), trial=("row", trials.row_trial))
    return groups | {"model": groups["model"].assign_attrs(attrs), "answers": answers}


def save_fit(draws: Draws, cautions: list[str], path: str | Path) -> None:
    attrs = {"blicket_format": "fit", "format_version": FORMAT_VERSION, "blicket_version": metadata.version("blicket")}
    groups = {
        "/": xr.Dataset(attrs=attrs | {"info": json.dumps(draws.info), "cautions": json.dumps(cautions)}),
        "posterior": draws.posterior.assign_attrs(variables=json.dumps(list(draws.posterior))),
        "sample_stats": draws.statistics,
    }
    defined = model_groups(draws.bound.spec, draws.bound.trials)
    groups |= {f"blicket_{name}": group for name, group in defined.items()}
    columns = {
        f"term{at}": (("group", f"column{at}"), term.columns) for at, term in enumerate(draws.bound.effects.terms)
    }
    groups["blicket_coding"] = xr.Dataset(columns).assign(trial_group=("trial", draws.bound.effects.group))
    if draws.bound.spec.learner.holds_code:
        groups["blicket_p_yes"] = xr.Dataset({"p_yes": ("answer", draws.first_p_yes)})
    write_whole(xr.DataTree.from_dict(groups), path)


def check_coding(bound: BoundModel, stored: xr.Dataset | None, path: str | Path) -> None:
    """Coefficients are paired with columns by position, so the columns must be those that were fitted."""
    effects, links = bound.effects, {name: one.link for name, one in bound.spec.parameters.items()}
    if stored is not None:
        then = [stored[f"term{at}"].to_numpy()[stored["trial_group"]] for at in range(len(stored) - 1)]
        if not _same(then, [term.columns[effects.group] for term in effects.terms]):
            raise ValueError(
                f"{path}: the installed formulae package codes its effects otherwise than the one that it was fitted "
                "with. Install that version, or fit again. ArviZ's from_netcdf still reads its draws."
            )

    def coded(name: str, formula: str) -> tuple[object, list[Any]]:
        with warnings.catch_warnings(action="ignore"):
            one = Effects({name: formula}, links, bound.trials)
        terms = sorted(one.terms, key=lambda term: term.name)
        arrays = [x for term in terms for x in (term.columns[one.group], np.unique(one.spreads[term.name]))]
        return ([term.name for term in terms], one.coords), arrays

    for name, formula in bound.spec.effects.items():
        if isinstance(formula, FirstCoding):
            first, today = coded(name, formula), None
            with suppress(ValueError):
                today = coded(name, str(formula))
            if today is None or first[0] != today[0] or not _same(first[1], today[1]):
                warn(
                    f"{path} was fitted by blicket 0.1, which did not read {name} ~ {formula} as lme4 does, or did not "
                    "scale its prior. It opens with the meaning that it was fitted with. Fit it again before you "
                    "quote these effects or their predictions."
                )


def _same(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(
        a.shape == b.shape and np.allclose(a, b) for a, b in zip(first, second, strict=True)
    )
