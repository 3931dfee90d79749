"""A fit's netCDF file: ArviZ's groups, and beside them the model, its learner's data, and the trials."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

import numpyro.distributions as dist
import xarray as xr

from bayes.core import priors
from bayes.core.specification import Specification
from bayes.inference.draws import Draws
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
    answers = pack(trials.answers).assign(source_row=("row", trials.answers.index), trial=("row", trials.row_trial))
    return groups | {"model": groups["model"].assign_attrs(attrs), "answers": answers}


def save_fit(draws: Draws, path: str | Path) -> None:
    attrs = {"blicket_format": "fit", "format_version": FORMAT_VERSION, "blicket_version": metadata.version("blicket")}
    groups = {
        "/": xr.Dataset(attrs=attrs | {"info": json.dumps(draws.info)}),
        "posterior": draws.posterior.assign_attrs(variables=json.dumps(list(draws.posterior))),
        "sample_stats": draws.statistics,
    }
    defined = model_groups(draws.bound.spec, draws.bound.trials)
    groups |= {f"blicket_{name}": group for name, group in defined.items()}
    if draws.bound.spec.learner.holds_code:
        groups["blicket_p_yes"] = xr.Dataset({"p_yes": ("answer", draws.first_p_yes)})
    write_whole(xr.DataTree.from_dict(groups), path)
