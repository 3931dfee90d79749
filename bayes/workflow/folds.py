"""The two steps of K-fold cross-validation: dividing trials into folds, and fitting without one of them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes.core.bound import BoundModel
from bayes.core.numbering import distinct
from bayes.inference.draws import Draws
from bayes.inference.fitting import sample_unattended
from bayes.inference.samplers.settings import Settings
from bayes.trials.reader import example_sets
from bayes.trials.trials import Trials, columns_named


def what_to_hold_out(bounds: Sequence[BoundModel], given: str | None, usual: str) -> str:
    """The user's choice, or else the ``usual`` one. Models that learn from earlier trials keep their episodes whole."""
    trials = bounds[0].trials
    given = given if given in (None, "trial", "participant") else columns_named(trials, given)[0]
    if not any(bound.spec.learner.sequential for bound in bounds):
        return given or usual
    several = [name for name in ("participant", "episode") if name in trials.table and trials.table[name].nunique() > 1]
    episode = distinct(np.zeros(len(trials)), *(groups_by(trials, name) for name in several))[1]
    if not several or (pd.Series(groups_by(trials, given or several[0])).groupby(episode).nunique() > 1).any():
        raise ValueError(
            "These models learn from earlier trials, so holding out a part of a sequence is no fair test. Give several "
            "participants or episodes, and hold out whole ones: hold_out='participant' or 'episode' (--hold-out)."
        )
    return given or several[0]


def groups_by(trials: Trials, hold_out: str) -> np.ndarray:
    """Number the trials so that those which must stay in one fold share a number."""
    if hold_out == "trial":
        return np.arange(len(trials))
    if hold_out == "participant" and hold_out not in trials.table:
        raise ValueError(
            "Participants cannot be held out, since these trials do not say who answered. Add a participant column, "
            "or hold out something else, as with hold_out='trial' (--hold-out trial)."
        )
    if (column := columns_named(trials, hold_out)[0]) == "examples":
        return example_sets(trials.table[["examples"]])
    if column not in trials.table:
        raise ValueError(f"{column} varies within a trial, so it cannot be held out. Name a column that does not.")
    return pd.factorize(trials.table[column], use_na_sentinel=False)[0]


def dealt(groups: np.ndarray, n_folds: int, seed: int, hold_out: str) -> np.ndarray:
    """Each trial's fold, with the groups dealt out at random. Too few groups leave the last folds empty."""
    if groups.max() == 0:
        raise ValueError(f"All trials form one group by {hold_out}, so none can be held out. Hold out something else.")
    return (np.random.default_rng(seed).permutation(groups.max() + 1) % n_folds)[groups]


def assign_folds(trials: Trials, n_folds: int, hold_out: str = "participant", seed: int = 0) -> np.ndarray:
    """Each trial's fold. A participant's is their number modulo ``n_folds``.

    That is the number in the id, such as 17 in p017. Where ids have none, or the numbers would leave a fold empty,
    participants are numbered as they appear.
    """
    groups = groups_by(trials, hold_out)
    if not 2 <= n_folds <= groups.max() + 1:
        what = "participants" if hold_out == "participant" else f"groups by {hold_out}"
        raise ValueError(f"folds is {n_folds}. Give from 2 to the number of {what}, {groups.max() + 1:,}.")
    if hold_out != "participant":
        return dealt(groups, n_folds, seed, hold_out)
    matches = [re.fullmatch(r"\D*(\d+)(?:\.0)?", id_) for id_ in trials.table["participant"].drop_duplicates()]
    folds = [int(match[1]) % n_folds for match in matches if match]
    if len(folds) < len(matches) or len(set(folds)) < n_folds:
        folds = [(position + 1) % n_folds for position in range(len(matches))]
    return np.array(folds)[groups]


def fitted_without(bound: BoundModel, held_out: np.ndarray, settings: Settings) -> Draws:
    """Fit to the trials that are not marked ``held_out``. A held-out participant's effects follow the population."""
    _ = bound.posterior  # This refuses responses that are impossible under the model, in any fold.
    return sample_unattended(bound, bound.posterior_of(~held_out), settings)
