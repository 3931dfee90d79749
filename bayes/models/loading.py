"""Opening a fit's file."""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from bayes.core.bound import BoundModel
from bayes.core.effects.formulas import other_calls
from bayes.inference.draws import Draws
from bayes.inference.fit import Fit
from bayes.messages import listed
from bayes.models.base import Model
from bayes.models.custom import CustomModel
from bayes.models.generalization.model import GeneralizationModel
from bayes.models.learning.alcove import AlcoveModel
from bayes.models.learning.model import LearningModel
from bayes.models.similarity.distances import stored_source
from bayes.models.similarity.model import SimilarityModel
from bayes.netcdf import unpack
from bayes.spaces.storage import stored_items, stored_space
from bayes.storage.fits import StoredFit, check_coding, read_fit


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
    stored = read_fit(path)
    own = _stored_model(stored, path)
    for name, formula in own.effects.items():
        if (calls := other_calls(formula)) and not (
            trust or (model is not None and model.effects.get(name) == formula)
        ):
            raise ValueError(
                f"{path}: the effects on {name} call {listed(calls)}, and opening a file runs no such code. If you "
                f"trust the file and its formula, {formula[:200]!r}, pass trust=True (--trust)."
            )
    results = stored.results
    draws = Draws(BoundModel(own, stored.trials), results.model_posterior, results.statistics, results.info)
    check_coding(draws.bound, stored, path)
    if results.first_p_yes is not None:
        draws.first_p_yes = results.first_p_yes
    if model is not None:
        same = {name: own.effects[name] if x == own.effects.get(name) else x for name, x in model.effects.items()}
        bound = BoundModel(model.replace(effects=same), stored.trials)
        _check_same(given := Draws(bound, draws.posterior, draws.statistics, draws.info), draws, path)
        draws = given
    fit = Fit(draws, Draws(draws.bound, results.posterior, results.statistics, results.info))
    if results.model_checks is not None:
        fit.cautions = results.model_checks
    return fit


def _stored_model(stored: StoredFit, path: str | Path) -> Model:
    groups, arguments = stored.groups, stored.arguments
    if stored.kind == "custom":
        return CustomModel(_Unsaved(groups["model"].attrs["function"], path), **arguments)
    if stored.kind == "ALCOVE":
        return AlcoveModel(unpack(groups["objects"]), stored_items(groups), **arguments)
    space, items = stored_space(groups), stored_items(groups)
    if stored.kind == "learning":
        return LearningModel(space, items, **arguments)
    if stored.kind == "generalization":
        return GeneralizationModel(space, items, **arguments)
    source: Any = stored_source(groups)
    return SimilarityModel(
        space if source is None else source, items, taxonomy=None if source is None else space, **arguments
    )


class _Unsaved:
    """Replaces a custom model's function in a loaded fit, and explains how to supply it when it is called."""

    def __init__(self, name: str, path: str | Path) -> None:
        self.__name__, self.path = name, path

    def __call__(self, rows: object) -> NoReturn:
        raise ValueError(
            f"This needs the function {self.__name__}, and a fit's file holds no code. Build the model again in "
            f"Python, and open the fit with bayes.load_fit({str(self.path)!r}, model=model)."
        )


def _check_same(given: Draws, stored: Draws, path: str | Path) -> None:
    """Refuse a model from the user that differs from the stored one in its kind, its priors or its predictions."""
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
            f"This model's predictions differ from those stored in {path}. Give the same function and data, or refit."
        )
