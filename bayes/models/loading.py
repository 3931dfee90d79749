"""Opening a fit's file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import xarray as xr

from bayes.core import priors
from bayes.core.bound import BoundModel
from bayes.core.effects.formulas import FirstCoding, other_calls
from bayes.inference import saving
from bayes.inference.draws import Draws
from bayes.inference.fit import Fit
from bayes.messages import listed
from bayes.models.base import Model
from bayes.models.custom import CustomModel
from bayes.models.generalization.model import GeneralizationModel
from bayes.models.similarity.distances import stored_source
from bayes.models.similarity.model import SimilarityModel
from bayes.netcdf import check_format, is_sealed, read_whole, unpack
from bayes.spaces.storage import stored_items, stored_space
from bayes.trials.trials import Trials


def load_fit(path: str | Path, *, model: Model | None = None, trust: bool = False) -> Fit:
    """Open a fit that `Fit.save` wrote. It needs none of the original files.

    Parameters
    ----------
    path
        The netCDF file.
    model
        The model that was fitted, where it holds code of your own, which a file does not: a `CustomModel`, or a prior
        of your own class. Without it such a fit's draws and summaries still open.
    trust
        Open a file whose formulas call other functions than NumPy's ufuncs and the formula transforms. Those can run
        any code, so pass this only for a file of your own or from someone you trust.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> fit.save("fit.nc")
    >>> bayes.load_fit("fit.nc").summary().equals(fit.summary())
    True
    """
    tree = read_whole(path, "fit")
    check_format(tree.attrs, path, "fit", saving.FORMAT_VERSION)
    groups = {name.removeprefix("blicket_"): node.to_dataset() for name, node in tree.children.items()}
    if tree.attrs["format_version"] > 1 and not (trust or is_sealed(path)):
        raise ValueError(
            f"{path} has lost its checksum, so it is damaged or another program has changed it. Copy it again, or if "
            "you changed it yourself, pass trust=True (--trust)."
        )
    stored = _stored_model(groups, path)
    for name, formula in stored.effects.items():
        if (calls := other_calls(formula)) and not (
            trust or (model is not None and model.effects.get(name) == formula)
        ):
            raise ValueError(
                f"{path}: the effects on {name} call {listed(calls)}, and opening a file runs no such code. If you "
                f"trust the file and its formula, {formula[:200]!r}, pass trust=True (--trust)."
            )
    answers = unpack(groups["answers"]).set_axis(groups["answers"]["source_row"].to_numpy())
    trials = Trials(answers, groups["answers"]["trial"].to_numpy(), stored.spec.family.ratings)
    order = json.loads(groups["posterior"].attrs.pop("variables"))
    posterior = xr.Dataset({name: groups["posterior"][name] for name in order}, groups["posterior"].coords)

    def draws(model: Model) -> Draws:
        return Draws(BoundModel(model, trials), posterior, groups["sample_stats"], json.loads(tree.attrs["info"]))

    own = draws(stored)
    saving.check_coding(own.bound, groups.get("coding"), path)
    if "p_yes" in groups:
        own.first_p_yes = groups["p_yes"]["p_yes"].to_numpy()
    if model is not None:
        same = {name: stored.effects[name] if x == stored.effects.get(name) else x for name, x in model.effects.items()}
        _check_same(given := draws(model.replace(effects=same)), own, path)
    fit = Fit(own if model is None else given)
    if "cautions" in tree.attrs:
        fit.cautions = json.loads(tree.attrs["cautions"])
    return fit


def _stored_model(groups: Mapping[str, xr.Dataset], path: str | Path) -> Model:
    attrs = groups["model"].attrs
    arguments = json.loads(attrs["arguments"])
    coding, formulas = json.loads(attrs.get("coding", "{}")), arguments.pop("effects")
    effects: dict[str, Any] = {
        "effects": {name: FirstCoding(x) if coding.get(name, 1) == 1 else x for name, x in formulas.items()}
    }
    effects["effect_priors"] = {name: priors.decode(prior) for name, prior in arguments.pop("effect_priors").items()}
    arguments = {name: priors.decode(x) if isinstance(x, dict) else x for name, x in arguments.items()} | effects
    if (kind := attrs.get("kind", "generalization")) == "custom":
        return CustomModel(_Unsaved(attrs["function"], path), **arguments)
    space, items = stored_space(groups), stored_items(groups)
    if kind == "generalization":
        return GeneralizationModel(space, items, **arguments)
    source: Any = stored_source(groups)
    return SimilarityModel(
        space if source is None else source, items, taxonomy=None if source is None else space, **arguments
    )


class _Unsaved:
    """Stands for a custom model's function."""

    def __init__(self, name: str, path: str | Path) -> None:
        self.__name__, self.path = name, path

    def __call__(self, rows: object) -> NoReturn:
        raise ValueError(
            f"This needs the function {self.__name__}, and a fit's file holds no code. Build the model again in "
            f"Python, and open the fit with bayes.load_fit({str(self.path)!r}, model=model)."
        )


def _check_same(given: Draws, stored: Draws, path: str | Path) -> None:
    theirs, ours = (draws.bound.spec for draws in (given, stored))
    if theirs.learner.name != ours.learner.name:
        raise ValueError(
            f"{path} holds the fit of a {ours.learner.name} model, and this is a {theirs.learner.name} one."
        )
    a, b = theirs.described(), ours.described()
    if other := [name for name in a.index.union(b.index) if a.get(name) != b.get(name)] + ["scale"] * (
        theirs.family != ours.family
    ):
        raise ValueError(
            f"{path} was fitted with another {listed(other)}. Give the model that was fitted:\n{stored.bound.model}"
        )
    if not np.allclose(given.first_p_yes, stored.first_p_yes, rtol=1e-5, atol=1e-7):
        raise ValueError(
            f"This model predicts otherwise than the one in {path} did. Give the same function and data, or refit."
        )
