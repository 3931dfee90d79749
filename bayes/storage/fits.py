"""A fit's netCDF file: ArviZ's groups, and beside them the model, its learner's data, and the trials."""

import json
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import numpyro.distributions as dist
import xarray as xr

from bayes.core import priors
from bayes.core.bound import BoundModel
from bayes.core.specification import Specification
from bayes.netcdf import check_format, is_sealed, pack, read_whole, unpack, write_whole
from bayes.storage import migrations
from bayes.trials.trials import Trials

FORMAT_VERSION = 3


class Results(NamedTuple):
    """What a fit found. ``posterior`` has the draws that users see, and ``model_posterior`` the sampler's own."""

    posterior: xr.Dataset
    model_posterior: xr.Dataset
    statistics: xr.Dataset
    info: dict[str, Any]
    model_checks: list[str] | None  # Their warnings, or None where the file does not hold them.
    first_p_yes: np.ndarray | None  # Only for a model that runs the user's own code.


class StoredFit(NamedTuple):
    """A file's contents. ``kind`` names the model, ``arguments`` rebuild it, and ``groups`` hold its data."""

    kind: str
    arguments: dict[str, Any]
    groups: Mapping[str, xr.Dataset]
    trials: Trials
    results: Results


def model_groups(spec: Specification, trials: Trials) -> dict[str, xr.Dataset]:
    """Everything that defines a posterior, as datasets."""
    arguments = {
        name: priors.encode(x) if isinstance(x, dist.Distribution) else x for name, x in spec.arguments.items()
    }
    arguments["effect_priors"] = {name: priors.encode(prior) for name, prior in spec.effect_priors.items()}
    attrs = {
        "kind": spec.learner.name,
        "arguments": json.dumps(arguments | {"scale": priors.encode(spec.scale)}),
        "coding": json.dumps({name: migrations.coding_of(formula) for name, formula in spec.effects.items()}),
    }
    groups = spec.learner.stored()
    answers = pack(trials.answers).assign(source_row=("row", trials.answers.index), trial=("row", trials.row_trial))
    # ArviZ drops a group that has no variable when it saves a file again.
    return groups | {"model": groups["model"].assign(present=1).assign_attrs(attrs), "answers": answers}


def write_fit(path: str | Path, bound: BoundModel, results: Results) -> None:
    attrs = {"blicket_format": "fit", "format_version": FORMAT_VERSION, "blicket_version": metadata.version("blicket")}
    attrs |= {"info": json.dumps(results.info), "cautions": json.dumps(results.model_checks)}
    own, effects = model_groups(bound.spec, bound.trials), bound.effects
    columns = {f"term{at}": (("group", f"column{at}"), term.columns) for at, term in enumerate(effects.terms)}
    own["coding"] = xr.Dataset(columns).assign(trial_group=("trial", effects.group))
    if results.info["intervals"] == "robust":
        own["model_posterior"] = results.model_posterior
    if results.first_p_yes is not None:
        own["p_yes"] = xr.Dataset({"p_yes": ("answer", results.first_p_yes)})
    groups = {
        "/": xr.Dataset(attrs=attrs),
        "posterior": results.posterior.assign_attrs(variables=json.dumps(list(results.posterior))),
        "sample_stats": results.statistics,
    }
    write_whole(xr.DataTree.from_dict(groups | {f"blicket_{name}": group for name, group in own.items()}), path)


def read_fit(path: str | Path) -> StoredFit:
    """Read a file of any version. None of its formulas is evaluated."""
    tree = read_whole(path, "fit")
    check_format(tree.attrs, path, "fit", FORMAT_VERSION)
    _check_ending(Path(path).expanduser())
    groups = {name.removeprefix("blicket_"): node.to_dataset() for name, node in tree.children.items()}
    attrs = migrations.upgraded({str(name): x for name, x in tree.attrs.items()}, groups, path)
    model = groups["model"].attrs
    arguments = _decoded(json.loads(model["arguments"]), json.loads(model["coding"]))
    answers = unpack(groups["answers"]).set_axis(groups["answers"]["source_row"].to_numpy())
    trials = Trials(answers, groups["answers"]["trial"].to_numpy(), arguments["family"] in ("rating", "mean"))
    posterior = groups.get("posterior", xr.Dataset(coords={"chain": [0], "draw": [0]}))
    order = json.loads(posterior.attrs.get("variables", "[]"))
    reported, own = (
        xr.Dataset({name: x[name] for name in order}, x.coords)
        for x in (posterior, groups.get("model_posterior", posterior))
    )
    statistics = groups.get("sample_stats", xr.Dataset(coords={dim: posterior[dim] for dim in ("chain", "draw")}))
    first_p_yes = groups["p_yes"]["p_yes"].to_numpy() if "p_yes" in groups else None
    results = Results(reported, own, statistics, json.loads(attrs["info"]), json.loads(attrs["cautions"]), first_p_yes)
    return StoredFit(model["kind"], arguments, groups, trials, results)


def _check_ending(path: Path) -> None:
    """Tell a file that another program saved, which has no checksum, from one whose checksum is damaged.

    The first ends where its HDF5 data do, and the second has bytes left over.
    """
    if not is_sealed(path):
        with h5py.File(path) as file:
            if len(file.id.get_file_image()) != path.stat().st_size:
                raise ValueError(f"{path} is damaged: its checksum cannot be read. Copy it again, or make it again.")


def _decoded(arguments: dict[str, Any], coding: Mapping[str, int]) -> dict[str, Any]:
    effects = {name: migrations.coded_as(text, coding[name]) for name, text in arguments.pop("effects").items()}
    effect_priors = {name: priors.decode(prior) for name, prior in arguments.pop("effect_priors").items()}
    plain = {name: priors.decode(x) if isinstance(x, dict) else x for name, x in arguments.items()}
    return plain | {"effects": effects, "effect_priors": effect_priors}


def check_coding(bound: BoundModel, stored: StoredFit, path: str | Path) -> None:
    """Check that the formulas still give the columns that were fitted, since coefficients are matched by position."""
    if (coding := stored.groups.get("coding")) is not None:
        then = [coding[f"term{at}"].to_numpy()[coding["trial_group"]] for at in range(len(coding) - 1)]
        if not migrations.same_arrays(then, [term.columns[bound.effects.group] for term in bound.effects.terms]):
            raise ValueError(
                f"{path}: the installed formulae package codes its effects differently from the version that fitted "
                "it. Install that version, or fit again. ArviZ's from_netcdf still reads its draws."
            )
    migrations.warn_of_old_coding(bound, path)
