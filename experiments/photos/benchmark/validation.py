"""Choose sigma on the photos that training held out, so that the test photos play no part."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bayes import GeneralizationModel, Taxonomy, read_trials
from experiments.photos.benchmark.measures import average_precision
from experiments.photos.benchmark.questions import Questions
from experiments.photos.stimuli import MIN_PHOTOS_A_CLASS, photo_trials
from perception import Classifier
from perception.classifier.training import VALIDATION_SHARE, split

SHARES_OF_LEAVES = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def validate_sigma(
    classifier: Classifier, taxonomy: Taxonomy, photos: Mapping[str, Path], features: xr.DataArray, seed: int
) -> pd.Series:
    """VG-full's average precision against the sampled node, by sigma.

    ``photos`` and ``features`` are those that the classifier was trained on with this seed.
    """
    leaves, _, validation = split(features, None, seed)
    if np.bincount(validation.truth).min() < MIN_PHOTOS_A_CLASS:
        raise ValueError(
            f"Trials on the validation photos need {MIN_PHOTOS_A_CLASS / VALIDATION_SHARE:.0f} training photos "
            "per class. Add photos, or give --sigma a number."
        )
    known = np.isin(leaves, classifier.leaves)[validation.truth]
    percepts = classifier.percepts(features.isel(item=validation.rows[known]))
    items = percepts["item"].to_numpy()
    design = photo_trials({item: photos[item] for item in items}, taxonomy, seed=seed)
    questions = Questions.read(read_trials(design, responses=False), items)
    truth = questions.total(design["in_concept"].to_numpy(float)), questions.total(np.ones(len(design)))
    scores = {
        sigma: average_precision(
            questions.score(GeneralizationModel(taxonomy, percepts, sigma=sigma).predict, items), *truth
        )
        for sigma in np.multiply(SHARES_OF_LEAVES, len(taxonomy.leaves)).round(4).tolist()
    }
    return pd.Series(scores, name="ap").rename_axis("sigma")
