"""A log-linear prior over hypotheses, from a formula over their features, such as ``kind + depth``.

log prior(h) += Σ_k weight_k · feature_k(h)
"""

import inspect
import re
from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import numpyro.distributions as dist
import pandas as pd

from bayes.core.effects.formulas import columns_of, evaluated, other_calls, parse
from bayes.core.parameters import IDENTITY, Parameter
from bayes.limits import MAX_CATEGORIES
from bayes.messages import listed, suggest
from bayes.spaces.space import HypothesisSpace, depth_of

# The sd of a weight's default prior, in log prior odds between two categories, or per sd of a numeric feature.
SPREAD = 3.0

BUILT_IN: dict[str, Callable[[HypothesisSpace], object]] = {
    "depth": depth_of,
    "size": lambda space: space.sizes,
    "log_size": lambda space: np.log(space.sizes),
    "kind": lambda space: "set" if space.up is None else "taxonomy",
    "parts": lambda space: 1,
}
# How to get a space in which each of these features exists and varies.
MENDS = {
    "kind": "Add two spaces, as in space + other.",
    "parts": "Use space.unions().",
    "distinctiveness": "It is a feature of the spaces that cluster_hypotheses makes.",
}


def coded(space: HypothesisSpace, prior: str | None) -> dict[str, np.ndarray]:
    """By the name of each weight, the value of its feature for every hypothesis.

    A categorical feature gets one weight per category, except for the first in alphabetical order.
    """
    if prior is None:
        return {}
    if not isinstance(prior, str):
        raise ValueError(f"prior is {prior!r}. Give a formula over the hypotheses' features, such as 'kind + depth'.")
    blocks = parse("the prior", prior, "kind + depth")
    if len(blocks) > 1 or other_calls(prior):
        raise ValueError(
            f"The prior {prior!r} may hold features, their products, and functions such as log(). Work out anything "
            "else beforehand, and add it with space.with_features."
        )
    table = pd.DataFrame({name: _column(space, name) for name in sorted(columns_of(blocks[0]))}, space.ids)
    with np.errstate(all="ignore"):
        matrix = evaluated(blocks[0], table, f"The prior {prior!r} cannot be evaluated on this space").as_dataframe()
    found: dict[str, np.ndarray] = {}
    for label, values in matrix.drop(columns="Intercept").items():
        if (bad := ~np.isfinite(values.to_numpy(float))).any():
            raise ValueError(f"In the prior, {label} is not finite for {listed(space.ids[bad], 4)}. Use another term.")
        if values.nunique() < 2:
            raise ValueError(f"In the prior, {label} has one value for all hypotheses, so has no effect. Drop it.")
        plain = re.sub(r"\bnp\.|\b(?:[CTS]|factor)\((\w+)[^:[]*\)", r"\1", label)
        name = "weight_" + re.sub(r"\W+", "_", plain).strip("_")
        while name in found:
            name += "_"
        found[name] = values.to_numpy(float, copy=True)
    return found


def _column(space: HypothesisSpace, name: str) -> pd.Series:
    """A feature of the space, or a built-in one. It is refused if it has gaps or never varies."""
    if name not in space.features and name not in BUILT_IN:
        mend = MENDS.get(name) or suggest(name, [*space.features, *BUILT_IN])
        raise ValueError(f"The prior names {name!r}, and the space has no such feature. {mend}")
    column = space.features[name] if name in space.features else pd.Series(BUILT_IN[name](space), space.ids)
    if (gaps := column.isna() | column.eq("")).any():
        raise ValueError(
            f"The feature {name} has gaps: it is missing for {gaps.sum():,} of {len(space):,} hypotheses, such as "
            f"{listed(space.ids[gaps], 4)}. Fill it in, by space.with_features or in the taxonomy's file, where the "
            "root then needs a row of its own. Or drop it from the prior."
        )
    if column.nunique() < 2:
        raise ValueError(
            f"The feature {name} has one value, {column.iloc[0]}, for every hypothesis, so has no effect. "
            f"{MENDS.get(name, 'Drop it from the prior.')}"
        )
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    if column.nunique() > MAX_CATEGORIES:
        raise ValueError(
            f"The feature {name} has {column.nunique():,} categories. Give numbers, or at most {MAX_CATEGORIES}."
        )
    return column.cat.remove_unused_categories() if isinstance(column.dtype, pd.CategoricalDtype) else column.map(str)


def weight(name: str, feature: np.ndarray) -> Parameter:
    """The parameter that multiplies a feature. Its default prior is scaled, so the feature's unit does not matter."""
    unit = np.ptp(feature) if len(np.unique(feature)) == 2 else feature.std()
    meaning = f"what a unit of {name.removeprefix('weight_')} adds to a hypothesis's log prior"
    return Parameter(name, 0.0, partial(dist.Normal, 0.0, SPREAD / float(unit)), IDENTITY, meaning)


def check_weights(model: type, given: Collection[str], features: Collection[str], prior: str | None) -> None:
    """Refuse a keyword argument of a model's constructor that names no weight of its prior."""
    if unknown := [name for name in given if name not in features]:
        if not unknown[0].startswith("weight_"):
            known = [*inspect.signature(model).parameters, *features]
            raise TypeError(f"{model.__name__} has no argument {unknown[0]!r}. {suggest(unknown[0], known)}")
        raise ValueError(f"{unknown[0]} is no weight of prior={prior!r}, which has {listed(features) or 'none'}.")


def confounded(features: dict[str, np.ndarray], others: dict[str, np.ndarray], varying: Collection[str]) -> list[str]:
    """A warning for each inferred weight whose feature is collinear with those of other inferred parameters.

    ``others`` holds what the model's own parameters multiply in the log posterior, such as size for sigma.
    """
    known, found = {name: x - x.mean() for name, x in others.items() if name in varying}, []
    for name, feature in features.items():
        if name not in varying:
            continue
        centred = feature - feature.mean()
        if known:
            basis = np.column_stack(list(known.values()))
            combination = np.linalg.lstsq(basis, centred)[0]
            if (centred - basis @ combination).std() < 0.02 * centred.std():
                needed = np.array(list(known))[abs(combination) * basis.std(axis=0) > 0.01 * centred.std()].tolist()
                found.append(
                    f"{name} cannot be told from {' and '.join(needed)}: in this space and these trials they change "
                    "the posterior over hypotheses alike, so their priors split the effect. Fix one, or drop the "
                    "feature." + " Or vary the number of examples." * ("strength" in needed)
                )
                continue
        known[name] = centred
    return found
