"""How well mean responses are predicted, in the cells of conditions × example level × query level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes.core.bound import BoundModel
from bayes.inference.levels import Levels


class CellMeans:
    """The observed mean in each cell, within each of the ``folds``, which mark trials. LOO has one fold of them all."""

    def __init__(self, bound: BoundModel, levels: Levels, folds: Sequence[np.ndarray]) -> None:
        self._bound, self._levels, self._folds = bound, levels, folds
        self._observed = np.array([self._means(fold) for fold in folds])

    def agreement(self, predicted: Sequence[np.ndarray]) -> dict[str, float]:
        """The RMSE and the correlations of each fold's predicted means with its observed ones."""
        pairs = pd.DataFrame({"predicted": np.ravel(predicted), "observed": self._observed.ravel()})
        squared = ((pairs["predicted"] - pairs["observed"]) ** 2).to_numpy().reshape(self._observed.shape)
        found = {"rmse": float(pd.Series(squared.ravel()).mean() ** 0.5)}
        if len(self._folds) > 1:  # By the delta method, from how the folds' mean squared errors differ.
            found["rmse_se"] = pd.DataFrame(squared).mean(axis=1).sem() / max(2 * found["rmse"], 1e-300)
        return found | {name: pairs.corr(how).iloc[0, 1] for name, how in (("r", "pearson"), ("rho", "spearman"))}

    def of_other_folds(self) -> list[np.ndarray]:
        """For each fold, the means of all the others. They show how well a fold can be predicted without a model."""
        return [self._means(~fold) for fold in self._folds]

    def _means(self, kept: np.ndarray) -> np.ndarray:
        """The cells' means over some trials. A cell with no answers in them is NaN."""
        trials = self._bound.trials
        mean = self._levels.mean_of(kept[trials.row_trial])
        return np.where(mean @ trials.counts > 0, mean @ self._bound.responses, np.nan)
