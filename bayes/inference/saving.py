"""A fit's netCDF file: ArviZ's groups, and beside them the model, its space and items, and the trials."""

import json
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.inference.fit import Fit
from bayes.model import priors
from bayes.model.model import GeneralizationModel
from bayes.netcdf import check_format, pack, read_whole, unpack, write_whole
from bayes.spaces.space import HypothesisSpace
from bayes.spaces.taxonomy import Taxonomy
from bayes.trials.trials import Trials

FORMAT_VERSION = 1


def model_groups(model: GeneralizationModel, trials: Trials) -> dict[str, xr.Dataset]:
    """Everything that defines a fit's problem, as datasets."""
    space, items = model.space, model._items
    arguments = model._arguments | {name: priors.encode(prior) for name, prior in model._free.items()}
    arguments["effect_priors"] = {name: priors.encode(prior) for name, prior in model.effect_priors.items()}
    arguments["scale"] = priors.encode(model.scale)
    nodes = space.to_frame().assign(synonyms=space._synonyms, basic=space._basic).reset_index()
    links = space._up if isinstance(space, Taxonomy) else space.membership
    groups = {
        "model": xr.Dataset(attrs={"arguments": json.dumps(arguments), "taxonomy": int(isinstance(space, Taxonomy))}),
        "hypotheses": pack(nodes),
        "leaves": pack(space.leaves.to_frame()),
        # In a taxonomy, child to parent; otherwise hypothesis to leaf.
        "links": pack(pd.DataFrame(dict(zip(("from", "to"), links.nonzero(), strict=True)))),
        "answers": pack(trials._answers).assign(
            source_row=("row", trials._answers.index), trial=("row", trials._trial)
        ),
    }
    if items.percepts is not None:
        groups["percepts"] = (
            items.percepts.reset_coords(drop=True).drop_attrs().drop_encoding().to_dataset(name="percepts")
        )
    elif items.labels:
        groups["items"] = pack(pd.DataFrame({"item": list(items.labels), "label": list(items.labels.values())}))
    return groups


def save_fit(fit: Fit, path: str | Path) -> None:
    attrs = {"blicket_format": "fit", "format_version": FORMAT_VERSION, "blicket_version": metadata.version("blicket")}
    groups = {
        "/": xr.Dataset(attrs=attrs | {"info": json.dumps(fit.info)}),
        "posterior": fit.posterior.assign_attrs(variables=json.dumps(list(fit.posterior))),
        "sample_stats": fit._statistics,
    }
    groups |= {f"blicket_{name}": group for name, group in model_groups(fit.model, fit.trials).items()}
    write_whole(xr.DataTree.from_dict(groups), path)


def load_fit(path: str | Path) -> Fit:
    """Open a fit that `Fit.save` wrote. It needs none of the original files."""
    tree = read_whole(path, "fit")
    check_format(tree.attrs, path, "fit", FORMAT_VERSION)
    groups = {name.removeprefix("blicket_"): node.to_dataset() for name, node in tree.children.items()}
    arguments = json.loads(groups["model"].attrs["arguments"])
    effects, effect_priors = arguments.pop("effects"), arguments.pop("effect_priors")
    percepts = groups["percepts"]["percepts"] if "percepts" in groups else None
    model = GeneralizationModel(
        _space(groups),
        unpack(groups["items"]) if "items" in groups else percepts,
        effects=effects,
        effect_priors={name: priors.decode(prior) for name, prior in effect_priors.items()},
        **{name: priors.decode(value) if isinstance(value, dict) else value for name, value in arguments.items()},
    )
    answers = unpack(groups["answers"]).set_axis(groups["answers"]["source_row"].to_numpy())
    trials = Trials(answers, groups["answers"]["trial"].to_numpy(), ratings=model.family == "rating")
    posterior = groups["posterior"]
    order = json.loads(posterior.attrs.pop("variables"))
    posterior = xr.Dataset({name: posterior[name] for name in order}, posterior.coords)
    return Fit(model._bind(trials), posterior, groups["sample_stats"], json.loads(tree.attrs["info"]))


def _space(groups: dict[str, xr.Dataset]) -> HypothesisSpace:
    nodes, links = unpack(groups["hypotheses"]).set_index("hypothesis"), unpack(groups["links"])
    if not groups["model"].attrs["taxonomy"]:
        membership = sparse.csr_array((np.ones(len(links)), (links["from"], links["to"])))
        return HypothesisSpace(nodes, unpack(groups["leaves"])["leaf"], membership)
    # Each node first stands alone, which keeps the nodes in their order.
    edges = pd.DataFrame({"child": nodes.index[links["from"]], "parent": nodes.index[links["to"]]})
    return Taxonomy(pd.concat([nodes.rename_axis("child").reset_index().assign(parent=""), edges]))
